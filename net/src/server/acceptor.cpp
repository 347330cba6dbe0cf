#include "server/acceptor.hpp"

#include <cerrno>
#include <charconv>
#include <climits>
#include <format>
#include <stdexcept>
#include <string>

#include "connection/network.hpp"
#include "errors.hpp"
#include "text.hpp"
#include "transport/socket.hpp"

namespace tactus::detail {
namespace {

bool is_descriptor_address(std::string_view listen) {
  return to_lowercase(trim_whitespace(listen).substr(0, 3)) == "fd:";
}

IoDescriptor adopt_listener(SocketApi& api, std::string_view listen) {
  const std::string_view digits = trim_whitespace(trim_whitespace(listen).substr(3));
  int fd = -1;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), fd);
  if (error != std::errc{} || end != digits.data() + digits.size()) {
    throw std::invalid_argument{std::format("\"{}\" is not a descriptor: write it like fd:3", listen)};
  }
  int is_listening = 0;
  const auto result =
      api.get_option(fd, SOL_SOCKET, SO_ACCEPTCONN, std::as_writable_bytes(std::span{&is_listening, 1}));
  if (is_listening == 0) {
    throw make_system_error(result.error_or(EINVAL), std::format("adopting fd:{}", fd),
                            "it must be a listening socket");
  }
  check_syscall(api.adopt(fd), "fcntl");
  return {api, fd};
}

/// The inode of the socket file that `address` names, if there is one.
std::optional<ino_t> find_socket_file(SocketApi& api, const Address& address) {
  if (address.family() != AF_UNIX || address.host().starts_with('@')) return std::nullopt;
  return api.find_socket_file(address.host());
}

/// A socket file outlives a process that crashed, and would make every later bind fail.
void remove_stale_socket_file(SocketApi& api, const Address& address) {
  if (!find_socket_file(api, address)) return;
  // A live listener refuses a datagram socket with another errno, and sees no connection.
  const IoDescriptor probe = open_socket(api, address, SOCK_DGRAM);
  if (api.connect(probe.get(), address.data(), address.size()).error_or(0) == ECONNREFUSED) {
    api.remove_socket_file(address.host());
  }
}

IoDescriptor open_listener(SocketApi& api, Address address) {
  IoDescriptor socket = open_socket_to_bind(api, address, SOCK_STREAM);
  remove_stale_socket_file(api, address);
  // SO_REUSEADDR lets a restart bind despite old connections. SO_REUSEPORT would let a second server start unnoticed.
  Socket{socket}.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  Socket{socket}.bind(address);
  // The kernel lowers the backlog to net.core.somaxconn.
  check_syscall(api.listen(socket.get(), INT_MAX), "listen on " + address.to_string());
  return socket;
}

/// Whether accept(2) may succeed for the next connection without a delay.
bool is_transient_accept_error(int error) {
  switch (error) {
    case EAGAIN:
    case EINTR:
    case ECONNABORTED:
    case ENETDOWN:
    case EPROTO:
    case ENOPROTOOPT:
    case EHOSTDOWN:
    case ENONET:
    case EHOSTUNREACH:
    case EOPNOTSUPP:
    case ENETUNREACH:
      return true;
    default:
      return false;
  }
}

}  // namespace

Acceptor::Acceptor(Reactor& reactor, std::string_view listen, const ConnectionOptions& options,
                   Callback<void(IoDescriptor)> on_accept)
    : loop_{get_loop(reactor)},
      is_adopted_{is_descriptor_address(listen)},
      socket_{*loop_,
              is_adopted_ ? adopt_listener(loop_->get_socket_api(), listen)
                          : open_listener(loop_->get_socket_api(), Address::parse(listen)),
              *this, HandleKind::bound_socket},
      address_{Socket{socket_}.get_local_address()},
      socket_file_{is_adopted_ ? std::nullopt : find_socket_file(loop_->get_socket_api(), address_)},
      options_{options},
      on_accept_{std::move(on_accept)},
      retry_timer_{Network::of(reactor).deadlines().at(TimePoint::max(), [this] { resume_accepting(); })} {
  if (address_.family() != AF_UNIX) {
    Socket{socket_}.apply_tcp_options(options);
    unconfigured_count_ = Socket{socket_}.get_backlog_size();
  }
  socket_.start(Operation::readable);
}

void Acceptor::close() noexcept {
  if (is_closed_ != nullptr) *std::exchange(is_closed_, nullptr) = true;
  retry_timer_.cancel();
  const IoDescriptor socket = socket_.release();
  // Other processes may be listening on an adopted socket.
  if (!socket || is_adopted_) return;
  SocketApi& api = socket.get_api();
  // A forked child that has not called exec yet would keep the address bound.
  static_cast<void>(api.shutdown(socket.get(), SHUT_RDWR));
  try {
    if (socket_file_ && socket_file_ == find_socket_file(api, address_)) api.remove_socket_file(address_.host());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next server removes the stale file.
  }
}

void Acceptor::on_event(const Event& event) {
  if (event.result < 0) return pause_accepting(-event.result);
  // The first accept is exempt from the budget, so that no listener starves.
  static_cast<void>(loop_->try_reserve_accept());
  if (accept_connection() != AcceptResult::accepted) return;
  if (single_accept_count_ > 0) {
    --single_accept_count_;
    return;
  }
  for (std::size_t count = 1; loop_->try_reserve_accept(); ++count) {
    const AcceptResult result = accept_connection();
    // An accept that finds the backlog empty has allocated a socket for nothing. So while connections arrive one at a
    // time, only every eighth event looks for a second.
    if (result == AcceptResult::failed && count == 1) single_accept_count_ = 7;
    if (result != AcceptResult::accepted) return;
  }
}

/// After `closed`, the acceptor may no longer exist.
Acceptor::AcceptResult Acceptor::accept_connection() {
  if (has_demand_ && !has_demand_()) return AcceptResult::unneeded;
  SocketApi& api = loop_->get_socket_api();
  const SystemResult<int> fd = api.accept(socket_.fd());
  if (!fd) {
    is_transient_accept_error(fd.error()) ? resume_accepting() : pause_accepting(fd.error());
    return AcceptResult::failed;
  }
  IoDescriptor socket{api, *fd};
  resume_accepting();
  if (unconfigured_count_ > 0) {
    --unconfigured_count_;
    Socket{socket}.apply_tcp_options(options_);
  }
  bool is_closed = false;
  is_closed_ = &is_closed;
  loop_->invoke_and_report([&] { on_accept_(std::move(socket)); });
  if (is_closed) return AcceptResult::closed;
  is_closed_ = nullptr;
  return AcceptResult::accepted;
}

void Acceptor::notify_demand() {
  const bool is_paused = retry_timer_.pending() && retry_timer_.deadline() != TimePoint::max();
  if (socket_.fd() >= 0 && !is_paused) resume_accepting();
}

void Acceptor::resume_accepting() {
  try {
    socket_.start(Operation::readable);
  } catch (const std::bad_alloc&) {
    pause_accepting(ENOMEM);
  }
}

/// The connection stays in the backlog, so an immediate retry would fail again for as long as the shortage lasts.
void Acceptor::pause_accepting(int error) {
  ++failure_count_;
  try {
    retry_timer_.restart(100ms);
  } catch (const std::bad_alloc&) {
    socket_.start(Operation::readable);  // If `retry_timer_` cannot be armed, restart accepting immediately.
  }
  if (loop_->now() < next_report_time_) return;
  next_report_time_ = loop_->now() + 10s;
  throw make_system_error(error, "accept on " + address_.to_string());
}

}  // namespace tactus::detail
