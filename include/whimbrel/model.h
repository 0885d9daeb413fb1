#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "whimbrel/datum.h"
#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

struct Options {
  /// In order of preference: "cpu", "reference", or "cpu:avx2" and its like for one instruction
  /// set.
  std::vector<std::string> backends{"cpu"};
  /// 0 means as many as the affinity mask and the cgroup quota allow.
  int threads = 0;
  /// The precision of floating-point arithmetic. "f32" keeps the model's own.
  std::string precision = "f32";
};

/// An input or output of a model.
struct Port {
  std::string name;
  Type type;
};

/// What runs one part of a model.
struct Placement {
  std::string name;     ///< The node that it came from.
  std::string op;       ///< Its main operator.
  std::string backend;  ///< "host" for decoding, control flow and shape arithmetic.
  std::string kernel;   ///< "reference" where the back end has nothing faster.
};

/// How long one workload took.
struct Timing {
  Placement placement;
  std::string types;  ///< Of its inputs and outputs.
  double seconds = 0;
};

/// An input of a run.
struct NamedInput {
  std::string_view name;
  Datum datum;
};

/// The results of a run, in the model's order. They belong to the caller.
class Outputs {
 public:
  size_t size() const { return data_.size(); }
  const std::string& name(size_t index) const { return ports_->at(index).name; }
  /// For outputs that are sequences or optionals.
  const Datum& datum(size_t index) const { return data_.at(index); }
  const Tensor& operator[](size_t index) const { return datum(index).tensor(); }
  const Tensor& operator[](std::string_view name) const;

 private:
  friend class Context;

  std::shared_ptr<const std::vector<Port>> ports_;
  std::vector<Datum> data_;
};

class CompiledModel;

/// One caller's working memory, bound plans and state. It serves one run at a time, and keeps its
/// model alive.
class Context {
 public:
  explicit Context(std::shared_ptr<const CompiledModel> model);
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// Inputs are read in place. With shapes that it has seen, a run allocates only its outputs.
  /// State changes only if the run succeeds.
  Outputs run(std::span<const NamedInput> inputs);
  Outputs run(std::initializer_list<NamedInput> inputs) { return run(std::span(inputs)); }

  /// Runs once, and times each workload.
  std::vector<Timing> profile(std::span<const NamedInput> inputs);

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

/// A compiled network. Copies share it, and any number of threads may use it at once.
class Model {
 public:
  explicit Model(std::shared_ptr<const CompiledModel> compiled);

  /// Without the inputs and outputs that carry state.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::map<std::string, std::string>& metadata() const;
  /// One entry for each workload, in the order of execution.
  std::vector<Placement> placement() const;

  Context context() const;

  /// Runs on a context that the model keeps for the purpose. An error if the model has state.
  Outputs run(std::span<const NamedInput> inputs) const;
  Outputs run(std::initializer_list<NamedInput> inputs) const { return run(std::span(inputs)); }

 private:
  struct IdleContexts;

  std::shared_ptr<const CompiledModel> compiled_;
  std::shared_ptr<IdleContexts> idle_;
};

/// Move the graph in, and its weights are freed one by one as they are packed.
Model compile(Graph graph, const Options& options = {});

/// `compile(read(path), options)`
Model load(const std::filesystem::path& path, const Options& options = {});

}  // namespace WHIMBREL_PUBLIC whimbrel
