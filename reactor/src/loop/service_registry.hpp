#pragma once

#include <algorithm>
#include <memory>
#include <typeindex>
#include <utility>
#include <vector>

#include "loop_context.hpp"

namespace tactus::detail {

/// Owns a reactor's services. There are only a few, so a look-up is a linear search.
class ServiceRegistry {
 public:
  [[nodiscard]] Service* find(const std::type_info& type) const noexcept {
    const auto entry = std::ranges::find(entries_, std::type_index{type}, &Entry::type);
    return entry != entries_.end() ? entry->service.get() : nullptr;
  }

  Service& add(const std::type_info& type, std::unique_ptr<Service> service) {
    entries_.push_back({type, std::move(service)});
    return *entries_.back().service;
  }

  /// Destroys the services, newest first. A destructor may look up or add other services.
  void clear() noexcept {
    while (!entries_.empty()) {
      const Entry newest = std::move(entries_.back());
      entries_.pop_back();
    }
  }

 private:
  struct Entry {
    std::type_index type;
    std::unique_ptr<Service> service;
  };

  std::vector<Entry> entries_;
};

}  // namespace tactus::detail
