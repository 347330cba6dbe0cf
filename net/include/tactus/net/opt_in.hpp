#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace tactus {

/// The options of a feature that is disabled by default. It is a `std::optional` for which `{}` means "enabled, with
/// default options", so that `.tls = {}` never selects plaintext. `std::nullopt` disables the feature.
template <class Options>
class OptIn : public std::optional<Options> {
 public:
  OptIn() : std::optional<Options>{std::in_place} {}
  OptIn(Options options) : std::optional<Options>{std::move(options)} {}
  OptIn(std::optional<Options> options) : std::optional<Options>{std::move(options)} {}
  OptIn(std::nullopt_t /*disabled*/) noexcept {}
};

namespace detail {

template <class Source, class Options>
concept OptionalOf = std::same_as<Source, std::nullopt_t> || std::same_as<Source, std::optional<Options>>;

/// The first member of an options struct that is its own `OptIn`. Only an aggregate can be written `{.name = value}`,
/// and an aggregate has no constructor, so `std::nullopt` or a `std::optional` initializes this member instead.
template <class Options>
class OptInState {
 public:
  OptInState() noexcept = default;

  template <OptionalOf<Options> Source>
  OptInState(const Source& source) : replacement_{std::in_place} {
    if constexpr (!std::same_as<Source, std::nullopt_t>) {
      if (source && *source) replacement_ = std::make_shared<const Options>(**source);
    }
  }

  [[nodiscard]] bool is_enabled() const noexcept { return !replacement_ || *replacement_ != nullptr; }

  /// Returns the options that `owner`, of which this is a member, stands for.
  [[nodiscard]] const Options& resolve(const Options& owner) const noexcept {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): `owner` lives as long as this object.
    return replacement_ && *replacement_ ? **replacement_ : owner;
  }
  /// Throws `std::logic_error` if the feature is off, since a change would have no effect.
  [[nodiscard]] Options& resolve(Options& owner) {
    if (!is_enabled()) throw std::logic_error{"the tls option is off; assign it as a whole, as in tls = {...}"};
    if (replacement_ && *replacement_) owner = Options{**replacement_};
    return owner;
  }

  /// Throws `std::invalid_argument` if fields of `owner` have been set that have no effect.
  void validate(const Options& owner, const char* name) const {
    if (!replacement_ || owner == Options{.opt_in = *this}) return;
    throw std::invalid_argument{std::string{name} +
                                " has fields set but was not enabled; assign it as a whole, as in tls = {...}"};
  }

  friend bool operator==(const OptInState&, const OptInState&) = default;

 private:
  // If it has a value, that overrides the other members, and null disables the feature.
  std::optional<std::shared_ptr<const Options>> replacement_;
};

}  // namespace detail
}  // namespace tactus
