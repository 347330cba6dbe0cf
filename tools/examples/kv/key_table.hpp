#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kv/secret_hash.hpp"

namespace kv {

/// A linear-probing hash table from strings to records with stable addresses. Cache misses dominate the cost of a
/// look-up, and this one takes two, for the slot and for the entry with its key; `std::unordered_map` takes four.
template <class Record>
class KeyTable {
 public:
  /// The key's bytes follow it in memory.
  struct Entry : Record {
    std::size_t key_size;

    [[nodiscard]] std::string_view get_key() const noexcept {
      return {reinterpret_cast<const char*>(this + 1), key_size};
    }
  };

  static constexpr std::size_t max_prefetch_count = 16;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Returns null if `key` is absent.
  [[nodiscard]] Entry* find(std::string_view key) noexcept {
    return slots_[find_slot_index(key, hasher_(key))].entry.get();
  }

  /// Prefetches the cache lines that `find` will read, for at most `max_prefetch_count` keys.
  void prefetch(std::span<const std::string_view> keys) const noexcept {
    std::array<std::size_t, max_prefetch_count> hashes{};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      hashes[i] = hasher_(keys[i]);
      __builtin_prefetch(&slots_[wrap_index(hashes[i])]);
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const Entry* entry = slots_[probe_slots(hashes[i], [](const Entry&) { return true; })].entry.get();
      if (entry == nullptr) continue;
      const std::size_t last = sizeof(Entry) + keys[i].size() - 1;
      for (const std::size_t offset : {std::size_t{0}, last / 2, last}) {
        __builtin_prefetch(reinterpret_cast<const char*>(entry) + offset);
      }
    }
  }

  /// `key` must be absent.
  Entry& insert_key(std::string_view key) {
    if (2 * size_ >= slots_.size()) grow_table();
    auto* entry = ::new (::operator new(sizeof(Entry) + key.size())) Entry{{}, key.size()};
    key.copy(reinterpret_cast<char*>(entry + 1), key.size());
    insert_slot({hasher_(key), EntryPointer{entry}});
    ++size_;
    return *entry;
  }

  void erase(const Entry& entry) noexcept {
    std::size_t gap_index = find_slot_index(entry.get_key(), hasher_(entry.get_key()));
    slots_[gap_index].entry.reset();
    --size_;
    // Backward-shift deletion: a probe stops at an empty slot, so entries whose probes cross the gap move into it.
    for (std::size_t i = wrap_index(gap_index + 1); slots_[i].entry; i = wrap_index(i + 1)) {
      if (wrap_index(i - slots_[i].hash) >= wrap_index(i - gap_index))
        slots_[std::exchange(gap_index, i)] = std::move(slots_[i]);
    }
  }

 private:
  struct EntryDeleter {
    void operator()(Entry* entry) const noexcept {
      entry->~Entry();
      ::operator delete(entry);
    }
  };
  using EntryPointer = std::unique_ptr<Entry, EntryDeleter>;

  struct Slot {
    std::size_t hash = 0;
    EntryPointer entry;
  };

  [[nodiscard]] std::size_t wrap_index(std::size_t index) const noexcept { return index & (slots_.size() - 1); }

  /// Returns the index of the key's slot, or of the empty slot where it would be inserted.
  [[nodiscard]] std::size_t find_slot_index(std::string_view key, std::size_t hash) const noexcept {
    return probe_slots(hash, [key](const Entry& entry) { return entry.get_key() == key; });
  }

  [[nodiscard]] std::size_t probe_slots(std::size_t hash, auto matches) const noexcept {
    std::size_t i = wrap_index(hash);
    while (slots_[i].entry && (slots_[i].hash != hash || !matches(*slots_[i].entry))) i = wrap_index(i + 1);
    return i;
  }

  void insert_slot(Slot slot) noexcept {
    std::size_t i = wrap_index(slot.hash);
    while (slots_[i].entry) i = wrap_index(i + 1);
    slots_[i] = std::move(slot);
  }

  void grow_table() {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.entry) insert_slot(std::move(slot));
    }
  }

  SecretHash hasher_;
  std::vector<Slot> slots_ = std::vector<Slot>(8);  ///< A power of two, and at most half full.
  std::size_t size_ = 0;
};

}  // namespace kv
