#include "process_state.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>

namespace tactus::test {

std::size_t count_open_descriptors() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}));
}

std::string read_fdinfo_field(int fd, std::string_view key) {
  std::ifstream file{"/proc/self/fdinfo/" + std::to_string(fd)};
  const std::string prefix = std::string{key} + ":";
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return line.substr(line.find_first_not_of(" \t", prefix.size()));
  }
  return {};
}

}  // namespace tactus::test
