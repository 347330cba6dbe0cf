#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <tactus/net/connection.hpp>

#include "connection/callback_observer.hpp"
#include "connection/cold_state.hpp"
#include "connection/connection_set.hpp"
#include "connection/direct_write_policy.hpp"
#include "connection/lifecycle.hpp"
#include "connection/receiver.hpp"
#include "connection/sender.hpp"
#include "connection/timeout_tracker.hpp"
#include "tls/tls_layer.hpp"
#include "transport/socket_transport.hpp"

namespace tactus::detail {

/// The connection behind a `Connection`, which has the contract of most calls here. It holds no state of its own
/// about the stream: it connects the parts that do.
///
/// Calls and events only change those parts and schedule an update. Once an iteration, `update` does whatever follows:
/// it delivers, writes, ends, starts the next read and sets the timer. The connection destroys itself only from the
/// bottom of the stack, so it outlives every callback.
///
/// The implementation is in connection_core.cpp, connection_input.cpp, connection_output.cpp and connection_ending.cpp.
class ConnectionCore final : public Link<ConnectionCore>, private Job, private EventHandler {
 public:
  /// Whether the caller of a send waits for the backlog to drain.
  enum class SendMode : std::uint8_t { immediate, awaited };

  ConnectionCore(ConnectionSet& set, IoDescriptor socket, const TlsContext* tls);

  /// Opens the connection, or begins its handshake.
  void start() noexcept;
  void continue_handshake() noexcept;

  /// Requests an update before the reactor next waits.
  void schedule_update() noexcept {
    if (!Job::is_linked()) get_loop().schedule(*this, Phase::output);
  }

  // Input.

  [[nodiscard]] ConnectionObserver& get_observer() noexcept {
    return cold_ && cold_->observer != nullptr ? *cold_->observer : callbacks_;
  }
  /// `observer` is the callbacks, or a member of the cold state.
  void set_observer(ConnectionObserver& observer) noexcept;
  void set_data_handler(CallbackObserver::DataHandler handler, CallbackObserver::InputLimit limit) noexcept;
  void on_consumer_changed() noexcept { receiver_.on_consumer_changed(); }

  void pause_reading(PauseReason reason) noexcept {
    receiver_.pause(reason);
    schedule_update();
  }
  void resume_reading(PauseReason reason) noexcept {
    receiver_.resume(reason);
    schedule_update();
  }
  void set_pause_ignored(PauseReason reason) noexcept {
    receiver_.set_ignored(reason);
    schedule_update();
  }
  [[nodiscard]] bool is_paused_for(PauseReason reason) const noexcept { return receiver_.is_paused_for(reason); }
  [[nodiscard]] Bytes get_unread_input() const noexcept { return receiver_.get_buffer().view(); }

  // Output.

  bool send(Bytes bytes, SendMode mode = SendMode::immediate) noexcept {
    return try_extend_burst(bytes) || send_first(bytes, mode);
  }
  bool send(const Payload& payload, SendMode mode = SendMode::immediate) noexcept;
  /// Sends both, or neither.
  bool send(Bytes first, Bytes second, SendMode mode) noexcept;

  /// The bytes that have been accepted and not written.
  [[nodiscard]] std::size_t get_backlog_size() const noexcept {
    return sender_.get_queue().size() + (tls_ ? tls_->get_output().size() : 0);
  }
  /// It grows with each send.
  [[nodiscard]] std::uint64_t get_output_total() const noexcept {
    return transport_.get_bytes_sent() + get_backlog_size();
  }
  /// Whether there is output for which the observer's `on_drained` is yet to be called.
  [[nodiscard]] bool awaits_drain() const noexcept { return get_backlog_size() > 0 || timeouts_.has_recorded_output(); }
  /// Whether the observer is being given input, and whether it has sent anything in that call.
  [[nodiscard]] bool is_in_request() const noexcept { return callout_ >= Callout::request; }
  [[nodiscard]] bool has_answered_request() const noexcept { return callout_ == Callout::answered_request; }
  [[nodiscard]] bool is_backed_up() const noexcept { return sender_.is_backed_up(); }
  /// Whether any send but a greeting has answered no request, so that the output is presumably a stream.
  [[nodiscard]] bool is_streaming() const noexcept { return is_streaming_; }
  /// The bytes that have been accepted and not acknowledged. It asks the kernel.
  [[nodiscard]] std::size_t count_unacknowledged() const noexcept;

