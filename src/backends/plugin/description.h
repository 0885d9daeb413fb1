#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "whimbrel/plugin.h"

namespace whimbrel::plugin {

/// Why the C interface cannot express the operation, or nothing if it can.
std::optional<std::string> obstacle(const Operation& operation);

/// Operations without an obstacle, as the C interface shows them.
class Description {
 public:
  explicit Description(const Graph& graph);
  explicit Description(const Operation& operation);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const whimbrel_graph* get() const { return &graph_; }

 private:
  template <class T>
  const T* keep(std::vector<T> items);
  const char* keep(std::string text);

  size_t add_value(const Descriptor& descriptor);
  whimbrel_attribute attribute(const Field& field);
  void add_node(const Op& op, const std::string& name, const std::vector<size_t>& inputs,
                const std::vector<size_t>& outputs);
  void finish(const std::vector<size_t>& inputs, const std::vector<size_t>& outputs);

  std::vector<std::shared_ptr<const void>> kept_;  // all that the structs point to
  std::vector<whimbrel_value> values_;
  std::vector<whimbrel_node> nodes_;
  whimbrel_graph graph_{};
};

}  // namespace whimbrel::plugin
