#include <algorithm>
#include <bit>
#include <cmath>

#include "core/claimed_memory.h"
#include "core/dispatch.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {
namespace {

// The rows in order, and where each run of equal ones starts and the last one ends.
struct SortedRows {
  std::vector<int64_t> rows;
  std::vector<int64_t> starts;
};

// Keys have the order of their numbers, whatever the type. NaN comes last.
template <class T>
uint64_t key_of(T x) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if constexpr (std::is_unsigned_v<T>) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(int64_t{x}) ^ sign;
  } else {
    const auto real = static_cast<double>(x);
    if (std::isnan(real)) return UINT64_MAX;
    const auto size = std::bit_cast<uint64_t>(std::abs(real));
    return real < 0 ? sign - size : sign + size;
  }
}

SortedRows sort_rows(const Tensor& matrix) {
  std::pmr::vector<uint64_t> keys(matrix.size(), claimed_memory());
  visit_number(matrix.dtype(), [&]<class T>(T) {
    std::ranges::transform(matrix.values<T>(), keys.begin(), key_of<T>);
  });
  // A row's first key travels with its index, and mostly decides.
  struct Row {
    uint64_t first;
    int64_t index;
  };
  const int64_t width = matrix.shape()[1];
  const auto is_before = [&](const Row& a, const Row& b) {
    if (width <= 1 || a.first != b.first) return a.first < b.first;
    const auto whole = [&](const Row& row) { return std::span(&keys[row.index * width], width); };
    return std::ranges::lexicographical_compare(whole(a), whole(b));
  };
  std::pmr::vector<Row> rows(matrix.shape()[0], claimed_memory());
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = {width > 0 ? keys[i * width] : 0, i};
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
  const auto [rows, starts] = sort_rows(matrix);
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
