#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/free_lists.hpp>

namespace tactus::detail {

/// Reuses the memory of small objects, so that detached timers, periodic timers and captures too large for a `Timer`
/// allocate nothing in the steady state. It caches at most 1 MiB.
class ObjectPool {
  static constexpr std::size_t max_object_size = 256;

 public:
  template <class T>
  static constexpr bool accepts = sizeof(T) <= max_object_size && alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__;

  ObjectPool() noexcept = default;
  ObjectPool(const ObjectPool&) = delete;
  ObjectPool& operator=(const ObjectPool&) = delete;
  ~ObjectPool() { free_lists_.close(); }

  template <class T, class... Args>
  T* create(Args&&... args) {
    static_assert(accepts<T>);
    void* memory = free_lists_.allocate(size_class_of<T>);
    try {
      return ::new (memory) T(std::forward<Args>(args)...);
    } catch (...) {
      free_lists_.deallocate(memory, size_class_of<T>);
      throw;
    }
  }

  template <class T>
  void destroy(T* object) noexcept {
    object->~T();
    free_lists_.deallocate(object, size_class_of<T>);
  }

 private:
  static constexpr std::size_t granularity = sizeof(void*);
  static constexpr std::size_t max_cached_bytes = std::size_t{1} << 20U;

  struct SizeClasses : HeapAllocation {
    static constexpr std::size_t class_count = max_object_size / granularity;
    static constexpr std::size_t get_size(std::size_t size_class) noexcept { return (size_class + 1) * granularity; }
  };

  template <class T>
  static constexpr std::size_t size_class_of = (sizeof(T) - 1) / granularity;

  FreeLists<SizeClasses> free_lists_{max_cached_bytes};
};

/// A callable that is stored in an `ObjectPool`, which must outlive it.
template <class F>
class PooledCallable {
 public:
  template <class Source>
  PooledCallable(ObjectPool& pool, Source&& source)
      : pool_{&pool}, callable_{pool.create<F>(std::forward<Source>(source))} {}
  PooledCallable(PooledCallable&& other) noexcept
      : pool_{other.pool_}, callable_{std::exchange(other.callable_, nullptr)} {}
  ~PooledCallable() {
    if (callable_ != nullptr) pool_->destroy(callable_);
  }

  void operator()() { call_for_effect(*callable_); }

 private:
  ObjectPool* pool_;
  F* callable_;
};

}  // namespace tactus::detail
