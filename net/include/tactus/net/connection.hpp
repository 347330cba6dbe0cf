#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <tactus/net/address.hpp>
#include <tactus/net/bytes.hpp>
#include <tactus/net/close_event.hpp>
#include <tactus/net/framing.hpp>
#include <tactus/net/input.hpp>
#include <tactus/net/timed_io.hpp>
#include <tactus/net/tls.hpp>
#include <tactus/reactor/awaitable.hpp>
#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/timer_group.hpp>

namespace tactus {

class CloseWait;
template <class Parser>
class ParsedRead;
class Read;
class RemoteConnection;
class Write;

namespace detail {
class ConnectionCore;
class ConnectionTable;
class TaskObserver;
class WaitingWriter;
struct RemoteSendState;

/// A handle that closes its connection when it is destroyed.
template <class T>
concept ConnectionOwner = requires { typename T::is_owner; };

}  // namespace detail

/// What an incremental parser has done with the bytes that it was given.
struct ParseProgress {
  std::size_t consumed = 0;  ///< The remainder is offered again, with whatever arrives next.
  bool is_complete = false;  ///< Ends the read.
};

/// A weak handle to a TCP or Unix-domain connection, which belongs to its server or client. It takes 8 bytes; copy and
/// capture it freely. Once the connection is destroyed, its handles do nothing and return false, zero or empty.
///
/// No call runs a callback: those come from the reactor. Each `on_` call replaces the previous handler, from anywhere,
/// and an empty one clears it. All callbacks are destroyed with the connection. If one throws, the queued output is
/// delivered and the connection is then reset. Reactor thread only.
class Connection {
 public:
  Connection() noexcept = default;

  /// Keep what `connect` or `accept` gives in an `auto` variable: it owns the connection, which would close here.
  template <detail::ConnectionOwner Owner>
  Connection(Owner&&) = delete;  // NOLINT(bugprone-forwarding-reference-overload): it is constrained.
  template <detail::ConnectionOwner Owner>
  Connection& operator=(Owner&&) = delete;

  // Input.

  /// Calls `handler(Bytes)` with what arrives. If it returns nothing, it has consumed it all. If it returns a count, it
  /// has consumed that many: it is called again with the rest, or after a zero when more has come.
  /// Input waits while there is no handler.
  template <std::invocable<Bytes> F>
  void on_data(F&& handler) const {
    if (detail::is_null_callable(handler)) return set_data_handler({});
    if constexpr (std::is_void_v<std::invoke_result_t<F&, Bytes>>) {
      set_data_handler([handler = std::forward<F>(handler)](Bytes bytes) mutable {
        handler(bytes);
        return bytes.size();
      });
    } else {
      static_assert(!std::is_same_v<std::invoke_result_t<F&, Bytes>, bool>,
                    "an on_data handler returns nothing, or the number of bytes that it consumed");
      set_data_handler(std::forward<F>(handler));
    }
  }

  /// In place of `on_data`, calls `handler` with the content of each frame. One over the maximum closes the connection.
  void on_frame(const Framing& framing, Callback<void(Bytes)> handler) const;

  /// Calls `handler` when the peer has finished sending, and leaves the connection half open until `close`.
  /// Without one, the peer's end closes the connection once no work of its data handler can still reply, within
  /// `reply_timeout`. "Late replies" in docs/networking.md says which work counts.
  void on_end(Callback<void()> handler) const;

  /// Stops `on_data`, `on_frame` and `on_end` at once. Back-pressure has a pause of its own, and neither undoes the
  /// other.
  void pause_reading() const noexcept;
  void resume_reading() const noexcept;

  /// Input that has arrived and is not consumed. Use it outside the data handler; it is valid until the next callback.
  [[nodiscard]] Bytes unread() const noexcept;

  // Output.

  /// Queues a copy of `bytes`; an iteration's sends leave in one write. Returns false, and queues nothing, if the
  /// connection no longer sends. Going over `max_output` resets it. An iteration's first send of 8 to 128 KiB may leave
  /// at once.
  bool send(BytesArgument bytes) const noexcept;

  /// The same without the copy.
  bool send(const Payload& payload) const noexcept;

  /// Sends one frame. Throws `std::invalid_argument` if `content` exceeds the maximum or contains the delimiter.
  bool send(const Framing& framing, BytesArgument content) const;

  /// Bytes accepted and not yet written to the socket.
  [[nodiscard]] std::size_t queued() const noexcept;

  /// Whether output has reached the high water mark and not yet fallen to the low one. A producer should then wait for
  /// `on_drained`. Reading pauses only if it is the input that makes the output grow: on a server at `high_water`, and
  /// on a client near `max_output`, because two ends that both paused would deadlock.
  [[nodiscard]] bool backed_up() const noexcept;

