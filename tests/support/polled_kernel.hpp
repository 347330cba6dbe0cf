#pragma once

#include <memory>

#include <tactus/reactor/reactor.hpp>

#include "environment.hpp"
#include "socket_api.hpp"

namespace tactus::test {

/// A simulated kernel for a reactor that the test polls, and for its raw peers. As on a real loopback, packets arrive
/// before the next call can observe them, and TCP's timers run independently of the reactor's clock.
/// At most one exists at a time.
class PolledKernel final : public detail::Environment {
 public:
  PolledKernel();
  ~PolledKernel();

  /// Null while none exists.
  [[nodiscard]] static PolledKernel* find_instance() noexcept;

  /// Drops every packet to the socket `fd` while `is_enabled`.
  void drop_incoming_packets(int fd, bool is_enabled);

  std::unique_ptr<detail::IoBackend> create_backend(detail::LoopContext& loop, detail::SlotTable& slots,
                                                    const ReactorOptions& options) override;
  detail::SocketApi& get_socket_api() noexcept override;
  detail::SystemApi& get_system_api() noexcept override;
  TimeSource* get_time_source() noexcept override { return nullptr; }
  void start_thread(std::unique_ptr<Reactor> reactor) override;
  void run_thread_until(const Remote& thread, const Callback<bool()>& is_done) override;
  void join_thread(const Remote& thread) override;
  void schedule_job(Callback<void()> job, bool is_serial) override;
  void block_until(const Callback<bool()>& poll) noexcept override;
  std::uint32_t generate_connection_id() noexcept override { return ++last_connection_id_; }

 private:
  struct State;

  std::shared_ptr<State> state_;
  std::uint32_t last_connection_id_ = 0;
};

/// The calls for raw peers: those of the `PolledKernel` if there is one, or else the real ones.
[[nodiscard]] detail::SocketApi& get_peer_api();

/// Sets an option of type `int`. Returns whether that succeeded.
bool set_socket_option(int fd, int level, int name, int value);

}  // namespace tactus::test
