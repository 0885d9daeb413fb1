#include "whimbrel/ops/block_matmul.h"

#include "core/check.h"
#include "ops/checks.h"
#include "ops/layers/composer.h"
#include "whimbrel/validate.h"

namespace whimbrel {

Type BlockMatMul::infer(const Inputs& in) const {
  require(bits >= 1 && bits <= 8, "expected from 1 to 8 bits, but found {}", bits);
  require(depth > 0 && depth < beyond_any_extent, "a depth of {} is out of range", depth);
  require_float(in[0], "data");
  require_min_rank(in[0], 1, "data");
  require(may_equal(in[0].shape.back(), depth), "expected data of depth {}, but found {}", depth,
          in[0]);
  validate_dtype(in[1], {DType::u8}, "codes");
  validate_rank(in[1], 3, "codes");
  const Shape& codes = in[1].shape;
  const Dim padding = codes[1] * codes[2] - depth;
  require(!is_negative(padding) && !is_negative(codes[2] - 1 - padding),
          "the codes {} are not the blocks of a depth of {}", codes, depth);
  const Shape blocks{codes[0], codes[1]};
  for (size_t i = 2; i < in.size(); ++i) {
    require(!in.has(i) || (in[i].dtype == in[0].dtype && may_equal(in[i].shape, blocks)),
            "expected scales and zero points of {}, but found {}", in[0].with_shape(blocks), in[i]);
  }
  Shape shape = in[0].shape;
  shape[shape.rank() - 1] = codes[0];
  return in[0].with_shape(shape);
}

Value BlockMatMul::decompose(Builder& builder, std::span<const Value> in) const {
  constexpr auto input = Expression::input;
  Composer c(builder);
  const DType dtype = in[0].dtype();
  const Unsqueeze by_block{{2}};
  const Value zero_points = in.size() > 3 && in[3]
                                ? c.add(by_block, {in[3]})
                                : c.scalar(static_cast<double>(usual_zero_point()), dtype);
  const Value blocks = c.add(Formula{(cast(input(0), dtype) - input(1)) * input(2)},
                             {in[1], zero_points, c.add(by_block, {in[2]})});
  const Value rows = c.add(Slice{{1}}, {c.add(Flatten{1}, {blocks}), c.list({0}), c.list({depth})});
  return c.add(MatMul{}, {in[0], c.add(Transpose{}, {rows})});
}

}  // namespace whimbrel
