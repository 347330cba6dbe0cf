#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <optional>

#include "tls/openssl.hpp"

namespace tactus::detail {

/// Issues and accepts a server's session tickets. It rotates their keys, so that a leaked key exposes only recent
/// sessions, and rejects a ticket that has outlived its client's certificate chain or that chain's CRLs. Any thread.
class SessionTickets {
 public:
  /// How long after a full handshake a session can be resumed, and the time for which one key encrypts new tickets.
  static constexpr std::chrono::seconds lifetime = 2h;

  /// Installs the callbacks. `context` must not be used after this object is destroyed.
  void attach(SSL_CTX* context);

 private:
  struct Key {
    Key() noexcept = default;
    Key(const Key&) noexcept = default;
    Key& operator=(const Key&) noexcept = default;
    ~Key() { OPENSSL_cleanse(&secrets, sizeof secrets); }

    std::array<unsigned char, 16> name{};
    struct {
      std::array<unsigned char, 32> cipher;
      std::array<unsigned char, 32> mac;
    } secrets{};
    std::chrono::sys_seconds creation_time;
  };

  /// The current key, and the previous one.
  using Keys = std::array<std::optional<Key>, 2>;

  /// Rotates the keys if that is due. The current key is empty only if the random number generator failed.
  [[nodiscard]] Keys get_keys() noexcept;

  static int set_up_encryption(SSL* ssl, unsigned char* key_name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                               EVP_MAC_CTX* mac, int is_encrypting) noexcept;

  // Held only to copy the keys. Deriving them from a master secret would need no lock, but a leak of that secret would
  // expose every earlier session.
  std::mutex mutex_;
  Keys keys_;
};

}  // namespace tactus::detail
