#include "whimbrel/signatures.h"

#include "formats/tflite/file.h"
#include "formats/tflite/import.h"

namespace whimbrel {
namespace tflite {
namespace {

using Aliases = List<flatbuffers::Offset<schema::Alias>>;

std::vector<SignatureTensor> tensors_of(File& file, const schema::Subgraph& graph,
                                        const List<int32_t>* indices, const Aliases* aliases) {
  std::multimap<int64_t, const schema::Alias*> unused;
  for (const schema::Alias* alias : tables_of(aliases)) unused.emplace(alias->tensor(), alias);
  std::vector<SignatureTensor> tensors;
  for (const int64_t index : numbers_of(indices)) {
    const schema::Tensor& tensor = at(graph.tensors(), index, "tensor");
    const auto alias = unused.extract(index);
    const SignatureTensor& added = tensors.emplace_back(
        SignatureTensor{text_of(tensor.name()), alias ? text_of(alias.mapped()->name()) : "", index,
                        numbers_of(tensor.shape())});
    file.spend(sizeof added + added.name.size() + added.alias.size() +
               added.shape.size() * sizeof(int64_t));
  }
  return tensors;
}

Signature describe(File& file, const schema::Signature* signature) {
  const bool is_named = signature != nullptr;
  const schema::Subgraph& graph = file.subgraph(is_named ? signature->subgraph() : 0);
  return {is_named ? text_of(signature->key()) : "",
          tensors_of(file, graph, graph.inputs(), is_named ? signature->inputs() : nullptr),
          tensors_of(file, graph, graph.outputs(), is_named ? signature->outputs() : nullptr)};
}

}  // namespace
}  // namespace tflite

std::vector<Signature> read_signatures(std::span<const std::byte> contents) {
  require(tflite::is_model(contents), "expected a TFLite model, but found another kind of file");
  tflite::File file(contents, nullptr);
  std::vector<Signature> signatures{tflite::describe(file, nullptr)};
  for (const auto* signature : tflite::tables_of(file.model().signatures())) {
    signatures.push_back(tflite::describe(file, signature));
  }
  return signatures;
}

}  // namespace whimbrel
