#include "backend/epoll/epoll_backend.hpp"

#include "backend/epoll/epoll_poller.hpp"
#include "backend/send_now.hpp"
#include "backend/timer_poller.hpp"

namespace tactus::detail {
namespace {

class EpollBackend final : public KernelBackend {
 public:
  EpollBackend(SlotTable& slots, const ReactorOptions& options)
      : slots_{slots}, poller_{slots, options.budgets.reads, options.read_size}, timer_poller_{slots} {}

  void start(std::uint32_t slot_index, Operation operation) override {
    timer_poller_.add(slot_index, slots_[slot_index]);
    poller_.start(slot_index, operation);
  }

  void send(std::uint32_t slot_index, std::span<const iovec> buffers) override {
    Slot& slot = slots_[slot_index];
    slots_.deliver(slot, {Operation::send, send_now(slot.fd, buffers)});
  }

  void cancel(std::uint32_t slot_index) noexcept override {
    timer_poller_.remove(slots_[slot_index]);
    poller_.cancel(slot_index);
  }

  [[nodiscard]] bool has_work() const noexcept override { return poller_.has_events(); }

  [[nodiscard]] bool has_backlog() const noexcept override { return poller_.has_backlog(); }

  void submit() override {}  // `send` is synchronous.

  void wait(Wait wait) override { poller_.collect_events(wait); }

  bool dispatch(TimeBudget& time_budget) override {
    if (!poller_.has_events()) return false;
    poller_.dispatch(time_budget);
    if (has_backlog()) timer_poller_.dispatch();
    return true;
  }

 private:
  SlotTable& slots_;
  EpollPoller poller_;
  TimerPoller timer_poller_;
};

}  // namespace

std::unique_ptr<IoBackend> make_epoll_backend(SlotTable& slots, const ReactorOptions& options) {
  return std::make_unique<EpollBackend>(slots, options);
}

}  // namespace tactus::detail
