#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "whimbrel/datum.h"
#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Gives at least this many bytes on the host, aligned to 64, or null if it cannot. They are given
/// back when the buffer dies. Contexts may call it at the same time.
using Allocator = std::function<std::shared_ptr<Buffer>(size_t bytes)>;

struct Options {
  /// In order of preference: "cpu", "opencl", "reference", a plug-in's name, or "cpu:avx2" and its
  /// like for one instruction set.
  std::vector<std::string> backends{"cpu"};
  /// 0 means as many as the affinity mask and the cgroup quota allow.
  int threads = 0;
  /// The precision of floating-point arithmetic. "f32" keeps the model's own. "bf16" rounds the
  /// factors of products on a CPU that has such products, and "f16" stores in 16 bits on OpenCL.
  std::string precision = "f32";
  /// The caller's own rewrites. They run in this order, before the built-in ones.
  std::vector<std::function<void(Graph&)>> passes{};
  /// Any of `pass_names`.
  std::vector<std::string> disabled_passes{};
  /// Names of values or nodes, which become outputs after the model's own.
  std::vector<std::string> extra_outputs{};
  /// Names of weights, which become inputs after the model's own.
  std::vector<std::string> extra_inputs{};
  /// These three are as in `Specialization`, and apply after `passes`.
  std::map<std::string, int64_t> shapes{};
  std::map<std::string, Tensor> constants{};
  std::map<std::string, std::string> state{};

  /// Shared libraries, each with one back end that `backends` may then list. No others are loaded.
  std::vector<std::filesystem::path> plugins{};
  /// For the name of a node, the listed back end to ask first.
  std::map<std::string, std::string> hints{};
  /// Lets back ends measure their kernels while they compile, and remember the best.
  bool tune = false;
  /// Leaves the outputs that a device computes in its memory. `Tensor::clone` fetches them.
  bool keep_on_device = false;
  /// Provides the contexts' working memory and outputs on the host.
  Allocator allocator{};
  /// The most bytes that one context may hold for those, on the host and on devices together.
  /// 0 means no limit.
  size_t memory_limit = 0;
  /// `Model::save` needs the weights as they were. It reads those from a file again, but others
  /// must be kept beside their packed forms. False frees them, and makes saving an error.
  bool savable = true;
  /// The caller's own operators, which a .whim file names.
  std::vector<Op> operators{};
};

/// The built-in rewrites, in the order in which they run for these back ends.
std::vector<std::string> pass_names(const std::vector<std::string>& backends = {"cpu"});

/// The back ends that can start on this machine: the built-in ones, and those of these plug-ins.
std::vector<std::string> available_backends(const std::vector<std::filesystem::path>& plugins = {});

/// An input or output of a model.
struct Port {
  std::string name;
  Type type;
  std::optional<Quantization> quantization{};
};

/// What runs one part of a model.
struct Placement {
  std::string name;      ///< The node that it came from.
  std::string op;        ///< Its main operator.
  std::string backend;   ///< "host" for decoding, control flow and shape arithmetic.
  std::string kernel;    ///< "reference" where the back end has nothing faster.
  uint64_t id = 0;       ///< Unique in the model, and the same whenever it is compiled alike.
  std::string reason{};  ///< Why it is on that back end.
};

/// All that a model knows of one workload.
struct WorkloadInfo {
  Placement placement;
  std::vector<std::string> sources;  ///< The original nodes whose work it does.
  Op op;                             ///< With its attributes, but without subgraphs.
  /// In the back end's own layout. Inputs that are left out are not listed.
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// What is fused behind `op`. Its input 0 is that result; others are the last of `inputs`.
  std::optional<Expression> epilogue{};
};

/// Receives one output of a workload that has just run, in the back end's own layout. The tensor is
/// valid only during the call.
using DebugCallback = std::function<void(const Placement&, size_t output, const Tensor&)>;

/// How long one workload took.
struct Timing {
  Placement placement;
  std::string types;  ///< Of its inputs and outputs.
  double seconds = 0;
  double start = 0;  ///< In seconds from the start of the run's first workload.
  double flops = 0;  ///< Arithmetic by the operator's definition; a multiply-add counts as two.
  double bytes = 0;  ///< Of its inputs and outputs, each counted once.
};

/// An input of a run.
struct NamedInput {
  std::string_view name;
  Datum datum;
};

