#include "tls/session_tickets.hpp"

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <span>
#include <utility>

#include "tls/trust_store.hpp"

namespace tactus::detail {
namespace {

using std::chrono::sys_seconds;

/// Returns the epoch, which counts as expired, if `time` is malformed.
sys_seconds to_sys_seconds(const ASN1_TIME* time) noexcept {
  std::tm fields{};
  return sys_seconds{std::chrono::seconds{ASN1_TIME_to_tm(time, &fields) == 1 ? ::timegm(&fields) : 0}};
}

/// The clock with which OpenSSL verifies certificates, whichever clock the reactor uses.
sys_seconds read_openssl_clock() noexcept { return to_sys_seconds(nullptr); }

bool fill_with_random_bytes(std::span<unsigned char> bytes) noexcept {
  return RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) == 1;
}

/// When the last CRL of the issuer of `certificate` expires.
sys_seconds get_crl_expiry(X509_STORE_CTX* lookup, const X509* certificate) noexcept {
  const auto crls = find_crls(lookup, certificate);
  if (!crls) return sys_seconds::max();
  sys_seconds expiry;
  for (int i = 0; i < sk_X509_CRL_num(crls.get()); ++i) {
    const ASN1_TIME* next_update = X509_CRL_get0_nextUpdate(sk_X509_CRL_value(crls.get(), i));
    expiry = std::max(expiry, next_update != nullptr ? to_sys_seconds(next_update) : sys_seconds::max());
  }
  return expiry;
}

/// Stores when the next full handshake is due. A resumed session keeps the stored value, so renewal cannot extend it.
int store_session_expiry(SSL* ssl, void* /*argument*/) noexcept {
  if (SSL_session_reused(ssl) == 1) return 1;
  sys_seconds expiry = read_openssl_clock() + SessionTickets::lifetime;
  if (const STACK_OF(X509)* chain = SSL_get0_verified_chain(ssl)) {
    const OpenSslPointer<X509_STORE_CTX> lookup{X509_STORE_CTX_new()};
    X509_STORE* store = SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl));
    if (!lookup || X509_STORE_CTX_init(lookup.get(), store, nullptr, nullptr) != 1) return 0;
    for (int i = 0; i < sk_X509_num(chain); ++i) {
      const X509* certificate = sk_X509_value(chain, i);
      expiry = std::min(
          {expiry, to_sys_seconds(X509_get0_notAfter(certificate)), get_crl_expiry(lookup.get(), certificate)});
    }
  }
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &expiry, sizeof expiry);
}

bool has_session_expired(SSL_SESSION* session) noexcept {
  void* data = nullptr;
  std::size_t size = 0;
  sys_seconds expiry;
  if (SSL_SESSION_get0_ticket_appdata(session, &data, &size) != 1 || size != sizeof expiry) return true;
  std::memcpy(&expiry, data, size);
  return read_openssl_clock() >= expiry;
}

/// Ignoring a ticket causes a full handshake, which verifies the client's current certificate.
SSL_TICKET_RETURN check_decrypted_ticket(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*key_name*/,
                                         std::size_t /*key_name_size*/, SSL_TICKET_STATUS status,
                                         void* /*argument*/) noexcept {
  const bool is_decrypted = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  if (!is_decrypted || has_session_expired(session)) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void SessionTickets::attach(SSL_CTX* context) {
  SSL_CTX_set_timeout(context, lifetime.count());
  check_openssl(
      SSL_CTX_set_app_data(context, this) == 1 &&
          SSL_CTX_set_tlsext_ticket_key_evp_cb(context, &set_up_encryption) == 1 &&
          SSL_CTX_set_session_ticket_cb(context, &store_session_expiry, &check_decrypted_ticket, nullptr) == 1,
      "setting up session tickets");
}

SessionTickets::Keys SessionTickets::get_keys() noexcept {
  const sys_seconds now = read_openssl_clock();
  // The absolute value, so that a backward step of the clock cannot prolong a key.
  const auto get_age = [now](const Key& key) { return std::chrono::abs(now - key.creation_time); };

  const std::lock_guard lock{mutex_};
  auto& [current, previous] = keys_;
  if (current && get_age(*current) >= lifetime) previous = std::exchange(current, std::nullopt);
  if (previous && get_age(*previous) >= 2 * lifetime) previous.reset();  // Its last ticket has expired.
  if (!current) {
    Key& key = current.emplace(Key{});
    key.creation_time = now;
    if (!fill_with_random_bytes(key.name) || !fill_with_random_bytes(key.secrets.cipher) ||
        !fill_with_random_bytes(key.secrets.mac)) {
      current.reset();
    }
  }
  return keys_;
}

int SessionTickets::set_up_encryption(SSL* ssl, unsigned char* key_name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                      EVP_MAC_CTX* mac, int is_encrypting) noexcept {
  enum Result : std::int8_t { failure = -1, unknown_key = 0, success = 1, success_and_renew = 2 };

  Keys keys = static_cast<SessionTickets*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)))->get_keys();
  std::optional<Key>& current = keys.front();
  if (!current) return failure;
  if (is_encrypting == 1) {
    std::ranges::copy(current->name, key_name);
    if (!fill_with_random_bytes({iv, EVP_MAX_IV_LENGTH})) return failure;
  }
  for (std::optional<Key>& key : keys) {
    if (!key || std::memcmp(key->name.data(), key_name, key->name.size()) != 0) continue;
    const std::array parameters{
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->secrets.mac.data(), key->secrets.mac.size()),
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, const_cast<char*>("SHA256"), 0),
        OSSL_PARAM_construct_end()};
    if (EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nullptr, key->secrets.cipher.data(), iv, is_encrypting) != 1 ||
        EVP_MAC_CTX_set_params(mac, parameters.data()) != 1) {
      return failure;
    }
    // A TLS 1.3 client uses each ticket once, so it always needs a new one.
    const bool needs_renewal = is_encrypting == 0 && (&key != &current || SSL_version(ssl) >= TLS1_3_VERSION);
    return needs_renewal ? success_and_renew : success;
  }
  return unknown_key;
}

}  // namespace tactus::detail
