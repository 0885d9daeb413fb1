#include "ops/vision/color.h"

#include <string_view>
#include <utility>

#include "core/check.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::vision {
namespace {

// A letter for each channel.
std::string_view letters_of(Color color) {
  return color == Color::gray ? "y" : enumerators<Color>()[static_cast<size_t>(color)];
}

}  // namespace

ChannelMap::ChannelMap(const ConvertColor& op)
    : inputs(std::ssize(letters_of(op.source))),
      outputs(std::ssize(letters_of(op.target))),
      is_luma(op.target == Color::gray && op.source != Color::gray) {
  const std::string_view from = letters_of(op.source);
  if (from.starts_with('b')) std::swap(luma_weights[0], luma_weights[2]);
  for (int64_t c = 0; c < outputs; ++c) {
    const char letter = letters_of(op.target)[c];
    const size_t found = from.find(letter);
    sources[c] = found != std::string_view::npos ? found : letter == 'a' ? opaque : 0;
  }
}

std::vector<Type> ConvertColor::takes() const {
  return {{DType::u8, {Dim::unknown(), Dim::unknown(), ChannelMap(*this).inputs}}};
}

Type ConvertColor::infer(const Inputs& in) const {
  check_pictures(in[0]);
  const ChannelMap map(*this);
  Shape shape = in[0].shape;
  require(may_equal(shape.back(), map.inputs), "the source {} has {} channels, but found {}",
          enumerators<Color>()[static_cast<size_t>(source)], map.inputs, in[0]);
  shape[shape.rank() - 1] = map.outputs;
  return in[0].with_shape(shape);
}

Value ConvertColor::decompose(Builder& builder, std::span<const Value> in) const {
  const ChannelMap map(*this);
  const std::vector<int64_t> ones(map.inputs, 1);
  const Node split = builder.add_node(Split{-1, map.inputs}, {in[0], builder.integers(ones)});
  if (map.is_luma) {
    const auto term = [&](size_t c) {
      return cast(Expression::input(c), DType::i32) * map.luma_weights[c];
    };
    constexpr int one = 1 << ChannelMap::luma_bits;
    constexpr int half = one / 2;
    return builder.add(Formula{cast((term(0) + term(1) + term(2) + half) / one, DType::u8)},
                       {split.output(0), split.output(1), split.output(2)});
  }
  std::vector<Value> channels;
  for (const int64_t from : std::span(map.sources).first(map.outputs)) {
    channels.push_back(from != ChannelMap::opaque
                           ? split.output(from)
                           : builder.add(Max{}, {split.output(0), builder.scalar(255, DType::u8)}));
  }
  return builder.add(Concat{-1}, channels);
}

}  // namespace whimbrel::vision
