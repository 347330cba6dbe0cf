#pragma once

#include <cstdint>
#include <string>

#include <tactus/net/bytes.hpp>

#include "random_generator.hpp"
#include "traffic/traffic_counters.hpp"

namespace tactus::stress {

/// Generates the bytes of one connection and verifies their echo. The bytes are random, so it also detects bytes that
/// are reordered, repeated or delivered to the wrong connection.
class EchoVerifier {
 public:
  EchoVerifier(std::uint64_t key, TrafficCounters& counters) noexcept
      : sent_{{key}}, echoed_{{key}}, counters_{&counters} {}

  /// The next bytes to send.
  [[nodiscard]] std::string generate_bytes(std::size_t size);

  void verify_echo(Bytes bytes) noexcept;

  /// Bytes that are sent and not yet echoed.
  [[nodiscard]] std::uint64_t count_outstanding() const noexcept { return sent_.position - echoed_.position; }

 private:
  struct RandomStream {
    RandomGenerator random;
    std::uint64_t word = 0;
    std::uint64_t position = 0;

    char generate_byte() noexcept {
      word = position++ % 8 == 0 ? random.generate_word() : word >> 8U;
      return static_cast<char>(word);
    }
  };

  RandomStream sent_;
  RandomStream echoed_;
  TrafficCounters* counters_;
};

}  // namespace tactus::stress
