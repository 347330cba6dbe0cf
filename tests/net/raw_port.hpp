#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <system_error>

#include <tactus/net/address.hpp>

#include "support/raw_peer.hpp"

namespace tactus::test {

/// A bound socket that reserves a port for the test. It refuses connections until `listen` is called.
class RawPort {
 public:
  explicit RawPort(const std::string& address = "127.0.0.1:0") : address_{Address::parse(address)} {
    detail::SocketApi& api = get_peer_api();
    socket_ = {api, api.open(address_.family(), SOCK_STREAM).value_or(-1)};
    if (const auto result = api.bind(fd(), address_.data(), address_.size()); !result) {
      throw std::system_error{result.error(), std::system_category(), "RawPort: bind"};
    }
    const detail::SocketAddress bound = api.get_local_address(fd()).value();
    address_ = {reinterpret_cast<const sockaddr*>(&bound.storage), bound.length};
  }

  void listen() { get_peer_api().listen(fd(), SOMAXCONN).value(); }

  /// Fills the backlog, after which TCP drops each SYN and a connect hangs.
  void fill_backlog() {
    ::listen(fd(), 0);
    queued_client_.emplace(address_);
    pollfd queued{.fd = fd(), .events = POLLIN, .revents = 0};
    ::poll(&queued, 1, 20'000);
  }

  std::optional<RawPeer> accept() {
    detail::IoDescriptor accepted{get_peer_api(), get_peer_api().accept(fd()).value_or(-1)};
    return accepted ? std::optional{RawPeer{std::move(accepted)}} : std::nullopt;
  }

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] std::string format_address() const { return address_.to_string(); }
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Address address_;
  detail::IoDescriptor socket_;
  std::optional<RawPeer> queued_client_;
};

}  // namespace tactus::test
