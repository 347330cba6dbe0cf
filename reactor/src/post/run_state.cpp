#include <tactus/reactor/detail/run_state.hpp>

#include "errors.hpp"

namespace tactus::detail {
namespace {

thread_local const RunState::Run* innermost_run = nullptr;

}  // namespace

RunState::Run::Run(RunState* state) noexcept : state_{state}, outer_{std::exchange(innermost_run, this)} {}

RunState::Run::~Run() {
  innermost_run = outer_;
  if (state_ != nullptr) state_->end();
}

RunState::Run RunState::try_start(Generation generation, bool repeats) noexcept {
  std::uint32_t word = word_;
  while (has_pending_generation(word, generation)) {
    if (word_.compare_exchange_weak(word, generation | running_bit | (repeats ? pending_bit : 0))) return Run{this};
  }
  return Run{nullptr};
}

void RunState::end() noexcept {
  word_ &= ~running_bit;
  word_.notify_all();
}

void RunState::cancel_generation(Generation generation) noexcept {
  std::uint32_t word = word_;
  while (has_pending_generation(word, generation) && !word_.compare_exchange_weak(word, word & ~pending_bit)) continue;
}

RunState::Generation RunState::start_generation() noexcept {
  constexpr std::uint32_t increment = flags + 1;
  std::uint32_t word = word_;
  while (!word_.compare_exchange_weak(word, (word + increment) | pending_bit)) continue;
  return (word + increment) & ~flags;
}

void RunState::wait() const noexcept {
  for (const Run* run = innermost_run; run != nullptr; run = run->outer_) {
    if (run->state_ == this) abort_with_message("wait() was called from the callback that it waits for");
  }
  for (std::uint32_t word = word_; (word & running_bit) != 0; word = word_) word_.wait(word);
}

}  // namespace tactus::detail
