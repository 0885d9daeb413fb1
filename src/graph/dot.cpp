// Draws a graph in Graphviz's language. Names appear only inside quoted labels.

#include "core/text.h"
#include "whimbrel/graph.h"

namespace whimbrel {
namespace {

// Graphviz reads escapes and HTML entities inside a quoted label.
std::string label(const std::vector<std::string>& lines) {
  return "label=\"" +
         join(lines, "\\n",
              [](const std::string& line) {
                std::string text;
                for (const char c : line) {
                  if (c == '"' || c == '\\') text += '\\';
                  text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
                  if (c == '&') text += "amp;";
                }
                return text;
              }) +
         '"';
}

std::string vertex(Value value) {
  return value.producer() ? fmt::format("n{}", value.producer().id())
                          : fmt::format("v{}", value.id());
}

std::string edge(Value from, const std::string& to) {
  return fmt::format("  {} -> {} [{}];\n", vertex(from), to, label({to_string(from.type())}));
}

bool is_constant(Value value) { return !value.producer() && value.constant(); }

// Constants are lines of the label: as vertices they would hide the network.
std::string draw(Node node) {
  constexpr size_t max_line = 60;
  std::vector<std::string> lines{std::string(node.op().name()), node.name()};
  if (!node.backend().empty()) lines.push_back("on " + node.backend());
  for (const Field& field : node.op().fields()) {
    const std::string text = to_string(field);
    lines.push_back(text.size() > max_line ? text.substr(0, max_line) + "..." : text);
  }
  std::string edges;
  for (const Value input : node.inputs()) {
    if (!input) continue;
    if (is_constant(input)) {
      lines.push_back(fmt::format("{} {}", input.name(), input.type()));
    } else {
      edges += edge(input, fmt::format("n{}", node.id()));
    }
  }
  return fmt::format("  n{} [{}];\n{}", node.id(), label(lines), edges);
}

}  // namespace

std::string to_dot(const Graph& graph) {
  std::string text = "digraph {\n  node [shape=box];\n";
  const auto add_port = [&](const std::string& id, const std::string& name) {
    text += fmt::format("  {} [shape=ellipse, {}];\n", id, label({name}));
  };
  for (const Value input : graph.inputs()) add_port(vertex(input), input.name());
  for (const Node node : graph.nodes()) text += draw(node);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const GraphOutput& output = graph.outputs()[i];
    if (is_constant(output.value)) add_port(vertex(output.value), "constant");
    add_port(fmt::format("o{}", i), output.name);
    text += edge(output.value, fmt::format("o{}", i));
  }
  return text + "}\n";
}

}  // namespace whimbrel
