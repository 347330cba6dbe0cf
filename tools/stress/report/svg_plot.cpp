#include <algorithm>
#include <cmath>
#include <format>

#include "number_format.hpp"
#include "report/report.hpp"
#include "system_info.hpp"

namespace tactus::stress {
namespace {

constexpr double width = 880;
constexpr double height = 540;
constexpr double left = 84;
constexpr double right = width - 48;
constexpr double top = 128;
constexpr double bottom = height - 60;

constexpr std::string_view text_colour = "#1f2933";
constexpr std::string_view caption_colour = "#616e7c";
constexpr std::array<std::string_view, 2> curve_colours{"#0072b2", "#d55e00"};

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char character : text)
    escaped += character == '&' ? "&amp;" : character == '<' ? "&lt;" : std::string{character};
  return escaped;
}

std::string draw_text(double x, double y, std::string_view anchor, std::string_view colour, std::string_view text,
                      std::string_view style = "") {
  return std::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}" {}>{}</text>)"
                     "\n",
                     x, y, anchor, colour, style, escape_xml(text));
}

std::string draw_line(double x1, double y1, double x2, double y2, std::string_view style = R"(stroke="#e4e7eb")") {
  return std::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" {}/>)"
                     "\n",
                     x1, y1, x2, y2, style);
}

double to_log10(Duration lateness) { return std::log10(static_cast<double>(std::max(lateness, 1ns).count())); }

/// Both axes are logarithmic. Each unit of the x axis adds a nine to the percentile, which expands the tail.
class LatenessPlot {
 public:
  LatenessPlot(const Settings& settings, const std::vector<Result>& results) : settings_{settings}, results_{results} {
    for (const Result& run : results) {
      const LatenessHistogram& lateness = run.counters.lateness;
      if (lateness.count() == 0) continue;
      max_nines_ = std::max(max_nines_, static_cast<int>(std::ceil(count_nines(lateness))));
      extend_y_range(lateness.percentile(1));
      extend_y_range(lateness.max());
    }
    if (settings.max_p99) extend_y_range(*settings.max_p99);
    if (min_decade_ > max_decade_) extend_y_range(1us);
  }

  [[nodiscard]] std::string draw_plot() const {
    std::string svg =
        std::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                    R"(font-family="sans-serif" font-size="13">)"
                    "\n<title>Timer lateness by percentile</title>\n"
                    R"(<rect width="{0}" height="{1}" fill="white"/>)"
                    "\n",
                    width, height);
    svg += draw_titles() + draw_axes() + draw_p99_limit();
    for (std::size_t i = 0; i < results_.size(); ++i)
      svg += draw_curve(results_[i].counters.lateness, curve_colours.at(i));
    for (std::size_t i = 0; i < results_.size(); ++i) svg += draw_legend(results_[i], i);
    return svg + "</svg>\n";
  }

 private:
  /// The number of nines in the highest percentile that the samples can resolve.
  static double count_nines(const LatenessHistogram& lateness) {
    return std::log10(static_cast<double>(lateness.count() + 1));
  }

  void extend_y_range(Duration lateness) {
    min_decade_ = std::min(min_decade_, static_cast<int>(to_log10(lateness)));
    max_decade_ = std::max(max_decade_, static_cast<int>(to_log10(lateness)) + 1);
  }

  [[nodiscard]] double to_x(double nines) const { return left + (right - left) * nines / max_nines_; }
  [[nodiscard]] double to_y(double decade) const {
    return bottom - (bottom - top) * (decade - min_decade_) / (max_decade_ - min_decade_);
  }

  [[nodiscard]] std::string draw_titles() const {
    const std::string load = std::format("{}, for {}; Linux {}", describe_load(settings_),
                                         format_duration(results_[0].elapsed), get_kernel_release());
    return draw_text(left, 36, "start", text_colour, "Timer lateness by percentile",
                     R"(font-size="20" font-weight="bold")") +
           draw_text(left, 60, "start", caption_colour, load) +
           draw_text((left + right) / 2, height - 14, "middle", caption_colour, "percentile") +
           draw_text(-(top + bottom) / 2, 20, "middle", caption_colour, "time after the deadline",
                     R"svg(transform="rotate(-90)")svg");
  }

  [[nodiscard]] std::string draw_axes() const {
    std::string svg;
    for (int decade = min_decade_; decade <= max_decade_; ++decade) {
      const double y = to_y(decade);
      svg += draw_line(left, y, right, y);
      svg +=
          draw_text(left - 8, y + 4, "end", text_colour, format_duration(Duration{std::llround(std::pow(10, decade))}));
    }
    const auto draw_x_tick = [&](double nines, int decimals) {
      const double x = to_x(nines);
      svg += draw_line(x, top, x, bottom);
      svg += draw_text(x, bottom + 20, "middle", text_colour,
                       std::format("{:.{}f}%", 100 - std::pow(10, 2 - nines), decimals));
    };
    draw_x_tick(std::log10(2), 0);
    for (int nines = 1; nines <= max_nines_; ++nines) draw_x_tick(nines, std::max(nines - 2, 0));
    return svg + draw_line(left, top, left, bottom, R"(stroke="#9aa5b1")") +
           draw_line(left, bottom, right, bottom, R"(stroke="#9aa5b1")");
  }

  [[nodiscard]] std::string draw_p99_limit() const {
    if (!settings_.max_p99) return "";
    const double y = to_y(to_log10(*settings_.max_p99));
    return draw_line(left, y, right, y, R"(stroke="#616e7c" stroke-dasharray="6 4")") +
           draw_text(right - 6, y - 6, "end", caption_colour, "limit for p99: " + format_duration(*settings_.max_p99));
  }

  [[nodiscard]] std::string draw_curve(const LatenessHistogram& lateness, std::string_view colour) const {
    if (lateness.count() == 0) return "";
    constexpr int segment_count = 240;
    std::string points;
    for (int i = 0; i <= segment_count; ++i) {
      const double nines = count_nines(lateness) * i / segment_count;
      const Duration value = lateness.percentile(std::max(100 - std::pow(10, 2 - nines), 1.0));
      points += std::format("{:.1f},{:.1f} ", to_x(nines), to_y(to_log10(value)));
    }
    return std::format(R"(<polyline fill="none" stroke="{}" stroke-width="2.5" stroke-linejoin="round" points="{}"/>)"
                       "\n",
                       colour, points);
  }

  [[nodiscard]] std::string draw_legend(const Result& run, std::size_t index) const {
    constexpr double column_width = 124;
    const double y = top + 2 - 20 * static_cast<double>(results_.size() - index);
    double x = left + 84;
    std::string svg =
        draw_text(left, y, "start", curve_colours.at(index), to_string(run.backend), R"(font-weight="bold")");
    if (run.counters.lateness.count() == 0) return svg + draw_text(x, y, "start", text_colour, "not measured");
    for (const Percentile& percentile : percentiles) {
      const Duration value = run.counters.lateness.percentile(percentile.percent);
      svg += draw_text(x, y, "start", text_colour, std::format("{} {}", percentile.label, format_duration(value)));
      x += column_width;
    }
    return svg;
  }

  const Settings& settings_;
  const std::vector<Result>& results_;
  int max_nines_ = 2;
  int min_decade_ = 19;
  int max_decade_ = 0;
};

}  // namespace

std::string format_svg_plot(const Settings& settings, const std::vector<Result>& results) {
  return LatenessPlot{settings, results}.draw_plot();
}

}  // namespace tactus::stress
