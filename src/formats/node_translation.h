#pragma once

// What the translators of every format share: a builder with shorthands, and small groups of nodes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/check.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {

/// What a translator makes: the node's first outputs, in order.
struct Results {
  Results(Value value) : values{value} {}
  Results(std::vector<Value> values) : values(std::move(values)) {}
  Results(Node node) : values(node.outputs().begin(), node.outputs().end()) {}

  std::vector<Value> values;
};

/// Adds the nodes that stand for one node of a file, under its name.
class NodeTranslation {
 public:
  NodeTranslation(Graph& graph, std::string name)
      : name_(std::move(name)), builder_(graph, name_) {}

  const std::string& name() const { return name_; }
  Builder& builder() { return builder_; }
  Value add(Op op, const std::vector<Value>& inputs) { return builder_.add(std::move(op), inputs); }
  Value scalar(double number, Value like) { return builder_.scalar(number, like.dtype()); }
  Value list(const std::vector<int64_t>& numbers) { return builder_.integers(numbers); }
  Value cast(Value value, DType dtype);
  /// For results that take several steps: 16-bit floats become f32, and other types stay.
  Value widened(Value value);
  /// The value, which has one element, with no axes. No value stays no value.
  Value as_scalar(Value value);

 protected:
  /// The error with the node's name and its operator in the file before it.
  Error blamed(const Error& error, std::string_view op_type) const;

 private:
  std::string name_;
  Builder builder_;
};

/// Refuses a valid node that we cannot express.
[[noreturn]] void refuse(std::string_view what);

using NodesByOperator = std::map<std::string, std::vector<std::string>>;

/// The error that names them all, each with its nodes.
Error unsupported_operators(const NodesByOperator& found);

/// For operators whose translation depends on the rank.
int64_t known_rank(Value value);

/// The elements of an input that must be constant. `name` is for the error.
std::vector<int64_t> integers_in(Value value, std::string_view name);

/// The integers [first, last).
std::vector<int64_t> axes_between(int64_t first, int64_t last);

/// The extent of one axis, as i64[1].
Value extent_of(NodeTranslation& t, Value x, int64_t axis);

/// The integers below `count`, along `axis` of a tensor of this rank whose other extents are 1.
Value count_along(NodeTranslation& t, Value count, int64_t axis = 0, int64_t rank = 1);

/// `x` under the shape that these lists make when they are joined.
Value viewed_as(NodeTranslation& t, Value x, const std::vector<Value>& extents);

/// A list along `axis` of a tensor of this rank whose other extents are 1.
Value laid_along(NodeTranslation& t, Value list, int64_t axis, int64_t rank);

/// Exchanges two axes, which may count from the end.
Value swap_axes(NodeTranslation& t, Value x, int64_t a, int64_t b);

/// An integer input as i64.
Value as_indices(NodeTranslation& t, Value indices);

Value filled_like(NodeTranslation& t, double number, Value x);

/// Reverses as many steps of each sample as `lengths` says.
Value reverse_sequences(NodeTranslation& t, Value x, Value lengths, int64_t time_axis,
                        int64_t batch_axis);

}  // namespace whimbrel
