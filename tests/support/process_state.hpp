#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tactus::test {

/// Returns the number of descriptors that this process has open.
std::size_t count_open_descriptors();

/// Returns the value of the field `key` in /proc/self/fdinfo/`fd`, or an empty string.
std::string read_fdinfo_field(int fd, std::string_view key);

}  // namespace tactus::test
