#include "traffic/echo_session.hpp"

namespace tactus::stress {
namespace {

constexpr std::size_t max_message_size = 2 * kibibyte;
constexpr std::size_t flood_message_size = 64;
constexpr std::uint64_t max_messages_per_connection = 20;

// More than the kernel buffers between the two handlers hold, so that the server must queue output or stop reading.
constexpr std::size_t stall_burst_size = 384 * kibibyte;

// A connection with more than this in flight could become one of the server's heavy ones without having stalled.
constexpr std::size_t max_outstanding_size = 8 * kibibyte;

}  // namespace

EchoSession::EchoSession(SessionContext& context, const SessionOptions& options, EchoServer& server,
                         RandomGenerator random)
    : context_{context},
      options_{options},
      counters_{context.traffic.get_counters()},
      server_{server},
      random_{random},
      verifier_{0, counters_},
      timer_{context.timers.after(random_.generate_duration(options.max_first_delay, 0, 1),
                                  [this] { take_next_action(); })} {}

EchoSession::~EchoSession() {
  // Otherwise destroying the reactor would wait to deliver the output of a connection that is stuck.
  client_.connection().abort();
  server_end_.on_close({});
  server_end_.abort();
}

void EchoSession::start_drain() {
  timer_.cancel();
  if (state_ == State::connected || state_ == State::stalled) return shut_down();
  if (state_ == State::initial) return start_connect();
  if (state_ == State::disconnected) context_.traffic.record_client_finished();
}

void EchoSession::take_next_action() {
  if (state_ == State::initial || state_ == State::disconnected) return start_connect();
  if (state_ == State::stalled) return end_connection();
  if (options_.pattern != TrafficPattern::churn || remaining_messages_-- > 0) return send_message();
  if (random_.generate_below(options_.connections_per_stall) == 0) return start_stall();
  end_connection();
}

void EchoSession::schedule_next_action(Duration mean_delay) {
  timer_.restart(random_.generate_duration(mean_delay, 0.5, 1.5));
}

void EchoSession::start_connect() {
  state_ = State::connecting;
  client_ = TcpClient{
      context_.reactor,
      {.connect = server_.get_address(), .connect_timeout = never, .connection = Traffic::options_without_timeouts},
      [this](Connection client_end) {
        server_.wait_for_accept(client_end, [this](Connection server_end) { on_connected(server_end); });
      },
      [this](const std::system_error& error) {
        context_.traffic.record_connect_error(error);
        on_disconnected();
      }};
}

void EchoSession::on_connected(Connection server_end) {
  ++counters_.opened;
  state_ = State::connected;
  record_ = {};
  verifier_ = EchoVerifier{random_.generate_word(), counters_};
  remaining_messages_ = random_.generate_below(max_messages_per_connection);

  server_end_ = server_end;
  server_end.on_data([this](Bytes bytes) { on_server_input(bytes); });
  server_end.on_close([this](const CloseEvent& event) { on_closed(record_.server, event); });
  const Connection client_end = client_.connection();
  client_end.on_data([this](Bytes bytes) { on_client_input(bytes); });
  client_end.on_close([this](const CloseEvent& event) { on_closed(record_.client, event); });

  send_message();
  if (context_.traffic.is_draining()) start_drain();
}

void EchoSession::on_server_input(Bytes bytes) {
  record_.server.bytes_received += bytes.size();
  if (server_end_.send(bytes)) record_.server.bytes_sent += bytes.size();
  if (record_.has_stalled) server_.check_memory();
}

void EchoSession::on_client_input(Bytes bytes) {
  record_.client.bytes_received += bytes.size();
  verifier_.verify_echo(bytes);
  if (options_.pattern == TrafficPattern::flood && state_ == State::connected && verifier_.count_outstanding() == 0) {
    send_message();
  }
}

void EchoSession::on_closed(EndpointRecord& endpoint, const CloseEvent& event) {
  endpoint.close_event = event;
  if (!record_.client.close_event || !record_.server.close_event) return;
  server_.remove_stalled_connection(server_end_);
  context_.traffic.record_connection(record_);
  on_disconnected();
}

void EchoSession::on_disconnected() {
  state_ = State::disconnected;
  client_ = {};
  if (context_.traffic.is_draining()) return context_.traffic.record_client_finished();
  schedule_next_action(options_.message_interval);
}

void EchoSession::send_bytes(std::size_t size) {
  ++counters_.messages;
  if (client_.connection().send(verifier_.generate_bytes(size))) record_.client.bytes_sent += size;
}

void EchoSession::send_message() {
  if (options_.pattern == TrafficPattern::flood) return send_bytes(flood_message_size);
  const std::size_t size = 1 + random_.generate_below(max_message_size);
  if (verifier_.count_outstanding() + size <= max_outstanding_size) send_bytes(size);
  schedule_next_action(options_.message_interval);
}

/// A paused client makes the server queue output. A paused server leaves acknowledged input in its socket.
void EchoSession::start_stall() {
  ++counters_.stalls;
  state_ = State::stalled;
  record_.has_stalled = true;
  server_.add_stalled_connection(server_end_);
  (random_.generate_below(4) == 0 ? server_end_ : client_.connection()).pause_reading();
  send_bytes(stall_burst_size);
  schedule_next_action(options_.stall_time);
}

void EchoSession::end_connection() {
  switch (random_.generate_below(4)) {
    case 0:
      return reset_from(client_.connection(), record_.client);
    case 1:
      return reset_from(server_end_, record_.server);
    default:
      return shut_down();
  }
}

void EchoSession::shut_down() {
  start_closing();
  record_.called_shutdown = true;
  client_.connection().shutdown();
}

void EchoSession::reset_from(Connection connection, EndpointRecord& endpoint) {
  // A last message makes the reset race with data in both directions.
  if (!record_.has_stalled) send_message();
  start_closing();
  if (endpoint.close_event) return;
  ++counters_.resets;
  endpoint.called_abort = true;
  connection.abort();
}

void EchoSession::start_closing() {
  state_ = State::closing;
  timer_.cancel();
  client_.connection().resume_reading();
  server_end_.resume_reading();
}

}  // namespace tactus::stress
