#include "tls/tls_layer.hpp"

#include <algorithm>
#include <utility>

namespace tactus::detail {

TlsLayer::TlsLayer(const TlsContext& context, MemoryAccount& account)
    : account_{account}, session_{context.make_session({output_, account})} {}

TlsSession::Decrypted TlsLayer::decrypt(Bytes& ciphertext, std::span<char> buffer) noexcept {
  const TlsSession::Decrypted result = session_->decrypt(ciphertext, buffer);
  if (result.status != TlsSession::Status::data) {
    account_.discharge(std::exchange(session_memory_, session_->estimate_buffer_size()));
    account_.charge(session_memory_);
  }
  return result;
}

bool TlsLayer::encrypt(SendQueue& plaintext, std::uint64_t bytes_sent) noexcept {
  constexpr std::size_t max_output_size = 256 * kibibyte;
  while (!plaintext.empty() && output_.size() < max_output_size) {
    if (application_end_ == 0) application_begin_ = bytes_sent + output_.size();
    const Bytes bytes = plaintext.front().substr(0, max_output_size);
    if (!session_->encrypt(bytes)) return false;
    plaintext.consume(bytes.size());
    application_end_ = bytes_sent + output_.size();
  }
  return true;
}

std::size_t TlsLayer::count_application_bytes_after(std::uint64_t offset) const noexcept {
  return application_end_ - std::min(std::max(offset, application_begin_), application_end_);
}

}  // namespace tactus::detail
