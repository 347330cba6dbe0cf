#include <memory>
#include <stdexcept>
#include <utility>

#include <tactus/reactor/reactor_thread.hpp>

#include "environment.hpp"
#include "named_thread.hpp"

namespace tactus {

ReactorThread::ReactorThread(const ReactorOptions& options) : environment_{detail::Environment::find_current()} {
  if (options.clock != nullptr) {
    throw std::invalid_argument{"ReactorOptions::clock must be null for a ReactorThread: use a plain Reactor"};
  }
  // Constructed on this thread, so that a failure throws here. Destroyed on the new thread, with its callbacks'
  // captures.
  auto reactor = std::make_unique<Reactor>(options);
  remote_ = reactor->remote();
  if (environment_ != nullptr) {
    environment_->start_thread(std::move(reactor));
  } else {
    thread_ = detail::start_named_thread("tactus-reactor", [reactor = std::move(reactor)] { reactor->run(); });
  }
}

ReactorThread::~ReactorThread() {
  // The stop passes through both priorities, so that it follows the queued posts of each.
  remote_.post([](Reactor& reactor) { reactor.remote().post([&reactor] { reactor.stop(); }, Priority::urgent); });
  if (environment_ != nullptr) {
    if (remote_.is_alive()) environment_->join_thread(remote_);
  } else if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

}  // namespace tactus
