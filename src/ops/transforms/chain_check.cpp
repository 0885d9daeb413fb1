// A chain is checked before its input is known, by rehearsing it on each type that could come.

#include "ops/transforms/chain_check.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/check.h"
#include "ops/built_in.h"
#include "ops/transforms/chain_builder.h"

namespace whimbrel {
namespace {

struct Failure {
  size_t position;
  Error error;
};

std::optional<Failure> rehearse(std::span<const Op> transforms, const Type& start) {
  Graph graph;
  ChainBuilder chain(graph, {}, {{{}, graph.add_input("input", start)}});
  for (size_t i = 0; i < transforms.size(); ++i) {
    try {
      chain.add(transforms.subspan(i, 1));
    } catch (const Error& error) {
      return Failure{i, error};
    }
  }
  return std::nullopt;
}

// Of the others, either the row's further values or the user's code decide what they take.
bool is_predictable(const Op& transform) {
  const Traits& traits = transform.traits();
  if (!is_built_in(transform)) return false;
  if (transform.is_elementwise()) return traits.max_inputs == 1;
  return !transform.takes().empty() && (traits.max_inputs == 1 || !traits.input_names.empty());
}

// What the first transform says that it takes comes first, and nearly always settles the matter.
std::vector<Type> possible_inputs(const Op& first) {
  std::vector<Type> types = first.takes();
  types.resize(std::min<size_t>(types.size(), 1));
  for (size_t rank = 0; rank <= max_rank; ++rank) {
    for (size_t dtype = 0; dtype < enumerators<DType>().size(); ++dtype) {
      types.push_back({static_cast<DType>(dtype), std::vector(rank, Dim::unknown())});
    }
  }
  return types;
}

void check_stretch(std::span<const Op> transforms) {
  std::optional<Failure> furthest;
  for (const Type& start : possible_inputs(transforms[0])) {
    std::optional<Failure> failure = rehearse(transforms, start);
    if (!failure) return;
    if (!furthest || failure->position > furthest->position) furthest = std::move(failure);
  }
  const auto& [position, error] = furthest.value();
  if (position == 0) throw Error(error);
  fail(error.code(), "{} cannot follow {}: {}", transforms[position].name(),
       transforms[position - 1].name(), error.what());
}

}  // namespace

void check_chain(std::span<const Op> transforms) {
  for (const Op& transform : transforms) {
    const std::vector<Type> types = transform.takes();
    if (types.empty()) continue;
    if (const auto failure = rehearse({&transform, 1}, types[0])) throw Error(failure->error);
  }
  for (auto first = transforms.begin(); first != transforms.end();) {
    const auto last = std::find_if_not(first, transforms.end(), is_predictable);
    if (last - first > 1) check_stretch({first, last});
    first = std::find_if(last, transforms.end(), is_predictable);
  }
}

}  // namespace whimbrel
