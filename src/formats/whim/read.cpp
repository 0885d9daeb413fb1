// From a file's tables to a graph. The checksum finds accidents, but the file is still untrusted.

#include <algorithm>
#include <functional>
#include <type_traits>

#include <whim/whim_generated.h>

#include "core/check.h"
#include "core/dim_steps.h"
#include "core/limit_checks.h"
#include "formats/whim/whim.h"
#include "ops/built_in.h"

namespace whimbrel::whim {
namespace {

// Expressions are walked by recursion, and a Dim's steps each cost up to its whole length.
constexpr size_t max_terms = 4096;

size_t operand_count(Primitive primitive) {
  using enum Primitive;
  constexpr std::array binary{add,     subtract, multiply, divide,     power,     minimum,
                              maximum, equal,    less,     less_equal, remainder, bit_and};
  if (primitive == select) return 3;
  return std::ranges::count(binary, primitive) > 0 ? 2 : 1;
}

// Operators that functions define share one type, and are told apart by an attribute.
std::string label_of(const Op& op) {
  for (const Field& field : op.fields()) {
    const auto* name = std::get_if<std::string>(&field.content);
    if (op.name() == "Custom" && field.name == "name" && name != nullptr) return *name;
  }
  return std::string(op.name());
}

// Only for the kinds that most attributes are of. Numbers are left out, since -0.0 equals 0.0.
bool is_plainly_equal(const Field::Content& a, const Field::Content& b) {
  return std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string> ||
                      std::is_same_v<T, std::vector<int64_t>>) {
          return value == std::get<T>(b);
        }
        return false;
      },
      a);
}

class Reader {
 public:
  Reader(std::shared_ptr<File> file, std::span<const Op> custom)
      : file_(std::move(file)), custom_(custom), unread_(file_->section(Section::graph).size()) {}

  Graph graph(const schema::Graph& table) {
    require_within(Limit::nodes, table.nodes()->size(), "the number of nodes");
    Graph graph;
    std::vector<Value> values;
    const auto value = [&](int32_t number) {
      require(number >= -1 && number < std::ssize(values), "there is no value {}", number);
      return number < 0 ? Value() : values[number];
    };
    for (const auto* input : *table.inputs()) {
      values.push_back(graph.add_input(text(input->name()), type(*input->type())));
    }
    for (const auto* constant : *table.constants()) {
      values.push_back(graph.add_constant(tensor(*constant->tensor()), text(constant->name())));
    }
    for (const auto* entry : *table.nodes()) {
      const std::string name = text(entry->name());
      const Op made = within([&] { return fmt::format("node \"{}\"", name); },
                             [&] { return op(*entry->op()); });
      const std::vector<std::string> names = texts(entry->outputs());
      require(made.output_count() == names.size(), "node \"{}\" has {} outputs, but names {}", name,
              made.output_count(), names.size());
      const Node node = Builder(graph, name).add_node(made, list(entry->inputs(), value));
      graph.set_backend(node, text(entry->hint()));
      for (size_t i = 0; i < names.size(); ++i)
        graph.set_name(values.emplace_back(node.output(i)), names[i]);
    }
    for (const auto* output : *table.outputs())
      graph.add_output(text(output->name()), value(output->value()));
    for (const auto* state : *table.states()) {
      graph.add_state({text(state->input()), text(state->output()), tensor(*state->initial())});
    }
    for (const auto* entry : *table.metadata())
      graph.metadata()[text(entry->key())] = text(entry->value());
    for (const auto* entry : *table.quantizations()) {
      graph.quantizations()[text(entry->name())] = {list(entry->scales()),
                                                    list(entry->zero_points()), entry->axis()};
    }
    return graph;
  }

 private:
  // Tables can share what they point to, so a small file could stand for any amount of it.
  void charge(size_t bytes) {
    require(bytes <= unread_, "the file describes more than it holds");
    unread_ -= bytes;
  }

