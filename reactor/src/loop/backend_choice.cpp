#include "loop/backend_choice.hpp"

#include <cstdlib>
#include <format>
#include <stdexcept>
#include <string>
#include <system_error>

#include "backend/epoll/epoll_backend.hpp"
#include "backend/uring/uring_backend.hpp"
#include "errors.hpp"
#include "text.hpp"

namespace tactus {

std::string_view to_string(Backend backend) noexcept {
  switch (backend) {
    case Backend::io_uring:
      return "io_uring";
    case Backend::epoll:
      return "epoll";
    case Backend::simulated:
      return "simulated";
    default:
      return "auto";
  }
}

Backend parse_backend(std::string_view name) {
  const std::string key = detail::to_lowercase(detail::trim_whitespace(name));
  if (key == "io_uring" || key == "io-uring" || key == "uring") return Backend::io_uring;
  if (key == "epoll") return Backend::epoll;
  if (key == "auto" || key == "automatic" || key.empty()) return Backend::automatic;
  throw std::invalid_argument{std::format("\"{}\" is not a back end: expected io_uring, epoll or auto", name)};
}

namespace detail {
namespace {

Backend read_backend_variable() {
  const char* name = std::getenv("TACTUS_BACKEND");  // NOLINT(concurrency-mt-unsafe): the library never sets one.
  try {
    return name == nullptr ? Backend::automatic : parse_backend(name);
  } catch (const std::invalid_argument& error) {
    throw make_system_error(EINVAL, std::string{"TACTUS_BACKEND: "} + error.what());
  }
}

}  // namespace

BackendChoice choose_backend(LoopContext& loop, SlotTable& slots, const ReactorOptions& options) {
  if (Environment* environment = loop.get_environment()) {
    return {environment->create_backend(loop, slots, options), Backend::simulated, "inside a Simulation"};
  }
  if (options.backend == Backend::simulated) {
    throw std::invalid_argument{"ReactorOptions::backend cannot be simulated: use Simulation::add_host"};
  }
  const bool is_explicit = options.backend != Backend::automatic;
  const Backend forced = is_explicit ? options.backend : read_backend_variable();
  if (forced != Backend::automatic) {
    const auto make = forced == Backend::io_uring ? make_uring_backend : make_epoll_backend;
    return {make(slots, options), forced, is_explicit ? "asked for" : "set by TACTUS_BACKEND"};
  }
  try {
    return {make_uring_backend(slots, options), Backend::io_uring, "available"};
  } catch (const std::system_error& error) {
    return {make_epoll_backend(slots, options), Backend::epoll, error.what()};
  }
}

}  // namespace detail
}  // namespace tactus
