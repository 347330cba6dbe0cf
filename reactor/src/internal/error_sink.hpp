#pragma once

#include <exception>
#include <utility>

#include <tactus/reactor/reactor.hpp>

#include "callback_slot.hpp"
#include "errors.hpp"

namespace tactus::detail {

/// Passes exceptions from callbacks to the error handler. One from the handler itself is stored until the end of the
/// iteration, where it is safe to throw.
class ErrorSink {
 public:
  void set_handler(ErrorHandler handler) noexcept { handler_ = std::move(handler); }

  void report(std::exception_ptr error) noexcept {
    if (!handler_) return print_error(error);
    try {
      handler_(std::move(error));
    } catch (...) {
      if (!handler_error_) handler_error_ = std::current_exception();
    }
  }

  [[nodiscard]] bool has_handler_error() const noexcept { return handler_error_ != nullptr; }

  void rethrow_handler_error() {
    if (handler_error_) std::rethrow_exception(std::exchange(handler_error_, nullptr));
  }

 private:
  CallbackSlot<void(std::exception_ptr)> handler_;
  std::exception_ptr handler_error_;
};

}  // namespace tactus::detail
