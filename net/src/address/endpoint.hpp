#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tactus/net/address.hpp>

namespace tactus::detail {

/// A parsed address whose host may be an unresolved name.
struct Endpoint {
  std::string host;  ///< In lower case if a name. Empty for the wildcard and for a Unix-domain address.
  std::uint16_t port = 0;
  std::optional<Address> address;  ///< Empty if the host is a name.

  /// Throws `std::invalid_argument` with the cause.
  static Endpoint parse(std::string_view text);
};

}  // namespace tactus::detail
