#include "address/endpoint.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <charconv>
#include <cstddef>
#include <format>
#include <stdexcept>

#include "text.hpp"

namespace tactus {
namespace detail {
namespace {

constexpr std::size_t max_address_length = 300;

[[noreturn]] void throw_invalid_address(std::string_view text, std::string_view cause) {
  throw std::invalid_argument{
      std::format("invalid address \"{}\": {}", trim_whitespace(text).substr(0, max_address_length), cause)};
}

template <class Native>
Address make_address(const Native& native, std::size_t length = sizeof(Native)) {
  return {reinterpret_cast<const sockaddr*>(&native), static_cast<socklen_t>(length)};
}

Address parse_unix(std::string_view text, std::string_view path) {
  sockaddr_un native{};
  native.sun_family = AF_UNIX;
  if (path.empty() || path == "@")
    throw_invalid_address(text, "the path is missing; expected unix:PATH, such as unix:/run/app.sock");
  if (path.size() >= sizeof native.sun_path) throw_invalid_address(text, "the path exceeds 107 bytes");
  path.copy(native.sun_path, path.size());
  const bool is_abstract = path.front() == '@';
  if (is_abstract) native.sun_path[0] = '\0';
  return make_address(native, offsetof(sockaddr_un, sun_path) + path.size() + (is_abstract ? 0 : 1));
}

std::uint16_t parse_port(std::string_view text, std::string_view digits) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (error != std::errc{} || end != digits.data() + digits.size()) {
    throw_invalid_address(text, "the port must be a number from 0 to 65535");
  }
  return port;
}

Address parse_ipv4(std::string_view text, const std::string& host, std::uint16_t port) {
  sockaddr_in native{};
  native.sin_family = AF_INET;
  native.sin_port = htons(port);
  if (::inet_pton(AF_INET, host.c_str(), &native.sin_addr) != 1) {
    throw_invalid_address(text, "an IPv4 address is four numbers from 0 to 255");
  }
  return make_address(native);
}

Address parse_ipv6(std::string_view text, const std::string& host, std::uint16_t port) {
  // Unlike inet_pton, getaddrinfo parses zone indexes. With these flags it sends no query and does not block.
  addrinfo hints{};
  hints.ai_family = AF_INET6;
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* result = nullptr;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &result) != 0) {
    throw_invalid_address(text, "the brackets contain no IPv6 address, or its zone is an unknown interface");
  }
  const Address address{result->ai_addr, result->ai_addrlen};
  ::freeaddrinfo(result);
  return address;
}

bool contains_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text) {
  const std::string_view trimmed = trim_whitespace(text);
  if (trimmed.size() > max_address_length) throw_invalid_address(text, "it exceeds 300 characters");
  if (trimmed.contains('\0')) throw_invalid_address("...", "it contains a NUL byte");
  if (to_lowercase(trimmed.substr(0, 5)) == "unix:")
    return {{}, 0, parse_unix(text, trim_whitespace(trimmed.substr(5)))};
  if (trimmed.contains("://")) throw_invalid_address(text, "expected HOST:PORT, not a URL");
  if (trimmed.starts_with('/')) throw_invalid_address(text, "expected unix:PATH for a socket file");

  const std::size_t colon = trimmed.rfind(':');
  if (colon == std::string_view::npos || trimmed.ends_with(']') || trimmed.ends_with(':')) {
    throw_invalid_address(text, "expected HOST:PORT, such as 127.0.0.1:7000, [::1]:7000 or :7000");
  }
  const std::string_view host = trim_whitespace(trimmed.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) {
    const std::string literal{host.substr(1, host.size() - 2)};
    const std::uint16_t port = parse_port(text, trim_whitespace(trimmed.substr(colon + 1)));
    const Address address = parse_ipv6(text, literal, port);
    return {address.host(), port, address};
  }
  if (host.contains(':')) throw_invalid_address(text, "an IPv6 address needs brackets, such as [::1]:7000");

  const std::uint16_t port = parse_port(text, trim_whitespace(trimmed.substr(colon + 1)));
  if (host.empty() || host == "*") return {{}, port, parse_ipv6(text, "::", port)};
  const std::string name = to_lowercase(host);
  if (contains_only(name, "0123456789.")) return {name, port, parse_ipv4(text, name, port)};
  if (!contains_only(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_")) {
    throw_invalid_address(text, "a host name may contain only letters, digits, dots, hyphens and underscores");
  }
  return {name, port, std::nullopt};
}

}  // namespace detail

Address Address::parse(std::string_view text) {
  const auto endpoint = detail::Endpoint::parse(text);
  if (endpoint.address) return *endpoint.address;
  if (endpoint.host == "localhost") return detail::parse_ipv4(text, "127.0.0.1", endpoint.port);
  detail::throw_invalid_address(
      text, "names are resolved only when connecting; expected an IP address, localhost or an empty host");
}

}  // namespace tactus