/// The inputs of a run that comes later, by their names.
using Feed = std::map<std::string, Datum>;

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
  friend class Model;

  std::shared_ptr<const std::vector<Port>> ports_;
  std::vector<Datum> data_;
};

/// What a context keeps for one input or output of `execute` and `stream`.
struct Binding {
  Tensor buffer{};
  Accessor accessor{};

  bool call_accessor() const { return accessor(buffer); }
  Accessor extract_accessor() { return std::exchange(accessor, {}); }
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

  /// Inputs are read in place, and may lie on a device. With shapes that it has seen, a run
  /// allocates only its outputs. State changes only if the run succeeds.
  Outputs run(std::span<const NamedInput> inputs);
  Outputs run(std::initializer_list<NamedInput> inputs) { return run(std::span(inputs)); }

  Binding& input(std::string_view name);
  Binding& output(std::string_view name);
  /// Sets every buffer, in the model's order, and plans as far as can be done before a run.
  void bind(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
  /// Runs from the inputs' buffers into those of the outputs, which must all be set.
  void execute();
  /// Calls the inputs' accessors, runs, and calls the outputs' accessors, until one of them gives
  /// false, or just once if no input has one. Buffers that are not set are provided. Gives the
  /// number of runs. With `ahead` above 0, the inputs' accessors fill buffers of their own on
  /// another thread, up to that many runs early.
  size_t stream(size_t ahead = 0);

  /// Copies of the state, by the names in `Model::states`.
  std::map<std::string, Tensor> state() const;
  /// Copies these into the state, and leaves the rest of it. An error changes nothing.
  void set_state(const std::map<std::string, Tensor>& state);
  /// Back to the state of a new context.
  void reset_state();

  /// For all workloads, or for the one with this id. An empty function switches it off.
  void set_debug_callback(DebugCallback callback, std::optional<uint64_t> workload = {});
  /// The bytes that it holds for intermediate results, after the runs so far.
  size_t working_bytes() const;
  /// Frees its working memory, on devices too, until the next run. State and bindings stay.
  void trim();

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
  /// The inputs that do carry it.
  const std::vector<Port>& states() const;
  const std::map<std::string, std::string>& metadata() const;
  /// One entry for each workload, in the order of execution.
  std::vector<Placement> placement() const;
  std::vector<WorkloadInfo> workloads() const;

  Context context() const;
  /// The same compiled model, but its runs and contexts have this debug callback.
  Model with_debug_callback(DebugCallback callback, std::optional<uint64_t> workload = {}) const;

  /// Runs on a context that the model keeps for the purpose. An error if the model has state.
  Outputs run(std::span<const NamedInput> inputs) const;
  Outputs run(std::initializer_list<NamedInput> inputs) const { return run(std::span(inputs)); }

  /// The outputs that `run` would give for each item. Items of one shape run together as a wider
  /// batch if `widens_batches`, and otherwise one by one.
  std::vector<Outputs> run_batch(std::span<const Feed> items) const;
  /// Whether the inputs begin with a free axis whose positions provably do not affect one another.
  bool widens_batches() const;

  /// Frees the contexts that `run` keeps and is not using.
  void trim() const;

  /// Writes a .whim file, whole or not at all. `packed` adds the weights in the forms that this
  /// machine has made of them, which makes the file larger and loading it here quicker.
  void save(const std::filesystem::path& path, bool packed = true) const;

 private:
  struct IdleContexts;

  void require_stateless() const;

  std::shared_ptr<const CompiledModel> compiled_;
  std::shared_ptr<IdleContexts> idle_;
};

/// Move the graph in, and its weights are freed one by one as they are packed, but see `savable`.
Model compile(Graph graph, const Options& options = {});

/// A model of one operator. Descriptors with contents become constants, and the others the inputs
/// "input0", "input1" and so on, by their positions. The outputs are "output0" and so on.
Model compile_workload(const Op& op, const std::vector<Descriptor>& inputs,
                       const Options& options = {});

/// The graph as `compile` would run it: after every pass, with a back end on each node.
Graph optimize(Graph graph, const Options& options = {});

/// `compile(read(path), options)`
Model load(const std::filesystem::path& path, const Options& options = {});

}  // namespace WHIMBREL_PUBLIC whimbrel
