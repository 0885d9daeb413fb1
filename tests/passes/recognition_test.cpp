#include <limits>
#include <numbers>

#include <gmock/gmock.h>

#include "passes/simplify_fixture.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using std::numbers::sqrt2;
using testing::EndsWith;

const Dim n = Dim::symbol("n");
const Dim length = Dim::symbol("length");

class Recognition : public SimplifyTest {
 protected:
  Value times(Value a, Value b) { return add(Mul{}, {a, b}); }
  Value times(Value a, double b) { return times(a, number(b, a.dtype())); }
  Value plus(Value a, Value b) { return add(Add{}, {a, b}); }
  Value plus(Value a, double b) { return plus(a, number(b, a.dtype())); }
  Value over(Value a, double b) { return add(Div{}, {a, number(b, a.dtype())}); }
  Value power(Value a, double b) { return add(Pow{}, {a, number(b)}); }
  Value erf_gate(Value x, double divisor = sqrt2) {
    return plus(add(Erf{}, {over(x, divisor)}), 1);
  }

  Value normalized(Value x, const std::vector<int64_t>& axes,
                   const std::vector<int64_t>& variance_axes) {
    const Value centered = add(Sub{}, {x, add(Reduce{Reduction::mean, axes}, {x})});
    const Value variance = add(Reduce{Reduction::mean, variance_axes}, {power(centered, 2)});
    return add(Div{}, {centered, add(Sqrt{}, {plus(variance, 0.01)})});
  }

  Value heads() { return input({n, 2, length, 4}); }
  Value keys() { return add(Transpose{{0, 1, 3, 2}}, {heads()}); }
  Value scores() { return add(MatMul{}, {heads(), keys()}); }
  Value attend(Value logits, int64_t axis = -1) {
    return add(MatMul{}, {add(Softmax{axis}, {logits}), heads()});
  }
};

TEST_F(Recognition, FindsGeluInEachOrder) {
  Value x = input({n, 9});
  EXPECT_EQ(simplified({times(times(x, erf_gate(x)), 0.5)}), "Gelu");
  x = input({n, 9});
  EXPECT_EQ(simplified({times(erf_gate(x), times(x, 0.5))}), "Gelu");
  x = input({n, 9});
  EXPECT_EQ(simplified({times(x, over(plus(add(Erf{}, {times(x, 1 / sqrt2)}), 1), 2))}), "Gelu");
}

TEST_F(Recognition, FindsGeluWithTanh) {
  const auto finish = [&](Value x, Value argument) {
    return simplified({times(times(x, 0.5), plus(add(Tanh{}, {argument}), 1))});
  };
  constexpr double gain = 0.7978845608;
  Value x = input({n, 9});
  EXPECT_EQ(finish(x, times(plus(x, times(power(x, 3), 0.044715)), gain)), "Gelu");
  x = input({n, 9});
  EXPECT_EQ(finish(x, times(plus(times(times(x, times(x, x)), 0.044715), x), gain)), "Gelu");
  x = input({n, 9});
  EXPECT_EQ(finish(x, times(times(x, gain), plus(times(times(x, 0.044715), x), 1))), "Gelu");
  EXPECT_TRUE(result.nodes()[0].op().as<Gelu>()->approximate);
}

TEST_F(Recognition, LeavesWhatIsNearlyGelu) {
  Value x = input({n, 9});
  EXPECT_TRUE(is_left_alone({times(times(x, erf_gate(x, 1.414)), 0.5)}));
  x = input({n, 9});
  EXPECT_TRUE(is_left_alone({times(times(input({n, 9}), erf_gate(x)), 0.5)}));
  x = input({n, 9}, DType::f64);
  EXPECT_TRUE(is_left_alone({times(times(x, erf_gate(x)), 0.5)}));
  x = input({9});
  const Value half = graph.add_constant(Tensor::of<float>({1, 1}, {0.5F}));
  EXPECT_TRUE(is_left_alone({times(times(x, erf_gate(x)), half)}));
  x = input({n, 9});
  const Value exposed = erf_gate(x);
  EXPECT_TRUE(is_left_alone({times(times(x, exposed), 0.5), exposed}));
}

TEST_F(Recognition, FindsSilu) {
  Value x = input({n, 9});
  EXPECT_EQ(simplified({times(add(Sigmoid{}, {x}), x)}), "Silu");
  x = input({n, 9});
  const Value shared = add(Sigmoid{}, {x});
  EXPECT_TRUE(is_left_alone({plus(times(x, shared), shared)}));
  x = input({n, 9}, DType::f64);
  EXPECT_TRUE(is_left_alone({times(x, add(Sigmoid{}, {times(x, 1.702)}))}));
}

