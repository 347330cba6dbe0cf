#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "io_backend.hpp"
#include "loop_context.hpp"
#include "simulation/kernel.hpp"

namespace tactus::detail::simulation {

/// Runs a reactor's operations on a simulated kernel. It never waits: it wakes the loop when a file changes.
class SimulatedBackend : public IoBackend, private FileObserver {
 public:
  /// It shares `kernel`, because a loop can outlive its simulation.
  SimulatedBackend(std::shared_ptr<Kernel> kernel, LoopContext& loop, SlotTable& slots, std::size_t read_size);

  [[nodiscard]] SocketApi& get_socket_api() const noexcept override { return *kernel_; }
  [[nodiscard]] SystemApi& get_system_api() const noexcept override { return *kernel_; }

  void start(std::uint32_t slot_index, Operation operation) override;
  void send(std::uint32_t slot_index, std::span<const iovec> buffers) override;
  void cancel(std::uint32_t slot_index) noexcept override;
  [[nodiscard]] bool has_work() const noexcept override { return !ready_slots_.empty(); }
  [[nodiscard]] bool has_backlog() const noexcept override { return false; }
  void submit() override {}
  void wait(Wait /*wait*/) override {}
  bool dispatch(TimeBudget& time_budget) override;

 private:
  void on_file_changed(std::uint32_t slot_index) noexcept override;

  /// The pending operations of `slot` that have an event.
  [[nodiscard]] unsigned get_ready_operations(const Slot& slot) const noexcept;
  void deliver_event(Slot& slot, Operation operation);

  std::shared_ptr<Kernel> kernel_;
  LoopContext& loop_;
  SlotTable& slots_;
  std::vector<SlotId> ready_slots_;
  std::vector<SlotId> batch_;
  std::size_t read_size_;
  std::vector<char> read_buffer_;
};

}  // namespace tactus::detail::simulation
