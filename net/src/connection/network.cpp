#include "connection/network.hpp"

#include "connection/connection_core.hpp"
#include "connection/exit_drain.hpp"

namespace tactus::detail {

Network::Network(Reactor& reactor)
    : loop_{*get_loop(reactor)}, table_{loop_}, deadlines_{reactor}, user_timers_{reactor} {}

Network::~Network() {
  user_timers_.cancel_all();
  // Retiring a set can destroy the owners of others, and so remove any of them from the list.
  for (std::size_t count = sets_.size(); count > 0 && !sets_.empty(); --count) {
    sets_.splice(sets_.end(), sets_, sets_.begin());
    const std::shared_ptr<ConnectionSet> set = sets_.back();
    set->retire();
  }
  drain_connections(loop_, sets_);
}

std::span<char> Network::get_plaintext_buffer() {
  plaintext_buffer_.resize(16 * kibibyte);  // One TLS record.
  return plaintext_buffer_;
}

void Network::enqueue_handshake(Connection connection) {
  handshakes_.push_back(connection);
  loop_.count_queued_step();
  if (!is_linked()) loop_.schedule(*this, Phase::ready);
}

void Network::run(Phase /*phase*/) {
  do {
    ConnectionCore* core = ConnectionTable::find(handshakes_.front());
    handshakes_.pop_front();
    loop_.count_dequeued_step();
    if (core != nullptr) core->continue_handshake();
  } while (!handshakes_.empty() && loop_.has_time_left());
  handshakes_.empty() ? unlink() : loop_.schedule(*this, Phase::ready);
}

}  // namespace tactus::detail
