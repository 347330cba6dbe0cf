#include "connection/connection_table.hpp"

#include <memory>
#include <new>
#include <utility>

namespace tactus::detail {

constinit std::array<std::atomic<ConnectionTable::Page*>, ConnectionTable::max_page_count> ConnectionTable::pages_{};

ConnectionTable::~ConnectionTable() {
  for (const std::uint32_t page_index : page_indices_) pages_[page_index].load()->owner = nullptr;
}

Connection ConnectionTable::add(ConnectionCore& core) {
  while (first_free_ == invalid_index) claim_page();
  const std::uint32_t index = first_free_;
  Entry& entry = get_entry(index);
  first_free_ = entry.next_free;
  entry.core = &core;
  if (Environment* environment = loop_.get_environment()) entry.generation = environment->generate_connection_id();
  return {index, entry.generation.load(std::memory_order_relaxed)};
}

void ConnectionTable::remove(Connection handle) noexcept {
  Entry& entry = get_entry(handle.index_);
  entry.core = nullptr;
  const bool is_simulated = handle.index_ >= Connection::first_simulated_index;
  entry.generation.store(is_simulated ? UINT32_MAX : handle.generation_ + 1, std::memory_order_relaxed);
  add_to_free_list(handle.index_);
}

void ConnectionTable::add_to_free_list(std::uint32_t index) noexcept {
  // An entry whose generation has wrapped is never used again, so that no handle is issued twice.
  Entry& entry = get_entry(index);
  if (entry.generation.load(std::memory_order_relaxed) != 0) entry.next_free = std::exchange(first_free_, index);
}

void ConnectionTable::claim_page() {
  // Starting after this table's last page keeps the search linear in total.
  constexpr std::uint32_t first_simulated_page = Connection::first_simulated_index / page_size;
  const bool is_simulated = loop_.get_environment() != nullptr;
  const std::uint32_t end_page = is_simulated ? max_page_count : first_simulated_page;
  page_indices_.push_back(!page_indices_.empty() ? page_indices_.back() + 1 : is_simulated ? first_simulated_page : 0);
  try {
    for (std::uint32_t& page_index = page_indices_.back(); page_index < end_page; ++page_index) {
      if (pages_[page_index] == nullptr) {
        auto page = std::make_unique<Page>();
        Page* expected = nullptr;
        if (pages_[page_index].compare_exchange_strong(expected, page.get())) static_cast<void>(page.release());
      }
      const LoopContext* no_owner = nullptr;
      if (!pages_[page_index].load()->owner.compare_exchange_strong(no_owner, &loop_)) continue;
      for (std::uint32_t offset = page_size; offset-- > 0;) add_to_free_list(page_index * page_size + offset);
      return;
    }
    throw std::bad_alloc{};
  } catch (...) {
    page_indices_.pop_back();
    throw;
  }
}

}  // namespace tactus::detail
