// Attention, head by head. A head's keys and values are packed once; then its queries go through
// both products and the softmax a few at a time, so that their scores never leave the cache. A
// decoder's lone query reads keys and values where they lie.

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "passes/packed_attention.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t most_queries_at_once = 48;

// Where the matrix of each head lies in a tensor.
struct Matrices {
  Extents head_strides;
  int64_t row_stride = 0;
  int64_t offset = 0;

  static Matrices dense(const Extents& shape, size_t rank) {
    const Extents strides = broadcast_strides(shape, rank);
    return {Extents(std::span(strides.begin(), rank - 2)), strides[rank - 2]};
  }

  int64_t at(const Extents& head, int64_t row = 0) const {
    return offset + offset_of(head, head_strides) + row * row_stride;
  }
};

class AttentionTask final : public Task {
 public:
  AttentionTask(const Machine& machine, const Operation& operation) {
    const auto* packed = operation.op.as<PackedAttention>();
    attention_ = *(packed != nullptr ? packed->attention : operation.op).as<Attention>();
    packed != nullptr ? describe_packed(operation, *packed) : describe_dense(operation);
    kernels_ = &machine.product_kernels({depth_, queries_ > 1 ? keys_ : 1});
    if (operation.in.has(3)) {
      const Extents shape = operation.in[3].shape.extents();
      mask_ = Matrices::dense(shape, heads_.size() + 2);
      mask_is_per_query_ = shape.empty() || shape.back() == 1;
    }

    const int64_t heads = heads_.product();
    const int64_t threads = machine.threads_for(
        heads * queries_ * ceil_div(keys_, kernels_->lanes) * (depth_ + width_ + 24));
    // Heads are cut only if there are too few to share evenly, as each part packs them again.
    parts_ = {queries_, heads >= 4 * threads ? 1 : threads / std::gcd(threads, heads),
              kernels_->tile_rows};
    shares_ = {heads * parts_.size(), threads == 1 ? 1 : heads * parts_.size()};
    score_stride_ = round_up(keys_, 2 * max_lanes) + max_lanes;
    if (queries_ > 1) {
      key_floats_ = round_up(packed_size(*kernels_, depth_, keys_), max_lanes);
      value_floats_ = round_up(packed_size(*kernels_, keys_, width_), max_lanes);
    }
    thread_floats_ = kernels_->gemm_scratch + key_floats_ + value_floats_ +
                     (mask_is_per_query_ ? 2 : 1) * most_queries_at_once * score_stride_;
    scratch_bytes = float_bytes(thread_floats_ * (threads == 1 ? 1 : machine.threads));
  }

  void run(const Call& call) const override {
    call.threads.for_each(shares_.size(), [&](int64_t share, int thread) {
      for (int64_t piece = shares_[share].begin; piece < shares_[share].end; ++piece) {
        attend(call, index_at(piece / parts_.size(), heads_), parts_[piece % parts_.size()],
               scratch_floats(call) + thread * thread_floats_);
      }
    });
  }

 private:
  void describe_dense(const Operation& operation) {
    const Extents out = operation.out[0].shape.extents();
    const size_t rank = out.size();
    heads_ = Extents(std::span(out.begin(), rank - 2));
    queries_ = out[rank - 2];
    keys_ = operation.in[1].shape[rank - 2].value();
    depth_ = operation.in[1].shape.back().value();
    width_ = out.back();
    for (size_t i = 0; i < 3; ++i) in_[i] = Matrices::dense(operation.in[i].shape.extents(), rank);
    out_ = Matrices::dense(out, rank);
  }

  void describe_packed(const Operation& operation, const PackedAttention& packed) {
    const Extents out = operation.out[0].shape.extents();
    heads_ = {out[0], packed.heads};
    queries_ = out[1];
    keys_ = operation.in[1].shape[1].value();
    depth_ = packed.depth;
    width_ = packed.width;
    for (size_t i = 0; i < 3; ++i) {
      const Extents shape = operation.in[i].shape.extents();
      in_[i] = {{shape[0] == 1 ? 0 : shape.product(1), packed.head_strides[i]},
                shape.product(2),
                packed.offsets[i]};
    }
    out_ = {{out.product(1), width_}, out.product(2)};
  }