  /// Calls `handler` after each write that leaves no more than the low water mark queued.
  void on_drained(Callback<void()> handler) const;

  /// Keeps reading while output is backed up. For a connection whose input does not cause its output, as in a relay.
  void read_while_backed_up() const noexcept;

  // For tasks. A read makes tasks the consumer of the input, in place of the data handler and `on_end`.

  /// Awaiting these gives a `std::optional<Input>`: whatever has come, exactly `count` bytes, or a frame's content.
  /// It is empty if the peer ends first or the connection closes. A read that ends so, or is cancelled or timed out,
  /// consumes nothing: the next one starts from the same byte.
  ///
  /// While no task reads, input pauses and the peer's end closes nothing. A second reader at once gets a
  /// `std::logic_error`. Waiting for more than `max_input`, or than a framing's maximum, closes the connection.
  Read read() const noexcept;
  Read read_exactly(std::size_t count) const noexcept;
  Read read(const Framing& framing) const noexcept;

  /// Calls `parser(Bytes)`, which returns a `ParseProgress`, with the input as it arrives. Awaiting it gives true once
  /// the parser is complete and false if the input ends first, or rethrows the parser's exception. What was consumed
  /// stays so if the read is cancelled, so a named parser is used by reference.
  template <std::invocable<Bytes> Parser>
  ParsedRead<Parser> read_parsed(Parser&& parser) const {
    return {*this, std::forward<Parser>(parser)};
  }

  /// These `send`, within the call. Awaiting the result waits only while output is backed up, and gives false if the
  /// bytes were refused or the connection closed meanwhile. Writers resume in call order, and their bytes do not count
  /// against `max_output` while they wait. A timeout ends the wait, and leaves the bytes queued.
  Write write(BytesArgument bytes) const noexcept;
  Write write(const Input& input) const noexcept;
  Write write(const Payload& payload) const noexcept;
  Write write(const Framing& framing, BytesArgument content) const;
  Write write(const Framing& framing, const Input& content) const;

  /// The same with a timeout, and with one flat result: a `std::expected` of the `Input` or of nothing, or an
  /// `IoError`.
  TimedIo<Read, Input> read(Delay timeout) const;
  TimedIo<Read, Input> read_exactly(std::size_t count, Delay timeout) const;
  TimedIo<Read, Input> read(const Framing& framing, Delay timeout) const;

  template <std::invocable<Bytes> Parser>
  TimedIo<ParsedRead<Parser>, void> read_parsed(Parser&& parser, Delay timeout) const {
    return {timeout, read_parsed(std::forward<Parser>(parser))};
  }

  template <class Data>
  auto write(const Data& data, Delay timeout) const {
    return TimedIo<decltype(write(data)), void>{timeout, write(data)};
  }

  template <class Data>
  auto write(const Framing& framing, const Data& content, Delay timeout) const {
    return TimedIo<decltype(write(framing, content)), void>{timeout, write(framing, content)};
  }

  /// Awaiting this gives the `CloseEvent`, as `on_close` does. A handler task, and the holder of a connection from
  /// `connect` or `accept`, also get it after the close; anyone else then gets `failed` with
  /// `std::errc::not_connected`.
  ///
  /// If such a task, or the last to read, waits for nothing else, the peer's end closes the connection: at once, or if
  /// nothing has been sent since the last read, after the next send, within `reply_timeout`. In a `when_any`, or under
  /// a timeout before `shutdown`, only a reset, one of the connection's timeouts or `close` ends the wait.
  CloseWait wait_for_close() const noexcept;

  // Ending.

  /// Sends what is queued and then a FIN. Reading goes on, and the connection closes when the peer has ended too.
  void shutdown() const noexcept;

  /// Stops reading, sends what is queued and then a FIN, and lingers so that late input cannot cause a reset.
  void close() const noexcept;

  /// Drops what is queued and resets the connection.
  void abort() const noexcept;

  /// Calls `handler` once, when the connection has ended for any reason but the destruction of its owner.
  /// After a reset, the input that had arrived is delivered first; a pause delays that by up to `write_timeout`.
  /// Its state, addresses and counts are still there during the call.
  void on_close(Callback<void(const CloseEvent&)> handler) const;

  /// Whether it has neither begun to close nor been reset. It may be half closed.
  [[nodiscard]] bool is_open() const noexcept;

  /// Replaces the server's or client's idle timeout for this connection.
  void set_idle_timeout(Delay timeout) const;

