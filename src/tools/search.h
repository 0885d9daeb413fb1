#pragma once

// The search for the fastest mix that keeps the answers.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/ladder.h"
#include "tools/stopwatch.h"
#include "tools/trial.h"

namespace whimbrel::tools {

Precision precision_of(Form form);

struct Finding {
  Mix mix;
  std::string refusal{};  ///< If there is one, the mix is the nearest miss.
  std::vector<Agreement> outputs{};
  double float_seconds = 0;
  double seconds = 0;
  std::vector<Costs> costs{};
};

/// `build` gives the model with a mix.
Finding search(std::span<const CalibratedLayer> layers,
               const std::function<Graph(const Mix&)>& build, Trial& trial,
               const QuantizeOptions& options);

}  // namespace whimbrel::tools
