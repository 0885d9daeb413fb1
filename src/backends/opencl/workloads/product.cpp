// MatMul and the convolutions, of floats and of integers, as products of tiles.

#include <algorithm>
#include <numeric>

#include "backends/opencl/workloads/chain.h"
#include "backends/opencl/workloads/geometry.h"
#include "backends/opencl/workloads/tuning.h"
#include "core/strides.h"
#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::opencl {
namespace {

// Bytes less their zero points need 16 bits.
DType element_type(DType input) {
  return size_of(input) <= 2 && is_integer(input) ? DType::i16 : input;
}

int64_t per_chunk(DType input) { return chunk_bytes / size_of(element_type(input)); }

Extents batch_of(const Extents& shape) {
  return part_of(shape, 0, std::max<size_t>(shape.size(), 2) - 2);
}

// Input 1 as [matrices, columns, taps, channels]. The last two make up the depth.
struct RightFactor {
  explicit RightFactor(const Operation& operation) {
    const Extents given = shape_of(operation.in[1]);
    if (const std::optional<Conv> conv = as_conv(operation.op)) {
      const int64_t taps = given.product(2);
      const int64_t part = given[0] / conv->groups;
      const int64_t pitch = given[1] * taps;
      const bool is_transposed = operation.op.is<ConvTranspose>();
      shape = {conv->groups, is_transposed ? given[1] : part, taps,
               is_transposed ? part : given[1]};
      strides = {part * pitch, is_transposed ? taps : pitch, 1, is_transposed ? pitch : taps};
    } else {
      const int64_t columns = given.size() > 1 ? given.back() : 1;
      const int64_t depth = given[batch_of(given).size()];
      shape = {batch_of(given).product(), columns, 1, depth};
      strides = {depth * columns, 1, 0, columns};
    }
  }

  // Once packed, each column is a line of whole chunks.
  Extents packed_shape(DType dtype) const {
    return {shape[0], shape[1], round_up(shape.product(2), per_chunk(dtype))};
  }
  Extents packed_strides(DType dtype) const {
    const Extents outer = strides_of(packed_shape(dtype));
    return {outer[0], outer[1], shape[3], 1};
  }

  Extents shape;
  Extents strides;
};

class Product {
 public:
  explicit Product(const Job& job, const Prologue* prologue = nullptr)
      : job_(job), prologue_(prologue), main_(main_of(job.operation)), right_(main_) {
    const DType dtype = main_.in[0].dtype;
    right_view_ = job.weights ? View::of(job.weights) : View::input(main_, 1);
    right_view_.strides = job.weights ? right_.packed_strides(dtype) : right_.strides;
    if (as_conv(main_.op)) {
      arrange_convolution();
    } else {
      arrange_matmul();
    }
    const int64_t depth = right_.shape.product(2);
    size_ = {batch_.product(),    rows_.product() / (is_grouped_ ? 1 : batch_.product()),
             right_.shape[1],     depth,
             element_type(dtype), choose_arithmetic(job.target, dtype, depth)};
    if (prologue == nullptr) return;
    if (prologue->depthwise) geometry_ = *prologue->depthwise;
    size_.prologue_work = 4 + 3 * geometry_.taps();
  }

  double cycles() const {
    return estimate_cycles(job_.device(), size_, rank_tiles(job_.device(), size_).front());
  }

  Launch plan() const {
    std::vector<Tile> ranked = rank_tiles(job_.device(), size_);
    const auto build = [&](const Tile& tile) {
      return kernel_with(tile).launch(size_.groups(tile), tile.items());
    };
    const Job whole{job_.target, prologue_ != nullptr ? prologue_->chain : job_.operation,
                    job_.weights};
    return fit_groups(usual_items(job_.device()), [&](int64_t items) -> std::optional<Launch> {
      std::erase_if(ranked, [&](const Tile& tile) { return tile.items() > items; });
      if (ranked.size() <= job_.target.skipped_tiles) return std::nullopt;
      const std::span tiles = std::span(ranked).subspan(job_.target.skipped_tiles);
      return build(tuned_tile(whole, tiles, kernel_with(tiles.front()).signature(), build));
    });
  }

