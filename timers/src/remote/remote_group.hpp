#pragma once

#include <memory>
#include <optional>
#include <thread>

#include <tactus/reactor/remote.hpp>
#include <tactus/timers/remote_timers.hpp>

#include "driver/group_core.hpp"

namespace tactus::detail {

/// The immutable view of a group that other threads use.
class RemoteGroup {
 public:
  /// On the group's thread. Throws `std::logic_error` if the reactor has been destroyed.
  explicit RemoteGroup(GroupCore& core)
      : remote_{core.get_loop().reactor().remote()},
        link_{core.get_remote_link()},
        timeline_{core.get_timeline()},
        has_time_source_{core.get_loop().get_time_source() != nullptr} {}

  [[nodiscard]] const Remote& get_remote() const noexcept { return remote_; }
  [[nodiscard]] bool is_closed() const noexcept { return find_core() == nullptr; }

  /// Null if the group is closed. Only the reactor's thread may dereference it.
  [[nodiscard]] GroupCore* find_core() const noexcept { return link_->load(); }

  /// `std::nullopt` if this thread may not read the group's clock.
  [[nodiscard]] std::optional<ClockReading> get_time_after(Delay delay) const noexcept {
    if (has_time_source_ && (std::this_thread::get_id() != owner_thread_ || is_closed())) return std::nullopt;
    return ClockReading{timeline_.get_clock(), saturating_add(timeline_.read_clock(), delay.get())};
  }

 private:
  Remote remote_;
  std::shared_ptr<const GroupCore::RemoteLink> link_;
  Timeline timeline_;  // A copy, used only to read the clock.
  bool has_time_source_;
  std::thread::id owner_thread_ = std::this_thread::get_id();
};

}  // namespace tactus::detail
