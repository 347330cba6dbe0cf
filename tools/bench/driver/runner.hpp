#pragma once

#include <string>
#include <vector>

#include "driver/results.hpp"

namespace bench {

struct Selection {
  std::vector<std::string> rows;      ///< Substrings of row names, with shell wildcards. Empty selects all.
  std::vector<std::string> subjects;  ///< The same for subjects.
  bool quick = false;
  bool verbose = false;
};

/// The names of the rows that `selection` selects.
[[nodiscard]] std::vector<std::string> list_rows(const Selection& selection);

/// Measures those rows into `results`, with progress on stderr. A failure is recorded, and the run continues.
void measure(const Selection& selection, Results& results);

/// The processor and the kernel.
[[nodiscard]] std::string describe_machine();

}  // namespace bench
