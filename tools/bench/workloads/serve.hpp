#pragma once

// The server workload, `serve port=N`, which runs until it is killed. Each subject accepts on loopback, gives each
// connection an idle timeout, and passes its input to a `Responder`.

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "harness/job.hpp"
#include "harness/measurement.hpp"

namespace bench {

inline constexpr Duration connection_timeout = 60s;
inline constexpr std::size_t read_size = 65536;

/// Echoes its input. `Peer` is a handle, or a pointer to something, that has `send(std::string_view)`.
///
/// - `message=N`: with one `send` for each N bytes, as a server does that answers requests one by one.
/// - `batched=yes`: concatenating those manually into one `send`.
/// - `broadcast=yes`: to every connection.
/// - `work=DURATION`: after computing for that long, as a request handler would.
template <class Peer>
class Responder {
 public:
  explicit Responder(const Job& job)
      : message_size_{job.contains("message") ? job.get_integer("message") : std::string_view::npos},
        batched_{job.contains("batched")},
        broadcast_{job.contains("broadcast")},
        work_time_{job.contains("work") ? job.get_duration("work") : 0ns} {}

  void add_peer(Peer peer) {
    if (broadcast_) subscribers_.push_back(peer);
  }

  void remove_peer(Peer peer) { std::erase(subscribers_, peer); }

  void reply(Peer sender, std::string_view input) {
    if (work_time_ > 0ns) [[unlikely]]
      spin_until(now() + work_time_);
    for (std::string_view message; !input.empty(); input.remove_prefix(message.size())) {
      message = input.substr(0, message_size_);
      if (batched_) {
        batch_ += message;
      } else {
        deliver(sender, message);
      }
    }
    if (batch_.empty()) return;
    deliver(sender, batch_);
    batch_.clear();
  }

 private:
  void deliver(Peer sender, std::string_view bytes) {
    if (!broadcast_) send(sender, bytes);
    for (const Peer& peer : subscribers_) send(peer, bytes);
  }

  static void send(Peer peer, std::string_view bytes) {
    if constexpr (std::is_pointer_v<Peer>) {
      peer->send(bytes);
    } else {
      peer.send(bytes);
    }
  }

  std::size_t message_size_;
  bool batched_;
  bool broadcast_;
  Duration work_time_;
  std::string batch_;
  std::vector<Peer> subscribers_;
};

}  // namespace bench
