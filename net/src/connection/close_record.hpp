#pragma once

#include <memory>

#include <tactus/net/connection.hpp>

#include "connection/network.hpp"

namespace tactus::detail {

/// Keeps a connection's `CloseEvent` for as long as this object exists, so that the task which owns the connection can
/// await `wait_for_close` after the connection has been destroyed.
class CloseRecord : public CloseListener {
 public:
  explicit CloseRecord(Connection connection);
  virtual ~CloseRecord();

  [[nodiscard]] Connection get_connection() const noexcept { return connection_; }

 protected:
  void on_closed(const CloseEvent& event) noexcept override;

 private:
  Connection connection_;
  std::shared_ptr<Network::CloseEvents> events_;
  bool is_recorded_ = false;
};

}  // namespace tactus::detail
