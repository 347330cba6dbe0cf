#include "buffer/memory_account.hpp"

#include <cassert>
#include <memory>

namespace tactus::detail {
namespace {

// One queued message keeps a whole page alive, so pages are small.
constexpr std::size_t page_capacity = 4 * kibibyte;
constexpr unsigned page_size_class = BufferPool::get_size_class(page_capacity);

// The allocations of a payload and of its entry in `payloads_`, beside its bytes.
constexpr std::size_t payload_overhead = 160;

char* get_page_data(SharedBytes& page) noexcept { return reinterpret_cast<char*>(&page) + BufferPool::header_size; }

}  // namespace

MemoryAccount::SharedRange MemoryAccount::share_payload(const Payload& payload, const char* queue_end) {
  const Bytes bytes = payload.bytes();
  if (bytes.size() <= max_paged_size) return copy_to_page(bytes, queue_end);
  const auto [entry, is_new] = payloads_.try_emplace(bytes.data());
  if (is_new) {
    entry->second.payload = payload;
    charge(bytes.size() + payload_overhead);
  }
  return {&entry->second, bytes};
}

MemoryAccount::SharedRange MemoryAccount::copy_to_page(Bytes bytes, const char* queue_end) {
  // A queue that already ends with the last copy is sending the same bytes again, and needs a new, adjacent one.
  if (page_ != nullptr && queue_end != get_page_data(*page_) + page_->page_size) {
    const Bytes content{get_page_data(*page_), page_->page_size};
    if (content.ends_with(bytes)) return {page_, content.substr(content.size() - bytes.size())};
  }
  if (page_ == nullptr || page_->page_size + bytes.size() > page_capacity) {
    page_ = ::new (allocate(page_size_class)) SharedBytes{};
  }
  char* destination = get_page_data(*page_) + page_->page_size;
  page_->page_size += bytes.copy(destination, bytes.size());
  return {page_, {destination, bytes.size()}};
}

void MemoryAccount::release(SharedBytes& shared) noexcept {
  assert(shared.reference_count > 0);
  if (--shared.reference_count > 0) return;
  if (const Bytes bytes = shared.payload.bytes(); !bytes.empty()) {
    discharge(bytes.size() + payload_overhead);
    payloads_.erase(bytes.data());
    return;
  }
  if (page_ == &shared) page_ = nullptr;
  std::destroy_at(&shared);
  deallocate(&shared, page_size_class);
}

}  // namespace tactus::detail
