#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <tactus/net/address.hpp>

namespace tactus {
namespace {

template <class Native>
Native to_native(const Address& address) {
  Native native{};
  std::memcpy(&native, address.data(), sizeof native);
  return native;
}

}  // namespace

Address::Address(const sockaddr* address, socklen_t length) noexcept
    : length_{std::min<socklen_t>(length, sizeof storage_)} {
  std::memcpy(&storage_, address, length_);
  // Addresses are compared and hashed as bytes, so each IP address has one representation, without padding.
  const auto assign_ipv4 = [this](in_port_t port, in_addr host) {
    const sockaddr_in ipv4{AF_INET, port, host, {}};
    std::memcpy(&storage_, &ipv4, sizeof ipv4);
    length_ = sizeof ipv4;
  };
  if (family() == AF_INET) {
    const auto ipv4 = to_native<sockaddr_in>(*this);
    assign_ipv4(ipv4.sin_port, ipv4.sin_addr);
  } else if (family() == AF_INET6) {
    const auto ipv6 = to_native<sockaddr_in6>(*this);
    length_ = sizeof ipv6;
    if (IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr)) assign_ipv4(ipv6.sin6_port, {ipv6.sin6_addr.s6_addr32[3]});
  }
}

std::uint16_t Address::port() const noexcept {
  if (family() == AF_INET) return ntohs(to_native<sockaddr_in>(*this).sin_port);
  return family() == AF_INET6 ? ntohs(to_native<sockaddr_in6>(*this).sin6_port) : 0;
}

std::string Address::host() const {
  if (family() == AF_UNIX) {
    const std::string_view path = get_bytes().substr(offsetof(sockaddr_un, sun_path));
    if (path.starts_with('\0')) return std::string{"@"}.append(path.substr(1));
    return std::string{path.substr(0, path.find('\0'))};
  }
  std::array<char, NI_MAXHOST> text{};
  if (::getnameinfo(data(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) return {};
  return text.data();
}

std::string Address::to_string() const {
  if (family() == AF_UNSPEC) return {};
  const std::string name = host();
  if (family() == AF_UNIX) return "unix:" + name;
  return (name.contains(':') ? "[" + name + "]" : name) + ":" + std::to_string(port());
}

}  // namespace tactus
