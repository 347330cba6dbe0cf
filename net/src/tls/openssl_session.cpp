#include <openssl/err.h>
#include <openssl/x509.h>

#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "tls/openssl.hpp"

namespace tactus::detail {
namespace {

std::string get_subject(const X509* certificate) {
  if (certificate == nullptr) return {};
  const OpenSslPointer<BIO> text{BIO_new(BIO_s_mem())};
  if (!text || X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253) < 0) {
    throw std::bad_alloc{};
  }
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

/// OpenSSL reads from the received bytes in place, and appends to the send queue, through a custom BIO. Memory BIOs
/// would copy everything once more, and keep their buffers while idle.
class OpenSslSession final : public TlsSession {
 public:
  OpenSslSession(std::shared_ptr<const TlsContext> context, SslPointer ssl, TlsOutput wire)
      : context_{std::move(context)}, ssl_{std::move(ssl)}, wire_{wire} {
    BIO* bio = BIO_new(get_bio_method());
    if (bio == nullptr) throw std::bad_alloc{};
    BIO_set_data(bio, this);
    SSL_set_bio(ssl_.get(), bio, bio);
  }

  Decrypted decrypt(Bytes& ciphertext, std::span<char> buffer) noexcept override {
    if (error_) return {Status::failed};
    // Each call returns a whole record, so without more input there is no plaintext.
    if (established_ && ciphertext.empty() && SSL_has_pending(ssl_.get()) == 0) return {Status::needs_input};

    clear_stale_errors();
    input_ = ciphertext;
    std::size_t count = 0;
    // The handshake has a call of its own, so that an alert right behind it does not hide that it succeeded.
    const int result =
        established_ ? SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &count) : SSL_do_handshake(ssl_.get());
    ciphertext = std::exchange(input_, {});

    switch (SSL_get_error(ssl_.get(), result)) {
      case SSL_ERROR_NONE:
        established_ = true;
        return {Status::data, {buffer.data(), count}};
      case SSL_ERROR_WANT_READ:
        return {Status::needs_input};
      case SSL_ERROR_ZERO_RETURN:
        return {Status::ended};
      default:
        record_failure();
        return {Status::failed};
    }
  }

  bool encrypt(Bytes plaintext) noexcept override {
    if (error_) return false;
    clear_stale_errors();
    std::size_t count = 0;
    if (SSL_write_ex(ssl_.get(), plaintext.data(), plaintext.size(), &count) != 1) record_failure();
    return !error_;
  }

  void send_close_notify() noexcept override {
    if (!established_ || error_ || std::exchange(ended_, true)) return;
    clear_stale_errors();
    if (SSL_shutdown(ssl_.get()) < 0) record_failure();
  }

  [[nodiscard]] bool is_established() const noexcept override { return established_; }
  [[nodiscard]] std::error_code get_error() const noexcept override { return error_; }

  [[nodiscard]] std::size_t estimate_buffer_size() const noexcept override {
    // A handshake holds a record buffer for each direction and one for its messages. Afterwards OpenSSL frees the read
    // buffer unless a record is incomplete.
    constexpr std::size_t record_buffer_size = 17 * kibibyte;
    if (!established_) return 3 * record_buffer_size;
    const bool is_in_record =
        SSL_has_pending(ssl_.get()) == 1 || std::string_view{SSL_rstate_string(ssl_.get())} == "RB";
    return is_in_record ? record_buffer_size : 0;
  }

  [[nodiscard]] TlsInfo get_info() const override {
    const char* name = SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
    const unsigned char* protocol = nullptr;
    unsigned protocol_size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &protocol, &protocol_size);
    return {.version = SSL_get_version(ssl_.get()),
            .server_name = name != nullptr ? name : "",
            .protocol = {protocol, protocol + protocol_size},
            .peer_subject = get_subject(SSL_get0_peer_certificate(ssl_.get()))};
  }

 private:
  /// One entry that other code left on this thread's queue would make a wait for input look like a failure.
  static void clear_stale_errors() noexcept {
    if (ERR_peek_error() != 0) ERR_clear_error();
  }

  void record_failure() noexcept {
    const bool is_certificate_error = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    const std::error_code cause = take_openssl_error();
    if (!error_) error_ = is_certificate_error ? certificate_error(SSL_get_verify_result(ssl_.get())) : cause;
  }

  static int read(BIO* bio, char* buffer, std::size_t size, std::size_t* count) noexcept {
    Bytes& input = static_cast<OpenSslSession*>(BIO_get_data(bio))->input_;
    BIO_clear_retry_flags(bio);
    if (input.empty()) BIO_set_retry_read(bio);
    *count = input.copy(buffer, size);
    input.remove_prefix(*count);
    return *count > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) noexcept {
    auto& session = *static_cast<OpenSslSession*>(BIO_get_data(bio));
    BIO_clear_retry_flags(bio);
    try {
      session.wire_.queue.append(session.wire_.account, {bytes, size});
      *count = size;
      return 1;
    } catch (const std::bad_alloc&) {
      session.error_ = std::make_error_code(std::errc::not_enough_memory);
      return 0;
    }
  }

  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) noexcept {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static const BIO_METHOD* get_bio_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* created = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tactus");
      if (created == nullptr) throw std::bad_alloc{};
      BIO_meth_set_read_ex(created, &read);
      BIO_meth_set_write_ex(created, &write);
      BIO_meth_set_ctrl(created, &control);
      return created;
    }();
    return method;
  }

  std::shared_ptr<const TlsContext> context_;
  SslPointer ssl_;
  TlsOutput wire_;
  Bytes input_;
  std::error_code error_;
  bool established_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TlsSession> make_openssl_session(std::shared_ptr<const TlsContext> context, SslPointer ssl,
                                                 TlsOutput wire) {
  return std::make_unique<OpenSslSession>(std::move(context), std::move(ssl), wire);
}

}  // namespace tactus::detail
