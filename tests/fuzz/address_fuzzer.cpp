#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include <tactus/net/address.hpp>

#include "require.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<tactus::Address> address;
  try {
    address = tactus::Address::parse({reinterpret_cast<const char*>(data), size});
  } catch (const std::invalid_argument&) {
    return 0;
  }
  const std::string text = address->to_string();
  const tactus::Address reparsed = tactus::Address::parse(text);
  require_property(reparsed.to_string() == text && reparsed.port() == address->port(),
                   "an address round-trips through to_string");
  return 0;
}
