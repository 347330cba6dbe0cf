#pragma once

#include <exception>
#include <optional>
#include <utility>

namespace tactus {

/// What a function returned, or what it threw.
template <class T>
class Outcome;

template <>
class Outcome<void> {
 public:
  /// A success, unless there is an error.
  explicit Outcome(std::exception_ptr error = nullptr) noexcept : error_{std::move(error)} {}

  [[nodiscard]] bool has_value() const noexcept { return error_ == nullptr; }
  explicit operator bool() const noexcept { return has_value(); }

  /// Null after a success.
  [[nodiscard]] const std::exception_ptr& error() const noexcept { return error_; }

  /// Throws the error, if there is one.
  void value() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;  // NOLINT(bugprone-throw-keyword-missing)
};

template <class T>
class Outcome : private Outcome<void> {
 public:
  Outcome(std::in_place_t, T value) : value_{std::in_place, std::move(value)} {}
  /// `error` must not be null, or `value` throws `std::bad_optional_access`.
  explicit Outcome(std::exception_ptr error) noexcept : Outcome<void>{std::move(error)} {}

  using Outcome<void>::has_value;
  using Outcome<void>::operator bool;
  using Outcome<void>::error;

  /// Throws the error, if there is one.
  [[nodiscard]] const T& value() const& {
    Outcome<void>::value();
    return value_.value();
  }
  [[nodiscard]] T& value() & { return const_cast<T&>(std::as_const(*this).value()); }
  [[nodiscard]] T value() && { return std::move(value()); }

 private:
  std::optional<T> value_;
};

}  // namespace tactus
