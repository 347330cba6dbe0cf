#include "polled_kernel.hpp"

#include <set>
#include <stdexcept>

#include "simulation/simulated_backend.hpp"

namespace tactus::test {
namespace {

using detail::simulation::Kernel;
using detail::simulation::NetworkModel;

PolledKernel* instance = nullptr;

void run_network(NetworkModel& network, Duration span) { network.events.run_until(network.events.now() + span); }

class SynchronousKernel final : public Kernel {
 public:
  explicit SynchronousKernel(NetworkModel& network) : Kernel{network, "host", {}} {
    network.set_link(0, 0, {.latency = 0ns, .jitter = 0ns, .splits_writes = false});
  }

  detail::SystemResult<std::size_t> get_queue_size(int fd, detail::SocketQueue queue) noexcept override {
    run_network(get_network(), 0ns);
    return Kernel::get_queue_size(fd, queue);
  }

  std::set<std::uint16_t> dropping_ports;

 private:
  void receive_packet(detail::simulation::Packet& packet) override {
    if (!dropping_ports.contains(packet.to.port)) Kernel::receive_packet(packet);
  }
};

class PollingBackend final : public detail::simulation::SimulatedBackend {
 public:
  using SimulatedBackend::SimulatedBackend;

  void wait(detail::Wait /*wait*/) override { run_network(static_cast<Kernel&>(get_socket_api()).get_network(), 1ms); }
};

[[noreturn]] void throw_no_threads() { throw std::logic_error{"a PolledKernel has no threads"}; }

}  // namespace

struct PolledKernel::State {
  NetworkModel network{{}};
  SynchronousKernel kernel{network};
};

PolledKernel::PolledKernel() : state_{std::make_shared<State>()} { instance = this; }

PolledKernel::~PolledKernel() {
  state_->network.events.clear();
  instance = nullptr;
}

PolledKernel* PolledKernel::find_instance() noexcept { return instance; }

void PolledKernel::drop_incoming_packets(int fd, bool is_enabled) {
  run_network(state_->network, 0ns);
  const std::uint16_t port = state_->kernel.find_file<detail::simulation::SocketFile>(fd)->local.port;
  state_->kernel.dropping_ports.erase(port);
  if (is_enabled) state_->kernel.dropping_ports.insert(port);
}

std::unique_ptr<detail::IoBackend> PolledKernel::create_backend(detail::LoopContext& loop, detail::SlotTable& slots,
                                                                const ReactorOptions& options) {
  return std::make_unique<PollingBackend>(std::shared_ptr<Kernel>{state_, &state_->kernel}, loop, slots,
                                          options.read_size);
}

detail::SocketApi& PolledKernel::get_socket_api() noexcept {
  run_network(state_->network, 0ns);
  return state_->kernel;
}

detail::SystemApi& PolledKernel::get_system_api() noexcept { return state_->kernel; }
void PolledKernel::start_thread(std::unique_ptr<Reactor> /*reactor*/) { throw_no_threads(); }
void PolledKernel::run_thread_until(const Remote& /*thread*/, const Callback<bool()>& /*is_done*/) {
  throw_no_threads();
}
void PolledKernel::join_thread(const Remote& /*thread*/) { throw_no_threads(); }
void PolledKernel::schedule_job(Callback<void()> job, bool /*is_serial*/) {
  state_->network.events.schedule_at({}, std::move(job));
}

void PolledKernel::block_until(const Callback<bool()>& poll) noexcept {
  while (!poll()) run_network(state_->network, 1ms);
}

detail::SocketApi& get_peer_api() {
  return instance != nullptr ? instance->get_socket_api() : detail::get_kernel_socket_api();
}

bool set_socket_option(int fd, int level, int name, int value) {
  return get_peer_api().set_option(fd, level, name, std::as_bytes(std::span{&value, 1})).has_value();
}

}  // namespace tactus::test
