#pragma once

#include <cstdint>

namespace tactus {

/// A random bit generator for the distributions and algorithms of the standard library. In a `Simulation`'s host its
/// values follow from the seed, and elsewhere they differ in each run. It is not for cryptography. Any thread.
struct RandomSource {
  using result_type = std::uint64_t;

  static constexpr result_type min() noexcept { return 0; }
  static constexpr result_type max() noexcept { return UINT64_MAX; }
  result_type operator()() const;
};

}  // namespace tactus
