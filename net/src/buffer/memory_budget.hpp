#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <vector>

#include <tactus/net/connection_options.hpp>

#include "buffer/single_writer_counter.hpp"

namespace tactus::detail {

/// The memory that one server buffers, over all of its reactors. Each reactor writes its own counter. Any thread.
class MemoryBudget {
 public:
  /// A connection that holds no more than this is never paused for the budget.
  static constexpr std::size_t light_connection_size = 16 * kibibyte;

  MemoryBudget(std::size_t limit, std::size_t shard_count) : limit_{limit}, shards_(shard_count) {}

  [[nodiscard]] std::size_t get_limit() const noexcept { return limit_; }

  /// The usage from which heavy connections are not read.
  [[nodiscard]] std::size_t get_pause_threshold() const noexcept { return limit_ - limit_ / 4; }

  /// The usage to which closing connections reduces it, so that one scan makes room for many allocations.
  [[nodiscard]] std::size_t get_eviction_target() const noexcept { return limit_ - limit_ / 16; }

  /// How much a shard may allocate between two checks of the total.
  [[nodiscard]] std::size_t get_check_interval() const noexcept {
    return std::min(limit_ / 64 / shards_.size(), mebibyte);
  }

  [[nodiscard]] std::size_t get_shard_count() const noexcept { return shards_.size(); }
  [[nodiscard]] SingleWriterCounter& get_shard_usage(std::size_t index) noexcept { return shards_[index].usage; }

  /// Bytes that `RemoteConnection::send` has accepted and that have not reached their reactor.
  [[nodiscard]] std::atomic<std::size_t>& get_remote_usage() noexcept { return remote_usage_; }

  [[nodiscard]] std::size_t get_usage() const noexcept {
    std::size_t usage = remote_usage_.load(std::memory_order_relaxed);
    for (const Shard& shard : shards_) usage += shard.usage.get();
    return usage;
  }

 private:
  struct alignas(64) Shard {
    SingleWriterCounter usage;
  };

  std::size_t limit_;
  std::vector<Shard> shards_;
  std::atomic<std::size_t> remote_usage_{0};
};

}  // namespace tactus::detail
