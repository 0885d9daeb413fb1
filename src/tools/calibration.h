#pragma once

// From a float model and samples to the int8 and bf16 forms of each layer.

#include <memory>
#include <string>
#include <vector>

#include "tools/rounding.h"
#include "whimbrel/graph.h"

namespace whimbrel::tools {

/// The ways to run a layer, from the most precise to the least.
enum class Form : uint8_t {
  f32,
  bf16,
  by_row,  ///< int8, with a range for each row of channels as it comes.
  fixed,   ///< int8, with calibrated ranges, so the layer before can give the bytes itself.
};

inline bool is_int8(Form form) { return form >= Form::by_row; }

struct IntegerForm {
  std::shared_ptr<const Grid> grid{};  ///< Shared by the layers that read the same data.
  RoundedWeights weights{};
};

/// A convolution has the fixed form. Products and 1x1 convolutions have the one by row.
struct CalibratedLayer {
  std::string name;
  std::string op;
  std::string obstacle{};  ///< Why it has none of the following, and stays f32.
  RoundedWeights bf16{};
  IntegerForm by_row{};
  IntegerForm fixed{};
};

/// The same layers with fixed ranges this many times as wide, as far as their data can reach.
std::vector<CalibratedLayer> widened(std::vector<CalibratedLayer> layers, double factor);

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
