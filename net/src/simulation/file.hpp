#pragma once

#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "simulation/packet.hpp"

namespace tactus::detail::simulation {

/// Is told when a file may have become ready.
class FileObserver {
 public:
  virtual void on_file_changed(std::uint32_t slot_index) noexcept = 0;

 protected:
  ~FileObserver() = default;
};

/// What a simulated descriptor refers to. The base class is a timerfd, which is never ready: timer groups follow the
/// host's `TimeSource` instead.
class File {
 public:
  virtual ~File() = default;

  /// As poll(2) reports them.
  [[nodiscard]] virtual unsigned get_poll_events() const noexcept { return 0; }

  void notify_observer() const noexcept {
    if (observer != nullptr) observer->on_file_changed(slot_index);
  }

  FileObserver* observer = nullptr;
  std::uint32_t slot_index = 0;
  /// Set at each change of a TCP state, and cleared when `Operation::state_change` reports that.
  bool has_state_changed = false;
};

struct EventFile final : File {
  [[nodiscard]] unsigned get_poll_events() const noexcept override { return is_signalled ? POLLIN : 0; }

  bool is_signalled = false;
};

struct SocketFile : File {
  [[nodiscard]] int get_option(int level, int name, int default_value = 0) const noexcept {
    const auto found = options.find({level, name});
    return found != options.end() ? found->second : default_value;
  }

  Peer local;
  std::map<std::pair<int, int>, int> options;  ///< The first `int` of each value that was set, by level and name.
};

struct DatagramFile final : SocketFile {
  /// What Linux charges to the receive buffer besides a datagram's bytes, roughly, and that buffer's default size.
  static constexpr std::size_t datagram_overhead = 768;
  static constexpr int default_buffer_size = 212'992;

  [[nodiscard]] unsigned get_poll_events() const noexcept override { return POLLOUT | (queue.empty() ? 0 : POLLIN); }

  std::deque<Packet> queue;
  std::size_t charged_size = 0;
};

}  // namespace tactus::detail::simulation
