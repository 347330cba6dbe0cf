#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// A 4-ary min-heap of anything with a `deadline` and a `sequence`. It is half as deep as a binary heap, and the
/// children that a step compares are adjacent in memory.
namespace tactus::detail::min_heap {

constexpr std::size_t arity = 4;

constexpr std::size_t get_parent(std::size_t child) noexcept { return (child - 1) / arity; }

/// One wide comparison, which compiles to no branch: which of two random deadlines is first cannot be predicted.
template <class Entry>
bool precedes(const Entry& a, const Entry& b) noexcept {
  __extension__ using Key = __int128;
  return (Key{a.deadline.count()} << 64U | a.sequence) < (Key{b.deadline.count()} << 64U | b.sequence);
}

/// Restores the heap order after an entry was appended.
template <class Entry>
void sift_up(std::span<Entry> heap) noexcept {
  std::size_t hole = heap.size() - 1;
  const Entry entry = heap[hole];
  while (hole > 0 && precedes(entry, heap[get_parent(hole)])) {
    heap[hole] = heap[get_parent(hole)];
    hole = get_parent(hole);
  }
  heap[hole] = entry;
}

template <class Entry>
[[gnu::always_inline]] inline std::size_t find_min_child(std::span<Entry> heap, std::size_t child) noexcept {
  if (child + arity <= heap.size()) {
    const std::size_t left = child + precedes(heap[child + 1], heap[child]);
    const std::size_t right = child + 2 + precedes(heap[child + 3], heap[child + 2]);
    return left + (right - left) * precedes(heap[right], heap[left]);
  }
  std::size_t first = child;
  while (++child < heap.size()) {
    if (precedes(heap[child], heap[first])) first = child;
  }
  return first;
}

/// Replaces the entry at index `hole` by `entry`, and restores the heap order below it. Returns its final index.
template <class Entry>
[[gnu::always_inline]] inline std::size_t sift_down(std::span<Entry> heap, std::size_t hole, Entry entry) noexcept {
  while (hole * arity + 1 < heap.size()) {
    const std::size_t child = find_min_child(heap, hole * arity + 1);
    if (!precedes(heap[child], entry)) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = entry;
  return hole;
}

template <class Entry>
void build(std::span<Entry> heap) noexcept {
  for (std::size_t parent = (heap.size() + arity - 2) / arity; parent-- > 0;) sift_down(heap, parent, heap[parent]);
}

}  // namespace tactus::detail::min_heap
