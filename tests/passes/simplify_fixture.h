#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "whimbrel/graph.h"

namespace whimbrel::test {

/// Builds a graph and simplifies it, several times in one test if need be.
class SimplifyTest : public testing::Test {
 protected:
  Value input(Shape shape, DType dtype = DType::f32);
  Value weights(const Extents& shape, double low = -1, double high = 1);
  Value number(double value, DType dtype = DType::f32) {
    return Builder(graph).scalar(value, dtype);
  }
  Value list(const std::vector<int64_t>& values) { return Builder(graph).integers(values); }
  Value add(Op op, const std::vector<Value>& in) { return Builder(graph).add(std::move(op), in); }

  /// Simplifies the graph that has these outputs, expects its results to stay the same, and gives
  /// the operators that are left, such as "Conv Relu". The next graph starts empty.
  std::string simplified(const std::vector<Value>& outputs);
  /// The same for a graph that is to keep all its nodes.
  bool is_left_alone(const std::vector<Value>& outputs);

  Graph graph;
  Graph result;  // the last one that was simplified

 private:
  uint32_t seed_ = 0;
};

}  // namespace whimbrel::test
