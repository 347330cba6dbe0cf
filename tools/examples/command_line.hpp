#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tactus/reactor/time.hpp>

namespace examples {

/// Writes `line` and a newline to stderr. Unlike `std::println` it ignores write errors, which must not stop a server.
void log_line(std::string_view line);

/// Parses a program's flags and reports its errors. Each flag sets a variable, whose initial value is the default.
class CommandLine {
 public:
  /// Stores a flag's value, or throws `std::invalid_argument` with the cause and a valid example.
  using ValueParser = std::function<void(const std::string&)>;

  struct Range {
    std::size_t min;
    std::size_t max;
  };

  CommandLine(std::string program, std::string description);
  ~CommandLine();

  [[nodiscard]] std::string get_program_name() const;

  void add_duration(const std::string& flag, tactus::Duration& value, const std::string& help);
  void add_count(const std::string& flag, std::size_t& value, Range range, const std::string& help);

  /// Accepts a number with an optional unit, such as `64MiB`, `64M`, `64 mb` or `1.5GiB`. All units are powers of 1024.
  void add_size(const std::string& flag, std::size_t& value, std::size_t min_value, const std::string& help);

  void add_file(const std::string& flag, std::string& path, const std::string& help);

  /// Adds a flag of any other type. `type_name`, such as `HOST:PORT`, stands for its value in the help.
  void add_option(const std::string& flag, const std::string& type_name, const std::string& help,
                  ValueParser parse_value);

  /// Adds a flag that may be repeated.
  void add_list(const std::string& flag, const std::string& type_name, std::vector<std::string>& values,
                const std::string& help);

  /// Rejects a command line without `flag`.
  void require_flag(const std::string& flag);

  /// Rejects a command line that has `flag` but not `required_flag`.
  void require_with(const std::string& flag, const std::string& required_flag);

  /// Parses the flags, runs `program`, and returns the exit status. An invalid flag gets one line on stderr and status
  /// 2; an exception from `program` gets one line and status 1.
  [[nodiscard]] int run(int argc, char** argv, const std::function<void()>& program);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace examples
