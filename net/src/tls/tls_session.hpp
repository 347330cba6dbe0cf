#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <system_error>

#include <tactus/net/bytes.hpp>
#include <tactus/net/tls.hpp>

#include "buffer/send_queue.hpp"

namespace tactus::detail {

/// Where a session appends all the ciphertext that it produces, in any call.
struct TlsOutput {
  SendQueue& queue;
  MemoryAccount& account;
};

/// TLS for one connection, as a filter that does no I/O.
class TlsSession {
 public:
  enum class Status : std::uint8_t { data, needs_input, ended, failed };

  struct Decrypted {
    Status status;
    Bytes plaintext{};
  };

  virtual ~TlsSession() = default;

  /// Continues the handshake, and then decrypts into `buffer`. It consumes from the front of `ciphertext`, and has
  /// consumed all of it when it needs input. A client begins by calling this with none.
  virtual Decrypted decrypt(Bytes& ciphertext, std::span<char> buffer) noexcept = 0;

  /// Returns false if the session has failed.
  [[nodiscard]] virtual bool encrypt(Bytes plaintext) noexcept = 0;

  /// Queues close_notify, once, if the session is established and has not failed.
  virtual void send_close_notify() noexcept = 0;

  [[nodiscard]] virtual bool is_established() const noexcept = 0;
  /// The cause of the first failure.
  [[nodiscard]] virtual std::error_code get_error() const noexcept = 0;
  [[nodiscard]] virtual TlsInfo get_info() const = 0;
  /// The memory that it holds for a handshake or an incomplete record.
  [[nodiscard]] virtual std::size_t estimate_buffer_size() const noexcept = 0;
};

/// Certificates and settings, loaded once. Any thread may create sessions, which keep the context alive.
class TlsContext {
 public:
  virtual ~TlsContext() = default;

  [[nodiscard]] virtual std::unique_ptr<TlsSession> make_session(TlsOutput wire) const = 0;
};

/// These throw `std::system_error`, naming the faulty file, or saying that the build has no TLS.
std::shared_ptr<const TlsContext> make_tls_context(const TlsServerOptions& options);

/// `host` is the name or IP address to verify, unless the options name another.
std::shared_ptr<const TlsContext> make_tls_context(const TlsClientOptions& options, const std::string& host);

}  // namespace tactus::detail
