#include <algorithm>
#include <cmath>
#include <format>

#include "driver/results.hpp"

namespace bench {
namespace {

constexpr double width = 820;
constexpr double left = 300;
constexpr double right = width - 60;
constexpr double top = 76;
constexpr double pitch = 42;
constexpr double thickness = 15;
constexpr std::array<const char*, 2> colors{"#1f6fb2", "#e69f00"};

struct Headline {
  std::string text;
  std::array<TargetResult, 2> results;
};

/// `text` is always the program's own, and needs no escaping.
std::string format_label(double x, double y, const char* anchor, const std::string& text, int size = 13) {
  return std::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="{}">{}</text>)"
                     "\n",
                     x, y, anchor, size, text);
}

std::string format_rectangle(double x, double y, double box_width, double box_height, const char* color) {
  return std::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)"
                     "\n",
                     x, y, box_width, box_height, color);
}

}  // namespace

std::string to_svg(const Results& results) {
  std::vector<Headline> headlines;
  double max_ratio = 2;
  for (const Target& target : make_targets()) {
    const Headline line{target.text,
                        {results.evaluate_target(target, backends[0]), results.evaluate_target(target, backends[1])}};
    if (!target.options.is_headline || line.results[0].rows + line.results[1].rows == 0) continue;
    headlines.push_back(line);
    max_ratio = std::max({max_ratio, line.results[0].value, line.results[1].value});
  }
  const double scale = (right - left) / std::ceil(max_ratio);
  const double bottom = top + pitch * headlines.size();

  std::string svg =
      std::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                  R"(font-family="sans-serif" fill="#222">)"
                  "\n",
                  width, bottom + 32);
  svg += format_rectangle(0, 0, width, bottom + 32, "#fff");
  svg += format_label(20, 30, "start", "tactus against the best peer of each row (longer is better)", 17);
  const int step = static_cast<int>(std::ceil(max_ratio / 10));
  for (int ratio = 0; ratio <= std::ceil(max_ratio); ratio += step) {
    svg += format_rectangle(left + ratio * scale, top, 1, bottom - top, "#ddd");
    svg += format_label(left + ratio * scale, bottom + 18, "middle", std::format("{}×", ratio));
  }
  svg += format_rectangle(left + scale, top - 6, 1.5, bottom - top + 6, "#555");
  svg += format_label(left + scale, top - 12, "middle", "best peer");

  for (std::size_t backend_index = 0; backend_index < backends.size(); ++backend_index) {
    svg += format_rectangle(20 + 100.0 * backend_index, 46, 12, 12, colors[backend_index]) +
           format_label(38 + 100.0 * backend_index, 57, "start", backends[backend_index]);
  }
  double y = top;
  for (const Headline& line : headlines) {
    svg += format_label(left - 10, y + pitch / 2 + 4, "end", line.text);
    for (std::size_t backend_index = 0; backend_index < backends.size(); ++backend_index) {
      const TargetResult& result = line.results[backend_index];
      if (result.rows == 0) continue;
      const double bar_y = y + 5 + (thickness + 1) * backend_index;
      svg += format_rectangle(left, bar_y, result.value * scale, thickness, colors[backend_index]);
      // Clear of the line that marks the best peer.
      svg += format_label(left + std::max(result.value, 1.0) * scale + 6, bar_y + 12, "start",
                          std::format("{:.2f}×", result.value), 12);
    }
    y += pitch;
  }
  return svg + "</svg>\n";
}

}  // namespace bench
