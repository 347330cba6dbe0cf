// The two textbook timer designs, driven by the timeout of `epoll_wait`. They are references rather than libraries:
// a callback must not modify another timer, and an iteration has no budget.

#include <set>

#include "harness/epoll.hpp"
#include "workloads/timers.hpp"

namespace bench {
namespace {

using Milliseconds = std::chrono::milliseconds;

/// A timer's callback: a function and 16 bytes of state, as in any general-purpose design.
struct Action {
  void (*function)(void*, std::size_t) = nullptr;
  void* state = nullptr;
  std::size_t id = 0;

  void operator()() const { function(state, id); }
};

/// A red-black tree by deadline. Nodes are kept between uses, so only a timer's first start allocates.
class OrderedSet {
 public:
  explicit OrderedSet(std::size_t count) : positions_(count) {}

  void insert(std::size_t id, TimePoint deadline, Action action) {
    if (free_nodes_.empty()) {
      positions_[id] = entries_.insert(entries_.end(), {deadline, action});
      return;
    }
    free_nodes_.back().value() = {deadline, action};
    positions_[id] = entries_.insert(entries_.end(), std::move(free_nodes_.back()));
    free_nodes_.pop_back();
  }

  void erase(std::size_t id) { free_nodes_.push_back(entries_.extract(positions_[id])); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] TimePoint get_next_deadline() const { return entries_.begin()->deadline; }

  void expire(TimePoint time) {
    while (!entries_.empty() && get_next_deadline() <= time)
      free_nodes_.emplace_back(entries_.extract(entries_.begin())).value().action();
  }

 private:
  struct Entry {
    TimePoint deadline;
    Action action;

    bool operator<(const Entry& other) const { return deadline < other.deadline; }
  };
  using Entries = std::multiset<Entry>;

  Entries entries_;
  std::vector<Entries::iterator> positions_;
  std::vector<Entries::node_type> free_nodes_;
};

/// A hashed wheel of lists, one per millisecond. It keeps no order within a millisecond, and is up to 1 ms late.
class TimingWheel {
 public:
  explicit TimingWheel(std::size_t count) : entries_(count) {
    for (Link& slot : slots_) slot = {&slot, &slot};
  }

  void insert(std::size_t id, TimePoint deadline, Action action) {
    const auto tick = std::max(std::chrono::ceil<Milliseconds>(deadline.time_since_epoch()).count(), current_tick_ + 1);
    Link& slot = slots_[tick % slot_count];
    entries_[id] = {{slot.previous, &slot}, tick, action};
    slot.previous = slot.previous->next = &entries_[id];
    ++size_;
  }

  void erase(std::size_t id) { unlink(entries_[id]); }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] TimePoint get_next_deadline() const {
    auto tick = current_tick_ + 1;
    while (slots_[tick % slot_count].next == &slots_[tick % slot_count]) ++tick;
    return TimePoint{Milliseconds{tick}};
  }

  void expire(TimePoint time) {
    while (current_tick_ < to_tick(time)) {
      Link& slot = slots_[++current_tick_ % slot_count];
      for (Link* link = slot.next; link != &slot;) {
        auto& entry = static_cast<Entry&>(*std::exchange(link, link->next));
        if (entry.tick > current_tick_) continue;
        unlink(entry);
        entry.action();
      }
    }
  }

 private:
  struct Link {
    Link* previous;
    Link* next;
  };

  struct Entry : Link {
    Milliseconds::rep tick;
    Action action;
  };

  static Milliseconds::rep to_tick(TimePoint time) { return time.time_since_epoch() / 1ms; }

  void unlink(const Link& link) {
    link.previous->next = link.next;
    link.next->previous = link.previous;
    --size_;
  }

  static constexpr std::size_t slot_count = 65536;

  std::vector<Link> slots_{slot_count};
  std::vector<Entry> entries_;
  Milliseconds::rep current_tick_ = to_tick(now());
  std::size_t size_ = 0;
};

template <class Design, class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job&, std::size_t count, Sink& sink) : design_{count}, sink_{sink} {}

  void start(std::size_t id, Duration delay) {
    const auto expire = [](void* sink, std::size_t timer_id) { static_cast<Sink*>(sink)->record_expiry(timer_id); };
    design_.insert(id, (clock_mode == ClockMode::cached ? iteration_start_ : now()) + delay, {expire, &sink_, id});
  }

  void restart(std::size_t id, Duration delay) {
    cancel(id);
    start(id, delay);
  }

  void cancel(std::size_t id) { design_.erase(id); }
  void poll() { run_iteration(0ms); }
  [[nodiscard]] std::size_t count_pending() const { return design_.size(); }

  void run() {
    while (count_pending() > 0)
      run_iteration(std::max(std::chrono::ceil<Milliseconds>(design_.get_next_deadline() - now()), 0ms));
  }

 private:
  void run_iteration(Milliseconds timeout) {
    epoll_.wait(timeout);
    iteration_start_ = now();
    design_.expire(iteration_start_);
  }

  Epoll epoll_;
  Design design_;
  Sink& sink_;
  TimePoint iteration_start_ = now();
};

template <class Sink, ClockMode clock_mode>
using SetTimers = Timers<OrderedSet, Sink, clock_mode>;

template <class Sink, ClockMode clock_mode>
using WheelTimers = Timers<TimingWheel, Sink, clock_mode>;

bool is_wheel(const Job& job) { return job.get_string("design") == "wheel"; }

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  return run_job(
      argc, argv,
      {{"timers",
        [](const Job& job) { is_wheel(job) ? benchmark_timers<WheelTimers>(job) : benchmark_timers<SetTimers>(job); }},
       {"lateness", [](const Job& job) {
          is_wheel(job) ? benchmark_lateness<WheelTimers>(job) : benchmark_lateness<SetTimers>(job);
        }}});
}
