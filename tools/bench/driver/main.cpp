#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>
#include <format>
#include <fstream>
#include <print>

#include "driver/runner.hpp"

namespace {

void write_file(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream{path} << text << std::flush)) throw std::runtime_error{"cannot write " + path.string()};
}

int run(const bench::Selection& selection, bench::Results results, const std::filesystem::path& directory) {
  if (!directory.empty()) std::filesystem::create_directories(directory);
  bench::measure(selection, results);
  const auto is_measured = [](const bench::Row& row) { return !row.cells.empty(); };
  if (results.failures.empty() && std::none_of(results.rows.begin(), results.rows.end(), is_measured)) {
    throw std::runtime_error{"no subject of those rows is both built and selected by --subjects"};
  }
  const std::string markdown = to_markdown(results);
  std::print("{}", markdown);
  if (!directory.empty()) {
    write_file(directory / "bench.md", markdown);
    write_file(directory / "bench.json", to_json(results));
    write_file(directory / "bench.svg", to_svg(results));
  }
  return results.failures.empty() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  bench::Selection selection;
  int rounds = 3;
  bool list = false;
  std::string output_directory;

  CLI::App app{
      "Measures tactus beside its peers, and prints a Markdown table. Exits 1 if a subject failed its checks."};
  app.add_option("rows", selection.rows, "Only rows whose names contain one of these, such as timers/cached or /1000/");
  app.add_option("-s,--subjects", selection.subjects,
                 "Only subjects whose names contain one of these, such as tactus,libev")
      ->delimiter(',')
      ->allow_extra_args(false);
  const CLI::Option* rounds_option =
      app.add_option("-r,--rounds", rounds, "Runs of each subject in each row (3)")->check(CLI::Range(1, 1000));
  app.add_flag("-q,--quick", selection.quick, "One short round, without the largest sizes: a check, not a measurement");
  app.add_option("-o,--output", output_directory, "Also write bench.md, bench.json and bench.svg into this directory");
  app.add_flag("-l,--list", list, "List the rows without measuring them");
  app.add_flag("-v,--verbose", selection.verbose, "Show each command, to run it again under a profiler");
  CLI11_PARSE(app, argc, argv);
  if (selection.quick && rounds_option->empty()) rounds = 1;

  try {
    const std::vector<std::string> rows = list_rows(selection);
    if (rows.empty()) throw std::runtime_error{"no row matches; --list shows them, and --quick omits the largest"};
    if (list) {
      for (const std::string& row : rows) std::println("{}", row);
      return 0;
    }
    std::string command = "bench";
    for (int i = 1; i < argc; ++i) command += std::format(" {}", argv[i]);
    return run(selection, {command, bench::describe_machine(), rounds}, output_directory);
  } catch (const std::exception& error) {
    std::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
