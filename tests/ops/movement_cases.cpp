// Operators that only move elements, at each size of element and on each side of a vector's width.

#include <algorithm>

#include "ops/cases.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using List = std::vector<int64_t>;

Tensor list(const List& values) { return Tensor::of(values); }

void transposes(Cases& cases, const auto& data) {
  for (const Extents& shape : std::vector<Extents>{
           {0, 3}, {16, 16}, {67, 130}, {2, 58}, {58, 2}, {3, 99}, {99, 3}, {5, 40}}) {
    cases.push_back({Transpose{}, {data(shape)}});
  }
  cases.push_back({Transpose{{1, 0, 2}}, {data({19, 21, 2})}});
  cases.push_back({Transpose{{0, 2, 1}}, {data({3, 20, 17})}});
}

void parts(Cases& cases, const auto& data) {
  for (const int64_t width : {1, 3, 13, 37, 70}) {
    cases.push_back({Concat{1}, {data({5, width}), data({5, 0}), data({5, 16})}});
    cases.push_back({Split{-1}, {data({5, width + 8}), list({width, 8})}});
    cases.push_back({Gather{1}, {data({2, 7, width}), list({6, -7, 3})}});
  }
  cases.push_back({Slice{{0, 1}, {2, -3}}, {data({7, 50}), list({1, -2}), list({99, 3})}});
  cases.push_back({Slice{{1}, {-1}}, {data({1, 9}), list({-1}), list({INT64_MIN})}});
  cases.push_back({Slice{{2, 1}}, {data({3, 6, 40}), list({3, 1}), list({38, 5})}});
  cases.push_back({Expand{}, {data({3, 1, 1}), list({2, 1, 5, 37})}});
  cases.push_back({Expand{}, {data({19}), list({4, 1})}});
}

void pads(Cases& cases, const auto& data) {
  for (const PadMode mode :
       {PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap, PadMode::symmetric}) {
    cases.push_back({Pad{mode}, {data({2, 3, 20}), list({0, 7, 19, 1, 2, 1}), data({})}});
  }
}

// Large enough for threads to share.
void large(Cases& cases, Sampler& random) {
  const Tensor x = random({5, 130, 131});
  cases.push_back({Transpose{{2, 0, 1}}, {x}});
  cases.push_back({Split{2}, {x}});
  cases.push_back({Pad{}, {x, list({0, -1, 2, 0, 1, -3})}});
  cases.push_back({Gather{}, {x.reshaped({50, 1703}), random({40}, -50, 49, DType::i32)}});
}

}  // namespace

void movement_cases(Cases& cases, Sampler& random) {
  for (const DType dtype : {DType::u8, DType::i16, DType::f32, DType::i64}) {
    const auto data = [&](const Extents& shape) { return random(shape, 0, 250, dtype); };
    transposes(cases, data);
    parts(cases, data);
    pads(cases, data);
  }
  large(cases, random);
  List perm{0, 1, 2, 3};
  do {
    cases.push_back({Transpose{perm}, {random({2, 19, 5, 9})}});
  } while (std::ranges::next_permutation(perm).found);
  for (const Extents& shape : std::vector<Extents>{{}, {5}, {1, 7}, {2, 1, 3, 2, 1, 2, 3, 2}}) {
    cases.push_back({Transpose{}, {random(shape)}});
  }
  cases.push_back({Pad{}, {random({0, 3}), list({1, 0, 1, 2}), random({})}});
  cases.push_back({Pad{}, {random({}), list({})}});
  cases.push_back({Pad{PadMode::reflect}, {random({2, 4}), list({40, -1, 0, 2})}});
}

}  // namespace whimbrel::test
