#pragma once

#include <tactus/reactor/detail/free_lists.hpp>

namespace tactus::detail {

/// This thread's freed blocks, for objects that can outlive their reactor. A block may be freed on another thread.
template <class Classes>
FreeLists<Classes>& get_thread_cache() noexcept {
#ifdef __SANITIZE_ADDRESS__
  constexpr std::size_t max_cached_bytes = 0;  // Reuse would hide a use after free.
#else
  constexpr std::size_t max_cached_bytes = 1UZ << 20U;
#endif
  thread_local constinit FreeLists<Classes> free_lists{max_cached_bytes};
  thread_local const struct Closer {
    ~Closer() { free_lists.close(); }
  } closer;
  return free_lists;
}

}  // namespace tactus::detail