  std::string text(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    charge(stored->size());
    return stored->str();
  }

  template <class T, class Convert = std::identity>
  auto list(const flatbuffers::Vector<T>* stored, const Convert& convert = {})
      -> std::vector<std::decay_t<decltype(convert(stored->Get(0)))>> {
    decltype(list(stored, convert)) items;
    if (stored == nullptr) return items;
    // The verifier aligns a list only to its length's four bytes.
    require(stored->size() == 0 || reinterpret_cast<uintptr_t>(stored->Data()) % alignof(T) == 0,
            "a list of numbers is not aligned");
    charge(stored->size() * sizeof(T));
    items.reserve(stored->size());
    for (const auto item : *stored) items.push_back(convert(item));
    return items;
  }

  std::vector<std::string> texts(
      const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* stored) {
    return list(stored, [&](const flatbuffers::String* item) { return text(item); });
  }

  static DType dtype(const std::string& name) {
    for (size_t i = 0; i < enumerators<DType>().size(); ++i) {
      if (to_string(static_cast<DType>(i)) == name) return static_cast<DType>(i);
    }
    fail(ErrorCode::unsupported, "there is no element type \"{}\"", name);
  }

  std::vector<Dim> dims(const flatbuffers::Vector<flatbuffers::Offset<schema::Dim>>* stored) {
    return list(stored, [&](const schema::Dim* dim) {
      if (dim->steps() == nullptr) return Dim(dim->value());
      require(dim->steps()->size() <= max_terms, "an extent has more than {} steps", max_terms);
      return dim_from(list(dim->steps(), [&](const schema::DimStep* step) {
        return DimStep{static_cast<DimStep::Action>(step->action()), step->number(),
                       text(step->name())};
      }));
    });
  }

  Type type(const schema::Type& table) {
    return {dtype(text(table.dtype())),
            table.shape() != nullptr ? dims(table.shape()) : Shape::unranked(),
            table.is_sequence() ? Kind::sequence : Kind::tensor, table.is_optional()};
  }

  Tensor tensor(const schema::Tensor& table) {
    const DType element = dtype(text(table.dtype()));
    const Extents shape(list(table.shape()));
    const size_t size = byte_size(element, shape);
    if (element == DType::string) {
      const std::vector<std::string> strings = texts(table.strings());
      require(std::ssize(strings) == shape.product(), "string{} has {} elements", shape,
              strings.size());
      return Tensor::of(shape, strings);
    }
    const Bytes bytes = file_->part(Section::weights, table.offset(), size);
    const auto is_boolean = [](std::byte byte) { return byte <= std::byte{1}; };
    require(element != DType::boolean || std::ranges::all_of(bytes, is_boolean),
            "a boolean is neither 0 nor 1");
    return {element, shape, file_, static_cast<size_t>(bytes.data() - file_->host())};
  }

