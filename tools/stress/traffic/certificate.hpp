#pragma once

#include <string>

#include <tactus/reactor/descriptor.hpp>

namespace tactus::stress {

/// Throws `std::runtime_error`, with the remedy, if this build has no TLS.
void require_tls();

/// A new self-signed P-256 certificate for 127.0.0.1 and its private key, in one PEM file that exists only in memory.
class TemporaryCertificate {
 public:
  /// Throws `std::runtime_error` if this build has no TLS, or if OpenSSL fails.
  TemporaryCertificate();

  /// Valid in this process, for as long as this object lives.
  [[nodiscard]] std::string get_path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  Descriptor file_;
};

}  // namespace tactus::stress
