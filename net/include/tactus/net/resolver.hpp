#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include <tactus/net/address.hpp>
#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus {

namespace detail {
class Connector;
}

/// A request for the addresses of a name. It may be moved to any thread and answered there, at any time. Only
/// the first answer counts, and destroying an unanswered lookup fails it with `ECANCELED`.
class Lookup {
 public:
  struct Result {
    std::vector<Address> addresses{};
    std::error_code error{};
    std::string remark{};  ///< Optional detail for the error message.
  };
  using Handler = Callback<void(const Result&)>;

  /// Clients create lookups. `handler` gets the result in a later iteration of the `remote` reactor, unless it has
  /// expired.
  Lookup(std::string host, std::uint16_t port, Remote remote, std::weak_ptr<Handler> handler) noexcept;

  Lookup(Lookup&&) noexcept = default;
  Lookup& operator=(Lookup&& other) noexcept;
  ~Lookup();

  [[nodiscard]] const std::string& host() const noexcept { return host_; }
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// False once it has been answered, or its client has timed out or been destroyed.
  [[nodiscard]] bool wanted() const noexcept { return !handler_.expired(); }

  /// Delivers the addresses in order of preference. Their ports may differ from `port()`. An empty list is a failure.
  void answer(std::vector<Address> addresses) noexcept;

  void fail(std::error_code error, std::string remark = {}) noexcept;

 private:
  friend class detail::Connector;

  void post_result(Result result) noexcept;

  std::string host_;
  std::uint16_t port_;
  Remote remote_;
  std::weak_ptr<Handler> handler_;
  std::shared_ptr<std::atomic<bool>> is_posted_;  // Optional. Tells the client that the result is in its queue.
};

/// Resolves names for a client. It is called on the client's reactor, so it must not block.
using Resolver = std::function<void(Lookup)>;

/// The category of getaddrinfo's errors, such as `EAI_NONAME`.
[[nodiscard]] const std::error_category& resolver_category() noexcept;

/// Calls getaddrinfo for IPv4 and IPv6 addresses. It blocks, and throws `std::system_error` if there are none.
[[nodiscard]] std::vector<Address> look_up(const std::string& host, std::uint16_t port);

struct ResolverOptions {
  /// The maximum number of names that are resolved concurrently.
  std::size_t threads = 8;
  /// A lookup fails immediately if this many others are pending.
  std::size_t max_waiting = 16384;
  /// The threads call this concurrently. A call may outlive the resolver, so the function must own its state.
  std::function<std::vector<Address>(const std::string& host, std::uint16_t port)> look_up = tactus::look_up;
};

/// A resolver with its own threads, which exist only while a lookup is pending. They are detached, so neither
/// destruction nor exit waits for them. Concurrent lookups of one name and port share a call, cancelled lookups are
/// skipped, and nothing is cached. Copies share the threads, and any reactor may use them without waiting for a lock.
/// Throws `std::invalid_argument` if an option is zero or empty.
[[nodiscard]] Resolver threaded_resolver(ResolverOptions options = {});

}  // namespace tactus
