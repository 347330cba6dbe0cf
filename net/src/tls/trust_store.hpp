#pragma once

#include <string>

#include "tls/openssl.hpp"

// Chooses the CAs against which a context verifies its peers. A failure throws `std::system_error`.

namespace tactus::detail {

/// Trusts the file's root and intermediate CAs, and applies its CRLs.
/// Reads the file at every call, but parses it only if it differs from the last one on this thread.
void trust_ca_file(SSL_CTX* context, const std::string& path);

/// The CRLs in the store of `verification` that have the same issuer as `certificate`. Null if there are none.
OpenSslPointer<STACK_OF(X509_CRL)> find_crls(X509_STORE_CTX* verification, const X509* certificate) noexcept;

/// Loads them once per process.
void trust_system_cas(SSL_CTX* context);

}  // namespace tactus::detail
