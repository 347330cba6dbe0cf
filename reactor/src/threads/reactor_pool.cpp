#include <atomic>
#include <deque>
#include <limits>
#include <stdexcept>
#include <vector>

#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/reactor_thread.hpp>

#include "system_api.hpp"
#include "threads/load_estimate.hpp"

namespace tactus {

struct ReactorPool::State {
  std::vector<Remote> remotes;
  std::atomic<std::size_t> round_robin_count{0};
  std::deque<detail::LoadEstimate> estimates;
  std::atomic<std::size_t> last_selected_index{0};
  std::deque<ReactorThread> threads;
};

ReactorPool::ReactorPool(std::size_t threads, const ReactorOptions& options) : state_{std::make_unique<State>()} {
  if (threads == 0) throw std::invalid_argument{"ReactorPool's threads must be at least 1, got 0"};
  for (std::size_t i = 0; i < threads; ++i) {
    state_->remotes.push_back(state_->threads.emplace_back(options).remote());
    state_->estimates.emplace_back(detail::get_current_system_api().read_monotonic_clock());
  }
}

// The threads are joined before the other members are destroyed, because their last posts may still use the pool.
ReactorPool::~ReactorPool() { state_->threads.clear(); }

std::size_t ReactorPool::size() const noexcept { return state_->remotes.size(); }

const Remote& ReactorPool::operator[](std::size_t index) const { return state_->remotes.at(index); }

const Remote& ReactorPool::next() const noexcept {
  const std::size_t start = state_->round_robin_count.fetch_add(1, std::memory_order_relaxed);
  for (std::size_t skip_count = 0; skip_count < size(); ++skip_count) {
    const Remote& remote = state_->remotes[(start + skip_count) % size()];
    if (!remote.is_alive()) continue;
    // Otherwise the reactor that follows a stopped one would be selected twice in each cycle.
    if (skip_count > 0) state_->round_robin_count.fetch_add(skip_count, std::memory_order_relaxed);
    return remote;
  }
  return state_->remotes.front();
}

const Remote& ReactorPool::least_loaded() const {
  const TimePoint now = detail::get_current_system_api().read_monotonic_clock();
  std::size_t best_index = 0;
  double min_cost = std::numeric_limits<double>::infinity();
  // Starting after the last selection distributes ties round-robin.
  const std::size_t start = state_->last_selected_index + 1;
  for (std::size_t offset = 0; offset < size(); ++offset) {
    const std::size_t index = (start + offset) % size();
    if (!state_->remotes[index].is_alive()) continue;
    const double cost = state_->estimates[index].compute_cost(state_->remotes[index].load(), now);
    if (cost >= min_cost) continue;
    min_cost = cost;
    best_index = index;
  }
  state_->estimates[best_index].count_selection();
  state_->last_selected_index = best_index;
  return state_->remotes[best_index];
}

}  // namespace tactus
