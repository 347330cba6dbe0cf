#pragma once

#include <cstddef>
#include <cstdint>

#include <tactus/net/connection.hpp>

#include "connection/connection_observer.hpp"

namespace tactus::detail {

class RootStack;

/// Passes a connection's input to the task that waits in `read`. While none waits, reading is paused, which bounds the
/// input of a task that is busy elsewhere and stops its read timeout.
class TaskObserver final : public ConnectionObserver {
 public:
  enum class Owner : std::uint8_t {
    user,    ///< The user's own tasks read the connection.
    server,  ///< A server's handler task, which completes the output stream by returning.
  };

  /// Makes tasks the consumer of `core`, unless they are already.
  static TaskObserver& attach(ConnectionCore& core, Owner owner = Owner::user);

  /// Closes a connection whose handler task has returned.
  static void close_after_return(ConnectionCore& core) noexcept;

  TaskObserver(ConnectionCore& core, Owner owner) noexcept : core_{core}, owner_{owner} {}
  TaskObserver(const TaskObserver&) = delete;
  TaskObserver& operator=(const TaskObserver&) = delete;
  ~TaskObserver() { wake_reader(); }

  /// Throws `std::logic_error` if another task is reading.
  void add_reader(Read& read);
  void remove_reader() noexcept;

  /// The task that owns the connection: the last that read it, or else the one that it was given to.
  void set_owning_task(const RootStack& task) noexcept { owning_task_ = &task; }
  [[nodiscard]] bool is_owning_task(const RootStack& task) const noexcept { return owning_task_ == &task; }

  /// While the owning task waits only for the close, input is buffered, and the peer's end closes the connection.
  void set_finished(bool is_finished) noexcept;

  /// The `Input` that points into the bytes that are being delivered.
  void set_borrower(const Input* input) noexcept { borrower_ = input; }

  std::size_t on_input(ConnectionCore& core, Bytes bytes) override;
  void on_input_end(ConnectionCore& /*core*/) override { wake_reader(); }
  WaitKind on_half_open(ConnectionCore& core) noexcept override;
  void on_drained(ConnectionCore& core) override;
  void on_input_stopped(ConnectionCore& /*core*/) noexcept override { wake_reader(); }
  [[nodiscard]] bool is_output_complete(const ConnectionCore& core, CloseReason reason) const noexcept override;
  [[nodiscard]] bool is_busy(const ConnectionCore& /*core*/) const noexcept override {
    return reader_ == nullptr && !is_finished_;
  }
  [[nodiscard]] bool has_own_input_limit() const noexcept override { return reader_ != nullptr && reader_->framing_; }

 private:
  std::size_t parse_input(Bytes bytes);
  Read& take_reader() noexcept;
  void remove_cancelled_reader() noexcept;
  void wake_reader() noexcept;
  void copy_borrowed_input();

  ConnectionCore& core_;
  Read* reader_ = nullptr;
  const Input* borrower_ = nullptr;
  const RootStack* owning_task_ = nullptr;  // Only compared.
  std::uint64_t output_size_at_last_input_ = UINT64_MAX;
  Owner owner_;
  bool is_finished_ = false;
  bool was_last_read_incomplete_ = false;
};

}  // namespace tactus::detail
