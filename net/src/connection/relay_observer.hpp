#pragma once

#include <cstddef>

#include <tactus/net/connection.hpp>

#include "connection/connection_observer.hpp"

namespace tactus::detail {

/// One side of a relay: it passes its connection's input and end to the other connection.
class RelayObserver final : public ConnectionObserver {
 public:
  RelayObserver(const ConnectionCore& core, Connection other) noexcept : core_{core}, other_{other} {}
  RelayObserver(const RelayObserver&) = delete;
  RelayObserver& operator=(const RelayObserver&) = delete;

  /// Ends the other connection. An `on_close` handler could not, since the owner's destruction does not call it.
  ~RelayObserver();

  std::size_t on_input(ConnectionCore& core, Bytes bytes) override;
  WaitKind on_half_open(ConnectionCore& core) noexcept override;
  void on_drained(ConnectionCore& core) override;
  void on_output_blocked(ConnectionCore& core) override;
  void on_output_stopped(ConnectionCore& core) noexcept override;
  void on_input_stopped(ConnectionCore& core) noexcept override;

  /// Only the other side's end completes a relayed stream, and that shuts the connection down itself.
  [[nodiscard]] bool is_output_complete(const ConnectionCore& /*core*/,
                                        CloseReason /*reason*/) const noexcept override {
    return false;
  }

 private:
  const ConnectionCore& core_;
  Connection other_;
  bool has_relayed_end_ = false;
  bool has_dropped_input_ = false;
};

}  // namespace tactus::detail
