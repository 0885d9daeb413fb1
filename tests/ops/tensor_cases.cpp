#include <limits>

#include "ops/cases.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/sequence.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

constexpr auto scalar = Tensor::scalar<int64_t>;

Tensor list(const std::vector<int64_t>& values) { return Tensor::of(values); }

void indexing(Cases& cases, Sampler& random) {
  const Tensor with_nan = Tensor::of<float>({2, std::numeric_limits<float>::quiet_NaN(), 2, -1});
  const Tensor places = Tensor::of<int64_t>({2, 2}, {0, -1, 1, 1});
  cases = {
      {ArgExtreme{1}, {random({2, 5, 3})}},
      {ArgExtreme{-1, true, true}, {random({3, 9}, 0, 3, DType::u8)}},
      {ArgExtreme{-1}, {random({40, 21}, -128, 128, DType::i8)}},
      {ArgExtreme{1, true}, {random({7, 64}, 0, 256, DType::u8)}},
      {ArgExtreme{-1, false, true}, {random({5, 70}, -3, 3, DType::i8)}},
      {ArgExtreme{-1}, {random({9, 2}, 0, 2, DType::u8)}},
      {ArgExtreme{}, {with_nan}},
      {TopK{}, {random({2, 3, 17}), list({4})}},
      {TopK{true}, {with_nan, list({4})}},
      {TopK{}, {random({2, 3}), list({0})}},
      {ScatterElements{1}, {random({3, 4}), places, random({2, 2})}},
      {ScatterElements{0, Update::multiply}, {random({3, 4}), places, random({2, 2})}},
      {ScatterND{}, {random({2, 3, 5}), places, random({2, 5})}},
      {ScatterND{Update::max}, {random({2, 3}), places, random({2})}},
      {NonZero{}, {Tensor::of<bool>({2, 2}, {true, false, false, true})}},
      {UniqueRows{}, {random({9, 2}, 0, 2, DType::i32)}},
      {UniqueRows{false}, {with_nan.reshaped({4, 1})}},
      {WithAxes{Reduce{.keep_dims = false}}, {random({2, 3, 4}), list({-1, 0})}},
      {WithAxes{Squeeze{}, true}, {random({1, 3}), list({})}},
      {WithAxes{Unsqueeze{}}, {random({2, 3}), list({1})}},
      {WithAxes{Slice{}}, {random({2, 7}), list({6}), list({0}), list({1}), list({-2})}},
      {WithAxes{Dft{}}, {random({3, 4, 2}), {}, scalar(0)}},
  };
}

void numeric(Cases& cases, Sampler& random) {
  const Expression x = Expression::input(0);
  const Expression y = Expression::input(1);
  cases = {
      {Formula{atan(x) + log1p(abs(fmod(x, y)))}, {random({3, 7}), random({7}, 0.1, 1)}},
      {Formula{x & y}, {random({9}, -99, 99, DType::i16), random({9}, -99, 99, DType::i16)}},
      {Cumulative{}, {random({2, 5, 3}), scalar(1)}},
      {Cumulative{Accumulation::product, true, true}, {random({4}, 1, 5, DType::i32), scalar(0)}},
      {Cumulative{Accumulation::log_sum_exp}, {random({2, 7}, -200, 200), scalar(-1)}},
      {Determinant{}, {random({2, 4, 4})}},
      {Dft{}, {random({2, 8, 2})}},
      {Dft{0, false, true}, {random({5, 3, 1}), scalar(7)}},
      {Dft{1, true, true}, {random({2, 4, 2})}},
      {Random{7}, {scalar(3), list({2, 5})}},
      {BitCast{DType::i32}, {random({2, 3})}},
  };
}

void sequences(Cases& cases, Sampler& random) {
  const Sequence pair{random({2, 3}), random({1, 3})};
  cases = {
      {Empty{}, {}},
      {SequenceLength{}, {pair}},
      {SequenceInsert{}, {pair, random({4, 3})}},
      {SequenceInsert{}, {pair, random({4}), scalar(-2)}},
      {SequenceErase{}, {pair, scalar(-1)}},
      {SplitToSequence{1}, {random({2, 3})}},
      {SplitToSequence{}, {random({5, 2}), scalar(2)}},
      {SplitToSequence{-1}, {random({2, 5}), list({1, 0, 4})}},
  };
}

}  // namespace

std::vector<Topic> tensor_topics() {
  return {{"Indexing", indexing}, {"Numeric", numeric}, {"Sequences", sequences}};
}

}  // namespace whimbrel::test
