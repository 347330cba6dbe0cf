#include <cstdint>
#include <stdexcept>
#include <string>

#include <tactus/timers/duration.hpp>

#include "require.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tactus::Duration duration{};
  try {
    duration = tactus::parse_duration({reinterpret_cast<const char*>(data), size});
  } catch (const std::invalid_argument&) {
    return 0;
  }
  require_property(duration >= 0ns, "a duration is not negative");
  if (duration == tactus::never) return 0;
  require_property(tactus::parse_duration(std::to_string(duration.count()) + "ns") == duration,
                   "a duration round-trips");
  return 0;
}
