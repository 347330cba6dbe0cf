#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <tactus/net/address.hpp>
#include <tactus/net/connection_options.hpp>
#include <tactus/timers/timer.hpp>

#include "io_handle.hpp"

namespace tactus::detail {

/// A listening socket. It waits for readiness and then accepts one connection at a time, so that it takes from the
/// backlog only what its handler serves or refuses at once. It pauses while descriptors or memory are exhausted.
class Acceptor final : private EventHandler {
 public:
  /// `listen` is as `ServerOptions::listen`. `on_accept` may destroy the acceptor, if it uses no capture afterwards.
  Acceptor(Reactor& reactor, std::string_view listen, const ConnectionOptions& options,
           Callback<void(IoDescriptor)> on_accept);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor() { close(); }

  /// Frees the address at once.
  void close() noexcept;

  /// Accepts only while `has_demand` returns true. `notify_demand` must follow each change to true.
  void set_demand_check(Callback<bool()> has_demand) noexcept { has_demand_ = std::move(has_demand); }
  void notify_demand();

  [[nodiscard]] const Address& get_address() const noexcept { return address_; }
  [[nodiscard]] std::uint64_t get_failure_count() const noexcept { return failure_count_; }

 private:
  enum class AcceptResult : std::uint8_t { accepted, failed, closed, unneeded };

  void on_event(const Event& event) override;
  AcceptResult accept_connection();
  void resume_accepting();
  void pause_accepting(int error);

  std::shared_ptr<LoopContext> loop_;
  bool is_adopted_;
  IoHandle socket_;
  Address address_;
  std::optional<ino_t> socket_file_;  // The inode of the file that binding created.
  ConnectionOptions options_;
  std::size_t unconfigured_count_ = 0;  // Connections that were queued before the listener had options to inherit.
  Callback<void(IoDescriptor)> on_accept_;
  Callback<bool()> has_demand_;
  Timer retry_timer_;
  TimePoint next_report_time_;
  std::uint64_t failure_count_ = 0;
  unsigned single_accept_count_ = 0;  // How many of the next events accept only one connection.
  bool* is_closed_ = nullptr;         // Set while `on_accept_` runs.
};

}  // namespace tactus::detail
