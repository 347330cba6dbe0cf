#pragma once

#include <cstddef>
#include <cstdint>

namespace tactus::detail {

/// The base of a `T` that can be in a list. It is in at most one `IntrusiveList<T>`, and unlinks when destroyed.
template <class T>
class Link {
 public:
  Link() noexcept = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  [[nodiscard]] bool is_linked() const noexcept { return next_ != this; }

  void unlink() noexcept {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class>
  friend class IntrusiveList;

  Link* previous_ = this;
  Link* next_ = this;
};

/// A first-in, first-out list of objects that it does not own.
template <class T>
class IntrusiveList {
 public:
  [[nodiscard]] bool empty() const noexcept { return !sentinel_.is_linked(); }

  /// First removes `item` from any list that it is in.
  void push_back(Link<T>& item) noexcept {
    item.unlink();
    insert_before(sentinel_, item);
  }

  void push_front(Link<T>& item) noexcept {
    item.unlink();
    insert_before(*sentinel_.next_, item);
  }

  /// Null if the list is empty.
  T* pop_front() noexcept {
    if (empty()) return nullptr;
    Link<T>* first = sentinel_.next_;
    first->unlink();
    return static_cast<T*>(first);
  }

  /// Removes each item that is in the list now, up to `max_count`, and calls `visit` with it, which may insert or
  /// destroy any item. Returns the number removed.
  template <class Visit>
  std::size_t drain(Visit visit, std::size_t max_count = SIZE_MAX) {
    return drain_while(visit, [max_count](std::size_t count) { return count < max_count; });
  }

  /// The same, but it calls `can_continue` with the number removed so far before each item.
  template <class Visit, class Condition>
  std::size_t drain_while(Visit visit, Condition can_continue) {
    IntrusiveList batch;
    batch.prepend(*this);
    std::size_t count = 0;
    for (; !batch.empty() && can_continue(count); ++count) visit(*batch.pop_front());
    prepend(batch);
    return count;
  }

  /// Calls `visit` with each item, which stays in the list. `visit` may insert or destroy any item. During the call,
  /// the list shows only the items that have been visited.
  template <class Visit>
  void for_each(Visit visit) {
    drain([&](T& item) {
      push_back(item);
      visit(item);
    });
  }

 private:
  static void insert_before(Link<T>& position, Link<T>& item) noexcept {
    item.previous_ = position.previous_;
    item.next_ = &position;
    position.previous_->next_ = &item;
    position.previous_ = &item;
  }

  /// Moves all of `other` to the front.
  void prepend(IntrusiveList& other) noexcept {
    if (other.empty()) return;
    other.sentinel_.previous_->next_ = sentinel_.next_;
    sentinel_.next_->previous_ = other.sentinel_.previous_;
    sentinel_.next_ = other.sentinel_.next_;
    sentinel_.next_->previous_ = &sentinel_;
    other.sentinel_.previous_ = other.sentinel_.next_ = &other.sentinel_;
  }

  Link<T> sentinel_;
};

}  // namespace tactus::detail
