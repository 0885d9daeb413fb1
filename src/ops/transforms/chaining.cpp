#include "whimbrel/ops/chaining.h"

#include <map>

#include "core/check.h"

namespace whimbrel {

std::vector<Type> NameExtents::infer(const Inputs& in) const {
  std::vector<Type> types;
  size_t next = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    Type& type = types.emplace_back(in[i]);
    require(type.is_tensor() && next + type.rank() <= extents.size(),
            "{} extents do not cover input {}, {}", extents.size(), i, type);
    for (size_t axis = 0; axis < type.rank(); ++axis, ++next) {
      if (type.shape[axis].is_unknown() && extents[next].is_symbol())
        type.shape[axis] = extents[next];
    }
  }
  return types;
}

std::vector<Datum> NameExtents::compute(std::span<const Datum> in) const {
  std::map<std::string, int64_t> known;
  size_t next = 0;
  for (const Datum& input : in) {
    for (const int64_t extent : input.tensor().shape()) {
      const Dim& name = extents.at(next++);
      if (!name.is_symbol()) continue;
      const int64_t first = known.emplace(to_string(name), extent).first->second;
      require(first == extent, "\"{}\" is {} in one input, but {} in another", name, first, extent);
    }
  }
  return {in.begin(), in.end()};
}

Type IsSet::infer(const Inputs& in) {
  require(in[0].dtype == DType::boolean && in[0].kind == Kind::tensor && in[0].rank() == 0,
          "expected a boolean scalar, but found {}", in[0]);
  return {DType::boolean};
}

std::vector<Datum> IsSet::compute(std::span<const Datum> in) {
  return {Tensor::scalar(!in[0].empty() && in[0].tensor().integer_at(0) != 0)};
}

}  // namespace whimbrel