  // Ending. The first four are as in `Lifecycle`.

  void shut_down() noexcept;
  void close(CloseReason reason, StreamEnd end) noexcept;
  void cut(CloseReason reason) noexcept;
  void abort(CloseReason reason, int error = 0) noexcept;
  /// Closes for a reason of the library's, and asks the observer whether the output stream is complete.
  void close(CloseReason reason) noexcept { close(reason, get_stream_end(reason)); }
  /// The same without waiting: with a FIN if the stream is complete and the socket takes it all, else with a reset.
  void close_now(CloseReason reason) noexcept;
  /// The owner is being destroyed.
  void orphan() noexcept;
  /// Whether an end for `reason` stands for a call of `close`. Destroying a client does, and so does destroying a
  /// server from this connection's own callback. For the server's other connections it is an interruption.
  [[nodiscard]] bool is_closed_by_user(CloseReason reason) const noexcept;
  /// Calls `on_close`. The connection must be closed, and no callback of it may be running.
  void destroy() noexcept;

  /// For `drain_connections`. `drain` does what it can without the event loop, and returns when the peer last took
  /// output.
  void begin_drain(TimePoint now) noexcept;
  TimePoint drain(TimePoint now) noexcept;

  void set_close_handler(Callback<void(const CloseEvent&)> handler) noexcept { on_close_ = std::move(handler); }
  /// The newest is told first.
  void add_close_listener(CloseListener& listener) { get_cold_state().close_listeners.push_front(listener); }
  [[nodiscard]] const Lifecycle& get_lifecycle() const noexcept { return lifecycle_; }

  // Memory.

  /// What the connection holds. A shared payload counts in full.
  [[nodiscard]] std::size_t get_memory_size() const noexcept;
  void set_external_memory(std::size_t size) { set_indirect_memory(&ColdState::external_memory_size, size); }
  void set_relayed_memory(std::size_t size) { set_indirect_memory(&ColdState::relayed_memory_size, size); }
  /// The output that no server's budget counts.
  [[nodiscard]] std::size_t get_unbudgeted_output_size() const noexcept {
    return set_.budget_ ? 0 : get_backlog_size();
  }
  /// Resets the connection, and frees its queued output at once.
  void evict() noexcept;
  [[nodiscard]] TimePoint get_last_activity() const noexcept { return timeouts_.get_last_activity(); }

  // Its parts.

  ColdState& get_cold_state();
  [[nodiscard]] const ColdState* find_cold_state() const noexcept { return cold_.get(); }
  ReplyTracker& get_reply_tracker();
  [[nodiscard]] ReplyTracker* find_reply_tracker() const noexcept {
    return cold_ ? cold_->reply_tracker.get() : nullptr;
  }
  [[nodiscard]] std::shared_ptr<RemoteSendState> get_remote_channel();
  [[nodiscard]] const TlsLayer* find_tls() const noexcept { return tls_.get(); }
  [[nodiscard]] const SocketTransport& get_transport() const noexcept { return transport_; }
  [[nodiscard]] Connection get_handle() const noexcept { return handle_; }
  [[nodiscard]] Network& get_network() const noexcept { return set_.get_network(); }

 private:
  /// The kind of user code that is running for this connection.
  enum class Callout : std::uint8_t { none, other, request, answered_request };

  ~ConnectionCore();

  [[nodiscard]] LoopContext& get_loop() const noexcept { return transport_.get_loop(); }
  [[nodiscard]] const ConnectionSettings& get_settings() const noexcept { return set_.get_settings(); }
  [[nodiscard]] bool is_handshaking() const noexcept { return tls_ && !tls_->is_established(); }
  [[nodiscard]] SendQueue& get_wire_queue() noexcept { return tls_ ? tls_->get_output() : sender_.get_queue(); }

  /// Runs the user's code. If that throws, the output stream is incomplete.
  template <class Action>
  void invoke_user_code(Callout callout, Action action) noexcept {
    callout_ = callout;
    if (!get_loop().invoke_and_report(action)) close(CloseReason::handler_failed, StreamEnd::incomplete);
    callout_ = Callout::none;
    // `deliver_input` does this after its last request.
    if (callout == Callout::other && set_.is_retired()) release_user_objects();
  }

