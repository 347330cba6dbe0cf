#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>

#include "buffer/input_buffer.hpp"
#include "buffer/send_queue.hpp"
#include "tls/tls_session.hpp"

namespace tactus::detail {

/// A `TlsSession` with its ciphertext buffers. It sits between a connection's plaintext and its transport.
class TlsLayer {
 public:
  TlsLayer(const TlsContext& context, MemoryAccount& account);
  TlsLayer(const TlsLayer&) = delete;
  TlsLayer& operator=(const TlsLayer&) = delete;
  ~TlsLayer() { account_.discharge(session_memory_); }

  [[nodiscard]] bool is_established() const noexcept { return session_->is_established(); }
  [[nodiscard]] TlsInfo get_info() const { return session_->get_info(); }
  [[nodiscard]] std::error_code get_error() const noexcept { return session_->get_error(); }

  /// As `TlsSession::decrypt`.
  TlsSession::Decrypted decrypt(Bytes& ciphertext, std::span<char> buffer) noexcept;

  /// Moves bytes from `plaintext` to the output, only a little ahead of the socket, so that a large or shared payload
  /// is not copied whole. `bytes_sent` counts the ciphertext written so far. Returns false if the session has failed.
  [[nodiscard]] bool encrypt(SendQueue& plaintext, std::uint64_t bytes_sent) noexcept;

  void send_close_notify() noexcept { session_->send_close_notify(); }

  /// The ciphertext that waits for the socket.
  [[nodiscard]] SendQueue& get_output() noexcept { return output_; }
  [[nodiscard]] const SendQueue& get_output() const noexcept { return output_; }

  /// Ciphertext that waits for the handshake's share of an iteration.
  [[nodiscard]] InputBuffer& get_handshake_input() noexcept { return handshake_input_; }

  /// The ciphertext beyond `offset` that carries application data. TLS's own later messages do not count.
  [[nodiscard]] std::size_t count_application_bytes_after(std::uint64_t offset) const noexcept;

  [[nodiscard]] std::size_t get_memory_size() const noexcept {
    return session_memory_ + handshake_input_.capacity() + output_.size();
  }

 private:
  MemoryAccount& account_;
  SendQueue output_;
  InputBuffer handshake_input_;
  std::unique_ptr<TlsSession> session_;
  std::uint64_t application_begin_ = 0;  // The ciphertext offsets of the first and last application records.
  std::uint64_t application_end_ = 0;
  std::size_t session_memory_ = 0;
};

}  // namespace tactus::detail
