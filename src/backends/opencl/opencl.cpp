#include "backends/opencl/opencl.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backends/opencl/chained_conv.h"
#include "backends/opencl/narrow_to_f16.h"
#include "backends/opencl/queue.h"
#include "backends/opencl/support.h"
#include "backends/opencl/workloads/chain.h"
#include "graph/instructions.h"
#include "passes/backend_passes.h"
#include "passes/packed_attention.h"
#include "passes/phased_conv.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::opencl {
namespace {

// Kernels count in 32 bits.
void check_sizes(const Operation& operation) {
  const auto check_size = [](const Type& type) {
    if (shape_of(type).product() <= INT32_MAX) return;
    fail(ErrorCode::limit, "on OpenCL a tensor has fewer than 2^31 elements, but one is {}", type);
  };
  for (size_t i = 0; i < operation.in.size(); ++i) {
    if (operation.in.has(i)) check_size(operation.in[i]);
  }
  std::ranges::for_each(operation.out, check_size);
}

class DeviceWorkload final : public Workload {
 public:
  DeviceWorkload(Target target, const Operation& operation)
      : target_(std::move(target)),
        family_(*family_of(main_of(operation))),
        weights_(packed_weights(target_, operation)) {}

  std::string kernel() const override { return std::string(family_.name); }
  bool reads(size_t input) const override { return input != 1 || !weights_; }

  std::unique_ptr<Task> plan(const Operation& operation) const override {
    check_sizes(operation);
    return std::make_unique<Launches>(family_.plan({target_, operation, weights_}));
  }

 private:
  Target target_;
  Family family_;
  Tensor weights_;
};

class ChainWorkload final : public Workload {
 public:
  ChainWorkload(Target target, const ChainedConv& chain, const Inputs& in)
      : target_(std::move(target)), chain_(chain) {
    const Links links(chain, in);
    kernel_ = fmt::format("{} and product", family_of(main_of(links.first()))->name);
    first_weights_ = packed_weights(target_, links.first());
    second_weights_ = packed_weights(target_, links.second());
  }

  std::string kernel() const override { return kernel_; }
  bool reads(size_t input) const override {
    return input != 1 && (input != chain_.position_of(1) || !first_weights_);
  }

  std::unique_ptr<Task> plan(const Operation& operation) const override {
    const Links links(chain_, operation.in);
    const Operation first = links.first();
    const Operation second = links.second();
    check_sizes(first);
    check_sizes(second);
    return std::make_unique<Launches>(plan_chain(operation, {target_, first, first_weights_},
                                                 {target_, second, second_weights_}));
  }

 private:
  Target target_;
  ChainedConv chain_;
  std::string kernel_;
  Tensor first_weights_;
  Tensor second_weights_;
};

// Room is left for a bias, and for the casts of f16.
bool accepts_fusion(const Op& op, const Inputs& in, const Type& /*result*/) {
  const auto* fused = op.as<WithEpilogue>();
  const size_t terms = flatten(fused != nullptr ? fused->epilogue : op.formula()).size();
  return terms + in.size() + 4 <= max_instructions;
}

// Rewrites put new nodes on the back end of the old ones, even those that only compute shapes.
void return_shapes_to_host(Graph& graph, const std::string& backend) {
  std::vector<bool> from_shapes(graph.value_id_limit());
  const auto is_known = [&](Value it) { return !it || it.constant() || from_shapes[it.id()]; };
  for (const Node node : graph.nodes()) {
    const bool is_arithmetic = node.op().has_reference_kernel() &&
                               std::ranges::all_of(node.inputs(), is_known) &&
                               std::ranges::none_of(node.outputs(), is_float, &Value::dtype);
    if (!is_arithmetic && !node.op().traits().reads_only_shapes) continue;
    for (const Value output : node.outputs()) from_shapes[output.id()] = true;
    if (node.backend() == backend) graph.set_backend(node, "host");
  }
}

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(std::string name, const BackendOptions& options)
      : name_(std::move(name)),
        target_{.device = open_device(name_), .tunes = options.tune},
        uses_f16_(options.precision == "f16") {
    target_.uses_tensor_cores =
        target_.device->info.has_tensor_cores && std::getenv("WHIMBREL_OPENCL_PORTABLE") == nullptr;
  }

  std::string name() const override { return name_; }

  std::optional<std::string> refusal(const Operation& operation) const override {
    return opencl::refusal(target_, operation);
  }

  std::vector<NamedPass> passes() const override {
    const auto on_own_nodes = [this](auto pass, auto... more) {
      return [=, this](Graph& graph) {
        pass(graph, name_, more...);
        return_shapes_to_host(graph, name_);
      };
    };
    std::vector<NamedPass> list{
        {"fold_constants", fold_constants},
        {"pack_attention", on_own_nodes(pack_attention)},
        {"lower_conv_transpose", on_own_nodes(lower_conv_transpose)},
        {"channels_last", on_own_nodes(use_channels_last)},
        {"fuse_chains", on_own_nodes(fuse_chains, accepts_fusion)},
        {"fuse_epilogues", on_own_nodes(fuse_epilogues, accepts_fusion)},
    };
    if (uses_f16_) {
      list.insert(list.end(), {{"narrow_to_f16", on_own_nodes(narrow_to_f16)},
                               {"fold_constants", fold_constants},
                               {"remove_duplicates", remove_duplicates},
                               {"fuse_chains", on_own_nodes(fuse_chains, accepts_fusion)}});
    }
    list.push_back({"chain_convs", on_own_nodes(chain_convs)});
    return list;
  }

  std::unique_ptr<Workload> compile(const Operation& operation) override {
    if (const auto* chain = operation.op.as<ChainedConv>()) {
      return std::make_unique<ChainWorkload>(target_, *chain, operation.in);
    }
    return std::make_unique<DeviceWorkload>(target_, operation);
  }

  bool has_precision(const std::string& precision) const override {
    return precision == "f32" || precision == "f16";
  }

  bool has_device() const override { return true; }
  std::shared_ptr<Buffer> allocate(size_t bytes) const override {
    return target_.device->allocate(bytes);
  }
  bool owns(const Buffer& buffer) const override {
    const auto* on_device = dynamic_cast<const DeviceBuffer*>(&buffer);
    return on_device != nullptr && &on_device->device() == target_.device.get();
  }
  std::unique_ptr<Queue> open_queue() const override {
    return std::make_unique<DeviceQueue>(target_.device);
  }

 private:
  std::string name_;
  Target target_;
  bool uses_f16_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const std::string& name, const BackendOptions& options) {
  return std::make_shared<OpenClBackend>(name, options);
}

}  // namespace whimbrel::opencl
