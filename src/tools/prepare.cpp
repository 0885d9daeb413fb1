// Putting transforms around a model once, however often it is saved and read.

#include <algorithm>

#include "core/check.h"
#include "whimbrel/chain.h"
#include "whimbrel/samples.h"

namespace whimbrel {
namespace {

// The metadata entries of a model that has these chains in its graph.
constexpr const char* prepended_key = "whimbrel.prepended";
constexpr const char* appended_key = "whimbrel.appended";

Value first_input(const Graph& graph) {
  const auto open = std::ranges::find_if(graph.inputs(), [&](Value input) {
    return std::ranges::count(graph.states(), input.name(), &State::input) == 0;
  });
  require(open != graph.inputs().end(), "{}: the model has no input", graph.source());
  return *open;
}

Preparation::Chain own_chain(const Graph& graph) {
  const auto own = graph.metadata().find(std::string(preprocess_key));
  require(own != graph.metadata().end(),
          "{} does not say how to prepare its input. Give it a chain (--pre, or pre= in Python): "
          "imagenet, the model's preprocessor_config.json or tokenizer.json, or steps such as "
          "\"decode | resize 256 | center_crop 224 | to_tensor\". Arrays are given as .npy files",
          graph.source());
  return {parse_chain(own->second, Files::refused), own->second};
}

// A remembered chain is untrusted, so one that names a file has to be given again.
void borrow(Preparation::Chain& chain, const Graph& prepared, const std::string& key) {
  const auto text = prepared.metadata().find(key);
  if (!chain.transforms.empty() || text == prepared.metadata().end() || text->second.empty())
    return;
  chain = within(
      [&] { return fmt::format("give the chain \"{}\" of {}", text->second, prepared.source()); },
      [&] { return Preparation::Chain{parse_chain(text->second, Files::refused), text->second}; });
}

}  // namespace

bool is_prepared(const Graph& graph) {
  const Value input = first_input(graph);
  return graph.metadata().contains(prepended_key) || input.dtype() == DType::string ||
         (input.dtype() == DType::u8 && input.shape().rank() == 1);
}

Graph prepare(Graph graph, const Samples& samples, const Preparation& preparation) {
  const bool has_pre = !preparation.pre.transforms.empty();
  if (!is_prepared(graph) && (has_pre || samples.are_encoded)) {
    const Preparation::Chain chain = has_pre ? preparation.pre : own_chain(graph);
    graph.prepend(first_input(graph).name(), chain.transforms);
    graph.metadata().erase(std::string(preprocess_key));
    graph.metadata()[prepended_key] = chain.text;
  }
  if (!preparation.post.transforms.empty() && !graph.metadata().contains(appended_key)) {
    graph.append(preparation.from, preparation.post.transforms);
    graph.metadata()[appended_key] = preparation.from.empty() ? preparation.post.text : "";
  }
  return graph;
}

void borrow_chains(Preparation& preparation, const Graph& prepared) {
  borrow(preparation.pre, prepared, prepended_key);
  borrow(preparation.post, prepared, appended_key);
}

}  // namespace whimbrel
