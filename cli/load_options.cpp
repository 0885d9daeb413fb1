#include "load_options.h"

#include <algorithm>
#include <charconv>

#include "print.h"
#include "whimbrel/npy.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/specialize.h"

namespace whimbrel::cli {
namespace {

template <class Number>
Tensor parsed(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? Tensor::scalar(number)
                                                                  : Tensor();
}

// A number takes the input's type, and its rank too.
Tensor constant_for(const Graph& graph, const std::string& name, const std::string& text) {
  if (text.ends_with(".npy")) return read_npy(text);
  const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
  const Type type = input != graph.inputs().end() ? input->type() : Type();
  if (const Tensor number = is_float(type.dtype) ? parsed<double>(text) : parsed<int64_t>(text)) {
    const Tensor converted = evaluate(Cast{type.dtype}, {number})[0];
    if (is_float(type.dtype) || converted.number_at(0) == number.number_at(0)) {
      return converted.reshaped(Extents::filled(type.rank(), 1));
    }
  }
  fail("--constant {}: expected an .npy file or a number of type {}, but found \"{}\"", name,
       to_string(type.dtype), text);
}

}  // namespace

Graph specialized(Graph graph, const Arguments& arguments) {
  if (arguments.shapes.empty() && arguments.constants.empty() && arguments.state.empty()) {
    return graph;
  }
  Specialization choices{.shapes = arguments.shapes, .state = arguments.state};
  for (const auto& [name, text] : arguments.constants) {
    choices.constants[name] = constant_for(graph, name, text);
  }
  return specialize(graph, choices);
}

}  // namespace whimbrel::cli
