#pragma once

#include <cstddef>

// Every test program interposes on liburing, because a seccomp filter cannot intercept ring operations. With
// TACTUS_TEST_KERNEL=6.1 in the environment, the shim masks the features that Linux 6.1 lacks and rejects their use.
namespace tactus::test {

/// Returns the number of multishot receives rejected for having a byte limit, summed over all threads.
std::size_t count_rejected_receives() noexcept;

/// The io_uring operations that can be made to fail. `none` matches no operation.
enum class RingOperation { none, receive, send };

/// Makes every `operation` that this thread submits from now on complete with `error`. Replaces the previous setting.
/// `send` does not match IORING_OP_SENDMSG, which the library uses for several segments.
void fail_ring_operation(RingOperation operation, int error = 0) noexcept;

/// Makes this thread's next `count` calls of `io_uring_enter` fail with `error`, without submitting.
void fail_ring_enter(int count, int error) noexcept;

}  // namespace tactus::test
