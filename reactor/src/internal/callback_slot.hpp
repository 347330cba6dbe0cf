#pragma once

#include <cassert>
#include <memory>
#include <utility>

#include <tactus/reactor/callback.hpp>

namespace tactus::detail {

template <class Signature>
class CallbackSlot;

/// Holds a callback that may replace itself, clear the slot or destroy the slot while it runs. The callback runs from
/// the stack, so its captures outlive the call, and returns to the slot unless it was replaced.
template <class Result, class... Args>
class CallbackSlot<Result(Args...)> {
 public:
  using Function = Callback<Result(Args...)>;

  CallbackSlot() noexcept = default;
  explicit CallbackSlot(Function function) noexcept : function_{std::move(function)} {}
  CallbackSlot(const CallbackSlot&) = delete;
  CallbackSlot& operator=(const CallbackSlot&) = delete;
  ~CallbackSlot() { detach_pin(); }

  /// An empty `function` clears the slot.
  CallbackSlot& operator=(Function function) noexcept {
    detach_pin();
    function_ = std::move(function);
    return *this;
  }

  /// True also while the callback is running.
  explicit operator bool() const noexcept { return function_ || pin_ != nullptr; }

  /// Keeps the callback on the stack for its own lifetime. Each call makes one unless one exists, so a caller can save
  /// that cost for a series of calls.
  class Pin {
   public:
    explicit Pin(CallbackSlot& slot) noexcept : function_{std::move(slot.function_)} {
      if (!function_) return;
      slot_ = &slot;
// GCC cannot see that either the destructor or `detach_pin` clears this pointer.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif
      slot.pin_ = this;
#pragma GCC diagnostic pop
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    [[gnu::always_inline]] ~Pin() {
      if (slot_ == nullptr) return;
      slot_->pin_ = nullptr;
      std::construct_at(&slot_->function_, std::move(function_));
    }

   private:
    friend class CallbackSlot;

    mutable CallbackSlot* slot_ = nullptr;  // Null once the callback has been replaced.
    Function function_;
  };

  /// The slot must not be empty. A call from within the running callback runs the same callback.
  Result operator()(Args... args) {
    assert(*this);
    if (pin_ != nullptr) return pin_->function_(std::forward<Args>(args)...);
    return invoke_unpinned(std::forward<Args>(args)...);
  }

 private:
  [[gnu::noinline]] Result invoke_unpinned(Args... args) {
    const Pin pin{*this};
    return pin.function_(std::forward<Args>(args)...);
  }

  void detach_pin() noexcept {
    if (pin_ != nullptr) std::exchange(pin_, nullptr)->slot_ = nullptr;
  }

  Function function_;
  const Pin* pin_ = nullptr;
};

}  // namespace tactus::detail
