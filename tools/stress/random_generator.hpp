#pragma once

#include <cstdint>
#include <initializer_list>

#include <tactus/reactor/time.hpp>

namespace tactus::stress {

/// A SplitMix64 generator whose output depends only on its key. Construction is cheap, so each decision seeds its own
/// generator and does not depend on the order in which decisions are made.
class RandomGenerator {
 public:
  RandomGenerator(std::initializer_list<std::uint64_t> key) noexcept {
    for (const std::uint64_t word : key) mix_key(word);
  }

  void mix_key(std::uint64_t word) noexcept { state_ = generate_word() ^ word; }

  std::uint64_t generate_word() noexcept {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t generate_below(std::uint64_t bound) noexcept { return generate_word() % bound; }

  /// Returns `base` multiplied by a uniform factor in [`min_factor`, `max_factor`).
  Duration generate_duration(Duration base, double min_factor, double max_factor) noexcept {
    const double fraction = static_cast<double>(generate_word() >> 11U) * 0x1p-53;
    return std::chrono::duration_cast<Duration>(base * (min_factor + (max_factor - min_factor) * fraction));
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace tactus::stress
