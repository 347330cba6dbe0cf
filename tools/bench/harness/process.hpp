#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include <tactus/reactor/descriptor.hpp>

namespace bench {

/// The subject runs on the last CPU of the process's affinity mask, and the load generator on the first.
enum class Core { subject, load };

/// Restricts the calling thread to that CPU.
void pin_thread(Core core);

using Command = std::vector<std::string>;

/// A child process. It is killed when this object is destroyed, when its parent exits, or after five minutes.
class Process {
 public:
  /// The first element of `command` is a path. Programs that do not pin themselves are given a `core`.
  explicit Process(const Command& command, std::optional<Core> core = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t get_pid() const noexcept { return pid_; }

  /// Waits for it to exit, and returns its standard output. Throws `std::runtime_error` if it failed.
  std::string wait_for_output();

 private:
  pid_t pid_ = 0;
  tactus::Descriptor output_;
};

}  // namespace bench
