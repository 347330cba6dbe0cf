#include <netdb.h>

#include <cassert>
#include <cerrno>
#include <deque>
#include <format>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <utility>

#include <tactus/net/resolver.hpp>

#include "dns/combining_lock.hpp"
#include "environment.hpp"
#include "named_thread.hpp"

namespace tactus {
namespace {

/// The pending lookups, grouped by name. The threads share ownership of it, and are detached because getaddrinfo cannot
/// be interrupted.
class LookupQueue : public std::enable_shared_from_this<LookupQueue> {
 public:
  explicit LookupQueue(ResolverOptions options) : options_{std::move(options)} {}

  /// Never waits. If another thread holds the lock, that thread admits the lookup.
  void submit_lookup(Lookup lookup) { lock_.submit(std::move(lookup)); }

 private:
  using Name = std::pair<std::string, std::uint16_t>;
  using LookupsByName = std::map<Name, std::vector<Lookup>>;

  // These require the lock.

  void admit_lookup(Lookup& lookup) noexcept try {
    if (pending_count_ >= options_.max_waiting) remove_cancelled_lookups();
    if (pending_count_ >= options_.max_waiting) {
      return lookup.fail({EAGAIN, std::system_category()},
                         std::format("max_waiting of {} lookups reached", options_.max_waiting));
    }
    const Name name{lookup.host(), lookup.port()};
    if (!lookups_.contains(name)) {
      const std::error_code error = start_thread();
      if (thread_count_ == 0) return lookup.fail(error, "cannot start a resolver thread");
      // The entry is allocated first, so that a name is in both containers or in neither.
      LookupsByName entry;
      entry.try_emplace(name);
      queued_names_.push_back(name);
      lookups_.merge(entry);
    }
    lookups_[name].push_back(std::move(lookup));
    ++pending_count_;
  } catch (const std::bad_alloc&) {
    lookup.fail({ENOMEM, std::system_category()});
  }

  std::error_code start_thread() {
    if (thread_count_ == options_.threads) return {};
    try {
      detail::start_named_thread("tactus-resolver", [self = shared_from_this()] { self->run_thread(); }).detach();
    } catch (const std::system_error& error) {
      return error.code();
    }
    ++thread_count_;
    return {};
  }

  /// Removes the cancelled lookups, and returns whether any remains.
  bool retain_active(std::vector<Lookup>& lookups) {
    pending_count_ -= std::erase_if(lookups, [](const Lookup& lookup) { return !lookup.wanted(); });
    return !lookups.empty();
  }

  void remove_cancelled_lookups() {
    for (auto& [name, lookups] : lookups_) retain_active(lookups);
    std::erase_if(queued_names_,
                  [this](const Name& name) { return lookups_[name].empty() && lookups_.erase(name) != 0; });
  }

  // These run on the resolver threads.

  void run_thread() {
    while (const std::optional<Name> name = take_next_name()) {
      const Lookup::Result result = resolve_name(*name);
      for (Lookup& lookup : take_lookups(*name)) {
        result.error ? lookup.fail(result.error, result.remark) : lookup.answer(result.addresses);
      }
    }
  }

  /// If it returns nothing, the calling thread is no longer counted and must exit.
  std::optional<Name> take_next_name() {
    const std::lock_guard guard{lock_};
    while (!queued_names_.empty()) {
      Name name = std::move(queued_names_.front());
      queued_names_.pop_front();
      if (retain_active(lookups_[name])) return name;
      lookups_.erase(name);
    }
    --thread_count_;
    return std::nullopt;
  }

  [[nodiscard]] Lookup::Result resolve_name(const Name& name) const {
    try {
      return {.addresses = options_.look_up(name.first, name.second)};
    } catch (const std::system_error& error) {
      return {.error = error.code()};
    } catch (const std::exception& error) {
      return {.error = {EAI_FAIL, resolver_category()}, .remark = error.what()};
    } catch (...) {
      return {.error = {EAI_FAIL, resolver_category()}};
    }
  }

  std::vector<Lookup> take_lookups(const Name& name) {
    const std::lock_guard guard{lock_};
    std::vector<Lookup> lookups = std::move(lookups_.extract(name).mapped());
    assert(pending_count_ >= lookups.size());
    pending_count_ -= lookups.size();
    return lookups;
  }

  const ResolverOptions options_;
  detail::CombiningLock<Lookup> lock_{[this](Lookup& lookup) { admit_lookup(lookup); }};
  LookupsByName lookups_;  // Each name is either queued or being resolved.
  std::deque<Name> queued_names_;
  std::size_t pending_count_ = 0;
  std::size_t thread_count_ = 0;
};

}  // namespace

Resolver threaded_resolver(ResolverOptions options) {
  if (options.threads == 0) throw std::invalid_argument{"ResolverOptions::threads must be at least 1, got 0"};
  if (options.max_waiting == 0) throw std::invalid_argument{"ResolverOptions::max_waiting must be at least 1, got 0"};
  if (!options.look_up) throw std::invalid_argument{"ResolverOptions::look_up must not be empty"};
  return [queue = std::make_shared<LookupQueue>(std::move(options))](Lookup lookup) {
    detail::refuse_simulation(detail::Environment::find_current(), "a threaded_resolver");
    queue->submit_lookup(std::move(lookup));
  };
}

}  // namespace tactus
