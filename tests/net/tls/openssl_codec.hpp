#pragma once

#include <memory>

#include <tactus/net/tls.hpp>

#include "net/stream_peer.hpp"

namespace tactus::test {

/// Returns a client that verifies nothing. `version` is an OpenSSL constant such as TLS1_2_VERSION, or 0 for any.
std::unique_ptr<RecordCodec> make_client_codec(int version = 0);

std::unique_ptr<RecordCodec> make_server_codec(const TlsIdentity& identity);

}  // namespace tactus::test
