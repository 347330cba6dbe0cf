#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <stdexcept>
#include <string>

#include <tactus/net/udp_socket.hpp>

#include "errors.hpp"
#include "io_handle.hpp"
#include "transport/socket.hpp"
#include "udp/datagram_header.hpp"
#include "udp/datagram_queue.hpp"
#include "udp/error_queue.hpp"
#include "udp/receive_barrier.hpp"

namespace tactus {
namespace {

using detail::datagram_batch_size;
using detail::DatagramHeader;
using detail::Operation;

constexpr std::size_t max_ipv4_payload = 65507;
constexpr std::size_t max_ipv6_payload = 65527;

// The datagrams that one socket sends in an iteration: about a millisecond of system time.
constexpr std::size_t send_budget = 4 * datagram_batch_size;

detail::IoDescriptor bind_udp_socket(detail::SocketApi& api, const UdpOptions& options) {
  if (options.max_datagram < 1 || options.max_datagram > 65535) {
    throw std::invalid_argument{
        std::format("UdpOptions::max_datagram must be 1 to 65535, got {}", options.max_datagram)};
  }
  Address address = Address::parse(options.listen);
  if (address.family() == AF_UNIX) {
    throw std::invalid_argument{"UdpOptions::listen must be an IP address, got " + address.to_string()};
  }
  detail::IoDescriptor descriptor = detail::open_socket_to_bind(api, address, SOCK_DGRAM);
  const detail::Socket socket{descriptor};
  // A socket that is bound to one address always uses it as the source address.
  if (address.host() == "::" || address.host() == "0.0.0.0") {
    DatagramHeader::enable_packet_info(socket, address.family());
  }
  if (options.reuse_port) socket.set_option(SOL_SOCKET, SO_REUSEPORT, 1);
  socket.bind(address);
  return descriptor;
}

}  // namespace

/// On both back ends it waits for readiness, and then makes one system call for a whole batch.
/// Without a handler, its permits as a `WaitQueue` are the batch's datagrams that no task has taken.
class UdpSocket::State final : public std::enable_shared_from_this<State>,
                               public detail::WaitQueue,
                               private detail::Job,
                               private detail::EventHandler {
 public:
  State(Reactor& reactor, const UdpOptions& options, Handler handler)
      : loop_{detail::get_loop(reactor)},
        handle_{*loop_, bind_udp_socket(loop_->get_socket_api(), options), *this, detail::HandleKind::bound_socket},
        address_{detail::Socket{handle_}.get_local_address()},
        handler_{std::move(handler)},
        max_datagram_{options.max_datagram},
        // Uninitialized, so that only the pages that datagrams are written to become resident.
        buffers_{std::make_unique_for_overwrite<char[]>(datagram_batch_size * max_datagram_)},
        queue_{options.max_output} {
    loop_->check_thread();
    for (std::size_t i = 0; i < datagram_batch_size; ++i) prepare_receive(i);
    if (handler_) start_receiving();
  }

  [[nodiscard]] bool has_handler() const noexcept { return static_cast<bool>(handler_); }

  void start_receiving() {
    loop_->check_thread();
    if (!backlog_.is_linked() && loop_->is_alive()) loop_->get_service<detail::ReceiveBarrier>().add_socket(backlog_);
    handle_.start(Operation::readable);
  }

  /// For a task that has taken a permit.
  ReceivedDatagram take_owned_datagram() {
    const Datagram datagram = take_datagram();
    next_index_ == batch_size_ ? finish_batch() : loop_->schedule(delivery_job_, detail::Phase::ready);
    return {datagram.peer, std::string{datagram.bytes}, datagram.full_size};
  }

  bool send(const UdpPeer& to, Bytes bytes) {
    loop_->check_thread();
    const std::size_t max_payload = to.address().family() == AF_INET ? max_ipv4_payload : max_ipv6_payload;
    if (bytes.size() > max_payload || !queue_.try_push(to, bytes)) {
      record_drop(bytes.size() > max_payload ? EMSGSIZE : ENOBUFS);
      return false;
    }
    if (!Job::is_linked() && !handle_.is_pending(Operation::writable)) loop_->schedule(*this, detail::Phase::output);
    return true;
  }

  void close_socket() noexcept {
    loop_->check_thread();
    const std::uint64_t expected_sent_count = stats_.sent + queue_.size();
    const bool is_blocked = flush_queue(SIZE_MAX) == FlushResult::blocked;
    Job::unlink();
    delivery_job_.unlink();
    backlog_.unlink();
    detach_all();
    static_cast<void>(handle_.release());
    if (stats_.sent == expected_sent_count) return;
    // Nobody can read `stats_` any more.
    loop_->invoke_and_report([&] {
      throw detail::make_system_error(is_blocked ? EAGAIN : stats_.last_error.value(),
                                      std::format("UdpSocket on {} was destroyed with {} unsent datagrams",
                                                  address_.to_string(), expected_sent_count - stats_.sent));
    });
  }

  void set_option(int level, int name, int value) {
    loop_->check_thread();
    detail::Socket{handle_}.set_option(level, name, value);
  }

  [[nodiscard]] const Address& get_address() const noexcept { return address_; }

  [[nodiscard]] const UdpStats& get_stats() const noexcept {
    loop_->check_thread();
    return stats_;
  }

 private:
  enum class FlushResult : std::uint8_t { complete, blocked, budget_exhausted };

  /// Continues a batch that `Budgets::time` has interrupted, or notices that tasks have left one unfinished.
  struct DeliveryJob final : detail::Job {
    explicit DeliveryJob(State& owner) noexcept : socket{owner} {}
    void run(detail::Phase /*phase*/) override {
      socket.handler_ ? socket.deliver_batch() : static_cast<void>(socket.leave_barrier_if_unread());
    }
    State& socket;
  };

  void on_event(const detail::Event& event) override {
    if (event.result < 0) {
      if (event.operation == Operation::readable) backlog_.unlink();  // It will receive nothing more.
      throw detail::make_system_error(-event.result, "polling UDP socket " + address_.to_string());
    }
    if (event.operation == Operation::writable) return loop_->schedule(*this, detail::Phase::output);
    if (leave_barrier_if_unread()) return;
    handle_.start(Operation::readable);
    if (sends_before_receive_ == 0 && next_index_ == batch_size_) receive_batch();
  }

  /// A socket that nobody reads must not hold up the barrier. Returns whether this is one.
  bool leave_barrier_if_unread() noexcept {
    const bool is_unread = !handler_ && !has_waiters();
    if (is_unread) backlog_.unlink();
    return is_unread;
  }

  void receive_batch() {
    const auto result = loop_->get_socket_api().receive_datagrams(handle_.fd(), messages_, MSG_TRUNC);
    // With IP_RECVERR the socket stays ready until its error queue is empty.
    if (!result) drain_error_queue();
    batch_size_ = result.value_or(0);
    next_index_ = 0;
    backlog_.record_batch(batch_size_, result ? batch_size_ < datagram_batch_size : result.error() == EAGAIN);
    if (handler_ || batch_size_ == 0) return deliver_batch();
    release(batch_size_);
  }

  void deliver_batch() {
    const auto keep_alive = shared_from_this();  // The handler may destroy the socket, and still use the bytes.
    for (const std::size_t first_index = next_index_; next_index_ < batch_size_ && handle_.fd() >= 0;) {
      // The event or the job has already counted the first datagram.
      if (next_index_ > first_index && !loop_->get_time_budget().try_consume()) {
        return loop_->schedule(delivery_job_, detail::Phase::ready);
      }
      const Datagram datagram = take_datagram();
      loop_->invoke_and_report([&] { handler_(datagram); });
    }
    finish_batch();
  }

  Datagram take_datagram() noexcept {
    const std::size_t i = next_index_++;
    const std::size_t size = messages_[i].msg_len;
    const Datagram datagram{DatagramHeader::parse_sender(messages_[i].msg_hdr),
                            {&buffers_[i * max_datagram_], std::min(size, max_datagram_)},
                            size};
    prepare_receive(i);
    ++stats_.received;
    if (datagram.truncated()) ++stats_.truncated;
    return datagram;
  }

  void finish_batch() noexcept {
    backlog_.finish_batch();
    if (Job::is_linked()) sends_before_receive_ = queue_.size();
  }

  void prepare_receive(std::size_t index) noexcept {
    messages_[index].msg_hdr = headers_[index].prepare_receive({&buffers_[index * max_datagram_], max_datagram_});
  }

  void run(detail::Phase /*phase*/) override {
    const FlushResult result = flush_queue(loop_->is_final_flush() ? SIZE_MAX : send_budget);
    if (result == FlushResult::budget_exhausted) return loop_->schedule(*this, detail::Phase::output);
    sends_before_receive_ = 0;
    if (result == FlushResult::blocked) handle_.start(Operation::writable);
  }

  FlushResult flush_queue(std::size_t budget) noexcept {
    bool is_retry = false;
    for (std::size_t attempt_count = 0; !queue_.empty();) {
      if (attempt_count >= budget) return FlushResult::budget_exhausted;
      const std::span<mmsghdr> batch = queue_.prepare_batch();
      const auto sent_count = loop_->get_socket_api().send_datagrams(
          handle_.fd(), batch.first(std::min(batch.size(), budget - attempt_count)));
      if (sent_count.error_or(0) == EAGAIN) return FlushResult::blocked;
      // An error applies only to the first datagram. With IP_RECVERR it can instead be the pending ICMP error of an
      // earlier datagram, which this call has cleared, so a datagram is dropped only if it fails twice.
      is_retry = !sent_count && !is_retry;
      if (is_retry) {
        drain_error_queue();
        continue;
      }
      if (!sent_count) record_drop(sent_count.error());
      stats_.sent += sent_count.value_or(0);
      const std::size_t finished_count = sent_count.value_or(1);
      queue_.pop(finished_count);
      attempt_count += finished_count;
      sends_before_receive_ -= std::min(sends_before_receive_, finished_count);
    }
    return FlushResult::complete;
  }

  void drain_error_queue() noexcept {
    for (std::size_t i = 0; i < datagram_batch_size; ++i) {
      const std::optional<int> error = detail::pop_error_queue(loop_->get_socket_api(), handle_.fd());
      if (!error) return;
      if (*error != 0) record_drop(*error);
    }
  }

  void record_drop(int error) noexcept {
    ++stats_.dropped;
    stats_.last_error = {error, std::system_category()};
  }

  std::shared_ptr<detail::LoopContext> loop_;
  detail::IoHandle handle_;
  detail::ReceiveBacklog backlog_{handle_};
  Address address_;
  Handler handler_;
  std::size_t max_datagram_;
  UdpStats stats_;

  std::unique_ptr<char[]> buffers_;
  std::array<DatagramHeader, datagram_batch_size> headers_;
  std::array<mmsghdr, datagram_batch_size> messages_{};
  std::size_t batch_size_ = 0;
  std::size_t next_index_ = 0;  // The first datagram of the batch that the handler has not had.
  DeliveryJob delivery_job_{*this};

  detail::DatagramQueue queue_;
  // The queued datagrams that must be sent before the next receive. Otherwise a handler that sends more than
  // `send_budget` for each batch would overflow the queue.
  std::size_t sends_before_receive_ = 0;
};

UdpSocket::UdpSocket(Reactor& reactor, const UdpOptions& options, Handler handler) {
  if (!handler) throw std::invalid_argument{"UdpSocket handler must not be empty"};
  state_ = std::make_shared<State>(reactor, options, std::move(handler));
}

UdpSocket::UdpSocket(Reactor& reactor, const UdpOptions& options)
    : state_{std::make_shared<State>(reactor, options, nullptr)} {}

UdpSocket::UdpSocket(UdpSocket&& other) noexcept = default;

UdpSocket& UdpSocket::operator=(UdpSocket&& other) noexcept {
  UdpSocket old{std::move(other)};
  state_.swap(old.state_);
  return *this;
}

UdpSocket::~UdpSocket() {
  if (state_) state_->close_socket();
}

UdpSocket::State& UdpSocket::get_state() const {
  if (!state_) throw std::logic_error{"a UdpSocket was used after it was moved from"};
  return *state_;
}

bool UdpSocket::send(const UdpPeer& to, BytesArgument bytes) { return get_state().send(to, bytes); }

UdpSocket::Receive UdpSocket::receive() {
  if (get_state().has_handler())
    throw std::logic_error{"receive needs a UdpSocket that was constructed without a handler"};
  return Receive{state_.get()};
}

bool UdpSocket::Receive::start(Waker waker) {
  static_cast<State&>(require_queue("UdpSocket")).start_receiving();
  return Waiter::start(waker);
}

ReceivedDatagram UdpSocket::Receive::finish() {
  return static_cast<State&>(require_permit("UdpSocket")).take_owned_datagram();
}

const Address& UdpSocket::address() const noexcept { return get_state().get_address(); }

void UdpSocket::set_option(int level, int name, int value) { get_state().set_option(level, name, value); }

UdpStats UdpSocket::stats() const noexcept { return get_state().get_stats(); }

}  // namespace tactus
