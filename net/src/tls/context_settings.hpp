#pragma once

#include <string>
#include <vector>

#include "tls/openssl.hpp"

// The OpenSSL settings that servers and clients share. An OpenSSL failure throws `std::system_error`.

namespace tactus::detail {

/// The fields that `TlsServerOptions` and `TlsClientOptions` have in common.
struct CipherOptions {
  template <class Options>
  explicit CipherOptions(const Options& options)
      : min_version{options.min_version},
        cipher_list{options.cipher_list},
        tls_1_3_cipher_suites{options.tls_1_3_cipher_suites} {}

  TlsVersion min_version;
  std::string cipher_list;
  std::string tls_1_3_cipher_suites;
};

[[nodiscard]] SslContextPointer create_ssl_context(const SSL_METHOD* method, const CipherOptions& options);

[[nodiscard]] SslPointer create_ssl(SSL_CTX* context);

void load_identity(SSL_CTX* context, const TlsIdentity& identity);

/// Returns ALPN's wire format, in which each name follows its length. Throws `std::invalid_argument` for a bad length.
[[nodiscard]] std::vector<unsigned char> encode_protocols(const std::vector<std::string>& protocols);

}  // namespace tactus::detail