  /// Runs the library's code, and aborts the connection if memory is exhausted.
  template <class Action>
  void abort_on_bad_alloc(Action action) noexcept {
    try {
      action();
    } catch (const std::bad_alloc&) {
      abort(CloseReason::failed, ENOMEM);
    }
  }

  // connection_core.cpp
  void open() noexcept;
  void on_event(const Event& event) override;
  void run(Phase phase) override;
  void update();
  WaitKind start_operations(WaitKind half_open_wait);
  void set_timer();
  void on_timer() noexcept;
  [[nodiscard]] bool has_waiting_input() const noexcept;
  void set_indirect_memory(std::size_t ColdState::* field, std::size_t size);
  void handle_timeout(CloseReason reason) noexcept;
  [[nodiscard]] TimeoutTracker::Deadline get_deadline() noexcept;

  // connection_input.cpp
  void on_received(int result, const char* data);
  void decrypt(Bytes ciphertext);
  void receive_plaintext(Bytes bytes);
  template <class Deliver>
  void deliver_input(Deliver deliver);
  std::size_t invoke_observer(Bytes bytes) noexcept;
  void deliver_buffered_input() noexcept;
  void check_input_limit() noexcept;
  [[nodiscard]] bool can_deliver_end() const noexcept;
  void deliver_end() noexcept;
  [[nodiscard]] bool should_receive() const noexcept;

  // connection_output.cpp
  bool try_extend_burst(Bytes bytes) noexcept;
  bool send_first(Bytes bytes, SendMode mode) noexcept;
  template <class... Data>
  bool enqueue(std::size_t size, SendMode mode, const Data&... data) noexcept;
  [[nodiscard]] SendCause classify_send() noexcept;
  /// While a task is between two reads, whatever is sent is taken for its reply.
  void record_unattributed_send() noexcept { is_streaming_ = is_streaming_ || !is_paused_for(PauseReason::no_reader); }
  void write_directly(Bytes& bytes) noexcept;
  [[nodiscard]] bool prepare_write() noexcept;
  void write_now() noexcept;
  void record_write(SystemResult<std::size_t> result) noexcept;
  void release_backpressure() noexcept;
  void finish_output();
  void sample_output(TimePoint now) noexcept;
  [[nodiscard]] std::size_t count_unacknowledged(const OutputStatus& status) const noexcept;

  // connection_ending.cpp
  template <class Transition>
  void apply_transition(Transition transition) noexcept;
  void on_socket_error(int error) noexcept;
  void on_output_acknowledged() noexcept;
  void finish_failed_input() noexcept;
  void free_output() noexcept;
  [[nodiscard]] StreamEnd get_stream_end(CloseReason reason) noexcept;
  void report_lost_output(const CloseEvent& event) noexcept;
  void release_user_objects() noexcept;

  ConnectionSet& set_;
  SocketTransport transport_;
  std::unique_ptr<TlsLayer> tls_;
  // These let the small members that follow them fill their tail padding.
  [[no_unique_address]] Sender sender_;
  DirectWritePolicy direct_writes_;
  bool is_streaming_ = false;
  [[no_unique_address]] Receiver receiver_;
  Lifecycle lifecycle_;
  Callout callout_ = Callout::none;
  CallbackObserver callbacks_;
  Callback<void(const CloseEvent&)> on_close_;
  std::unique_ptr<ColdState> cold_;
  TimeoutTracker timeouts_;
  Timer timer_;
  Connection handle_;
};

/// The fast path for a send that fits the queue's last segment and stays below `high_water`. A write is already due.
inline bool ConnectionCore::try_extend_burst(Bytes bytes) noexcept {
  if (!lifecycle_.can_send() || (!is_in_request() && find_reply_tracker() != nullptr)) return false;
  const std::size_t backlog_size = get_backlog_size() + bytes.size();
  if (!sender_.try_append(bytes, backlog_size, is_in_request(), get_settings())) return false;
  if (is_in_request()) {
    callout_ = Callout::answered_request;
  } else {
    record_unattributed_send();
  }
  return true;
}

}  // namespace tactus::detail