  /// Sets how much memory the program itself holds for this connection, such as a partly parsed request. It counts
  /// against the server's `memory_limit` until it is changed or the connection is destroyed.
  void set_external_memory(std::size_t size) const;

  // What belongs to it.

  /// Constructs a `T` that is destroyed with the connection, after `on_close`. It may have one of each type.
  /// Throws `std::logic_error` if it has a `T` already, or no longer exists.
  template <class T, class... Args>
  T& emplace_state(Args&&... args) const {
    auto state = std::make_shared<T>(std::forward<Args>(args)...);
    add_state(typeid(T), state);
    return *state;
  }

  /// Null if it has no `T`.
  template <class T>
  [[nodiscard]] T* state() const noexcept {
    return static_cast<T*>(find_state(typeid(T)));
  }

  /// A group that the connections of this reactor share. This and the next throw `std::logic_error` once it is
  /// destroyed.
  [[nodiscard]] TimerGroup& timers() const;
  [[nodiscard]] Reactor& reactor() const;

  /// A handle for other threads.
  [[nodiscard]] RemoteConnection remote() const;

  /// These two ask the kernel.
  [[nodiscard]] Address local_address() const noexcept;
  [[nodiscard]] Address peer_address() const noexcept;

  /// Calls setsockopt. Throws `std::system_error` if that fails.
  void set_option(int level, int name, int value) const;

  /// Calls getsockopt. Throws `std::system_error` if that fails.
  [[nodiscard]] int option(int level, int name) const;

  /// Bytes through the socket, and so ciphertext under TLS.
  [[nodiscard]] std::uint64_t bytes_received() const noexcept;
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept;

  /// Nothing for a plain connection.
  [[nodiscard]] std::optional<TlsInfo> tls() const;

  /// Different for each connection of the process, and zero for an empty handle. In a `Simulation`, different for
  /// each of its connections, and derived from its seed. Any thread.
  [[nodiscard]] std::uint64_t id() const noexcept {
    return std::uint64_t{generation_} << 32U | std::min(index_, first_simulated_index);
  }

  friend bool operator==(Connection a, Connection b) noexcept { return a.id() == b.id(); }
  friend auto operator<=>(Connection a, Connection b) noexcept { return a.id() <=> b.id(); }

 private:
  friend class detail::ConnectionTable;

  // From here on the index depends on what else the process has run, and the generation alone is the identity.
  static constexpr std::uint32_t first_simulated_index = 1U << 25U;

  Connection(std::uint32_t index, std::uint32_t generation) noexcept : index_{index}, generation_{generation} {}

  void set_data_handler(Callback<std::size_t(Bytes)> handler) const noexcept;
  bool send_frame(const Framing& framing, Bytes content, bool is_awaited) const;
  void add_state(const std::type_info& type, std::shared_ptr<void> state) const;
  [[nodiscard]] void* find_state(const std::type_info& type) const noexcept;

  std::uint32_t index_ = 0;
  std::uint32_t generation_ = 0;
};

/// A connection as other threads see it. Each call is a post to its reactor, and returns false if that is destroyed.
/// Sends that are still queued when the connection's owner is destroyed are delivered, up to the first queued `post`.
/// One thread's calls take effect in order; those that find the connection closed do nothing.
class RemoteConnection {
 public:
  RemoteConnection() noexcept = default;
  RemoteConnection(const RemoteConnection& other);
  RemoteConnection(RemoteConnection&& other) noexcept = default;
  RemoteConnection& operator=(RemoteConnection other) noexcept;
  ~RemoteConnection() = default;

  /// These also return false once the connection no longer sends. If the sends that have not reached the reactor would
  /// exceed `max_output` or the server's `memory_limit`, this and all later ones are refused, and the connection is
  /// reset after the earlier ones.
  bool send(BytesArgument bytes) const;
  bool send(Payload payload) const;

  bool close() const;

  /// Runs `task(Connection)` on the connection's reactor.
  template <std::invocable<Connection> F>
  bool post(F&& task) const {
    return enqueue(std::forward<F>(task));
  }

 private:
  friend class Connection;

  explicit RemoteConnection(std::shared_ptr<detail::RemoteSendState> channel);

  bool enqueue(Callback<void(Connection)> task) const;

  detail::WorkToken token_;  // Released last, so that the update which that causes finds the channel released.
  std::shared_ptr<detail::RemoteSendState> channel_;
};

}  // namespace tactus

template <>
struct std::hash<tactus::Connection> {
  std::size_t operator()(tactus::Connection connection) const noexcept { return connection.id(); }
};

// These need the complete `Connection`.
#include <tactus/net/connection_awaitables.hpp>
