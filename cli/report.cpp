#include "report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

namespace whimbrel::cli {
namespace {

constexpr std::string_view head = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; color: #222; max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 22px; overflow-wrap: anywhere; }
svg { width: 100%; margin-top: 1em; }
svg text { font-size: 12px; fill: #555; }
svg line { stroke: #e4e4e4; }
svg circle { fill-opacity: 0.7; stroke: white; }
svg a:hover * { stroke: black; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; text-align: left; vertical-align: top; border-bottom: 1px solid #eee; }
tr > :nth-child(-n + 4) { text-align: right; white-space: nowrap; }
tr > :nth-child(n + 7) { overflow-wrap: anywhere; }
tr:target { background: #fff3c4; }
</style>
)html";

// The charts are 1000 units wide, of which the labels take the margins.
constexpr double left = 120;
constexpr double right = 970;

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return result;
}

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escaped(text));
}

std::string line(double x1, double y1, double x2, double y2) {
  return fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}'/>\n", x1, y1, x2, y2);
}

// A mark that tells of its workload when pointed at, and leads to its row.
std::string linked(const Timing& workload, std::string_view mark) {
  const Placement& part = workload.placement;
  return fmt::format("<a href='#w{}'><title>{}</title>{}</a>\n", part.id,
                     escaped(fmt::format("{}: {} ({}), {:.1f} us, {:.1f} GFLOP/s\n{}", part.name,
                                         part.op, part.kernel, 1e6 * workload.seconds,
                                         rate(workload.flops, workload.seconds), workload.types)),
                     mark);
}

// A lane and a colour for each operator, the costliest first.
class Lanes {
 public:
  explicit Lanes(std::span<const Timing> workloads) {
    std::map<std::string, double> seconds;
    for (const Timing& workload : workloads) seconds[workload.placement.op] += workload.seconds;
    for (const auto& [op, total] : seconds) ops.push_back(op);
    std::ranges::sort(ops, std::greater(), [&](const std::string& op) { return seconds[op]; });
  }

  size_t of(const Timing& workload) const {
    return std::ranges::find(ops, workload.placement.op) - ops.begin();
  }

  std::string_view colour(const Timing& workload) const {
    constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                 "#d55e00", "#56b4e9", "#888"};
    return colours[std::min(of(workload), colours.size() - 1)];
  }

  std::vector<std::string> ops;
};

// Maps a range of whole decades to a stretch of the chart.
struct LogAxis {
  LogAxis(std::span<const double> values, double start, double end)
      : low(std::floor(std::log10(std::ranges::min(values) / 1.2))),
        high(std::ceil(std::log10(std::ranges::max(values) * 1.2))),
        start(start),
        end(end) {}

  double operator()(double value) const {
    return start + (std::log10(value) - low) / (high - low) * (end - start);
  }

  int low;
  int high;
  double start;
  double end;
};

std::string timeline(std::span<const Timing> run, const Lanes& lanes) {
  constexpr double lane_height = 22;
  constexpr int ticks = 5;
  const double height = lane_height * lanes.ops.size();
  const double seconds = std::max(run.back().start + run.back().seconds, 1e-9);
  std::string svg = fmt::format("<svg viewBox='0 0 1000 {}'>\n", height + 24);
  for (int tick = 0; tick <= ticks; ++tick) {
    const double x = left + (right - left) * tick / ticks;
    svg += line(x, 0, x, height);
    svg +=
        text_at(x, height + 16, "middle", fmt::format("{:.3g} ms", 1e3 * seconds * tick / ticks));
  }
  for (size_t lane = 0; lane < lanes.ops.size(); ++lane) {
    svg += text_at(left - 8, lane * lane_height + 15, "end", lanes.ops[lane]);
  }
  const double scale = (right - left) / seconds;
  for (const Timing& workload : run) {
    svg +=
        linked(workload,
               fmt::format("<rect x='{:.2f}' y='{}' width='{:.2f}' height='18' fill='{}'/>",
                           left + workload.start * scale, lanes.of(workload) * lane_height + 2,
                           std::max(workload.seconds * scale - 0.5, 0.5), lanes.colour(workload)));
  }
  return svg + "</svg>\n";
}

