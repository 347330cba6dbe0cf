#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include <tactus/net/connection.hpp>

#include "loop_context.hpp"

namespace tactus::detail {

/// Maps handles to connections. Entries are in process-wide pages that are never freed, so that a handle is safe to use
/// however long it has outlived its connection or reactor. Each reactor's table claims whole pages, so it needs no
/// lock.
class ConnectionTable {
 public:
  explicit ConnectionTable(const LoopContext& loop) noexcept : loop_{loop} {}
  ConnectionTable(const ConnectionTable&) = delete;
  ConnectionTable& operator=(const ConnectionTable&) = delete;
  /// All connections must have been removed.
  ~ConnectionTable();

  Connection add(ConnectionCore& core);
  void remove(Connection handle) noexcept;

  /// Null if the connection no longer exists. Aborts if another thread is running its reactor.
  static ConnectionCore* find(Connection handle) noexcept {
    if (handle.generation_ == 0) return nullptr;
    const Page& page = get_page(handle.index_);
    const Entry& entry = page.entries[handle.index_ % page_size];
    if (entry.generation.load(std::memory_order_relaxed) != handle.generation_) return nullptr;
    page.owner.load(std::memory_order_relaxed)->check_thread();
    return entry.core;
  }

 private:
  static constexpr std::uint32_t page_size = 256;
  static constexpr std::uint32_t max_page_count = 262144;
  static constexpr std::uint32_t invalid_index = UINT32_MAX;

  struct Entry {
    std::atomic<std::uint32_t> generation{
        1};  // Atomic, since an old handle may read it while another thread reuses it.
    std::uint32_t next_free = invalid_index;
    ConnectionCore* core = nullptr;
  };

  struct Page {
    std::atomic<const LoopContext*> owner{nullptr};
    std::array<Entry, page_size> entries;
  };

  static Page& get_page(std::uint32_t index) noexcept {
    return *pages_[index / page_size].load(std::memory_order_acquire);
  }
  static Entry& get_entry(std::uint32_t index) noexcept { return get_page(index).entries[index % page_size]; }

  void claim_page();
  void add_to_free_list(std::uint32_t index) noexcept;

  static std::array<std::atomic<Page*>, max_page_count> pages_;

  const LoopContext& loop_;
  std::vector<std::uint32_t> page_indices_;
  std::uint32_t first_free_ = invalid_index;
};

}  // namespace tactus::detail
