#include "errors.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <functional>
#include <stdexcept>

#include <tactus/reactor/callback.hpp>

namespace tactus::detail {
namespace {

std::string_view get_default_remedy(int error) {
  switch (error) {
    case EMFILE:
      return "raise the descriptor limit with ulimit -n";
    case ENFILE:
      return "raise the sysctl fs.file-max";
    default:
      return {};
  }
}

}  // namespace

std::system_error make_system_error(int error, std::string_view call, std::string_view remedy) {
  if (remedy.empty()) remedy = get_default_remedy(error);
  std::string message{call};
  if (!remedy.empty()) message.append(" (").append(remedy).append(")");
  return {error, std::system_category(), message};
}

int check_syscall(int result, std::string_view call) {
  if (result < 0) throw make_system_error(errno, call);
  return result;
}

void throw_null_callable(const char* parameter_name) {
  throw std::invalid_argument{std::format("{} must not be empty or null", parameter_name)};
}

void throw_bad_function_call() { throw std::bad_function_call{}; }

void abort_with_message(const char* message) noexcept {
  std::fprintf(stderr, "tactus: %s\n", message);
  std::abort();
}

void print_error(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "tactus: %s\n", exception.what());
  } catch (...) {
    std::fputs("tactus: a callback threw something that is not a std::exception\n", stderr);
  }
}

}  // namespace tactus::detail
