#include "ops/decompose.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/check.h"

namespace whimbrel {

// The third input of unknown rank stands for all that follow.
void require_valid_for_some_ranks(Node node) {
  const auto is_ranked = [](Value input) { return !input || input.shape().is_ranked(); };
  if (node.op().traits().any_rank || std::ranges::all_of(node.inputs(), is_ranked)) return;
  constexpr std::array<size_t, max_rank + 1> likeliest_first{4, 2, 1, 3, 0, 5, 6, 7, 8};
  std::vector<Descriptor> inputs(node.inputs().size());
  std::vector<const Descriptor*> pointers(inputs.size());
  std::vector<Shape*> unranked;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.input(i)) continue;
    pointers[i] = &(inputs[i] = node.input(i).descriptor());
    if (!inputs[i].type.shape.is_ranked()) unranked.push_back(&inputs[i].type.shape);
  }
  constexpr size_t ranks = likeliest_first.size();
  constexpr std::array<size_t, 4> powers{1, ranks, ranks * ranks, ranks * ranks * ranks};
  std::optional<Error> first;
  for (size_t choice = 0; choice < powers[std::min<size_t>(unranked.size(), 3)]; ++choice) {
    for (size_t i = 0; i < unranked.size(); ++i) {
      const size_t rank = likeliest_first[choice / powers[std::min<size_t>(i, 2)] % ranks];
      *unranked[i] = std::vector(rank, Dim::unknown());
    }
    try {
      node.op().infer(Inputs(pointers));
      return;
    } catch (const Error& error) {
      if (!first) first = error;
    }
  }
  throw located(first.value(), fmt::format("{}, whatever its inputs' ranks", node));
}

std::vector<Value> add_decomposition(Builder& builder, Node node) {
  require_valid_for_some_ranks(node);
  return node.op().decompose(builder, node.inputs());
}

}  // namespace whimbrel
