#pragma once

// From a float model and samples to the int8 form of each layer.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/grid.h"
#include "whimbrel/graph.h"

namespace whimbrel::tools {

struct IntegerLayer {
  std::shared_ptr<const Grid> grid;  ///< Shared by the layers that read the same data.
  Tensor weights;
  std::vector<double> scales;  ///< What a step of each filter's sums stands for.
  std::vector<double> bias;
};

struct CalibratedLayer {
  std::string name;
  std::string op;
  bool is_reached = false;
  std::optional<IntegerLayer> integer{};
  std::string obstacle{};  ///< Why it has no integer form.
};

/// A layer's own result, or that of the Add behind a MatMul which is its bias.
Value result_with_bias(Node layer);

class Calibration {
 public:
  explicit Calibration(const Graph& graph);

  /// The model, which learns from whatever it runs.
  const Graph& watched() const { return watched_; }
  void end_early_samples();
  std::vector<CalibratedLayer> finish() const;

 private:
  const Graph& graph_;
  std::vector<std::shared_ptr<Statistics>> data_;  // for each layer
  Graph watched_;
};

}  // namespace whimbrel::tools
