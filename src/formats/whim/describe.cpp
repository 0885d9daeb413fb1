// From a graph to its tables. The same graph always gives the same bytes, and so does the graph
// that is read from them: that is how a file's packed weights are known to fit.
//
// The order in which a call's arguments are evaluated is the compiler's choice. So no call here has
// more than one argument that writes.

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include <whim/whim_generated.h>

#include "core/check.h"
#include "core/dim_steps.h"
#include "core/strides.h"
#include "formats/whim/whim.h"
#include "ops/built_in.h"

namespace whimbrel::whim {
namespace {

using flatbuffers::Offset;
template <class T>
using List = Offset<flatbuffers::Vector<T>>;

class Describer {
 public:
  explicit Describer(const Graph& graph) : builder_(1024 * (1 + graph.nodes().size())) {
    builder_.Finish(table(graph));
    const Bytes bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    result.graph.assign(bytes.begin(), bytes.end());
  }

  Portable result;

 private:
  // The members of a Field's table, of which one is set.
  struct Content {
    List<int64_t> integers{};
    List<double> numbers{};
    List<Offset<flatbuffers::String>> texts{};
    List<Offset<schema::Dim>> dims{};
    List<Offset<schema::Term>> terms{};
    Offset<schema::Graph> graph{};
    Offset<schema::Op> op{};
  };

  void need_room(size_t bytes) const {
    if (builder_.GetSize() + bytes > size_t{1} << 30) {
      fail(ErrorCode::limit, "a .whim file holds at most 1 GiB beside its weights");
    }
  }

  Offset<flatbuffers::String> text(std::string_view text) {
    need_room(text.size());
    return builder_.CreateString(text.data(), text.size());
  }

  template <class T>
  List<T> list(const std::vector<T>& items) {
    need_room(items.size() * sizeof(T));
    return builder_.CreateVector(items);
  }

  template <class Range, class Convert>
  auto list(const Range& items, const Convert& convert) {
    std::vector<decltype(convert(*items.begin()))> converted;
    converted.reserve(std::ranges::distance(items));
    for (const auto& item : items) converted.push_back(convert(item));
    return list(converted);
  }

  auto texts(std::span<const std::string> items) {
    return list(items, [&](const std::string& item) { return text(item); });
  }

  Offset<schema::Dim> table(const Dim& dim) {
    if (dim.is_constant()) return schema::CreateDim(builder_, dim.value());
    return schema::CreateDim(builder_, 0, list(steps_of(dim), [&](const DimStep& step) {
                               return schema::CreateDimStep(
                                   builder_, static_cast<schema::DimAction>(step.action),
                                   step.number, text(step.name));
                             }));
  }

  List<Offset<schema::Dim>> dims(const std::vector<Dim>& items) {
    return list(items, [&](const Dim& dim) { return table(dim); });
  }

  Offset<schema::Type> table(const Type& type) {
    const auto shape = type.shape.is_ranked() ? dims(type.shape.dims()) : 0;
    return schema::CreateType(builder_, text(to_string(type.dtype)), shape,
                              type.kind == Kind::sequence, type.optional);
  }

  size_t offset_of(const Tensor& tensor) {
    if (tensor.dtype() == DType::string || tensor.size() == 0) return 0;
    const size_t end =
        result.blobs.empty() ? 0 : result.blobs.back().offset + result.blobs.back().size;
    const auto [place, is_new] = offsets_.try_emplace(
        {tensor.buffer().get(), tensor.offset(), tensor.byte_size()}, round_up(end, alignment));
    if (!is_new) return place->second;
    Blob& blob = result.blobs.emplace_back(Blob{place->second, tensor.byte_size()});
    if (const std::optional<FilePlace> origin = origin_of(*tensor.buffer())) {
      blob.origin = {origin->file, origin->offset + tensor.offset()};
    } else {
      blob.tensor = tensor;
    }
    return blob.offset;
  }

  Offset<schema::Tensor> table(const Tensor& tensor) {
    const auto shape = list(std::vector(tensor.shape().begin(), tensor.shape().end()));
    const auto strings = tensor.dtype() == DType::string ? texts(tensor.values<std::string>()) : 0;
    return schema::CreateTensor(builder_, text(to_string(tensor.dtype())), shape, offset_of(tensor),
                                strings);
  }

  uint32_t add_term(const Expression& term, std::vector<Offset<schema::Term>>& terms,
                    std::unordered_map<const void*, uint32_t>& positions) {
    if (const auto known = positions.find(term.identity()); known != positions.end())
      return known->second;
    const Primitive primitive = term.primitive();
    const auto operands = list(term.operands(), [&](const Expression& operand) {
      return add_term(operand, terms, positions);
    });
    const auto target = primitive == Primitive::cast ? text(to_string(term.target())) : 0;
    const auto name = text(enumerators<Primitive>()[static_cast<size_t>(primitive)]);
    builder_.ForceDefaults(true);  // -0.0 would pass for the default
    terms.push_back(schema::CreateTerm(builder_, name, operands, term.constant(),
                                       primitive == Primitive::input ? term.input_index() : 0,
                                       target));
    builder_.ForceDefaults(false);
    return positions[term.identity()] = terms.size() - 1;
  }

