#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>

#include <tactus/net/bytes.hpp>

#include "support/raw_peer.hpp"

namespace tactus::test {

/// How a stream has ended, as its receiver sees it.
enum class StreamEnd : std::uint8_t {
  open,
  complete,  ///< With a FIN, or under TLS with close_notify.
  aborted,   ///< With a reset, or under TLS with a FIN that follows no close_notify.
  corrupt,   ///< With a TLS alert or an invalid record.
};

void PrintTo(StreamEnd end, std::ostream* out);  // NOLINT(*-naming)

/// A TLS session in memory. It is an interface so that tests which also run without TLS need no OpenSSL.
class RecordCodec {
 public:
  virtual ~RecordCodec() = default;

  [[nodiscard]] virtual bool is_established() const = 0;
  virtual void encrypt(Bytes plaintext) = 0;
  virtual void notify_close() = 0;

  /// Returns the records produced since the last call.
  virtual std::string take_records() = 0;

  /// Advances the handshake, and appends the content of `records` to `plaintext`.
  virtual StreamEnd decrypt(Bytes records, std::string& plaintext) = 0;
};

/// The remote end of a plain or TLS connection. It performs I/O only in `flush`, `exchange` and `get_end`.
class StreamPeer {
 public:
  StreamPeer() = default;
  explicit StreamPeer(RawPeer connected, std::unique_ptr<RecordCodec> codec = nullptr)
      : socket{std::move(connected)}, codec_{std::move(codec)} {}

  [[nodiscard]] bool is_established() const { return !codec_ || codec_->is_established(); }

  /// Queues `bytes`.
  StreamPeer& write(Bytes bytes);

  /// Under TLS, queues close_notify.
  StreamPeer& notify_close();

  /// Queues the proper end of the stream: any close_notify, and a FIN.
  StreamPeer& shutdown();

  /// Returns whether the socket has accepted everything that was queued.
  bool flush();

  /// Reads up to `max_size` bytes from the socket, and flushes.
  StreamPeer& exchange(std::size_t max_size = SIZE_MAX);

  /// Reads everything that is available, and returns the state of the incoming stream.
  StreamEnd get_end();

  RawPeer socket;
  std::string unsent;    ///< Ciphertext under TLS.
  std::string received;  ///< Plaintext.

 private:
  std::unique_ptr<RecordCodec> codec_;
  StreamEnd tls_end_ = StreamEnd::open;
  bool fin_queued_ = false;
};

/// Makes the socket `fd` send any delayed ACK now, because a manual clock does not advance the kernel's timers.
void send_pending_ack(int fd);

/// Starts or ends an outage: while `enabled`, the socket `fd` discards every incoming segment unacknowledged.
void drop_incoming_packets(int fd, bool enabled);

}  // namespace tactus::test
