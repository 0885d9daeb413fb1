#pragma once

// From a float model to the fastest one that keeps its answers. docs/quantize.md has the method.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "whimbrel/compare.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Of a layer: a convolution or a matrix product with constant weights.
enum class Precision : uint8_t { f32, bf16, int8 };

std::string to_string(Precision precision);
Precision parse_precision(std::string_view name);

/// Different samples, of which half calibrate and half are held apart.
inline constexpr size_t least_samples = 32;

struct QuantizeOptions {
  Criteria criteria{};
  /// The back ends and threads on which the model is to be fast.
  Options engine{};
  /// What a layer may become. It may always stay f32.
  std::vector<Precision> precisions{Precision::bf16, Precision::int8};
  /// The samples to hold apart, in the place of every second one.
  std::optional<Samples> held_out{};
  /// A layer's seconds, in the place of measuring: to quantise for another machine, or repeatably.
  std::function<double(const std::string& layer, Precision)> cost{};
  ProgressCallback progress{};
};

struct LayerChoice {
  std::string name;
  std::string op;
  Precision precision = Precision::f32;
  std::string reason{};  ///< Why it is not int8.
};

struct QuantizeReport {
  /// Why there is no model, or empty. The figures are then those of the nearest miss.
  std::string refusal{};
  size_t calibration_samples = 0;
  size_t held_out_samples = 0;
  size_t repeated_samples = 0;  ///< Copies of earlier ones, which are left out.
  std::vector<SkippedSample> skipped{};
  std::vector<Agreement> outputs{};  ///< With the float model, on the samples held apart.
  size_t float_bytes = 0;            ///< Of the constants.
  size_t bytes = 0;
  double float_seconds = 0;  ///< Of one run, with the transforms.
  double seconds = 0;
  /// Every convolution, product, attention and recurrence.
  std::vector<LayerChoice> layers{};
  /// How many nodes of each other operator compute in f32.
  std::map<std::string, size_t> float_operators{};
};

struct Quantized {
  /// Nothing unless it is both faster than the float model and within the tolerance.
  std::optional<Graph> graph{};
  QuantizeReport report{};
};

/// Searches for the fastest precision of each layer that keeps the answers. The model must take the
/// samples as they are: see `prepare`. Fewer than `least_samples` is an error.
Quantized quantize(const Graph& graph, const Samples& samples, const QuantizeOptions& options = {});

std::string to_string(const QuantizeReport& report);
std::string to_json(const QuantizeReport& report);

}  // namespace WHIMBREL_PUBLIC whimbrel