  void attend_alone(const Call& call, const Extents& head, float* scores) const {
    const auto start = [&](size_t i) { return call.in[i].data<float>() + in_[i].at(head); };
    kernels_->dot_rows({start(1), keys_, depth_, in_[1].row_stride}, start(0), scores);
    normalise(call, head, 0, 1, scores);
    kernels_->weigh_rows({start(2), keys_, width_, in_[2].row_stride}, scores,
                         call.out[0].data<float>() + out_.at(head));
  }

  void attend(const Call& call, const Extents& head, Interval queries, float* scratch) const {
    if (queries_ == 1) return attend_alone(call, head, scratch);
    float* keys = scratch + kernels_->gemm_scratch;
    float* values = keys + key_floats_;
    float* scores = values + value_floats_;
    kernels_->pack(call.in[1].data<float>() + in_[1].at(head), in_[1].row_stride, true, depth_,
                   keys_, keys);
    kernels_->pack(call.in[2].data<float>() + in_[2].at(head), in_[2].row_stride, false, keys_,
                   width_, values);

    const int64_t total = queries.end - queries.begin;
    const Partition blocks(total, ceil_div(total, most_queries_at_once), kernels_->tile_rows);
    for (int64_t block = 0; block < blocks.size(); ++block) {
      const int64_t first = queries.begin + blocks[block].begin;
      const int64_t count = blocks[block].end - blocks[block].begin;
      kernels_->gemm({.a = call.in[0].data<float>() + in_[0].at(head, first),
                      .row_strides = {0, 0, 0, in_[0].row_stride},
                      .run_length = depth_,
                      .depth = depth_,
                      .b = keys,
                      .columns = keys_,
                      .c = scores,
                      .c_stride = score_stride_,
                      .scratch = scratch},
                     {0, count}, {0, keys_});
      normalise(call, head, first, count, scores);
      kernels_->gemm({.a = scores,
                      .row_strides = {0, 0, 0, score_stride_},
                      .run_length = keys_,
                      .depth = keys_,
                      .b = values,
                      .columns = width_,
                      .c = call.out[0].data<float>() + out_.at(head, first),
                      .c_stride = out_.row_stride,
                      .scratch = scratch},
                     {0, count}, {0, width_});
    }
  }

  void normalise(const Call& call, const Extents& head, int64_t first, int64_t count,
                 float* scores) const {
    SoftmaxRows rows{scores, scores,        count,
                     keys_,  score_stride_, static_cast<float>(attention_.scale)};
    rows.zero_nan = attention_.zero_nan_weights;
    if (call.in.size() > 3) {
      rows.mask = call.in[3].data<float>() + mask_.at(head, first);
      rows.mask_stride = mask_.row_stride;
    }
    if (mask_is_per_query_) {
      float* spread = scores + most_queries_at_once * score_stride_;
      for (int64_t r = 0; r < count; ++r)
        std::fill_n(spread + r * score_stride_, keys_, rows.mask[r * rows.mask_stride]);
      rows.mask = spread;
      rows.mask_stride = score_stride_;
    }
    kernels_->softmax(rows);
  }

  const Kernels* kernels_;
  Attention attention_;
  Extents heads_;  // all leading axes
  int64_t queries_ = 0;
  int64_t keys_ = 0;
  int64_t depth_ = 0;
  int64_t width_ = 0;
  std::array<Matrices, 3> in_;
  Matrices mask_;
  Matrices out_;
  bool mask_is_per_query_ = false;
  Partition parts_;   // of one head's queries
  Partition shares_;  // of the parts of all heads
  int64_t score_stride_;
  int64_t key_floats_ = 0;
  int64_t value_floats_ = 0;
  int64_t thread_floats_;
};

}  // namespace

std::unique_ptr<Workload> attention_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<Attention>() && !operation.op.is<PackedAttention>()) return nullptr;
  return plain_workload<AttentionTask>(machine, "attention");
}

}  // namespace whimbrel::cpu
