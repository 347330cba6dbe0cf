#include "net/tls/openssl_codec.hpp"

#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

namespace tactus::test {
namespace {

using CodecContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

class OpensslCodec final : public RecordCodec {
 public:
  OpensslCodec(SSL_CTX& context, void (*set_role)(SSL*)) : ssl_{SSL_new(&context), &SSL_free} {
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    set_role(ssl_.get());
  }

  [[nodiscard]] bool is_established() const override { return SSL_is_init_finished(ssl_.get()) == 1; }

  void encrypt(Bytes plaintext) override {
    EXPECT_EQ(SSL_write(ssl_.get(), plaintext.data(), static_cast<int>(plaintext.size())), std::ssize(plaintext));
  }

  void notify_close() override { SSL_shutdown(ssl_.get()); }

  std::string take_records() override {
    std::string records(BIO_ctrl_pending(SSL_get_wbio(ssl_.get())), '\0');
    BIO_read(SSL_get_wbio(ssl_.get()), records.data(), static_cast<int>(records.size()));
    return records;
  }

  StreamEnd decrypt(Bytes records, std::string& plaintext) override {
    BIO_write(SSL_get_rbio(ssl_.get()), records.data(), static_cast<int>(records.size()));
    ERR_clear_error();
    std::array<char, 16384> buffer{};
    int count = 0;
    while ((count = SSL_read(ssl_.get(), buffer.data(), buffer.size())) > 0) {
      plaintext.append(buffer.data(), static_cast<std::size_t>(count));
    }
    const int error = SSL_get_error(ssl_.get(), count);
    ERR_clear_error();
    if (error == SSL_ERROR_ZERO_RETURN) return StreamEnd::complete;
    return error == SSL_ERROR_SSL ? StreamEnd::corrupt : StreamEnd::open;
  }

 private:
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

}  // namespace

std::unique_ptr<RecordCodec> make_client_codec(int version) {
  const CodecContext context{SSL_CTX_new(TLS_client_method()), &SSL_CTX_free};
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), version);
  SSL_CTX_set_max_proto_version(context.get(), version);
  return std::make_unique<OpensslCodec>(*context, &SSL_set_connect_state);
}

std::unique_ptr<RecordCodec> make_server_codec(const TlsIdentity& identity) {
  const CodecContext context{SSL_CTX_new(TLS_server_method()), &SSL_CTX_free};
  EXPECT_EQ(SSL_CTX_use_certificate_chain_file(context.get(), identity.certificate_file.c_str()), 1);
  EXPECT_EQ(SSL_CTX_use_PrivateKey_file(context.get(), identity.key_file.c_str(), SSL_FILETYPE_PEM), 1);
  return std::make_unique<OpensslCodec>(*context, &SSL_set_accept_state);
}

}  // namespace tactus::test