  Expression term(const schema::Term& table, std::span<const Expression> earlier) {
    const std::span names = enumerators<Primitive>();
    const std::string name = text(table.primitive());
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) fail(ErrorCode::unsupported, "there is no primitive \"{}\"", name);
    const auto primitive = static_cast<Primitive>(found - names.begin());
    if (primitive == Primitive::constant) return table.constant();
    if (primitive == Primitive::input) return Expression::input(table.input());
    const std::vector<Expression> operands = list(table.operands(), [&](uint32_t position) {
      require(position < earlier.size(), "there is no term {}", position);
      return earlier[position];
    });
    require(operands.size() == operand_count(primitive), "{} has {} operands", name,
            operands.size());
    return Expression::apply(
        primitive, operands,
        primitive == Primitive::cast ? dtype(text(table.target())) : DType::f32);
  }

  template <class T>
  static T only(std::vector<T> items) {
    require(items.size() == 1, "expected one value, but found {}", items.size());
    return std::move(items[0]);
  }

  template <class T>
  static const T& present(const T* table) {
    require(table != nullptr, "its value is missing");
    return *table;
  }

  // Each sets the second argument, whose type is that of the attribute.
  using Stored = const schema::Field&;
  void take(Stored field, bool& value) { value = only(list(field.integers())) != 0; }
  void take(Stored field, int64_t& value) { value = only(list(field.integers())); }
  void take(Stored field, double& value) { value = only(list(field.numbers())); }
  void take(Stored field, std::string& value) { value = only(texts(field.texts())); }
  void take(Stored field, DType& value) { value = dtype(only(texts(field.texts()))); }
  void take(Stored field, std::vector<int64_t>& values) {
    values = list(&present(field.integers()));
  }
  void take(Stored field, std::vector<double>& values) { values = list(&present(field.numbers())); }
  void take(Stored field, std::vector<std::string>& values) {
    values = texts(&present(field.texts()));
  }
  void take(Stored field, std::vector<Dim>& values) { values = dims(&present(field.dims())); }
  void take(Stored field, Subgraph& value) {
    value = std::make_shared<const Graph>(graph(present(field.graph())));
  }
  void take(Stored field, std::shared_ptr<const Op>& value) {
    value = std::make_shared<const Op>(op(present(field.op())));
  }
  void take(Stored field, Expression& value) {
    require(present(field.terms()).size() <= max_terms, "a formula has more than {} terms",
            max_terms);
    std::vector<Expression> terms;
    for (const auto* stored : *field.terms()) terms.push_back(value = term(*stored, terms));
  }

  Op with_fields(Op result, const schema::Op& table) {
    const FieldList known = result.fields();
    std::vector<bool> given(known.end() - known.begin());  // setting one copies all the others
    for (const auto* stored : *table.fields()) {
      const std::string name = text(stored->name());
      const auto field = std::ranges::find(known, name, &Field::name);
      if (field == known.end()) {
        fail(ErrorCode::unsupported, "{} has no attribute \"{}\" in this release", result.name(),
             name);
      }
      require(!given[field - known.begin()], "the attribute \"{}\" is given twice", name);
      given[field - known.begin()] = true;
      Field::Content content = field->content;
      within([&] { return std::string_view(name); },
             [&] { std::visit([&](auto& value) { take(*stored, value); }, content); });
      if (!is_plainly_equal(content, field->content))
        result = result.with(name, std::move(content));
    }
    return result;
  }

  Op op(const schema::Op& table) {
    const std::string name = text(table.name());
    if (!table.is_custom()) {
      const Op* built_in = find_built_in(name);
      if (built_in == nullptr) fail(ErrorCode::unsupported, "this build has no operator {}", name);
      return with_fields(*built_in, table);
    }
    std::string label = name;
    for (const auto* field : *table.fields()) {
      if (name == "Custom" && field->name()->string_view() == "name") {
        label =
            only(list(field->texts(), [](const flatbuffers::String* item) { return item->str(); }));
      }
    }
    const auto found = std::ranges::find(custom_, label, label_of);
    if (found == custom_.end()) {
      fail(ErrorCode::unsupported, "the custom operator \"{}\" must be listed in `operators`",
           label);
    }
    return with_fields(*found, table);
  }

  std::shared_ptr<File> file_;
  std::span<const Op> custom_;
  size_t unread_;
};

}  // namespace

Graph read(const std::shared_ptr<File>& file, std::span<const Op> custom) {
  const Bytes bytes = file->section(Section::graph);
  require(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the graph's tables are too large");
  // Four tables lie between a graph and a subgraph, and each table takes at least four bytes.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 4 * max_nesting + 8, bytes.size() / 4);
  require(schema::VerifyGraphBuffer(verifier),
          "the graph's tables are malformed, or nest more than {} deep", max_nesting);
  return Reader(file, custom).graph(*schema::GetGraph(bytes.data()));
}

}  // namespace whimbrel::whim
