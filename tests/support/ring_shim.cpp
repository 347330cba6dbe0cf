#include "ring_shim.hpp"

#include <dlfcn.h>
#include <liburing.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tactus::test {
namespace {

constexpr unsigned features_of_6_1 = 2 * IORING_FEAT_LINKED_FILE - 1;
constexpr unsigned enter_flags_of_6_1 = 2 * IORING_ENTER_REGISTERED_RING - 1;

// Accessed with relaxed ordering, because synchronization here would hide data races from TSan.
std::array<std::atomic<io_uring*>, 65536> rings_by_descriptor;
std::atomic<std::size_t> rejected_receive_count{0};

thread_local RingOperation failing_operation = RingOperation::none;
thread_local int operation_error = 0;
thread_local int failing_enter_count = 0;
thread_local int enter_error = 0;

bool emulates_linux_6_1() noexcept {
  static const char* const kernel = std::getenv("TACTUS_TEST_KERNEL");  // NOLINT(concurrency-mt-unsafe)
  return kernel != nullptr && std::string_view{kernel} == "6.1";
}

template <class Function>
Function* find_liburing_symbol(const char* name) noexcept {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

bool should_fail(const io_uring_sqe& entry) noexcept {
  return (failing_operation == RingOperation::receive && entry.opcode == IORING_OP_RECV) ||
         (failing_operation == RingOperation::send && entry.opcode == IORING_OP_SEND);
}

void rewrite_submission(io_uring_sqe& entry, int ring_fd) noexcept {
  if (should_fail(entry)) {
    // IORING_OP_MSG_RING to the same ring posts a completion with the given result and `user_data`.
    const auto user_data = entry.user_data;
    entry = {};
    io_uring_prep_msg_ring(&entry, ring_fd, static_cast<unsigned>(-operation_error), user_data, 0);
    entry.flags = IOSQE_CQE_SKIP_SUCCESS;
  } else if (emulates_linux_6_1() && entry.opcode == IORING_OP_RECV && entry.file_index != 0) {
    // An undefined flag fails with EINVAL at the same stage as the byte limit does on Linux 6.1.
    entry.ioprio |= 1U << 15U;
    rejected_receive_count.fetch_add(1, std::memory_order_relaxed);
  }
}

}  // namespace

std::size_t count_rejected_receives() noexcept { return rejected_receive_count.load(std::memory_order_relaxed); }

void fail_ring_operation(RingOperation operation, int error) noexcept {
  failing_operation = operation;
  operation_error = error;
}

void fail_ring_enter(int count, int error) noexcept {
  failing_enter_count = count;
  enter_error = error;
}

// The executable's definitions take precedence over liburing's, whether tactus is shared or static.
// They use assembler labels, because liburing's declarations differ between versions.
int set_up_ring(unsigned entries, io_uring* ring, io_uring_params* params) asm("io_uring_queue_init_params");
int enter_ring(unsigned fd, unsigned count, unsigned completions, unsigned flags, void* argument,
               std::size_t size) asm("io_uring_enter2");

int set_up_ring(unsigned entries, io_uring* ring, io_uring_params* params) {
  static auto* const real = find_liburing_symbol<decltype(set_up_ring)>("io_uring_queue_init_params");
  const int result = real(entries, ring, params);
  if (result < 0) return result;
  rings_by_descriptor.at(ring->ring_fd).store(ring, std::memory_order_relaxed);
  if (emulates_linux_6_1()) params->features &= features_of_6_1;
  return result;
}

int enter_ring(unsigned fd, unsigned count, unsigned completions, unsigned flags, void* argument, std::size_t size) {
  static auto* const real = find_liburing_symbol<decltype(enter_ring)>("io_uring_enter2");
  if (emulates_linux_6_1() && (flags & ~enter_flags_of_6_1) != 0) {
    // After an EINVAL the library would fall back to epoll, and the tests would only be skipped.
    std::fputs("io_uring_enter was given a flag that Linux 6.1 rejects\n", stderr);
    std::abort();
  }
  if (failing_enter_count > 0) {
    --failing_enter_count;
    return -enter_error;
  }
  const io_uring& ring = *rings_by_descriptor.at(fd).load(std::memory_order_relaxed);
  for (unsigned i = ring.sq.sqe_tail - count; i != ring.sq.sqe_tail; ++i) {
    rewrite_submission(ring.sq.sqes[i & ring.sq.ring_mask], ring.ring_fd);
  }
  return real(fd, count, completions, flags, argument, size);
}

}  // namespace tactus::test
