#include <algorithm>

#include "core/claimed_memory.h"
#include "core/dispatch.h"
#include "ops/indexing/order.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {
namespace {

// The rows in order, and where each run of equal ones starts and the last one ends.
struct SortedRows {
  std::vector<int64_t> rows;
  std::vector<int64_t> starts;
};

template <class T>
SortedRows sort_rows(const Tensor& matrix) {
  // A row of one element travels with its index, and is never looked up.
  struct Row {
    T only;
    int64_t index;
  };
  const int64_t width = matrix.shape()[1];
  const T* data = matrix.data<T>();
  const auto is_before = [&](const Row& a, const Row& b) {
    if (width == 1) return precedes(a.only, b.only);
    const auto whole = [&](const Row& row) { return std::span(data + row.index * width, width); };
    return std::ranges::lexicographical_compare(whole(a), whole(b), precedes<T>);
  };
  std::pmr::vector<Row> rows(matrix.shape()[0], claimed_memory());
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = {width == 1 ? data[i] : T{}, i};
  std::ranges::stable_sort(rows, is_before);
  SortedRows sorted;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (i == 0 || is_before(rows[i - 1], rows[i])) sorted.starts.push_back(i);
    sorted.rows.push_back(rows[i].index);
  }
  sorted.starts.push_back(std::ssize(rows));
  return sorted;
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
  const auto [rows, starts] =
      visit_number(matrix.dtype(), [&]<class T>(T) { return sort_rows<T>(matrix); });
  std::vector<std::span<const int64_t>> groups;
  for (size_t i = 1; i < starts.size(); ++i)
    groups.emplace_back(rows.begin() + starts[i - 1], rows.begin() + starts[i]);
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
