#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include <tactus/net/connection_options.hpp>
#include <tactus/net/resolver.hpp>
#include <tactus/timers/timer.hpp>

#include "address/endpoint.hpp"
#include "connection/network.hpp"
#include "io_handle.hpp"

namespace tactus::detail {

/// Obtains one connected socket: it resolves the name, and then races the addresses as in RFC 8305.
///
/// A stalled reactor causes no timeout for a step that had finished. If a lookup or a failed connect is processed after
/// the deadline, the addresses that remain get a new timeout.
class Connector {
 public:
  struct Target {
    std::string name;  ///< As the user wrote it.
    Endpoint endpoint;
    Duration timeout;
    Resolver resolver;  ///< Empty for the reactor's default.
  };

  /// Receives exactly one of these calls, and must destroy the connector in that call.
  class Observer {
   public:
    virtual void on_connected(IoDescriptor socket) = 0;
    virtual void on_failed(const std::system_error& error) = 0;

   protected:
    ~Observer() = default;
  };

  /// Starts the timeout. All arguments must outlive the connector.
  Connector(Network& network, const Target& target, const ConnectionOptions& options, Observer& observer);

  /// It may call the observer before it returns. If it throws, the observer is still called later.
  void start();

 private:
  /// A connect to one address that is in progress.
  struct PendingConnect final : EventHandler {
    PendingConnect(Connector& owner, const Address& address, IoDescriptor socket)
        : owner{owner}, address{address}, handle{owner.network_.loop(), std::move(socket), *this} {}

    void on_event(const Event& event) override { owner.finish_connect(*this, event.result); }

    Connector& owner;
    const Address& address;
    IoHandle handle;
  };

  void on_resolved(const Lookup::Result& result);
  void connect_to_next_address();
  std::error_code start_connect(const Address& address);
  void finish_connect(PendingConnect& connect, int result);
  void record_failure(const Address& address, std::error_code error);
  [[nodiscard]] PendingConnect* find_finished_connect();
  void continue_after_step();
  void on_attempt_delay();
  void on_timeout();
  void report_failure(std::error_code error, const std::string& detail_text);

  Network& network_;
  const Target& target_;
  const ConnectionOptions& options_;
  Observer& observer_;
  Timer deadline_;
  Timer attempt_delay_;
  std::shared_ptr<Lookup::Handler> on_resolved_;
  std::shared_ptr<std::atomic<bool>> is_result_posted_;  // Null unless a lookup is pending.
  std::vector<Address> addresses_;
  std::size_t next_address_index_ = 0;
  std::list<PendingConnect> connects_;
  std::error_code error_;
  std::string failure_details_;  // Each address that has failed, with its error.
};

}  // namespace tactus::detail
