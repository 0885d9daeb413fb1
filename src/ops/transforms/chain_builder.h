#pragma once

// Turns a list of transforms into nodes. Executor, `prepend` and `append` all build with it.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// The optional input that marks the last chunk of a stream.
inline constexpr std::string_view flush_name = "flush";

/// A value of a row. Without a name, it goes to the next input that a transform lacks.
struct NamedValue {
  std::string name;
  Value value;
};

class ChainBuilder {
 public:
  /// Finds a named value outside the row. No value if there is none.
  using Supply = std::function<Value(const std::string& name, bool is_required)>;

  /// The first of `row` goes through the transforms. The names of nodes begin with `prefix`.
  ChainBuilder(Graph& graph, std::string prefix, std::vector<NamedValue> row, Supply supply = {});

  /// A required value that is neither in the row nor supplied becomes an input of the graph. So do
  /// the state of streams, and their flush.
  void add(std::span<const Op> transforms);

  const std::vector<NamedValue>& row() const { return row_; }

 private:
  void add_one(const Op& transform);
  void add_for_each_item(std::span<const Op> transforms);
  std::vector<Value> arguments_of(const Op& transform);
  Value find(const std::string& name, const Type* required);
  Value take_unnamed();
  Value flush();
  void set(NamedValue result);

  Graph& graph_;
  std::string prefix_;
  std::vector<NamedValue> row_;
  std::vector<NamedValue> borrowed_;  // were read from outside, and are no results
  Supply supply_;
  Value flush_;
};

/// Whether it takes a whole batch, as a sequence.
bool gathers(const Op& transform);

/// The type with a symbol for each unknown extent, as suits an input of this name.
Type with_symbols(Type type, const std::string& name);

/// What `prepend` calls a named result in the graph, so that `append` can find it.
inline std::string prepared_name(const std::string& name) { return "transforms/" + name; }

/// "output", "output1" and so on.
std::string unnamed_result(size_t position);

}  // namespace whimbrel
