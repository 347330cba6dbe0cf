#pragma once

#include <cstdint>

#include "loop_context.hpp"

namespace tactus::detail {

/// Tells when the jobs that are now queued for `Phase::ready` have run, by following them through the queue.
class ReadyBarrier final : private Job {
 public:
  explicit ReadyBarrier(LoopContext& loop) noexcept : loop_{loop} {}

  /// Returns the value that `get_pass_count` will have reached by then.
  [[nodiscard]] std::uint64_t request_pass() noexcept {
    // A pass in progress precedes the newer jobs, and moving it behind them could postpone it indefinitely.
    required_pass_count_ = pass_count_ + (is_linked() ? 2 : 1);
    if (!is_linked()) loop_.schedule(*this, Phase::ready);
    return required_pass_count_;
  }

  [[nodiscard]] std::uint64_t get_pass_count() const noexcept { return pass_count_; }

 private:
  void run(Phase /*phase*/) override {
    if (++pass_count_ < required_pass_count_) loop_.schedule(*this, Phase::ready);
  }

  LoopContext& loop_;
  std::uint64_t pass_count_ = 0;
  std::uint64_t required_pass_count_ = 0;
};

}  // namespace tactus::detail
