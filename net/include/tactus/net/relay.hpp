#pragma once

#include <tactus/net/connection.hpp>

namespace tactus {

/// Sends all that arrives on either connection to the other, beginning with any input that is not yet consumed.
///
///     TcpServer proxy{reactor, {.listen = "127.0.0.1:8080"}, [](Connection peer) {
///       peer.pause_reading();
///       peer.emplace_state<TcpClient>(
///           peer.reactor(), ClientOptions{.connect = "127.0.0.1:80"},
///           [peer](Connection upstream) { relay(peer, upstream); },
///           [peer](const std::system_error&) { peer.abort(); });
///     }};
///
/// - Each is read only while the other's output is not backed up, so at most `high_water` and two reads are queued.
/// - A peer's FIN is passed on after its bytes, and the other direction carries on until it has ended too.
///   Neither closes cleanly while the other has its bytes queued, so `TcpServer::shutdown` waits for those.
/// - If one ends before its peer's FIN, for any reason, the other delivers what it has and is then reset: a stream that
///   was cut never looks complete. Such reasons are a reset, a timeout, TLS truncation, `close` and the destruction of
///   its owner. The other is also reset if its bytes could not be delivered.
///
/// It resumes reading, and both stop calling their data handler, `on_end` and `on_drained`; `on_close` is still called.
/// Keep a connection paused until then, so that an early FIN waits. If one is closing already, the other is reset.
/// Throws `std::invalid_argument` if they are the same, on different reactors, or relayed already. Reactor thread only.
void relay(Connection a, Connection b);

}  // namespace tactus
