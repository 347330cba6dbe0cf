// Delivers a lookup's result to its client, and calls getaddrinfo.

#include <netdb.h>

#include <cerrno>
#include <new>
#include <ranges>
#include <utility>

#include <tactus/net/resolver.hpp>

#include "dns/default_resolver.hpp"
#include "transport/socket.hpp"

namespace tactus {
namespace {

class ResolverCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "resolver"; }
  [[nodiscard]] std::string message(int error) const override { return ::gai_strerror(error); }
};

std::vector<Address> resolve_host(detail::SocketApi& api, const std::string& host, std::uint16_t port) {
  const auto result = api.resolve_host(host, port);
  if (result) return *result | std::views::transform(detail::to_address) | std::ranges::to<std::vector>();
  if (result.error() > 0) throw std::system_error{result.error(), std::system_category(), "getaddrinfo"};
  throw std::system_error{result.error(), resolver_category(), host};
}

Resolver make_default_resolver(const detail::LoopContext& loop) {
  detail::SocketApi& api = loop.get_socket_api();
  detail::Environment* environment = loop.get_environment();
  if (environment == nullptr) return threaded_resolver({.look_up = std::bind_front(resolve_host, std::ref(api))});
  return [&api, environment](Lookup lookup) {
    environment->schedule_job(
        [&api, lookup = std::move(lookup)]() mutable {
          try {
            lookup.answer(resolve_host(api, lookup.host(), lookup.port()));
          } catch (const std::system_error& error) {
            lookup.fail(error.code());
          }
        },
        /*is_serial=*/false);
  };
}

struct DefaultResolver final : detail::Service {
  explicit DefaultResolver(Reactor& reactor) : resolver{make_default_resolver(*detail::get_loop(reactor))} {}

  Resolver resolver;
};

}  // namespace

Lookup::Lookup(std::string host, std::uint16_t port, Remote remote, std::weak_ptr<Handler> handler) noexcept
    : host_{std::move(host)}, port_{port}, remote_{std::move(remote)}, handler_{std::move(handler)} {}

Lookup& Lookup::operator=(Lookup&& other) noexcept {
  Lookup old{std::move(other)};
  std::swap(host_, old.host_);
  std::swap(port_, old.port_);
  std::swap(remote_, old.remote_);
  std::swap(handler_, old.handler_);
  std::swap(is_posted_, old.is_posted_);
  return *this;
}

Lookup::~Lookup() { fail({ECANCELED, std::system_category()}); }

void Lookup::answer(std::vector<Address> addresses) noexcept { post_result({.addresses = std::move(addresses)}); }

void Lookup::fail(std::error_code error, std::string remark) noexcept {
  post_result({.error = error, .remark = std::move(remark)});
}

void Lookup::post_result(Result result) noexcept {
  if (!wanted()) return;
  if (result.addresses.empty() && !result.error) result.error = {EAI_NONAME, resolver_category()};
  try {
    // Only the reactor's thread locks the weak pointer, so no other thread can destroy the handler.
    remote_.post([weak = std::move(handler_), result = std::move(result)] {
      if (const auto handler = weak.lock(); handler && *handler) (*handler)(result);
    });
    if (is_posted_) *is_posted_ = true;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the client's connect_timeout ends the attempt.
  }
}

const std::error_category& resolver_category() noexcept {
  // Never destroyed, because a lookup may still be running while the process exits.
  static const auto* const category = new ResolverCategory;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *category;
}

std::vector<Address> look_up(const std::string& host, std::uint16_t port) {
  detail::Environment* environment = detail::Environment::find_current();
  return resolve_host(environment != nullptr ? environment->get_socket_api() : detail::get_kernel_socket_api(), host,
                      port);
}

const Resolver& detail::get_default_resolver(LoopContext& loop) { return loop.get_service<DefaultResolver>().resolver; }

}  // namespace tactus
