#pragma once

#include <cstdio>
#include <cstdlib>
#include <print>
#include <string_view>

/// Aborts unless `condition` is true, so that libFuzzer saves the input.
inline void require_property(bool condition, std::string_view description) {
  if (condition) return;
  std::println(stderr, "property violated: {}", description);
  std::abort();
}
