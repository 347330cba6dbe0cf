#include "heap/run_sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>
#include <utility>

#include "heap/min_heap.hpp"

namespace tactus::detail {
namespace {

struct Entry {
  Duration deadline;
  std::uint64_t sequence;
  TimerNode* node;
};

constexpr std::size_t max_insertion_sort_size = 16;
constexpr auto precedes = [](const Entry& a, const Entry& b) { return min_heap::precedes(a, b); };

void insertion_sort(std::span<Entry> entries) {
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (!precedes(entries[i], entries[i - 1])) continue;
    const Entry entry = entries[i];
    std::size_t hole = i;
    for (; hole > 0 && precedes(entry, entries[hole - 1]); --hole) entries[hole] = entries[hole - 1];
    entries[hole] = entry;
  }
}

/// Distributes the entries into buckets by deadline, which leaves few comparisons unless the deadlines are clustered.
/// A comparison sort of random deadlines takes several times as long, in mispredicted branches.
void bucket_sort(std::span<const Entry> entries, std::span<Entry> sorted) {
  Duration min_deadline = Duration::max();
  Duration max_deadline = Duration::min();
  for (const Entry& entry : entries) {
    min_deadline = std::min(min_deadline, entry.deadline);
    max_deadline = std::max(max_deadline, entry.deadline);
  }
  const auto get_offset = [min_deadline](Duration deadline) {
    return static_cast<std::uint64_t>(deadline.count()) - static_cast<std::uint64_t>(min_deadline.count());
  };
  constexpr std::size_t max_bucket_count = 4 * max_run_length;
  const std::size_t bucket_count = 4 * std::bit_ceil(entries.size());
  const auto shift = std::bit_width(get_offset(max_deadline) / bucket_count);

  std::array<std::uint16_t, max_bucket_count> starts{};
  for (const Entry& entry : entries) ++starts[get_offset(entry.deadline) >> shift];
  std::uint16_t total = 0;
  std::uint16_t max_bucket_size = 0;
  for (std::uint16_t& start : std::span{starts}.first((get_offset(max_deadline) >> shift) + 1)) {
    max_bucket_size = std::max(max_bucket_size, start);
    total += std::exchange(start, total);
  }
  for (const Entry& entry : entries) sorted[starts[get_offset(entry.deadline) >> shift]++] = entry;

  if (max_bucket_size <= max_insertion_sort_size) {
    insertion_sort(sorted);
  } else if (!std::ranges::is_sorted(sorted, precedes)) {
    std::ranges::sort(sorted, precedes);
  }
}

}  // namespace

std::size_t sort_slots(std::span<TimerNode*> slots) noexcept {
  assert(slots.size() <= max_run_length);
  std::array<Entry, max_run_length> unsorted;  // NOLINT(*-member-init): a run may be one slot long.
  std::array<Entry, max_run_length> sorted;    // NOLINT(*-member-init)
  std::size_t count = 0;
  for (TimerNode* node : slots) {
    if (node != nullptr) unsorted[count++] = {node->deadline, node->sequence, node};
  }

  std::span<Entry> entries{unsorted.data(), count};
  if (count <= max_insertion_sort_size) {
    insertion_sort(entries);
  } else if (!std::ranges::is_sorted(entries, precedes)) {
    bucket_sort(entries, {sorted.data(), count});
    entries = {sorted.data(), count};
  }
  for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = i < count ? entries[i].node : nullptr;
  return count;
}

}  // namespace tactus::detail