 private:
  // The groups are the batch. They lie side by side in the result.
  void arrange_convolution() {
    geometry_ = Geometry(main_);
    result_ = convolved(job_.operation, geometry_.layout);
    rows_ = part_of(result_.shape, 0, result_.shape.size() - 1);
    if (geometry_.is_pointwise()) geometry_ = Geometry(main_.in[0].shape.back().value());
    is_grouped_ = true;
    batch_ = {right_.shape[0]};
    left_batch_ = {right_.shape[3] * geometry_.channel_pitch};
    right_batch_ = {right_view_.strides[0]};
  }

  // Against a single right matrix, the left ones are all just rows.
  void arrange_matmul() {
    const Extents left = shape_of(main_.in[0]);
    geometry_ = Geometry(left.back());
    result_ =
        Result::of(job_.operation, main_.op.is<IntegerMatMul>() ? DType::i32 : main_.in[0].dtype);
    const size_t rank = result_.shape.size();
    if (main_.in.has(2)) result_.begin_with(Add{}, View::input(main_, 2, rank));
    rows_ = part_of(result_.shape, 0, main_.in[1].rank() > 1 ? rank - 1 : rank);
    if (right_.shape[0] == 1) return;
    batch_ = part_of(rows_, 0, rows_.size() - (left.size() > 1 ? 1 : 0));
    left_batch_ = broadcast_strides(batch_of(left), batch_.size());
    right_batch_ = broadcast_strides(batch_of(shape_of(main_.in[1])), batch_.size());
    for (int64_t& stride : left_batch_) stride *= left.product(batch_of(left).size());
    for (int64_t& stride : right_batch_) stride *= right_view_.strides[0];
  }

  // A zero point broadcasts to its factor, in which it has one element along the depth.
  void define_zero_point(Kernel& kernel, size_t factor) const {
    const std::string macro = factor == 0 ? "LEFT_ZERO(line)" : "RIGHT_ZERO(line)";
    const size_t input = 3 + factor;
    if (!main_.in.has(input)) return kernel.define(macro, 0);
    Extents given = shape_of(main_.in[input]);
    Extents lines = factor == 0 ? rows_ : batch_;
    if (factor == 1) lines.push_back(size_.columns);
    if (is_grouped_) lines = {size_.batch * size_.columns};
    if (given.product() == 1) {
      given = {};
    } else if (!is_grouped_ && (factor == 0 || given.size() > 1)) {
      const size_t depth_axis = given.size() - 1 - factor;
      given = part_of(moved_last(given, depth_axis), 0, given.size() - 1);
    }
    given = part_of(given, given.size() - std::min(given.size(), lines.size()));
    const std::string name = fmt::format("zeros{}", factor);
    kernel.operand(name, View::input(main_, input));
    kernel.define_index(name + "_AT", lines, broadcast_strides(given, lines.size()));
    kernel.define(macro, fmt::format("{0}[{0}_AT(line)]", name));
  }

