#include "backends/opencl/workloads/chain.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/opencl/chained_conv.h"
#include "backends/opencl/support.h"
#include "backends/opencl/workloads/tile.h"
#include "core/strides.h"

namespace whimbrel::opencl {
namespace {

// From the inputs of the first operation to those of the chain.
void renumber(const Operation& chain, std::vector<View>& views) {
  for (View& view : views) {
    if (view.place.kind != Place::Kind::input) continue;
    view.place.index = chain.op.as<ChainedConv>()->position_of(view.place.index);
  }
}

Result result_of_first(const Operation& chain, const Operation& first) {
  Result result = first.op.is_elementwise() ? Result::of_formula(first)
                                            : convolved(first, Layout::channels_last);
  renumber(chain, result.operands);
  return result;
}

// Every work-group repeats the first layer, so both the layer and their number must be small.
std::optional<Launch> dense_pair(const Operation& chain, const Job& first, const Job& second) {
  constexpr int64_t most_rounds = 128;
  Device& device = first.device();
  const Result hidden = result_of_first(chain, first.operation);
  const Result result = convolved(second.operation, Layout::channels_last);
  const int64_t items = usual_items(device);
  const int64_t depth = shape_of(first.operation.in[0]).back();
  const int64_t units = hidden.shape.back();
  const int64_t columns = result.shape.back();
  const int64_t groups = result.shape[0] * ceil_div(columns, items);
  const auto lanes = static_cast<int64_t>(std::bit_floor<uint64_t>(items / units));
  const int64_t width = std::gcd(depth, chunk_bytes / size_of(first.weights.dtype()));
  if (depth > most_rounds * lanes * width || groups > 2 * device.limits.compute_units) {
    return std::nullopt;
  }

  Kernel kernel(device, {"lanes", "dense_pair"});
  kernel.operand("data", View::input(first.operation, 0), width);
  kernel.operand("first", View::of(first.weights), width);
  kernel.operand("second", View::of(second.weights), chunk_bytes / size_of(second.weights.dtype()));
  kernel.define("FIRST_PITCH", first.weights.size() / units);
  kernel.define("SECOND_PITCH", second.weights.size() / columns);
  kernel.define("DEPTH", depth);
  kernel.define("UNITS", units);
  kernel.define("COLUMNS", columns);
  kernel.define("LANES", lanes);
  kernel.define("ACROSS", false);
  kernel.begin(hidden, 1);
  kernel.finish(result, 1, result.shape.size() - 1);
  return kernel.launch(groups, items);
}

std::optional<Launch> in_one_launch(const Operation& chain, const Job& first, const Job& second) {
  const Operation main = main_of(first.operation);
  Prologue prologue{chain, result_of_first(chain, first.operation)};
  if (main.op.is_elementwise()) return plan_product_after(prologue, second);
  if (!is_depthwise(main)) return dense_pair(chain, first, second);
  if (main.in[0].dtype != main.out[0].dtype || shape_of(main.in[0]).product() == 0) {
    return std::nullopt;
  }
  prologue.depthwise.emplace(main);
  prologue.filters = View::of(first.weights);
  return plan_product_after(prologue, second);
}

Launches through_scratch(const Operation& chain, const Job& first, const Job& second) {
  Launches launches = family_of(main_of(first.operation))->plan(first);
  for (Launch& launch : launches.list) {
    renumber(chain, launch.operands);
    for (View& view : launch.operands) {
      if (view.place.kind == Place::Kind::output) view.place = {Place::Kind::scratch};
    }
  }
  Launch product = plan_product(second).list.front();
  for (View& view : product.operands) {
    const bool is_between = view.place.kind == Place::Kind::input && view.place.index == 0;
    if (is_between) view.place = {Place::Kind::scratch};
  }
  launches.list.push_back(std::move(product));
  const Type& between = first.operation.out[0];
  launches.scratch_bytes = byte_size(between.dtype, shape_of(between));
  return launches;
}

}  // namespace

Launches plan_chain(const Operation& chain, const Job& first, const Job& second) {
  if (std::optional<Launch> only = in_one_launch(chain, first, second)) return std::move(*only);
  return through_scratch(chain, first, second);
}

}  // namespace whimbrel::opencl
