#include <algorithm>
#include <functional>
#include <numeric>

#include "core/dispatch.h"
#include "ops/indexing/order.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {
namespace {

template <class T>
bool row_precedes(const Tensor& matrix, int64_t a, int64_t b) {
  const int64_t width = matrix.shape()[1];
  const auto row = [&](int64_t index) { return matrix.values<T>().subspan(index * width, width); };
  return std::ranges::lexicographical_compare(row(a), row(b), precedes<T>);
}

void check_matrix(const Type& type) {
  require(type.is_tensor() && type.dtype != DType::string &&
              may_equal(type.shape, {Dim::unknown(), Dim::unknown()}),
          "expected a matrix of numbers, but found {}", type);
}

}  // namespace

std::vector<Type> UniqueRows::infer(const Inputs& in) {
  check_matrix(in[0]);
  const Type for_each_group{DType::i64, {Dim::unknown()}};
  const Dim rows = in[0].shape.is_ranked() ? in[0].shape[0] : Dim::unknown();
  return {for_each_group, {DType::i64, {rows}}, for_each_group};
}

std::vector<Datum> UniqueRows::compute(std::span<const Datum> in) const {
  const Tensor& matrix = in[0].tensor();
  check_matrix(Type::of(matrix));
  const auto order = visit_number(matrix.dtype(), []<class T>(T) { return &row_precedes<T>; });
  const auto is_before = std::bind_front(order, std::cref(matrix));
  std::vector<int64_t> rows(matrix.shape()[0]);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, is_before);

  std::vector<std::span<const int64_t>> groups;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(first, rows.end(), std::bind_front(is_before, *first));
    groups.emplace_back(first, last);
    first = last;
  }
  if (!sorted) std::ranges::sort(groups, {}, [](auto group) { return group[0]; });

  std::vector<int64_t> firsts;
  std::vector<int64_t> sizes;
  std::vector<int64_t> group_of(rows.size());
  for (const std::span<const int64_t> group : groups) {
    for (const int64_t row : group) group_of[row] = std::ssize(firsts);
    firsts.push_back(group[0]);
    sizes.push_back(std::ssize(group));
  }
  return {Tensor::of(firsts), Tensor::of(group_of), Tensor::of(sizes)};
}

}  // namespace whimbrel
