#include "tls/context_settings.hpp"

#include <openssl/err.h>

#include <cerrno>
#include <format>
#include <stdexcept>

#include "environment.hpp"
#include "errors.hpp"

namespace tactus {

bool tls_available() noexcept { return true; }

namespace detail {
namespace {

/// OpenSSL's exit handler frees its global state while other threads may still use it, such as a static
/// `ReactorThread`. Only the first call into OpenSSL can disable it, so this runs before any static initializer.
[[gnu::constructor(101)]] void disable_openssl_exit_handler() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

/// Never lowers the minimum of the system's configuration.
void raise_min_version(SSL_CTX* context, int version) {
  if (SSL_CTX_get_min_proto_version(context) < version) SSL_CTX_set_min_proto_version(context, version);
}

/// Filters the configured suites instead of naming others, so that the system's policy still applies.
std::string list_forward_secret_aead_ciphers(const SSL_CTX* context) {
  std::string list;
  const STACK_OF(SSL_CIPHER)* ciphers = SSL_CTX_get_ciphers(context);
  for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); ++i) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(ciphers, i);
    if (SSL_CIPHER_get_kx_nid(cipher) != NID_kx_ecdhe || SSL_CIPHER_is_aead(cipher) == 0) continue;
    list.append(list.empty() ? "" : ":").append(SSL_CIPHER_get_name(cipher));
  }
  return list;
}

void apply_cipher_options(SSL_CTX* context, const CipherOptions& options) {
  const std::string list =
      options.cipher_list.empty() ? list_forward_secret_aead_ciphers(context) : options.cipher_list;
  const bool allows_tls_1_2 = options.min_version == TlsVersion::tls_1_2 && !list.empty();
  raise_min_version(context, allows_tls_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
  // With an anonymous suite the server sends no certificate, so a client would verify nothing.
  check_openssl(list.empty() || SSL_CTX_set_cipher_list(context, (list + ":!aNULL:!eNULL").c_str()) == 1,
                "setting cipher_list to " + list);
  const std::string& suites = options.tls_1_3_cipher_suites;
  check_openssl(suites.empty() || SSL_CTX_set_ciphersuites(context, suites.c_str()) == 1,
                "setting tls_1_3_cipher_suites to " + suites);
}

}  // namespace

SslContextPointer create_ssl_context(const SSL_METHOD* method, const CipherOptions& options) {
  ERR_clear_error();
  SslContextPointer context{SSL_CTX_new(method)};
  check_openssl(context != nullptr, "SSL_CTX_new");
  apply_cipher_options(context.get(), options);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  // Clients resume sessions by ticket, which needs no memory in the server.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

SslPointer create_ssl(SSL_CTX* context) {
  SslPointer ssl{SSL_new(context)};
  check_openssl(ssl != nullptr, "SSL_new");
  // The length of an ECDSA signature is random, and a simulation's packets must have the same sizes in each run.
  if (Environment::find_current() != nullptr) {
    SSL_set_record_padding_callback(ssl.get(), [](SSL* /*ssl*/, int type, std::size_t size, void* /*argument*/) {
      constexpr std::size_t block_size = 1024;
      return type == SSL3_RT_HANDSHAKE ? block_size - size % block_size : 0;
    });
  }
  return ssl;
}

void load_identity(SSL_CTX* context, const TlsIdentity& identity) {
  const auto& [certificate, key] = identity;
  if (certificate.empty()) throw make_system_error(EINVAL, "TLS", "certificate_file is empty");
  if (key.empty()) throw make_system_error(EINVAL, "TLS", "key_file is empty for certificate_file " + certificate);
  check_openssl(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) == 1,
                "reading a PEM certificate from " + certificate);

  // Without a callback, OpenSSL would block on a passphrase prompt on the terminal.
  bool is_encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context, &is_encrypted);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void* flag) {
    if (flag != nullptr) *static_cast<bool*>(flag) = true;
    return -1;
  });
  const bool is_loaded = SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1;
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);

  const bool is_mismatched =
      is_loaded ? SSL_CTX_check_private_key(context) != 1 : ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_X509;
  check_openssl(!is_encrypted, "the key in " + key + " needs a passphrase (remove it with openssl pkey)");
  check_openssl(!is_mismatched, "the key in " + key + " does not match the certificate in " + certificate);
  check_openssl(is_loaded, "reading a PEM key from " + key);
}

std::vector<unsigned char> encode_protocols(const std::vector<std::string>& protocols) {
  std::vector<unsigned char> encoded;
  for (const std::string& name : protocols) {
    if (name.empty() || name.size() > 255) {
      throw std::invalid_argument{std::format("each name in protocols must have 1 to 255 bytes, got {}", name.size())};
    }
    encoded.push_back(static_cast<unsigned char>(name.size()));
    encoded.insert(encoded.end(), name.begin(), name.end());
  }
  return encoded;
}

}  // namespace detail
}  // namespace tactus
