#pragma once

#include <atomic>
#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>

namespace tactus::detail {

/// A first-in, first-out queue for many producers and one consumer at a time, in which no thread waits for another.
/// Producers push a node onto a lock-free stack, which the consumer takes whole and reverses.
template <class T>
class MpscQueue {
 public:
  MpscQueue() noexcept = default;
  MpscQueue(const MpscQueue&) = delete;
  MpscQueue& operator=(const MpscQueue&) = delete;
  ~MpscQueue() {
    close();
    while (peek() != nullptr) pop();
  }

  /// Returns false if the queue is closed. Any thread.
  bool try_push(T value) {
    auto node = std::make_unique<Node>(std::move(value), stack_.load());
    while (node->next != get_closed_marker()) {
      if (!stack_.compare_exchange_weak(node->next, node.get())) continue;
      static_cast<void>(node.release());
      return true;
    }
    return false;
  }

  // For the consumer.

  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr && !has_uncollected(); }

  /// Makes the values that have been pushed so far available to `peek` and `pop`.
  void collect() noexcept {
    if (has_uncollected()) append_reversed(stack_.exchange(nullptr));
  }

  /// Collects, and rejects later pushes.
  void close() noexcept {
    if (Node* top = stack_.exchange(get_closed_marker()); top != get_closed_marker()) append_reversed(top);
  }

  /// The oldest collected value, or null.
  [[nodiscard]] const T* peek() const noexcept { return first_ != nullptr ? &first_->value : nullptr; }

  T pop() noexcept {
    assert(first_ != nullptr);
    const std::unique_ptr<Node> node{std::exchange(first_, first_->next)};
    if (first_ == nullptr) end_ = &first_;
    return std::move(node->value);
  }

  /// Destroys the collected values that satisfy `predicate`.
  template <class Predicate>
  void erase_if(Predicate predicate) noexcept {
    for (end_ = &first_; *end_ != nullptr;) {
      if (predicate((*end_)->value)) {
        delete std::exchange(*end_, (*end_)->next);
      } else {
        end_ = &(*end_)->next;
      }
    }
  }

 private:
  struct Node {
    T value;
    Node* next;
  };

  /// An address that no node has.
  [[nodiscard]] Node* get_closed_marker() const noexcept { return reinterpret_cast<Node*>(alignof(Node)); }

  [[nodiscard]] bool has_uncollected() const noexcept {
    const Node* top = stack_.load();
    return top != nullptr && top != get_closed_marker();
  }

  void append_reversed(Node* top) noexcept {
    if (top == nullptr) return;
    Node** const link = std::exchange(end_, &top->next);
    while (top != nullptr) *link = std::exchange(top, std::exchange(top->next, *link));
  }

  std::atomic<Node*> stack_{nullptr};
  Node* first_ = nullptr;
  Node** end_ = &first_;
};

}  // namespace tactus::detail
