#pragma once

// How to read a model's outputs: as classes, as detections, or as they are.

#include <set>

#include "answers.h"

namespace whimbrel::cli {

class Reading {
 public:
  /// Appends to the graph what --post says, or what its outputs call for.
  Reading(const Arguments& arguments, Graph& graph);

  const Labels& labels() const { return labels_; }
  /// The scores to rank, or nothing. An error if the flags do not fit the model.
  std::optional<Result> scores_in(const std::vector<Result>& results) const;
  /// Adds classes or detections. An error concerns this item alone.
  void interpret(const Item& item, const std::optional<Result>& scores, Answer& answer) const;

 private:
  void append_detections(Graph& graph);
  void dequantize_outputs(Graph& graph);

  const Arguments& arguments_;
  Labels labels_;
  bool takes_pictures_;
  std::set<std::string> probabilities_;  // the outputs that are known to hold them
};

}  // namespace whimbrel::cli