  Content content(bool value) { return content(static_cast<int64_t>(value)); }
  Content content(int64_t value) { return content(std::vector{value}); }
  Content content(double value) { return content(std::vector{value}); }
  Content content(const std::string& value) { return {.texts = texts({&value, 1})}; }
  Content content(DType value) { return content(to_string(value)); }
  Content content(const std::vector<int64_t>& values) { return {.integers = list(values)}; }
  Content content(const std::vector<double>& values) { return {.numbers = list(values)}; }
  Content content(const std::vector<std::string>& values) { return {.texts = texts(values)}; }
  Content content(const std::vector<Dim>& values) { return {.dims = dims(values)}; }
  Content content(const Subgraph& graph) { return {.graph = table(*graph)}; }
  Content content(const std::shared_ptr<const Op>& op) { return {.op = table(*op)}; }
  Content content(const Expression& expression) {
    std::vector<Offset<schema::Term>> terms;
    std::unordered_map<const void*, uint32_t> positions;
    add_term(expression, terms, positions);
    return {.terms = list(terms)};
  }

  Offset<schema::Op> table(const Op& op) {
    if (op.name().ends_with("Callback")) fail(ErrorCode::unsupported, "a callback cannot be saved");
    if (++depth_ > max_nesting)
      fail(ErrorCode::limit, "a .whim file nests at most {} deep", max_nesting);
    const auto fields = list(op.fields(), [&](const Field& field) {
      const Content held =
          std::visit([&](const auto& value) { return content(value); }, field.content);
      return schema::CreateField(builder_, text(field.name), held.integers, held.numbers,
                                 held.texts, held.dims, held.terms, held.graph, held.op);
    });
    --depth_;
    const bool is_custom = !is_built_in(op);
    result.has_custom_operators |= is_custom;
    return schema::CreateOp(builder_, text(op.name()), fields, is_custom);
  }

  Offset<schema::Graph> table(const Graph& graph) {
    graph.validate();
    const std::vector<Node> nodes = graph.nodes();
    std::vector<int32_t> numbers(graph.value_id_limit(), -1);
    int32_t count = 0;
    const auto number_of = [&](Value value) { return value ? numbers[value.id()] : -1; };
    const auto enter = [&](Value value) {
      if (graph.accessor(value) != nullptr) {
        fail(ErrorCode::unsupported, "\"{}\" has an accessor, and a callback cannot be saved",
             value.name());
      }
      numbers[value.id()] = count++;
      return text(value.name());
    };

    const auto inputs = list(graph.inputs(), [&](Value input) {
      const auto name = enter(input);
      return schema::CreateInput(builder_, name, table(input.type()));
    });
    std::vector<Offset<schema::Constant>> constant_tables;
    const auto add_if_constant = [&](Value value) {
      if (!value || value.producer() || number_of(value) >= 0) return;
      const auto name = enter(value);
      constant_tables.push_back(schema::CreateConstant(builder_, name, table(value.constant())));
    };
    for (const Node node : nodes) std::ranges::for_each(node.inputs(), add_if_constant);
    std::ranges::for_each(graph.outputs(), add_if_constant, &GraphOutput::value);
    const auto constants = list(constant_tables);

    const auto node_tables = list(nodes, [&](Node node) {
      const auto op = within([&] { return to_string(node); }, [&] { return table(node.op()); });
      const auto reads = list(node.inputs(), number_of);
      const auto makes = list(node.outputs(), enter);
      const auto hint = node.backend().empty() ? 0 : text(node.backend());
      return schema::CreateNode(builder_, text(node.name()), op, reads, makes, hint);
    });
    const auto outputs = list(graph.outputs(), [&](const GraphOutput& output) {
      return schema::CreateOutput(builder_, text(output.name), number_of(output.value));
    });
    const auto states = list(graph.states(), [&](const State& state) {
      const auto input = text(state.input);
      const auto output = text(state.output);
      return schema::CreateState(builder_, input, output, table(state.initial));
    });
    const auto metadata = list(graph.metadata(), [&](const auto& entry) {
      const auto key = text(entry.first);
      return schema::CreateEntry(builder_, key, text(entry.second));
    });
    const auto quantizations = list(graph.quantizations(), [&](const auto& entry) {
      const auto name = text(entry.first);
      const auto scales = list(entry.second.scales);
      return schema::CreateQuantization(builder_, name, scales, list(entry.second.zero_points),
                                        entry.second.axis);
    });
    return schema::CreateGraph(builder_, inputs, constants, node_tables, outputs, states, metadata,
                               quantizations);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::map<std::tuple<const Buffer*, size_t, size_t>, size_t> offsets_;  // by place and size
  int depth_ = 0;
};

}  // namespace

Portable describe(const Graph& graph) { return std::move(Describer(graph).result); }

}  // namespace whimbrel::whim
