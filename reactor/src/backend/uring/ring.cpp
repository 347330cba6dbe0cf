#include "backend/uring/ring.hpp"

#include <atomic>
#include <cerrno>

#include "errors.hpp"

namespace tactus::detail {
namespace {

// Both are newer than liburing 2.3. Without the flag, a sleeping reactor shows as a core in iowait.
constexpr unsigned feature_no_iowait = 1U << 17U;
constexpr unsigned enter_no_iowait = 1U << 7U;

std::string_view get_ring_remedy(int error) {
  switch (error) {
    case EPERM:
    case EACCES:
    case ENOSYS:
      return "a seccomp filter or kernel.io_uring_disabled forbids io_uring; allow it or use epoll";
    case EINVAL:
      return "io_uring needs Linux 6.1; use epoll";
    case ENOMEM:
      return "raise RLIMIT_MEMLOCK with ulimit -l, or use epoll";
    default:
      return {};
  }
}

}  // namespace

std::system_error make_ring_error(int error, std::string_view call) {
  return make_system_error(error, call, get_ring_remedy(error));
}

Ring::Ring(std::size_t entries) {
  io_uring_params params{};
  // It starts disabled so that one thread can create a reactor for another to run.
  params.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
                 IORING_SETUP_SUBMIT_ALL | IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE;
  params.cq_entries = static_cast<unsigned>(entries * 4);
  const int result = io_uring_queue_init_params(static_cast<unsigned>(entries), &ring_, &params);
  if (result < 0) throw make_ring_error(-result, "io_uring_setup");
  if ((params.features & feature_no_iowait) != 0) enter_flags_ |= enter_no_iowait;

  // A disabled ring returns EBADFD. Any other error comes from a seccomp filter that would fail the first iteration.
  if (const int error = enter(Wait::no); error != 0 && error != EBADFD) {
    io_uring_queue_exit(&ring_);
    throw make_ring_error(error, "io_uring_enter");
  }
}

void Ring::enable() {
  if (is_enabled_) return;
  // liburing 2.3 declares io_uring_enable_rings but does not export it.
  const int result = io_uring_register(ring_.ring_fd, IORING_REGISTER_ENABLE_RINGS, nullptr, 0);
  if (result < 0) throw make_ring_error(-result, "io_uring_register");
  is_enabled_ = true;
}

bool Ring::has_deferred_work() const noexcept {
  const unsigned flags = std::atomic_ref{*ring_.sq.kflags}.load(std::memory_order_relaxed);
  return (flags & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
}

int Ring::enter(Wait wait) noexcept {
  if (fatal_error_ != 0) return fatal_error_;
  // This is io_uring_submit_and_wait, which in liburing 2.3 cannot pass `enter_no_iowait`.
  ring_.sq.sqe_head = ring_.sq.sqe_tail;
  std::atomic_ref{*ring_.sq.ktail}.store(ring_.sq.sqe_tail, std::memory_order_release);
  static constexpr __kernel_timespec timeout{.tv_sec = 0, .tv_nsec = bounded_wait_timeout / 1ns};
  io_uring_getevents_arg argument{};
  argument.ts = reinterpret_cast<std::uintptr_t>(&timeout);
  const bool has_timeout = wait == Wait::bounded;
  const int result = io_uring_enter2(ring_.ring_fd, io_uring_sq_ready(&ring_), wait == Wait::no ? 0 : 1,
                                     enter_flags_ | (has_timeout ? IORING_ENTER_EXT_ARG : 0),
                                     has_timeout ? reinterpret_cast<sigset_t*>(&argument) : nullptr,
                                     has_timeout ? sizeof argument : 0);
  return result < 0 && result != -ETIME ? -result : 0;
}

}  // namespace tactus::detail
