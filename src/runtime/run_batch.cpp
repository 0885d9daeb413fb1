#include <algorithm>

#include "core/check.h"
#include "runtime/compiled_model.h"

namespace whimbrel {
namespace {

// Wider batches gain nothing more, and their working memory keeps growing.
constexpr size_t max_joined_items = 32;
constexpr size_t max_joined_bytes = size_t{20} << 20;

// The item's extent on the batch axis, or nothing if it cannot be joined with any other.
std::optional<int64_t> rows_of(const Feed& item) {
  std::optional<int64_t> rows;
  for (const auto& [name, datum] : item) {
    if (!datum.is_tensor() || datum.tensor().rank() == 0) return std::nullopt;
    const Tensor& tensor = datum.tensor();
    if (tensor.buffer()->host() == nullptr || tensor.dtype() == DType::string) return std::nullopt;
    if (rows.value_or(tensor.shape()[0]) != tensor.shape()[0]) return std::nullopt;
    rows = tensor.shape()[0];
  }
  return rows;
}

bool are_alike(const Feed::value_type& a, const Feed::value_type& b) {
  const Tensor& first = a.second.tensor();
  const Tensor& second = b.second.tensor();
  return a.first == b.first && first.dtype() == second.dtype() &&
         std::equal(first.shape().begin() + 1, first.shape().end(), second.shape().begin() + 1,
                    second.shape().end());
}

// How many of the first items can run as one. At least 1.
size_t count_joinable(std::span<const Feed> items) {
  size_t count = 0;
  size_t bytes = 0;
  for (const Feed& item : items.first(std::min(items.size(), max_joined_items))) {
    if (!rows_of(item) || !std::ranges::equal(item, items[0], are_alike)) break;
    for (const auto& [name, datum] : item) bytes += datum.tensor().byte_size();
    if (bytes > max_joined_bytes) break;
    ++count;
  }
  return std::max<size_t>(count, 1);
}

Feed join_rows(std::span<const Feed> items) {
  Feed joined;
  for (const auto& [name, first] : items[0]) {
    Extents shape = first.tensor().shape();
    for (const Feed& item : items.subspan(1)) shape[0] += item.at(name).tensor().shape()[0];
    Tensor all(first.tensor().dtype(), shape);
    auto next = all.bytes().begin();
    for (const Feed& item : items)
      next = std::ranges::copy(item.at(name).tensor().bytes(), next).out;
    joined[name] = all;
  }
  return joined;
}

Tensor copy_rows(const Tensor& all, size_t axis, int64_t first, int64_t count) {
  Extents shape = all.shape();
  shape[axis] = count;
  Tensor part(all.dtype(), shape);
  const size_t row_bytes = shape.product(axis + 1) * size_of(all.dtype());
  for (int64_t outer = 0; outer < shape.product(0, axis); ++outer) {
    all.buffer()->read(all.offset() + (outer * all.shape()[axis] + first) * row_bytes,
                       part.bytes().subspan(outer * count * row_bytes, count * row_bytes));
  }
  return part;
}

}  // namespace

bool Model::widens_batches() const { return compiled_->batch_axes && states().empty(); }

std::vector<Outputs> Model::run_batch(std::span<const Feed> items) const {
  require_stateless();
  std::vector<Outputs> results;
  const auto run_joined = [&](std::span<const Feed> group) {
    Outputs all;
    try {
      all = run(named_inputs(join_rows(group)));
    } catch (const Error&) {
      return false;  // alone, each may fit the memory limit, and a bad one gets named
    }
    for (int64_t first = 0; const Feed& item : group) {
      const int64_t rows = rows_of(item).value();
      Outputs& own = results.emplace_back(all);
      for (size_t i = 0; i < all.size(); ++i) {
        own.data_[i] = copy_rows(all[i], compiled_->batch_axes.value()[i], first, rows);
      }
      first += rows;
    }
    return true;
  };
  while (results.size() < items.size()) {
    const std::span rest = items.subspan(results.size());
    const std::span group = rest.first(widens_batches() ? count_joinable(rest) : 1);
    if (group.size() > 1 && run_joined(group)) continue;
    for (const Feed& item : group) {
      results.push_back(within([&] { return fmt::format("item {}", results.size()); },
                               [&] { return run(named_inputs(item)); }));
    }
  }
  return results;
}

}  // namespace whimbrel
