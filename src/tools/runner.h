#pragma once

#include <string>
#include <vector>

#include "whimbrel/samples.h"

namespace whimbrel::tools {

/// A model's outputs for one sample. Real numbers are f32, also where they were quantised.
using Answer = std::vector<Tensor>;

/// Runs a model on samples, each from fresh state.
class Runner {
 public:
  Runner(Graph graph, Options options);

  const std::vector<Port>& outputs() const { return model_.outputs(); }
  /// The sample in the types and ranks that the model takes. It is valid while the runner is.
  std::vector<NamedInput> inputs_for(const Feed& sample) const;
  /// With fresh state.
  Context& context();
  Answer run(const Feed& sample);

 private:
  Model model_;
  Context context_;
};

/// Tells a callback of the steps of one stage.
class Stage {
 public:
  Stage(const ProgressCallback& callback, std::string name, size_t steps);
  void advance();

 private:
  const ProgressCallback& callback_;
  std::string name_;
  size_t steps_;
  size_t done_ = 0;
};

}  // namespace whimbrel::tools
