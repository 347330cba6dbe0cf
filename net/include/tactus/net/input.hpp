#pragma once

#include <cstddef>
#include <iosfwd>

#include <tactus/net/bytes.hpp>

namespace tactus {

namespace detail {
class TaskObserver;
}

/// Bytes that a task has read. Use it as you would a constant `std::string`: the bytes, and any view of them, are valid
/// for as long as this object lives, through any `co_await` and after the connection is destroyed.
///
/// It starts in the reactor's buffer, where `write`, `size` and comparisons use it in place. The bytes are copied once,
/// into recycled memory, if it is still alive when the task suspends, or is moved, or returns a view or a pointer.
class Input {
 public:
  /// For the library.
  Input(detail::TaskObserver* lender, Bytes bytes) noexcept;

  Input(const Input& other);
  Input(Input&& other) noexcept(false);  // NOLINT(performance-noexcept-move-constructor): it may have to copy.
  Input& operator=(Input other) noexcept;
  ~Input();

  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  [[nodiscard]] char operator[](std::size_t index) const noexcept { return bytes_[index]; }
  [[nodiscard]] bool starts_with(Bytes prefix) const noexcept { return bytes_.starts_with(prefix); }
  [[nodiscard]] bool ends_with(Bytes suffix) const noexcept { return bytes_.ends_with(suffix); }

  template <class Pattern>
  [[nodiscard]] std::size_t find(const Pattern& pattern, std::size_t offset = 0) const {
    return bytes_.find(pattern, offset);
  }

  [[nodiscard]] Bytes view() const;
  operator Bytes() const { return view(); }
  [[nodiscard]] Bytes substr(std::size_t offset, std::size_t count = Bytes::npos) const {
    return view().substr(offset, count);
  }
  [[nodiscard]] const char* data() const { return view().data(); }
  [[nodiscard]] const char* begin() const { return data(); }
  [[nodiscard]] const char* end() const { return data() + size(); }

  friend bool operator==(const Input& a, const Input& b) noexcept { return a.bytes_ == b.bytes_; }
  friend bool operator==(const Input& a, Bytes b) noexcept { return a.bytes_ == b; }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Input& input) {
    return out << input.bytes_;
  }

 private:
  friend class Connection;
  friend class detail::TaskObserver;

  void end_borrow() const noexcept;

  mutable Bytes bytes_;
  mutable detail::TaskObserver* lender_ = nullptr;  // Null once it owns the bytes.
};

}  // namespace tactus
