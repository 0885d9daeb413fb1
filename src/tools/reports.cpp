// Comparisons and the quantiser's report, as text and as JSON.

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "core/text.h"
#include "whimbrel/quantizer.h"

namespace whimbrel {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array purposes{"classes", "boxes", "decisions", "embedding", "values"};
constexpr std::array precisions{"f32", "bf16", "int8"};
constexpr size_t most_skipped_shown = 5;

size_t position_of(std::string_view name, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "expected one of {}, but found \"{}\"", join(names, ", "), name);
  return found - names.begin();
}

// Text from files never reaches a terminal as control codes.
template <class... Args>
void add_line(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  std::string line = fmt::format(format, std::forward<Args>(args)...);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  text += line + '\n';
}

std::string described(const Agreement& output) {
  const double percent = 100 * output.agreement;
  switch (output.task) {
    case Purpose::classes:
      return fmt::format("top-1 {:.1f}%, top-5 {:.1f}%, of {}", percent,
                         100 * output.details.at("top5"), output.answers);
    case Purpose::boxes:
      return fmt::format("{:.1f}% of {} boxes matched, {} lost and {} added", percent,
                         output.answers, output.details.at("boxes_lost"),
                         output.details.at("boxes_added"));
    case Purpose::decisions: return fmt::format("{:.1f}% of {} decisions", percent, output.answers);
    case Purpose::embedding:
      return fmt::format("mean cosine {:.4f}, of {} vectors", output.agreement, output.answers);
    case Purpose::values: break;
  }
  return fmt::format("{:.1f}% by each sample's worst element", percent);
}

void add_agreements(std::string& text, const std::vector<Agreement>& outputs) {
  for (const Agreement& output : outputs) {
    if (output.answers == 0) {
      add_line(text, "agreement  {}: neither model gave any {}, so nothing is proved",
               output.output, output.task);
      continue;
    }
    add_line(text, "agreement  {}: {}; {} the tolerance of {:g}", output.output, described(output),
             output.holds() ? "within" : "PAST", output.tolerance);
  }
}

void add_skipped(std::string& text, const std::vector<SkippedSample>& skipped) {
  for (size_t i = 0; i < std::min(skipped.size(), most_skipped_shown); ++i)
    add_line(text, "skipped    {}: {}", skipped[i].name, skipped[i].reason);
  if (skipped.size() > most_skipped_shown)
    add_line(text, "skipped    {} more", skipped.size() - most_skipped_shown);
}

