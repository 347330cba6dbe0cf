#pragma once

#include <exception>
#include <expected>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace tactus::detail {

/// An error that names the call and a remedy. Without one, it gives the default remedy for `error` if there is one.
[[nodiscard]] std::system_error make_system_error(int error, std::string_view call, std::string_view remedy = {});

/// Returns the result of a system call, or throws `errno` if it is negative.
int check_syscall(int result, std::string_view call);

/// Returns the value of `result`, or throws its errno.
template <class T>
T check_syscall(std::expected<T, int> result, std::string_view call) {
  if (!result) throw make_system_error(result.error(), call);
  return *std::move(result);
}

/// For misuse that cannot be reported by an exception. Prints one line on stderr.
[[noreturn]] void abort_with_message(const char* message) noexcept;

/// The default error handler: one line on stderr.
void print_error(const std::exception_ptr& error) noexcept;

}  // namespace tactus::detail
