#pragma once

#include <atomic>
#include <cassert>
#include <memory>
#include <utility>

#include <tactus/reactor/callback.hpp>

namespace tactus::detail {

/// A lock with an operation that never waits: `submit` hands an item to the thread that holds the lock, which processes
/// it when it unlocks. A holder that is preempted therefore delays the items, but not the threads that submit them.
template <class Item>
class CombiningLock {
 public:
  /// `process` is called with the lock held, once for each item and in order of submission. It must not throw.
  explicit CombiningLock(Callback<void(Item&)> process) noexcept : process_{std::move(process)} {}
  CombiningLock(const CombiningLock&) = delete;
  CombiningLock& operator=(const CombiningLock&) = delete;
  ~CombiningLock() { assert(newest_ == nullptr); }

  void submit(Item item) {
    auto* node = new Node{std::move(item), newest_};
    while (!newest_.compare_exchange_weak(node->next, node)) {
    }
    if (!is_locked_.test_and_set()) unlock();
  }

  void lock() noexcept {
    while (is_locked_.test_and_set()) is_locked_.wait(true);
  }

  void unlock() noexcept {
    // All operations are sequentially consistent, so either a submitter sees the lock free, or this sees its item.
    do {
      process_items();
      is_locked_.clear();
      is_locked_.notify_one();
    } while (newest_ != nullptr && !is_locked_.test_and_set());
  }

 private:
  struct Node {
    Item item;
    Node* next;
  };

  void process_items() noexcept {
    Node* oldest = nullptr;
    for (Node* node = newest_.exchange(nullptr); node != nullptr;) {
      Node* next = std::exchange(node->next, oldest);
      oldest = std::exchange(node, next);
    }
    while (oldest != nullptr) {
      const std::unique_ptr<Node> node{std::exchange(oldest, oldest->next)};
      process_(node->item);
    }
  }

  Callback<void(Item&)> process_;
  std::atomic_flag is_locked_;
  std::atomic<Node*> newest_{nullptr};  // A stack of the unprocessed items.
};

}  // namespace tactus::detail