template <class Item, class Convert>
Json list_of(const std::vector<Item>& items, const Convert& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json json_of_output(const Agreement& output) {
  Json entry{{"output", output.output},       {"task", to_string(output.task)},
             {"agreement", output.agreement}, {"tolerance", output.tolerance},
             {"holds", output.holds()},       {"answers", output.answers}};
  for (const auto& [name, number] : output.details) entry[name] = number;
  return entry;
}

Json json_of_skipped(const SkippedSample& sample) {
  return {{"name", sample.name}, {"reason", sample.reason}};
}

std::string dumped(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_string(Purpose purpose) { return purposes.at(static_cast<size_t>(purpose)); }
std::string to_string(Precision precision) { return precisions.at(static_cast<size_t>(precision)); }
Purpose parse_purpose(std::string_view name) { return Purpose(position_of(name, purposes)); }
Precision parse_precision(std::string_view name) {
  return Precision(position_of(name, precisions));
}

std::string to_string(const Comparison& comparison) {
  std::string text;
  add_line(text, "samples    {}", comparison.samples);
  add_skipped(text, comparison.skipped);
  add_agreements(text, comparison.outputs);
  for (const Agreement& model : comparison.truth) {
    add_line(text, "accuracy   {}: {:.1f}% of {}", model.output, 100 * model.agreement,
             model.answers);
  }
  if (!comparison.worst_inputs.empty()) text += "\nworst inputs  agreement  distance\n";
  for (const auto& [name, agreement, distance] : comparison.worst_inputs)
    add_line(text, "{:>22.1f}%  {:>8.2g}  {}", 100 * agreement, distance, name);
  if (!comparison.worst_layers.empty()) text += "\nworst layers      added     error\n";
  for (const auto& [name, error, added] : comparison.worst_layers)
    add_line(text, "{:>22.2f}%  {:>7.2f}%  {}", 100 * added, 100 * error, name);
  return text;
}

std::string to_json(const Comparison& comparison) {
  const auto input = [](const InputDifference& one) -> Json {
    return {{"name", one.name}, {"agreement", one.agreement}, {"distance", one.distance}};
  };
  const auto layer = [](const LayerDifference& one) -> Json {
    return {{"name", one.name}, {"added", one.added}, {"error", one.error}};
  };
  const auto truth = [](const Agreement& one) -> Json {
    return {{"model", one.output}, {"accuracy", one.agreement}, {"answers", one.answers}};
  };
  return dumped({{"agree", comparison.holds()},
                 {"samples", comparison.samples},
                 {"outputs", list_of(comparison.outputs, json_of_output)},
                 {"truth", list_of(comparison.truth, truth)},
                 {"worst_inputs", list_of(comparison.worst_inputs, input)},
                 {"worst_layers", list_of(comparison.worst_layers, layer)},
                 {"skipped", list_of(comparison.skipped, json_of_skipped)}});
}

std::string to_string(const QuantizeReport& report) {
  std::string text;
  if (!report.refusal.empty()) add_line(text, "no model: {}. What came nearest:", report.refusal);
  add_line(text, "samples    {} to calibrate, {} held apart{}", report.calibration_samples,
           report.held_out_samples,
           report.repeated_samples > 0
               ? fmt::format(", {} copies left out", report.repeated_samples)
               : "");
  add_skipped(text, report.skipped);
  add_line(text, "size       {:.2f} MB -> {:.2f} MB", report.float_bytes / 1e6, report.bytes / 1e6);
  add_line(text, "time       {:.3f} ms -> {:.3f} ms, {:.2f}x", 1e3 * report.float_seconds,
           1e3 * report.seconds, report.float_seconds / report.seconds);
  add_agreements(text, report.outputs);
  const auto count = [&](Precision precision) {
    return std::ranges::count(report.layers, precision, &LayerChoice::precision);
  };
  add_line(text, "layers     {} int8, {} bf16, {} f32", count(Precision::int8),
           count(Precision::bf16), count(Precision::f32));
  for (const auto& [name, op, precision, reason] : report.layers) {
    if (precision != Precision::int8)
      add_line(text, "  {:<4}  {} ({}): {}", to_string(precision), name, op, reason);
  }
  if (report.float_operators.empty()) return text;
  const auto counted = [](const auto& entry) {
    return fmt::format("{} {}", entry.second, entry.first);
  };
  add_line(text, "  f32   {}: only convolutions and products are quantised",
           join(report.float_operators, ", ", counted));
  return text;
}

std::string to_json(const QuantizeReport& report) {
  const auto layer = [](const LayerChoice& one) -> Json {
    return {{"name", one.name},
            {"op", one.op},
            {"precision", to_string(one.precision)},
            {"reason", one.reason}};
  };
  return dumped({{"refusal", report.refusal.empty() ? Json() : Json(report.refusal)},
                 {"calibration_samples", report.calibration_samples},
                 {"held_out_samples", report.held_out_samples},
                 {"repeated_samples", report.repeated_samples},
                 {"skipped", list_of(report.skipped, json_of_skipped)},
                 {"float_bytes", report.float_bytes},
                 {"bytes", report.bytes},
                 {"float_seconds", report.float_seconds},
                 {"seconds", report.seconds},
                 {"outputs", list_of(report.outputs, json_of_output)},
                 {"layers", list_of(report.layers, layer)},
                 {"float_operators", report.float_operators}});
}

}  // namespace whimbrel
