#include <format>
#include <stdexcept>
#include <vector>

#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/time_source.hpp>

#include "loop/event_loop.hpp"
#include "post/remote_queue.hpp"

namespace tactus {
namespace {

void require_range(const char* name, std::size_t value, std::size_t max_value) {
  if (value >= 1 && value <= max_value) return;
  throw std::invalid_argument{std::format("ReactorOptions::{} must be from 1 to {}, got {}", name, max_value, value)};
}

ReactorOptions validate_options(const ReactorOptions& options) {
  constexpr std::size_t max_budget = 1'000'000;
  require_range("budgets.reads", options.budgets.reads, max_budget);
  require_range("budgets.accepts", options.budgets.accepts, max_budget);
  require_range("budgets.posts", options.budgets.posts, max_budget);
  require_range("budgets.writes", options.budgets.writes, max_budget);
  require_range("read_size", options.read_size, std::size_t{16} << 20U);
  require_range("read_buffers", options.read_buffers, 32768);
  require_range("ring_entries", options.ring_entries, 8192);
  if (options.budgets.time <= 0ns) {
    throw std::invalid_argument{
        std::format("ReactorOptions::budgets.time must be positive, got {} ns", options.budgets.time.count())};
  }
  return options;
}

}  // namespace

Reactor::Reactor(const ReactorOptions& options)
    : loop_{std::make_shared<detail::EventLoop>(*this, validate_options(options))}, now_{&loop_->now()} {
  if (options.clock != nullptr) options.clock->reactors_.push_back(this);
}

Reactor::~Reactor() {
  loop_->shut_down();
  if (TimeSource* clock = loop_->get_time_source()) std::erase(clock->reactors_, this);
}

void Reactor::run() { loop_->run(); }

void Reactor::poll() { loop_->poll(); }

void Reactor::stop() noexcept { loop_->get_remote_queue()->request_stop(); }

Remote Reactor::remote() const noexcept { return Remote{loop_->get_remote_queue()}; }

Backend Reactor::backend() const noexcept { return loop_->get_backend_choice().kind; }

std::string_view Reactor::backend_reason() const noexcept { return loop_->get_backend_choice().reason; }

void Reactor::on_error(ErrorHandler handler) { loop_->set_error_handler(std::move(handler)); }

void Reactor::report(std::exception_ptr error) noexcept {
  loop_->check_thread();
  if (!error) detail::abort_with_message("Reactor::report's error must not be null");
  loop_->report(std::move(error));
}

void Reactor::on_slow_turn(Duration threshold, Callback<void(Duration)> handler) {
  loop_->set_slow_iteration_handler(threshold, std::move(handler));
}

}  // namespace tactus
