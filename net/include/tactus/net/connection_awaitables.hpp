#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <utility>

#include <tactus/net/connection.hpp>
#include <tactus/reactor/detail/intrusive_list.hpp>

// What the calls of a `Connection` give a task to await. connection.hpp has their contracts.

namespace tactus {

namespace detail {

class InputParser {
 public:
  virtual ParseProgress parse(Bytes input) noexcept = 0;

 protected:
  ~InputParser() = default;
};

/// Throws `std::logic_error` if a handler or parser claims to have consumed more than `available_count` bytes.
void check_consumed_count(const char* consumer_name, std::size_t count, std::size_t available_count);

/// Is told once when a connection ends, or when that connection's owner is destroyed.
class CloseListener : public Link<CloseListener> {
 public:
  /// It must run no user code.
  virtual void on_closed(const CloseEvent& event) noexcept = 0;

 protected:
  ~CloseListener() = default;
};

}  // namespace detail

/// What `Connection::read` gives a task to await.
class [[nodiscard]] Read {
 public:
  static constexpr bool is_single_use = true;

  Read(Read&&) noexcept = default;
  ~Read() {
    if (observer_ != nullptr) cancel();
  }

  bool start(Waker waker);
  std::optional<Input> finish() noexcept;

 private:
  friend class Connection;
  template <class>
  friend class ParsedRead;
  friend class detail::TaskObserver;

  Read(Connection connection, std::optional<std::size_t> count) noexcept : connection_{connection}, count_{count} {}
  Read(Connection connection, const Framing& framing) noexcept : connection_{connection}, framing_{framing} {}

  [[nodiscard]] Framing::Scan scan(Bytes input) const noexcept;
  void cancel() noexcept;

  Connection connection_;
  std::optional<std::size_t> count_;
  std::optional<Framing> framing_;
  detail::InputParser* parser_ = nullptr;
  std::size_t searched_size_ = 0;
  Waker waker_;
  detail::TaskObserver* observer_ = nullptr;  // Set while it waits.
  detail::TaskObserver* lender_ = nullptr;
  std::optional<Bytes> result_;
};

/// What `Connection::read_parsed` gives a task to await.
template <class Parser>
class [[nodiscard]] ParsedRead final : private detail::InputParser {
 public:
  static constexpr bool is_single_use = true;

  ParsedRead(Connection connection, Parser&& parser)
      : parser_{std::forward<Parser>(parser)}, read_{connection.read()} {}

  bool start(Waker waker) {
    read_.parser_ = this;
    return read_.start(waker);
  }

  bool finish() {
    if (error_) std::rethrow_exception(error_);
    return read_.result_.has_value();
  }

 private:
  ParseProgress parse(Bytes input) noexcept override {
    try {
      const ParseProgress progress = parser_(input);
      detail::check_consumed_count("the parser", progress.consumed, input.size());
      return progress;
    } catch (...) {
      error_ = std::current_exception();
      return {.is_complete = true};
    }
  }

  Parser parser_;
  Read read_;
  std::exception_ptr error_;  // NOLINT(bugprone-throw-keyword-missing)
};

/// What `Connection::wait_for_close` gives a task to await.
class [[nodiscard]] CloseWait final : private detail::CloseListener {
 public:
  static constexpr bool is_single_use = true;

  /// Whether the call was made on a handle that owns the connection.
  enum class Caller : bool { unknown, owner };

  CloseWait(Connection connection, Caller caller) noexcept : connection_{connection}, caller_{caller} {}
  CloseWait(CloseWait&& unstarted) noexcept : CloseWait{unstarted.connection_, unstarted.caller_} {}
  ~CloseWait();

  bool start(Waker waker);
  [[nodiscard]] CloseEvent finish() const noexcept { return event_; }

 private:
  void on_closed(const CloseEvent& event) noexcept override;

  Connection connection_;
  Caller caller_;
  Waker waker_;
  CloseEvent event_;
  bool is_last_activity_ = false;
};

/// What `Connection::write` gives a task to await.
class [[nodiscard]] Write {
 public:
  static constexpr bool is_single_use = true;

  Write(Write&& other) noexcept : writer_{std::exchange(other.writer_, nullptr)}, is_accepted_{other.is_accepted_} {}
  ~Write() {
    if (writer_ != nullptr) cancel();
  }

  bool start(Waker waker) noexcept { return writer_ == nullptr || start_waiting(waker); }
  bool finish() const noexcept { return is_accepted_ && (writer_ == nullptr || has_succeeded()); }

 private:
  friend class Connection;

  Write(detail::ConnectionCore* core, bool is_accepted, std::size_t size) noexcept;

  bool start_waiting(Waker waker) noexcept;
  [[nodiscard]] bool has_succeeded() const noexcept;
  void cancel() noexcept;

  detail::WaitingWriter* writer_ = nullptr;  // Owned. Null unless the output was backed up.
  bool is_accepted_;
};

inline Read Connection::read() const noexcept { return {*this, std::nullopt}; }
inline Read Connection::read_exactly(std::size_t count) const noexcept { return {*this, count}; }
inline Read Connection::read(const Framing& framing) const noexcept { return {*this, framing}; }

inline TimedIo<Read, Input> Connection::read(Delay timeout) const { return {timeout, read()}; }
inline TimedIo<Read, Input> Connection::read_exactly(std::size_t count, Delay timeout) const {
  return {timeout, read_exactly(count)};
}
inline TimedIo<Read, Input> Connection::read(const Framing& framing, Delay timeout) const {
  return {timeout, read(framing)};
}

inline CloseWait Connection::wait_for_close() const noexcept { return {*this, CloseWait::Caller::unknown}; }

inline Write Connection::write(const Input& input) const noexcept { return write(input.bytes_); }
inline Write Connection::write(const Framing& framing, const Input& content) const {
  return write(framing, content.bytes_);
}

}  // namespace tactus
