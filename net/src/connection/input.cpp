#include <algorithm>
#include <bit>
#include <utility>

#include <tactus/net/input.hpp>

#include "connection/task_observer.hpp"
#include "thread_cache.hpp"

namespace tactus {
namespace {

struct PowerOfTwoClasses : detail::HeapAllocation {
  static constexpr std::size_t class_count = 64;
  static constexpr std::size_t get_size(std::size_t size_class) noexcept { return 1UZ << size_class; }
  static std::size_t get_class(std::size_t size) noexcept { return std::bit_width(std::max(size, sizeof(void*)) - 1); }
};

// An `Input` can outlive its reactor, so it cannot use the reactor's `BufferPool`.
constexpr auto get_free_lists = detail::get_thread_cache<PowerOfTwoClasses>;

Bytes copy_bytes(Bytes bytes) {
  if (bytes.empty()) return "";
  auto* memory = static_cast<char*>(get_free_lists().allocate(PowerOfTwoClasses::get_class(bytes.size())));
  return {memory, bytes.copy(memory, bytes.size())};
}

}  // namespace

Input::Input(detail::TaskObserver* lender, Bytes bytes) noexcept : bytes_{bytes}, lender_{lender} {
  if (lender != nullptr) lender->set_borrower(this);
}

Input::Input(const Input& other) : bytes_{copy_bytes(other.bytes_)} {}

// NOLINTNEXTLINE(performance-noexcept-move-constructor)
Input::Input(Input&& other) noexcept(false) : bytes_{other.view()} { other.bytes_ = ""; }

Input& Input::operator=(Input other) noexcept {
  if (lender_ != nullptr) {
    end_borrow();
    bytes_ = "";
  }
  std::swap(bytes_, other.bytes_);
  return *this;
}

Input::~Input() {
  if (lender_ != nullptr) {
    end_borrow();
  } else if (!bytes_.empty()) {
    get_free_lists().deallocate(const_cast<char*>(bytes_.data()), PowerOfTwoClasses::get_class(bytes_.size()));
  }
}

Bytes Input::view() const {
  if (lender_ != nullptr) {
    bytes_ = copy_bytes(bytes_);
    end_borrow();
  }
  return bytes_;
}

void Input::end_borrow() const noexcept { std::exchange(lender_, nullptr)->set_borrower(nullptr); }

}  // namespace tactus