TEST_F(Recognition, FindsHardSwish) {
  Value x = input({n, 9});
  EXPECT_EQ(simplified({times(x, add(HardSigmoid{1.0F / 6}, {x}))}), "HardSwish");
  x = input({n, 9});
  EXPECT_EQ(simplified({over(times(x, add(Clip{0, 6}, {plus(x, 3)})), 6)}), "HardSwish");
  x = input({n, 9});
  EXPECT_TRUE(is_left_alone({times(x, add(HardSigmoid{0.2}, {x}))}));
  x = input({n, 9});
  EXPECT_TRUE(is_left_alone({over(times(x, add(Clip{0, 5}, {plus(x, 3)})), 6)}));
}

TEST_F(Recognition, FindsLayerNormWithItsScaleAndBias) {
  Value y = normalized(input({n, 3, 8}), {-1}, {2});
  EXPECT_EQ(simplified({plus(weights({8}), times(y, weights({1, 1, 8})))}), "LayerNorm");
  y = normalized(input({n, 3, 8}), {1, 2}, {-1, -2});
  EXPECT_EQ(simplified({times(y, weights({3, 8}))}), "LayerNorm");
  y = normalized(input({n, 8, 8}), {-1}, {-1});
  EXPECT_EQ(simplified({times(y, weights({8, 1}))}), "LayerNorm Mul");
  y = normalized(input({n, 8}), {-1}, {-1});
  EXPECT_EQ(simplified({times(y, weights({8})), y}), "LayerNorm Mul");
}

TEST_F(Recognition, LeavesOtherNormalisations) {
  EXPECT_TRUE(is_left_alone({normalized(input({n, 3, 8}), {1}, {1})}));
  EXPECT_TRUE(is_left_alone({normalized(input({n, 3, 8}), {2}, {1, 2})}));
  const Value y = normalized(input({n, 8}), {1}, {1});
  EXPECT_TRUE(is_left_alone({y, y.producer().input(0)}));
}

TEST_F(Recognition, FindsAttentionWithAnyScales) {
  EXPECT_EQ(simplified({attend(scores())}), "Attention");
  EXPECT_EQ(simplified({attend(over(scores(), 2))}), "Attention");
  EXPECT_EQ(simplified({attend(add(MatMul{}, {times(heads(), 0.7), times(keys(), 0.6)}))}),
            "Attention");
  EXPECT_EQ(simplified({attend(plus(input({n, 1, 1, length}), times(scores(), 0.3)), 3)}),
            "Attention");
}

TEST_F(Recognition, KeepsFullyMaskedQueriesAtZero) {
  const float masked = -std::numeric_limits<float>::infinity();
  const Value mask = graph.add_constant(Tensor::of<float>({2, 1, 1}, {0, masked}));
  const Value p = add(Softmax{}, {plus(scores(), mask)});
  const Value guarded = add(Where{}, {add(IsNaN{}, {p}), number(0), p});
  EXPECT_EQ(simplified({add(MatMul{}, {guarded, heads()})}), "Attention");
}

TEST_F(Recognition, PartsTheKeysTransposeFromTheHeadSplit) {
  const Value merged = add(Transpose{{0, 2, 3, 1}}, {input({n, length, 2, 4})});
  EXPECT_EQ(simplified({attend(add(MatMul{}, {heads(), merged}))}), "Transpose Attention");
}

TEST_F(Recognition, LeavesASharedScaleOutsideAttention) {
  const Value queries = times(heads(), 0.5);
  EXPECT_EQ(simplified({attend(add(MatMul{}, {queries, keys()})), queries}), "Mul Attention");
}

TEST_F(Recognition, LeavesWhatIsNearlyAttention) {
  EXPECT_TRUE(is_left_alone({attend(scores(), 2)}));
  EXPECT_TRUE(is_left_alone({attend(times(scores(), input({length})))}));
  EXPECT_TRUE(is_left_alone({attend(plus(scores(), input({3, 1, 1, 1, 1})))}));
  const Value y = attend(scores());
  EXPECT_TRUE(is_left_alone({y, y.producer().input(0)}));
  const Value one_query = add(MatMul{}, {input({n, 2, 1, 4}), keys()});
  EXPECT_THAT(simplified({attend(plus(one_query, input({5, length})))}),
              EndsWith("Softmax MatMul"));
  const Value hidden = add(Softmax{}, {add(MatMul{}, {input({n, 4}), weights({4, 5})})});
  EXPECT_TRUE(is_left_alone({add(MatMul{}, {hidden, weights({5, 3})})}));
}

}  // namespace
}  // namespace whimbrel::test