  void define_factors(Kernel& kernel) const {
    const int64_t channels = right_.shape[3];
    const int64_t chunk = per_chunk(main_.in[0].dtype);
    const Extents depth = part_of(right_.shape, 2);
    const bool is_in_runs = geometry_.layout == Layout::channels_last;
    geometry_.define(kernel);
    if (prologue_ == nullptr || prologue_->depthwise) {
      kernel.operand("left", View::input(main_, 0), is_in_runs ? std::gcd(chunk, channels) : 1);
    }
    if (prologue_ != nullptr) {
      if (prologue_->depthwise) kernel.operand("filters", prologue_->filters, chunk);
      kernel.begin(prologue_->result, chunk);
    }
    const bool is_dense = merged(depth, part_of(right_.strides, 2)).size() == 1 &&
                          is_contiguous(right_.shape, right_view_);
    kernel.operand("right", right_view_,
                   job_.weights ? chunk
                   : is_dense ? widest_run(right_.shape, right_view_, std::gcd(chunk, size_.depth))
                              : 1);
    kernel.define("CHANNELS", std::max<int64_t>(channels, 1));
    kernel.define("COLUMN_PITCH", right_view_.strides[1]);
    kernel.define_index("RIGHT_DEPTH_AT", depth, part_of(right_view_.strides, 2));
    kernel.define_index("LEFT_BATCH_AT", batch_, left_batch_);
    kernel.define_index("RIGHT_BATCH_AT", batch_, right_batch_);
    for (const size_t factor : {0, 1}) define_zero_point(kernel, factor);
  }

  Kernel kernel_with(const Tile& tile) const {
    const int64_t run = std::min(preferred_width(result_.out.dtype), tile.team_columns / 4);
    std::vector<std::string_view> files{"geometry", "product"};
    if (prologue_ != nullptr) files.insert(files.begin() + 1, "prologue");
    Kernel kernel = tile.kernel(job_.device(), files, size_.arithmetic, size_.element, run);
    define_factors(kernel);
    kernel.define("COLUMNS", size_.columns);
    kernel.define("DEPTH", size_.depth);
    kernel.define("HAS_FEW_ROWS", size_.rows < tile.rows);
    kernel.define("IS_BATCHED", size_.batch > 1);
    kernel.define("IS_GROUPED", is_grouped_);
    kernel.define("STAGE_CHUNKS", size_.stage_chunks(tile));
    kernel.define("LOCAL_CHUNKS", size_.local_bytes(tile) / chunk_bytes);
    kernel.number(size_.rows, "rows");
    kernel.finish(result_, result_.widest_run(std::gcd(run, size_.columns)), rows_.size());
    return kernel;
  }

  const Job& job_;
  const Prologue* prologue_;
  Operation main_;
  RightFactor right_;
  View right_view_;
  Geometry geometry_{0};
  Result result_;
  Extents rows_;  // the result's axes before the columns
  Extents batch_;
  Extents left_batch_;  // strides
  Extents right_batch_;
  bool is_grouped_ = false;
  ProductSize size_{};
};

}  // namespace

Tensor pack_product(const Operation& operation) {
  const Tensor& weights = operation.in.descriptor(1).constant;
  const RightFactor right(operation);
  const Extents shape = right.packed_shape(weights.dtype());
  const Extents strides = right.packed_strides(weights.dtype());
  if (weights.size() == shape.product() && merged(right.shape, right.strides).size() == 1 &&
      is_contiguous(right.shape, {.place = {}, .strides = right.strides})) {
    return weights;
  }
  Tensor packed = Tensor::zeros(weights.dtype(), shape);
  if (weights.size() > 0) strided_copy(right.shape, weights, {right.strides}, packed, {strides});
  return packed;
}

Launches plan_product(const Job& job) { return Product(job).plan(); }

std::optional<Launch> plan_product_after(const Prologue& prologue, const Job& job) {
  // The taps are unrolled.
  constexpr int64_t most_taps = 25;
  // What a launch of its own would cost, as measured. A formula also saves a pass over memory.
  const double launch_cycles = prologue.depthwise ? 6'000 : 30'000;
  const int64_t chunk = per_chunk(prologue.result.out.dtype);
  if (prologue.result.shape.back() % chunk != 0 || prologue.result.widest_run(chunk) != chunk ||
      (prologue.depthwise && prologue.depthwise->taps() > most_taps)) {
    return std::nullopt;
  }
  const Product product(job, &prologue);
  if (product.cycles() > Product(job).cycles() + launch_cycles) return std::nullopt;
  return product.plan();
}

}  // namespace whimbrel::opencl
