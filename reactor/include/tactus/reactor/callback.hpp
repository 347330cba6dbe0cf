#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

namespace tactus {

namespace detail {

template <class T>
concept Coroutine = requires { typename T::promise_type; };

template <class Result>
constexpr void refuse_coroutine() noexcept {
  static_assert(!Coroutine<Result>,
                "a coroutine would never run as this callback: have a plain callback pass it to tactus::spawn");
}

/// Invokes a user's callback and discards its result.
template <class F, class... Args>
void call_for_effect(F& callable, Args&&... args) {
  refuse_coroutine<std::invoke_result_t<F&, Args...>>();
  static_cast<void>(callable(std::forward<Args>(args)...));
}

/// Whether `callable` is a null pointer, or an empty `Callback`, `std::function` or similar wrapper.
template <class F>
[[nodiscard]] constexpr bool is_null_callable([[maybe_unused]] const F& callable) noexcept {
  if constexpr (std::is_pointer_v<F> || std::is_member_pointer_v<F>) {
    return callable == nullptr;
  } else if constexpr (std::is_constructible_v<F, std::nullptr_t> && requires { callable.operator bool(); }) {
    return !callable;
  } else {
    return false;
  }
}

[[noreturn]] void throw_null_callable(const char* parameter_name);
[[noreturn]] void throw_bad_function_call();

/// Throws `std::invalid_argument` with "`parameter_name` must not be empty or null" if `is_null_callable(callable)`.
template <class F>
void require_callable(const F& callable, const char* parameter_name) {
  if (is_null_callable(callable)) throw_null_callable(parameter_name);
}

}  // namespace detail

template <class Signature, std::size_t Capacity = 16>
class Callback;

/// A move-only `std::function`. It stores a callable of up to `Capacity` bytes inline, and allocates for a larger one.
/// One that is constructed from a null pointer, or from an empty `std::function` or `Callback`, is empty.
template <class Result, class... Args, std::size_t Capacity>
class Callback<Result(Args...), Capacity> {
  static_assert(Capacity % sizeof(std::size_t) == 0);

 public:
  /// Whether a callable of type `F` is stored without an allocation.
  template <class F>
  static constexpr bool fits =
      sizeof(F) <= Capacity && alignof(F) <= alignof(void*) && std::is_nothrow_move_constructible_v<F>;

  Callback() noexcept = default;
  Callback(std::nullptr_t) noexcept {}

  template <class F, class Stored = std::decay_t<F>>
    requires(!std::is_same_v<Stored, Callback> && std::is_invocable_r_v<Result, Stored&, Args...>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint leaves moves to the move constructor.
  Callback(F&& callable) {
    if (detail::is_null_callable(callable)) return;
    if constexpr (fits<Stored>) {
      emplace<Stored>(std::forward<F>(callable));
    } else {
      emplace<Boxed<Stored>>(new Stored(std::forward<F>(callable)));
    }
  }

  Callback(Callback&& other) noexcept { move_from(other); }

  Callback& operator=(Callback&& other) noexcept {
    trivially_destructible() ? move_from(other) : replace_with(other);
    return *this;
  }

  ~Callback() {
    if (!trivially_destructible()) operations_->destroy(storage_.data());
  }

  explicit operator bool() const noexcept { return operations_ != nullptr; }

  /// Whether destroying it runs no code.
  [[nodiscard]] bool trivially_destructible() const noexcept {
    return operations_ == nullptr || operations_->destroy == nullptr;
  }

  /// Throws `std::bad_function_call` if the callback is empty.
  Result operator()(Args... args) const {
    if (operations_ == nullptr) detail::throw_bad_function_call();
    return operations_->invoke(storage_.data(), std::forward<Args>(args)...);
  }

 private:
  struct Operations {
    Result (*invoke)(void*, Args...);
    void (*relocate)(void* from, void* to) noexcept;  // Null if the callable is trivially copyable.
    void (*destroy)(void*) noexcept;                  // Null if it is trivially destructible.
  };

  template <class F>
  class Boxed {
   public:
    explicit Boxed(F* callable) noexcept : callable_{callable} {}
    Boxed(Boxed&& other) noexcept : callable_{std::exchange(other.callable_, nullptr)} {}
    ~Boxed() { delete callable_; }
    decltype(auto) operator()(Args... args) { return (*callable_)(std::forward<Args>(args)...); }

   private:
    F* callable_;
  };

  template <class F>
  static Result invoke(void* storage, Args... args) {
    if constexpr (std::is_void_v<Result>) {
      detail::call_for_effect(*static_cast<F*>(storage), std::forward<Args>(args)...);
    } else {
      return (*static_cast<F*>(storage))(std::forward<Args>(args)...);
    }
  }

  template <class F>
  static void relocate(void* from, void* to) noexcept {
    ::new (to) F(std::move(*static_cast<F*>(from)));
    destroy<F>(from);
  }

  template <class F>
  static void destroy(void* storage) noexcept {
    static_cast<F*>(storage)->~F();
  }

  template <class F>
  static constexpr Operations operations_for{&invoke<F>, std::is_trivially_copyable_v<F> ? nullptr : &relocate<F>,
                                             std::is_trivially_destructible_v<F> ? nullptr : &destroy<F>};

  template <class F, class Source>
  void emplace(Source&& source) {
    ::new (storage_.data()) F(std::forward<Source>(source));
    operations_ = &operations_for<F>;
  }

  void move_from(Callback& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_ == nullptr) return;
    if (operations_->relocate != nullptr) return operations_->relocate(other.storage_.data(), storage_.data());
    // Captures are written one word at a time, so a wider load would defeat store forwarding.
#pragma GCC unroll 8
    for (std::size_t offset = 0; offset < Capacity; offset += sizeof(std::size_t)) {
      std::size_t word = 0;
      std::memcpy(&word, &other.storage_[offset], sizeof word);
      asm("" : "+r"(word));  // Prevents the compiler from merging the loads.
      std::memcpy(&storage_[offset], &word, sizeof word);
    }
  }

  [[gnu::noinline]] void replace_with(Callback& other) noexcept {
    const Callback old{std::move(*this)};  // Destroyed last, because its captures may own `other`.
    move_from(other);
  }

  const Operations* operations_ = nullptr;
  alignas(void*) mutable std::array<std::byte, Capacity> storage_{};
};

}  // namespace tactus
