#pragma once

#include <cstddef>

#include <tactus/timers/duration.hpp>

namespace tactus {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

/// The limits of each connection of a server or client. A timeout of `never`, or of zero, is off.
struct ConnectionOptions {
  /// How long it may wait for input. Time in which reading is paused does not count.
  DurationOption read_timeout = never;
  /// How long the peer may acknowledge none of the output. A dead peer is detected within this time of the first
  /// unacknowledged byte, and a live one that stops reading up to a sixteenth later.
  DurationOption write_timeout = 60s;
  /// How long a close waits for the peer's end, once all output is acknowledged.
  DurationOption linger_timeout = 5s;

  /// Output is backed up from when this much is queued.
  std::size_t high_water = 256 * kibibyte;
  /// It stays backed up until it has fallen to this, or to half of `high_water` if that is less.
  std::size_t low_water = 64 * kibibyte;
  /// A send that would queue more than this resets the connection. The bytes of writers that are waiting do not
  /// count, and a client's data handler may queue twice as much.
  std::size_t max_output = 64 * mebibyte;
  /// The most input that an `on_data` handler may leave unconsumed. A framing has its own maximum instead.
  std::size_t max_input = mebibyte;

  /// TCP_NODELAY. Each iteration's sends are gathered anyway, so Nagle's algorithm would only delay them.
  bool no_delay = true;
  /// The idle time after which TCP begins to probe for a dead peer. It gives up a minute later.
  DurationOption keepalive = 60s;

  /// How long a connection whose peer has ended waits, without a send, for a reply that is still being produced.
  DurationOption reply_timeout = 60s;
  /// How long destroying the reactor may block to deliver the remaining output. It gives up sooner, after
  /// `linger_timeout` in which the peer acknowledges nothing.
  DurationOption exit_timeout = 30s;
};

}  // namespace tactus
