#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <system_error>

#include <tactus/net/address.hpp>
#include <tactus/net/bytes.hpp>
#include <tactus/net/connection_options.hpp>
#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/reactor.hpp>

namespace tactus {

namespace detail {
class DatagramHeader;
}

/// The source or destination of a datagram. The peer of a received datagram also records the local address that it was
/// sent to, so that replies have the source address that the peer expects. A plain value.
class UdpPeer {
 public:
  UdpPeer() noexcept = default;
  UdpPeer(const Address& address) noexcept : address_{address} {}

  [[nodiscard]] const Address& address() const noexcept { return address_; }

 private:
  friend class detail::DatagramHeader;

  Address address_;
  in6_addr local_address_{};  // An IPv4 address is in the first four bytes. If zero, the kernel chooses.
};

struct Datagram {
  UdpPeer peer;
  Bytes bytes;                ///< Valid until the handler returns. It may be empty.
  std::size_t full_size = 0;  ///< The size before any truncation.

  /// Whether it exceeded `max_datagram`, so that `bytes` is only a prefix.
  [[nodiscard]] bool truncated() const noexcept { return full_size > bytes.size(); }
};

/// A datagram that a task has received. It owns its bytes.
struct ReceivedDatagram {
  UdpPeer peer;
  std::string bytes;
  std::size_t full_size = 0;

  [[nodiscard]] bool truncated() const noexcept { return full_size > bytes.size(); }
};

struct UdpOptions {
  /// An IP address and port in the format of `Address::parse`. Port 0 selects a free port.
  std::string listen{};
  /// The maximum number of bytes to receive of each datagram, from 1 to 65,535.
  std::size_t max_datagram = 65535;
  /// The limit of the send queue in bytes, including about 200 bytes of overhead for each datagram.
  std::size_t max_output = 16 * mebibyte;
  /// Sets SO_REUSEPORT, for example to bind one socket per reactor. Each peer's datagrams reach one of the sockets.
  bool reuse_port = false;
};

struct UdpStats {
  std::uint64_t received = 0;
  std::uint64_t truncated = 0;
  std::uint64_t sent = 0;
  std::uint64_t dropped = 0;     ///< Rejected by `send` or by the kernel, or with IP_RECVERR by an ICMP error.
  std::error_code last_error{};  ///< The cause of the most recent drop.
};

/// A UDP socket that receives and sends in batches. Any callback may move or destroy it. Reactor thread only.
/// After a move, the old object may only be assigned or destroyed: other calls throw `std::logic_error` or terminate.
class UdpSocket {
 public:
  using Handler = Callback<void(const Datagram&)>;

  class [[nodiscard]] Receive : public detail::Waiter {
   public:
    using Waiter::Waiter;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool start(Waker waker);
    ReceivedDatagram finish();
  };

  /// Binds immediately. Throws `std::system_error` if that fails, and `std::invalid_argument` for an invalid option or
  /// an empty `handler`. The handler gets up to 64 datagrams per iteration, within `Budgets::time`.
  UdpSocket(Reactor& reactor, const UdpOptions& options, Handler handler);

  /// The same for tasks, which await `receive`.
  UdpSocket(Reactor& reactor, const UdpOptions& options);

  UdpSocket(UdpSocket&& other) noexcept;
  UdpSocket& operator=(UdpSocket&& other) noexcept;

  /// Stops the callbacks, and sends the queue without blocking. If the kernel does not accept all of it, the reactor's
  /// error handler gets a `std::system_error` with the number of datagrams that were lost.
  ~UdpSocket();

  /// Queues a copy of `bytes`, to be sent in a batch before the next wait. Returns false if it is too large for UDP or
  /// the queue is full. An iteration sends up to 256 datagrams; while the handler's own output exceeds that budget,
  /// further input waits in the kernel. `Reactor::run` sends all that the kernel accepts before it returns. After
  /// `Reactor::stop`, the next `run` or the destructor sends the remainder.
  bool send(const UdpPeer& to, BytesArgument bytes);

  /// Awaiting this gives the next datagram, and cancelling that loses none. While no task waits, datagrams stay in the
  /// kernel's buffer. It throws `std::logic_error` if the socket has a handler, or is destroyed meanwhile.
  Receive receive();

  /// The bound address.
  [[nodiscard]] const Address& address() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept { return address().port(); }

  /// Calls setsockopt, for example for SO_RCVBUF or SO_BROADCAST. Throws `std::system_error` if that fails.
  void set_option(int level, int name, int value);

  [[nodiscard]] UdpStats stats() const noexcept;

 private:
  class State;

  [[nodiscard]] State& get_state() const;

  std::shared_ptr<State> state_;
};

}  // namespace tactus
