#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tactus {

/// An IPv4, IPv6 or Unix-domain socket address. A plain value, safe on any thread. An IPv4-mapped IPv6 address, such
/// as that of an IPv4 peer of an IPv6 socket, is converted to IPv4 on construction.
class Address {
 public:
  /// An empty address, whose family is `AF_UNSPEC`.
  Address() noexcept = default;
  Address(const sockaddr* address, socklen_t length) noexcept;

  /// Parses `127.0.0.1:80`, `[::1]:80`, `[fe80::1%eth0]:80`, `localhost:80` (which is 127.0.0.1), `:80` or `*:80`
  /// (every interface), `unix:PATH` or `unix:@ABSTRACT`. It resolves no name. Throws `std::invalid_argument` with the
  /// cause.
  [[nodiscard]] static Address parse(std::string_view text);

  [[nodiscard]] int family() const noexcept { return storage_.ss_family; }

  /// Zero for a Unix-domain address.
  [[nodiscard]] std::uint16_t port() const noexcept;

  /// The IP address or the path.
  [[nodiscard]] std::string host() const;

  /// In the format that `parse` accepts.
  [[nodiscard]] std::string to_string() const;

  /// The same, so that `.listen` and `.connect` take an address.
  operator std::string() const { return to_string(); }

  [[nodiscard]] const sockaddr* data() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const noexcept { return length_; }

  friend bool operator==(const Address& a, const Address& b) noexcept { return a.get_bytes() == b.get_bytes(); }

 private:
  friend struct std::hash<Address>;

  [[nodiscard]] std::string_view get_bytes() const noexcept {
    return {reinterpret_cast<const char*>(&storage_), length_};
  }

  sockaddr_storage storage_{};
  socklen_t length_ = 0;
};

}  // namespace tactus

template <>
struct std::hash<tactus::Address> {
  std::size_t operator()(const tactus::Address& address) const noexcept {
    return std::hash<std::string_view>{}(address.get_bytes());
  }
};
