#pragma once

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string_view>
#include <system_error>

#include "tls/tls_session.hpp"

namespace tactus::detail {

struct OpenSslFree {
  void operator()(SSL* ssl) const noexcept { SSL_free(ssl); }
  void operator()(SSL_CTX* context) const noexcept { SSL_CTX_free(context); }
  void operator()(BIO* bio) const noexcept { BIO_free(bio); }
  void operator()(X509_STORE* store) const noexcept { X509_STORE_free(store); }
  void operator()(X509_STORE_CTX* verification) const noexcept { X509_STORE_CTX_free(verification); }
  void operator()(ISSUING_DIST_POINT* scope) const noexcept { ISSUING_DIST_POINT_free(scope); }
  void operator()(STACK_OF(X509_CRL) * crls) const noexcept { sk_X509_CRL_pop_free(crls, X509_CRL_free); }
  void operator()(STACK_OF(X509_INFO) * items) const noexcept { sk_X509_INFO_pop_free(items, X509_INFO_free); }
};

template <class T>
using OpenSslPointer = std::unique_ptr<T, OpenSslFree>;
using SslPointer = OpenSslPointer<SSL>;
using SslContextPointer = OpenSslPointer<SSL_CTX>;

/// Returns the oldest error on this thread's queue, which is the root cause, and clears the queue.
std::error_code take_openssl_error() noexcept;

/// Unless `succeeded`, throws that error as a `std::system_error` about `operation`.
void check_openssl(bool succeeded, std::string_view operation);

/// The error code for an `X509_V_ERR` value.
std::error_code certificate_error(long result) noexcept;

/// Drives `ssl`, which is set to accept or to connect. OpenSSL's callbacks point into `context`.
std::unique_ptr<TlsSession> make_openssl_session(std::shared_ptr<const TlsContext> context, SslPointer ssl,
                                                 TlsOutput wire);

}  // namespace tactus::detail
