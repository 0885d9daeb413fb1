#pragma once

// The quantiser's samples, and its test of a candidate against the float model.

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "tools/judge.h"
#include "whimbrel/quantizer.h"

namespace whimbrel::tools {

struct Sample {
  const Samples* source = nullptr;
  size_t index = 0;
  size_t bytes = 0;

  Feed read() const { return source->read(index); }
  auto operator<=>(const Sample&) const = default;
};

class Trial {
 public:
  /// Runs the float model on every sample, leaves out those that fail or repeat, and divides the
  /// rest. Notes that in the report. Too few is an error.
  Trial(const Graph& graph, const Samples& samples, const QuantizeOptions& options,
        QuantizeReport& report);

  std::span<const Sample> calibration() const { return calibration_; }
  /// A sample of middling size.
  Feed typical() const;
  Runner& float_model() { return float_model_; }

  /// The agreement on the samples held apart, if the loss to be expected of other samples is well
  /// within the tolerance.
  std::optional<std::vector<Agreement>> agreement_if_safe(Runner& candidate);
  /// The same whatever it is.
  std::vector<Agreement> agreement(Runner& candidate);
  /// The square of the outputs' mean relative distance: squares add up over layers, and answers
  /// change in proportion to distance. It takes this many of the samples held apart, since those
  /// of calibration are never clipped by much.
  double drift(Runner& candidate, size_t count);

 private:
  std::vector<Sample> survey(const Samples& samples);
  void require_enough() const;
  Tallies measure(Runner& candidate, const Sample& sample);

  const Graph& graph_;
  const QuantizeOptions& options_;
  QuantizeReport& report_;
  Runner float_model_;
  std::optional<Judge> judge_;
  std::set<size_t> seen_;  // hashes of the contents
  std::map<Sample, Answer> answers_;
  size_t answer_bytes_ = 0;
  std::vector<Sample> calibration_;
  std::vector<Sample> held_out_;
};

}  // namespace whimbrel::tools
