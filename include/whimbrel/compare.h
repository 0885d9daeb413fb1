#pragma once

// Whether two models give the same answers. docs/quantize.md defines the measures.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "whimbrel/samples.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// What an output is for, which decides how it is compared.
enum class Purpose : uint8_t {
  classes,    ///< The same best class.
  boxes,      ///< The same detections, matched by class and intersection over union.
  decisions,  ///< The same side of a threshold, or the same integer.
  embedding,  ///< Cosine similarity.
  values,     ///< One less the largest error of an element, as a share of the output's range.
};

std::string to_string(Purpose purpose);
Purpose parse_purpose(std::string_view name);

struct Criteria {
  /// Of the first output. By default it is told from the output's name, shape and numbers.
  std::optional<Purpose> task{};
  /// The most that agreement may fall short of 1. By default 0.02, and 0.01 for embeddings.
  std::optional<double> tolerance{};
  /// Of decisions, and of boxes that the model gives whatever their scores.
  double threshold = 0.5;
  /// The least intersection over union of boxes that match.
  double overlap = 0.5;
};

/// How well one output agrees, over all the samples.
struct Agreement {
  std::string output;
  Purpose task = Purpose::values;
  double agreement = 1;
  double tolerance = 0;
  int64_t answers = 0;  ///< The classifications, boxes, decisions or vectors that were compared.
  /// Further figures, such as "top5" or "boxes_lost".
  std::map<std::string, double> details{};

  /// No answers are no proof.
  bool holds() const { return answers > 0 && 1 - agreement <= tolerance + 1e-9; }
};

struct InputDifference {
  std::string name;
  double agreement = 1;  ///< Of its worst output.
  double distance = 0;   ///< Relative L2; for boxes, how far they moved.
};

/// Errors are relative L2 distances after each channel's best scale and offset.
struct LayerDifference {
  std::string name;
  double error = 0;
  double added = 0;  ///< Beyond the largest error of the layers that it reads from.
};

struct Comparison {
  size_t samples = 0;
  std::vector<Agreement> outputs{};
  std::vector<InputDifference> worst_inputs{};
  std::vector<LayerDifference> worst_layers{};  ///< Of those with the same name in both.
  /// With a file of true answers: each model's first output against that.
  std::vector<Agreement> truth{};
  std::vector<SkippedSample> skipped{};

  bool holds() const;
};

struct CompareOptions {
  Criteria criteria{};
  Options first{};
  Options second{};
  /// A file with a line for each sample: its name, then its class, 0 or 1, or a class and a box.
  std::optional<std::filesystem::path> truth{};
  size_t worst = 5;  ///< How many inputs and layers to list.
  ProgressCallback progress{};
};

/// Measures the second model against the first. Samples that the first refuses are skipped.
Comparison compare(const Graph& first, const Graph& second, const Samples& samples,
                   const CompareOptions& options = {});

std::string to_string(const Comparison& comparison);
std::string to_json(const Comparison& comparison);

}  // namespace WHIMBREL_PUBLIC whimbrel
