#include "traffic/traffic.hpp"

#include <utility>

namespace tactus::stress {

void Traffic::start_drain(Callback<void()> done) {
  done_ = std::move(done);
  is_draining_ = true;
  // The extra count is released below, so that `done` also runs if there are no clients.
  ++unfinished_count_;
  drain_clients();
  record_client_finished();
}

void Traffic::abort_drain() {
  if (!is_draining_ || unfinished_count_ == 0) return;
  destroy_clients();
  counters_.dropped += std::exchange(unfinished_count_, 0);
  done_();
}

void Traffic::record_connection(const ConnectionRecord& record) {
  if (!verify_connection(record, counters_) && first_violation_.empty()) first_violation_ = describe_connection(record);
}

void Traffic::record_connect_error(const std::system_error& error) {
  ++counters_.failed_connects;
  connect_error_ = error.what();
}

void Traffic::record_client_finished() {
  if (--unfinished_count_ == 0) done_();
}

}  // namespace tactus::stress
