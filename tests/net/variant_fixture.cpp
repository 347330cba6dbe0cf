#include "net/variant_fixture.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <ranges>
#include <stdexcept>

#include "net/raw_port.hpp"
#include "support/threads.hpp"

#ifdef TACTUS_TEST_TLS
#include "net/tls/certificates.hpp"
#include "net/tls/openssl_codec.hpp"
#endif

namespace tactus::test {
namespace {

#ifdef TACTUS_TEST_TLS
const TlsIdentity& get_server_identity() {
  static const CertificateAuthority authority;
  static const TlsIdentity identity = authority.issue_certificate({.name = "server"});
  return identity;
}

std::unique_ptr<RecordCodec> make_peer_codec(Side peer_side) {
  return peer_side == Side::client ? make_client_codec() : make_server_codec(get_server_identity());
}
#else
const TlsIdentity& get_server_identity() { throw std::logic_error{"this build has no TLS"}; }
std::unique_ptr<RecordCodec> make_peer_codec(Side /*peer_side*/) { return nullptr; }
#endif

}  // namespace

void PrintTo(const Variant& variant, std::ostream* out) {
  *out << to_string(variant.backend) << (variant.side == Side::server ? "_server" : "_client")
       << (variant.security == Security::tls ? "_tls" : "_plain")
       << (variant.form == Form::task ? "_task" : "_callback");
}

std::vector<Variant> select_variants(const VariantFilter& filter) {
  std::vector<Variant> variants;
  for (const auto [backend, side, security, form] : std::views::cartesian_product(
           std::array{Backend::io_uring, Backend::epoll, Backend::simulated}, std::array{Side::server, Side::client},
           std::array{Security::plain, Security::tls}, std::array{Form::callback, Form::task})) {
    const bool matches = filter.side.value_or(side) == side && filter.security.value_or(security) == security &&
                         filter.form.value_or(form) == form &&
                         (backend != Backend::simulated || !filter.needs_real_kernel);
    if (matches && (security == Security::plain || tls_available()))
      variants.push_back({backend, side, security, form});
  }
  return variants;
}

VariantFixture::VariantFixture(ReactorOptions reactor_options)
    : PolledReactor{GetParam().backend, add_clock(reactor_options, clock)} {}

// Otherwise the reactor's destructor would wait to deliver any remaining output.
VariantFixture::~VariantFixture() { connection.abort(); }

ServerOptions VariantFixture::make_server_options() const {
  ServerOptions result{.listen = "127.0.0.1:0", .idle_timeout = idle_timeout, .connection = options};
  if (is_tls()) {
    const TlsIdentity& identity = get_server_identity();
    result.tls = TlsServerOptions{.certificate_file = identity.certificate_file, .key_file = identity.key_file};
  }
  return result;
}

ClientOptions VariantFixture::make_client_options(const Address& address) const {
  ClientOptions result{.connect = address.to_string(), .idle_timeout = idle_timeout, .connection = options};
  if (is_tls()) result.tls = TlsClientOptions{.insecure_skip_verify = true};
  return result;
}

StreamPeer VariantFixture::make_peer(const Address& address) {
  return StreamPeer{RawPeer{address, socket_buffer_size}, is_tls() ? make_peer_codec(Side::client) : nullptr};
}

StreamPeer VariantFixture::connect_peer(const Address& address) {
  StreamPeer connected = make_peer(address);
  EXPECT_TRUE(poll_until([&] { return connected.exchange().is_established(); }));
  return connected;
}

void VariantFixture::limit_socket_buffers(Connection target) {
  for (const int buffer : {SO_SNDBUF, SO_RCVBUF}) target.set_option(SOL_SOCKET, buffer, socket_buffer_size);
}

void VariantFixture::adopt(Connection established) {
  connection = established;
  limit_socket_buffers(connection);
  connection.on_close([this](const CloseEvent& event) {
    EXPECT_FALSE(close_event) << "a second close event";
    close_event = event;
  });
}

Task<> VariantFixture::run_program() {
  while (!program_.task) co_await yield();
  co_await program_.task();
}

Task<> VariantFixture::run_client(ClientOptions client_options) {
  const auto owner = co_await connect(client_options);
  adopt(owner);
  co_await run_program();
  owner.close();
  co_await sleep(never);  // Destroying the owner would suppress the close event.
}

void VariantFixture::connect_client(Reactor& host) {
  RawPort port;
  for (const int buffer : {SO_SNDBUF, SO_RCVBUF}) set_socket_option(port.fd(), SOL_SOCKET, buffer, socket_buffer_size);
  port.listen();
  if (is_task()) {
    client_task_ = spawn(host, run_client(make_client_options(port.address())));
  } else {
    client_ = {host, make_client_options(port.address()), [this](Connection established) { adopt(established); }};
  }
  std::optional<RawPeer> accepted;
  static_cast<void>(wait_until([&] { return host.poll(), (accepted = port.accept()).has_value(); }));
  peer = StreamPeer{std::move(accepted).value(), is_tls() ? make_peer_codec(Side::server) : nullptr};
}

void VariantFixture::establish(Reactor& host) {
  host_ = &host;
  if (!is_server()) {
    connect_client(host);
  } else {
    if (is_task()) {
      server.emplace(host, make_server_options(), [this](Connection accepted) {
        adopt(accepted);
        return run_program();
      });
    } else {
      server.emplace(host, make_server_options(), [this](Connection accepted) { adopt(accepted); });
    }
    peer = make_peer(server->address());
  }
  if (!wait_until([&] { return host.poll(), peer.exchange().is_established() && connection.is_open(); })) {
    throw std::runtime_error{"the connection was not established"};
  }
  // Exchanges the session tickets that follow a TLS 1.3 handshake, and acknowledges them without delay.
  for (int iteration = 0; iteration < 5; ++iteration) {
    host.poll();
    send_pending_ack(peer.exchange().socket.fd());
  }
}

void VariantFixture::start(Program program) {
  if (host_ == nullptr) establish();
  program_ = std::move(program);
  if (!is_task() && program_.callback) program_.callback();
  for (int iteration = 0; iteration < 5; ++iteration) host_->poll();
}

VariantFixture::Program VariantFixture::collect_input() {
  return {[this] { connection.on_data([this](Bytes bytes) { input += bytes; }); },
          [this]() -> Task<> {
            while (const auto bytes = co_await connection.read()) input += *bytes;
          }};
}

VariantFixture::Program VariantFixture::send_and_close(Bytes data) {
  return {[this, data] {
            EXPECT_TRUE(connection.send(data));
            connection.close();
          },
          [this, data]() -> Task<> { co_await connection.write(data); }};
}

void VariantFixture::destroy_owner() {
  server.reset();
  client_ = {};
  client_task_ = {};
}

void VariantFixture::disconnect() {
  connection.abort();
  destroy_owner();
  peer = {};
  poll_until_idle();
  connection = {};
  program_ = {};
  input.clear();
  close_event.reset();
}

void VariantFixture::send_from_peer(Bytes bytes) {
  peer.write(bytes);
  ASSERT_TRUE(wait_until([&] {
    const bool flushed = peer.flush();
    connection.set_option(IPPROTO_TCP, TCP_QUICKACK, 1);
    return flushed && peer.socket.get_queue_size(detail::SocketQueue::unacknowledged) == 0;
  }));
}

testing::AssertionResult VariantFixture::peer_receives(Bytes expected, StreamEnd expected_end) {
  static_cast<void>(poll_until([&] {
    return peer.get_end() != StreamEnd::open ||
           (expected_end == StreamEnd::open && peer.received.size() >= expected.size());
  }));
  send_pending_ack(peer.socket.fd());
  if (peer.get_end() == expected_end && peer.received == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "received " << peer.received.size() << " of " << expected.size()
                                     << " bytes, and the stream is " << testing::PrintToString(peer.get_end());
}

testing::AssertionResult VariantFixture::closes_as(CloseReason expected) {
  if (!poll_until([&] { return close_event.has_value(); })) return testing::AssertionFailure() << "no close event";
  if (close_event->reason == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "closed as " << to_string(*close_event);
}

testing::AssertionResult VariantFixture::reports_unsent(std::size_t expected, std::size_t record_count) const {
  const std::size_t unsent = close_event.value().unsent;
  const std::size_t max_overhead = is_tls() ? record_count * record_overhead : 0;
  if (unsent >= expected && unsent <= expected + max_overhead) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "unsent is " << unsent << ", expected " << expected;
}

testing::AssertionResult VariantFixture::closes_between(Duration min_delay, Duration max_delay, CloseReason expected) {
  poll_until_idle();
  clock.advance(min_delay - 1ns);
  poll_until_idle();
  if (close_event) return testing::AssertionFailure() << "closed early as " << to_string(*close_event);
  clock.advance(max_delay - min_delay + 1ns);
  return closes_as(expected);
}

}  // namespace tactus::test