std::string roofline(std::vector<Timing> workloads, const Lanes& lanes, const Roofs& roofs) {
  constexpr double top = 24;
  constexpr double bottom = 380;
  const double total = total_seconds(workloads);
  std::erase_if(workloads, [](const Timing& workload) {
    return workload.flops == 0 || workload.bytes == 0 || workload.seconds == 0;
  });
  const double peak = roofs.flops_per_second / 1e9;
  const double bandwidth = roofs.bytes_per_second / 1e9;
  const double ridge = peak / bandwidth;
  std::vector intensities{ridge};
  std::vector rates{peak};
  for (const Timing& workload : workloads) {
    intensities.push_back(workload.flops / workload.bytes);
    rates.push_back(rate(workload.flops, workload.seconds));
  }
  const LogAxis x(intensities, left, right);
  const double least_intensity = std::pow(10, x.low);
  rates.push_back(least_intensity * bandwidth);
  const LogAxis y(rates, bottom, top);

  std::string svg = "<svg viewBox='0 0 1000 420'>\n";
  for (int power = x.low; power <= x.high; ++power) {
    const double value = std::pow(10, power);
    svg += line(x(value), top, x(value), bottom);
    svg += text_at(x(value), bottom + 16, "middle", fmt::format("{:g}", value));
  }
  for (int power = y.low; power <= y.high; ++power) {
    const double value = std::pow(10, power);
    svg += line(left, y(value), right, y(value));
    svg += text_at(left - 8, y(value) + 4, "end", fmt::format("{:g}", value));
  }
  svg += text_at(left - 8, 12, "end", "GFLOP/s");
  svg += text_at((left + right) / 2, bottom + 36, "middle", "FLOP per byte");
  svg += fmt::format("<path d='M{} {:.1f}L{:.1f} {:.1f}H{}' fill='none' stroke='#222'/>\n", left,
                     y(least_intensity * bandwidth), x(ridge), y(peak), right);
  for (const Timing& workload : workloads) {
    svg += linked(
        workload,
        fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{:.1f}' fill='{}'/>",
                    x(workload.flops / workload.bytes), y(rate(workload.flops, workload.seconds)),
                    3 + 20 * std::sqrt(workload.seconds / total), lanes.colour(workload)));
  }
  return svg + "</svg>\n";
}

std::string table(std::span<const Timing> workloads) {
  const double total = std::max(total_seconds(workloads), 1e-9);
  std::string html =
      "<table>\n<tr><th>us<th>share<th>GFLOP/s<th>GB/s<th>op<th>kernel<th>name<th>types\n";
  for (const Timing& workload : workloads) {
    const Placement& part = workload.placement;
    html += fmt::format(
        "<tr id='w{}'><td>{:.1f}<td>{:.1f}%<td>{:.1f}<td>{:.1f}<td>{}<td>{}<td>{}<td>{}\n", part.id,
        1e6 * workload.seconds, 100 * workload.seconds / total,
        rate(workload.flops, workload.seconds), rate(workload.bytes, workload.seconds),
        escaped(part.op), escaped(part.kernel), escaped(part.name), escaped(workload.types));
  }
  return html + "</table>\n";
}

}  // namespace

std::string html_report(const std::string& model, const Profile& profile, const Roofs& roofs) {
  std::string html =
      fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n<p>{2} workloads, {3:.3f} ms.\n", head,
                  escaped(model), profile.medians.size(), 1e3 * total_seconds(profile.medians));
  if (profile.medians.empty()) return html;
  const Lanes lanes(profile.medians);
  html += "<h2>Timeline</h2>\n<p>The run with the median time.\n";
  html += timeline(profile.typical_run, lanes);
  html += fmt::format(
      "<h2>Roofline</h2>\n<p>The roof is what a large matrix product ({:.0f} GFLOP/s) and a pass "
      "over main memory ({:.0f} GB/s) reach here. Work that stays in a cache, or that saves "
      "arithmetic, can lie above it. Larger marks take more time; colours are the timeline's.\n",
      roofs.flops_per_second / 1e9, roofs.bytes_per_second / 1e9);
  html += roofline(profile.medians, lanes, roofs);
  return html + "<h2>Workloads</h2>\n<p>The median time of each.\n" + table(profile.medians);
}

}  // namespace whimbrel::cli
