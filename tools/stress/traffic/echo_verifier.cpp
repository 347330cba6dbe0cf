#include "traffic/echo_verifier.hpp"

namespace tactus::stress {

std::string EchoVerifier::generate_bytes(std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = sent_.generate_byte();
  return bytes;
}

void EchoVerifier::verify_echo(Bytes bytes) noexcept {
  const Bytes expected_part = bytes.substr(0, count_outstanding());
  std::uint64_t wrong_count = bytes.size() - expected_part.size();
  for (const char byte : expected_part) wrong_count += byte == echoed_.generate_byte() ? 0 : 1;
  counters_->bytes_echoed += bytes.size();
  counters_->wrong_bytes += wrong_count;
}

}  // namespace tactus::stress
