#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/name_index.h"
#include "whimbrel/model.h"

namespace whimbrel {

/// Whether the tensor may be a value of this type.
bool fits(const Tensor& tensor, const Type& type);

/// An error if there is none of this name. `what` is "input" or "output".
size_t position_of(std::span<const Port> ports, std::string_view name, std::string_view what);

/// The inputs as a run takes them. They refer to the names in `feed`.
std::vector<NamedInput> named_inputs(const Feed& feed);

/// What a model takes and gives, and the checks on what a caller brings.
class Interface {
 public:
  /// A pair of positions among the graph's inputs and outputs.
  struct StateLink {
    size_t input;
    size_t output;
    Tensor initial;
  };

  explicit Interface(const Graph& graph);

  /// Puts the caller's inputs at their positions among the graph's. Positions that carry state must
  /// be filled already. Allocates nothing unless there is an error to report.
  void arrange(std::span<const NamedInput> given, std::span<const Datum*> arranged) const;

  std::vector<Port> inputs;  // without state, here and below
  std::vector<Port> outputs;
  std::vector<Binding> input_bindings;  // as each context starts with them
  std::vector<Binding> output_bindings;
  std::vector<size_t> output_positions;
  std::vector<StateLink> states;
  std::vector<Port> state_inputs;  // in the same order

 private:
  struct Axis {
    size_t input;
    size_t axis;
  };
  /// Two axes that have the same symbol, which rewrites rely on.
  struct Tie {
    Axis first;
    Axis second;
  };

  void check(size_t position, const Datum* datum) const;
  void check(const Tie& tie, std::span<const Datum*> arranged) const;

  std::vector<Port> all_inputs_;
  NameIndex input_names_;
  std::vector<Tie> ties_;
};

}  // namespace whimbrel
