#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <tactus/reactor/awaitable.hpp>
#include <tactus/reactor/detail/intrusive_list.hpp>

namespace tactus::detail {

class WriterQueue;

/// A `Write` whose bytes are queued behind a backlog. The `Write` owns it.
class WaitingWriter : public Link<WaitingWriter> {
 public:
  enum class State : std::uint8_t { waiting, accepted, failed };

  WaitingWriter(WriterQueue& queue, std::size_t size) noexcept;
  ~WaitingWriter();

  [[nodiscard]] State get_state() const noexcept { return state_; }
  void set_waker(Waker waker) noexcept { waker_ = waker; }

 private:
  friend class WriterQueue;

  WriterQueue& queue_;  // Valid while waiting.
  std::size_t size_;
  std::optional<Waker> waker_;
  State state_ = State::waiting;
};

/// The writers that wait for one connection to drain, in call order. Adding and removing one are O(1).
class WriterQueue {
 public:
  WriterQueue() noexcept = default;
  ~WriterQueue() { release_all(WaitingWriter::State::failed); }

  [[nodiscard]] bool empty() const noexcept { return writers_.empty(); }

  /// The bytes of the waiting writers. They respect back-pressure, so they do not count against `max_output`.
  [[nodiscard]] std::size_t get_awaited_size() const noexcept { return awaited_size_; }

  void release_all(WaitingWriter::State result) noexcept {
    awaited_size_ = 0;
    while (WaitingWriter* writer = writers_.pop_front()) {
      writer->state_ = result;
      if (writer->waker_) writer->waker_->wake();
    }
  }

 private:
  friend class WaitingWriter;

  IntrusiveList<WaitingWriter> writers_;
  std::size_t awaited_size_ = 0;
};

inline WaitingWriter::WaitingWriter(WriterQueue& queue, std::size_t size) noexcept : queue_{queue}, size_{size} {
  queue.writers_.push_back(*this);
  queue.awaited_size_ += size;
}

inline WaitingWriter::~WaitingWriter() {
  if (state_ == State::waiting) queue_.awaited_size_ -= size_;
}

}  // namespace tactus::detail
