#include "client/connector.hpp"

#include <algorithm>
#include <cassert>
#include <cerrno>

#include "dns/default_resolver.hpp"
#include "errors.hpp"
#include "transport/socket.hpp"

namespace tactus::detail {
namespace {

// RFC 8305's recommended and minimum Connection Attempt Delay.
constexpr Duration default_attempt_delay = 250ms;
constexpr Duration min_attempt_delay = 10ms;

std::error_code to_error_code(int error) { return {error, std::system_category()}; }

/// Preserves the first address, and the order within each family.
std::vector<Address> interleave_families(std::vector<Address> addresses) {
  assert(!addresses.empty());
  for (auto next = addresses.begin() + 1; next < addresses.end(); ++next) {
    const int family = (next - 1)->family();
    const auto other = std::find_if(next, addresses.end(), [family](const Address& a) { return a.family() != family; });
    if (other == addresses.end()) break;
    std::rotate(next, other, other + 1);
  }
  return addresses;
}

/// If nothing listens on a local port, the kernel may choose it as the source port, and the connect then succeeds.
bool is_connected_to_itself(Socket socket, const Address& address) {
  if (address.family() == AF_UNIX) return false;
  const Address local = socket.get_local_address();
  return local.port() == address.port() && local == socket.get_peer_address();
}

/// Such an error is less informative than an error from any other address of the server.
bool is_routing_error(std::error_code error) {
  return error == std::errc::address_family_not_supported || error == std::errc::network_unreachable ||
         error == std::errc::address_not_available;
}

}  // namespace

Connector::Connector(Network& network, const Target& target, const ConnectionOptions& options, Observer& observer)
    : network_{network},
      target_{target},
      options_{options},
      observer_{observer},
      deadline_{network.deadlines().after(target.timeout, [this] { on_timeout(); })} {}

void Connector::start() {
  const Endpoint& endpoint = target_.endpoint;
  if (endpoint.address) {
    addresses_ = {*endpoint.address};
    return connect_to_next_address();
  }
  LoopContext& loop = network_.loop();
  on_resolved_ = std::make_shared<Lookup::Handler>([this](const Lookup::Result& result) { on_resolved(result); });
  const Resolver& resolver = target_.resolver ? target_.resolver : get_default_resolver(loop);
  Lookup lookup{endpoint.host, endpoint.port, loop.reactor().remote(), on_resolved_};
  lookup.is_posted_ = is_result_posted_ = std::make_shared<std::atomic<bool>>(false);
  resolver(std::move(lookup));
}

void Connector::on_resolved(const Lookup::Result& result) {
  is_result_posted_.reset();
  if (result.error) {
    return report_failure(result.error, "resolving the name" + (result.remark.empty() ? "" : ": " + result.remark));
  }
  addresses_ = interleave_families(result.addresses);
  continue_after_step();
}

void Connector::continue_after_step() {
  if (next_address_index_ < addresses_.size() && deadline_.remaining() == 0ns) deadline_.restart(target_.timeout);
  connect_to_next_address();
}

void Connector::connect_to_next_address() {
  attempt_delay_.cancel();
  while (next_address_index_ < addresses_.size()) {
    const Address& address = addresses_[next_address_index_++];
    if (const std::error_code error = start_connect(address)) {
      record_failure(address, error);
      continue;
    }
    if (const auto untried_count = static_cast<Duration::rep>(addresses_.size() - next_address_index_);
        untried_count > 0) {
      const Duration time_per_address = deadline_.remaining() / (untried_count + 1);
      attempt_delay_ = network_.deadlines().after(
          std::clamp(time_per_address, min_attempt_delay, default_attempt_delay), [this] { on_attempt_delay(); });
    }
    return;
  }
  if (connects_.empty()) report_failure(error_, failure_details_);
}

std::error_code Connector::start_connect(const Address& address) {
  try {
    IoDescriptor socket = open_socket(network_.loop().get_socket_api(), address, SOCK_STREAM);
    if (address.family() != AF_UNIX) Socket{socket}.apply_tcp_options(options_);
    const int error = socket.get_api().connect(socket.get(), address.data(), address.size()).error_or(EINPROGRESS);
    if (error != EINPROGRESS) return to_error_code(error);
    connects_.emplace_back(*this, address, std::move(socket)).handle.start(Operation::writable);
    return {};
  } catch (const std::system_error& error) {
    return error.code();
  }
}

void Connector::finish_connect(PendingConnect& connect, int result) {
  const Address& address = connect.address;
  IoDescriptor socket = connect.handle.release();
  connects_.remove_if([&connect](const PendingConnect& other) { return &other == &connect; });

  int error = result < 0 ? -result : Socket{socket}.take_error();
  if (error == 0 && is_connected_to_itself(Socket{socket}, address)) {
    Socket{socket}.set_zero_linger();  // TIME_WAIT would prevent the server from binding the port.
    error = ECONNREFUSED;
  }
  if (error == 0) return observer_.on_connected(std::move(socket));
  socket = {};
  record_failure(address, to_error_code(error));
  continue_after_step();
}

void Connector::record_failure(const Address& address, std::error_code error) {
  if (!error_ || !is_routing_error(error)) error_ = error;
  if (!target_.endpoint.address) {
    failure_details_ += (failure_details_.empty() ? "" : "; ") + address.to_string() + ": " + error.message();
  } else if (address.family() == AF_UNIX && error == std::errc::resource_unavailable_try_again) {
    failure_details_ = "its backlog is full";
  }
}

/// Asks the kernel, because the event of a finished connect can be queued behind a timer.
Connector::PendingConnect* Connector::find_finished_connect() {
  const auto is_finished = [&api = network_.loop().get_socket_api()](const PendingConnect& connect) {
    pollfd socket{.fd = connect.handle.fd(), .events = POLLOUT, .revents = 0};
    api.wait_for_sockets({&socket, 1}, 0ns);
    return socket.revents != 0;
  };
  const auto connect = std::ranges::find_if(connects_, is_finished);
  return connect != connects_.end() ? &*connect : nullptr;
}

void Connector::on_attempt_delay() {
  PendingConnect* connect = find_finished_connect();
  connect != nullptr ? finish_connect(*connect, 0) : connect_to_next_address();
}

void Connector::on_timeout() {
  if (is_result_posted_ && is_result_posted_->exchange(false)) return deadline_.restart(target_.timeout);
  if (PendingConnect* connect = find_finished_connect()) {
    deadline_.restart(0ns);  // If this connect has failed, the next iteration checks the others.
    return finish_connect(*connect, 0);
  }
  for (const PendingConnect& connect : connects_) record_failure(connect.address, to_error_code(ETIMEDOUT));
  report_failure(to_error_code(ETIMEDOUT), addresses_.empty() ? "resolving the name" : failure_details_);
}

void Connector::report_failure(std::error_code error, const std::string& detail_text) {
  const std::string call = "connect to " + target_.name + (detail_text.empty() ? "" : " (" + detail_text + ")");
  const bool is_errno = error.category() == std::system_category();
  observer_.on_failed(is_errno ? make_system_error(error.value(), call) : std::system_error{error, call});
}

}  // namespace tactus::detail
