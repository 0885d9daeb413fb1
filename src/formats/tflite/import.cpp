// The model as a whole: what it needs that we lack, and its inputs and outputs.

#include "formats/tflite/import.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/text.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/translation.h"

namespace whimbrel::tflite {
namespace {

// The operators that a subgraph and those which it calls contain.
class Census {
 public:
  Census(const File& file, int64_t main) {
    for (call(main, false); !pending_.empty();) {
      const auto [subgraph, initializes] = pending_.back();
      pending_.pop_back();
      const schema::Subgraph& graph = file.subgraph(subgraph);
      for (const auto* op : tables_of(graph.operators())) {
        if (find_translator(file, *op) == nullptr) {
          unsupported[file.name_of(*op)].push_back(node_name(file, graph, *op));
        }
        assigns |= !initializes && file.code_of(*op) == schema::Builtin::ASSIGN_VARIABLE;
        follow(*op, initializes);
      }
    }
  }

  NodesByOperator unsupported;
  /// Whether a variable is assigned, other than to set its first value.
  bool assigns = false;

 private:
  void follow(const schema::Operator& op, bool initializes) {
    if (const auto* once = op.options_as_CallOnceOptions()) call(once->subgraph(), true);
    if (const auto* choice = op.options_as_IfOptions()) {
      call(choice->then_branch(), initializes);
      call(choice->else_branch(), initializes);
    }
    if (const auto* loop = op.options_as_WhileOptions()) {
      call(loop->condition(), initializes);
      call(loop->body(), initializes);
    }
  }

  void call(int64_t subgraph, bool initializes) {
    if (seen_.emplace(subgraph, initializes).second) pending_.emplace_back(subgraph, initializes);
  }

  std::set<std::pair<int64_t, bool>> seen_;
  std::vector<std::pair<int64_t, bool>> pending_;
};

std::string signature_keys(const File& file) {
  return join(tables_of(file.model().signatures()), ", ",
              [](const schema::Signature* signature) { return text_of(signature->key()); });
}

const schema::Signature& find_signature(const File& file, std::string_view key) {
  for (const schema::Signature* signature : tables_of(file.model().signatures())) {
    if (text_of(signature->key()) == key) return *signature;
  }
  const std::string keys = signature_keys(file);
  fail("there is no signature \"{}\": the model has {}", key, keys.empty() ? "none" : keys);
}

// A signature's names, or else the tensors' own, which may be missing or repeated.
std::vector<std::string> port_names(const Scope& scope, const std::vector<int64_t>& tensors,
                                    const List<flatbuffers::Offset<schema::Alias>>* aliases,
                                    std::string_view kind) {
  std::multimap<int64_t, std::string> unused;
  for (const schema::Alias* alias : tables_of(aliases)) {
    unused.emplace(alias->tensor(), text_of(alias->name()));
  }
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const int64_t tensor : tensors) {
    std::string name = text_of(scope.declaration(tensor).name());
    if (auto alias = unused.extract(tensor)) name = alias.mapped();
    if (name.empty()) name = fmt::format("{}_{}", kind, names.size());
    while (!taken.insert(name).second) name += fmt::format("_{}", names.size());
    names.push_back(name);
  }
  return names;
}

void import_ports_and_nodes(Scope& scope, const schema::Signature* signature) {
  Graph& graph = scope.graph();
  std::map<std::string, std::optional<Quantization>> named;
  const std::vector<int64_t> inputs = numbers_of(scope.subgraph().inputs());
  std::vector<Binding> arguments;
  for (const std::string& name :
       port_names(scope, inputs, signature != nullptr ? signature->inputs() : nullptr, "input")) {
    const int64_t tensor = inputs[arguments.size()];
    arguments.push_back({graph.add_input(name, input_type_of(scope.declaration(tensor), name))});
    named[name] = quantization_of(scope.declaration(tensor));
  }
  scope.import(arguments);

  const std::vector<int64_t> outputs = numbers_of(scope.subgraph().outputs());
  require(!outputs.empty(), "the model has no outputs");
  for (std::string name : port_names(
           scope, outputs, signature != nullptr ? signature->outputs() : nullptr, "output")) {
    const int64_t tensor = outputs[graph.outputs().size()];
    // Quantisation goes by name, so an output cannot share that of an input with another.
    const std::optional<Quantization> own = quantization_of(scope.declaration(tensor));
    while (named.emplace(name, own).first->second != own) name += "_out";
    graph.add_output(name, scope.value_of(tensor));
  }
  for (const auto& [name, quantization] : named) {
    if (quantization) graph.quantizations()[name] = *quantization;
  }
}

}  // namespace

bool is_model(Bytes contents) {
  return contents.size() >= 8 && schema::ModelBufferHasIdentifier(contents.data());
}

Graph import_model(Bytes contents, const MappedFile* mapping, std::string_view signature) {
  File file(contents, mapping);
  const schema::Signature* chosen = signature.empty() ? nullptr : &find_signature(file, signature);
  const int64_t main = chosen != nullptr ? chosen->subgraph() : 0;
  const Census census(file, main);
  if (!census.unsupported.empty()) throw unsupported_operators(census.unsupported);

  Graph graph;
  Variables variables(graph);
  variables.are_assigned = census.assigns;
  Scope scope(file, main, graph, variables);
  import_ports_and_nodes(scope, chosen);
  read_metadata(file, main, graph);
  if (const std::string keys = signature_keys(file); !keys.empty()) {
    graph.metadata().emplace("signatures", keys);
  }
  variables.finish();
  graph.remove_unused();
  return graph;
}

}  // namespace whimbrel::tflite
