#include "whimbrel/type.h"

#include <algorithm>

#include "core/text.h"

namespace whimbrel {

Shape Shape::unranked() {
  Shape shape;
  shape.ranked_ = false;
  return shape;
}

bool Shape::is_static() const { return ranked_ && std::ranges::all_of(dims_, &Dim::is_constant); }

const Dim& Shape::operator[](size_t axis) const {
  if (axis >= rank()) fail("the shape {} has too few axes", *this);
  return dims_[axis];
}

Dim& Shape::operator[](size_t axis) { return const_cast<Dim&>(std::as_const(*this)[axis]); }

const Dim& Shape::back() const { return (*this)[rank() - 1]; }

Dim Shape::product(size_t first, size_t last) const {
  if (!ranked_) return Dim::unknown();
  Dim result = 1;
  for (size_t axis = first; axis < std::min(last, rank()); ++axis) result = result * dims_[axis];
  return result;
}

Extents Shape::extents() const {
  require(is_static(), "the shape {} is not known, or overflows", *this);
  Extents result;
  for (const Dim& dim : dims_) result.push_back(dim.value());
  return result;
}

bool may_equal(const Shape& a, const Shape& b) {
  if (!a.is_ranked() || !b.is_ranked()) return true;
  return std::ranges::equal(a, b, [](const Dim& x, const Dim& y) { return may_equal(x, y); });
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.is_ranked() || !b.is_ranked()) return Shape::unranked();
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  within([&] { return fmt::format("the shapes {} and {}", a, b); },
         [&] {
           for (size_t axis = 0; axis < shorter.rank(); ++axis) {
             Dim& extent = result[result.rank() - shorter.rank() + axis];
             extent = broadcast(extent, shorter[axis]);
           }
         });
  return result;
}

Shape either(const Shape& a, const Shape& b) {
  if (!a.is_ranked() || !b.is_ranked() || a.rank() != b.rank()) return Shape::unranked();
  Shape result = a;
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) result[axis] = Dim::unknown();
  }
  return result;
}

std::optional<std::vector<Dim>> Descriptor::integers() const {
  require(is_integer(type.dtype) || type.dtype == DType::boolean, "expected integers, but found {}",
          type);
  if (elements) return elements;
  if (constant) {
    std::vector<Dim> numbers(constant.size());
    for (int64_t i = 0; i < constant.size(); ++i) numbers[i] = constant.integer_at(i);
    return numbers;
  }
  // A declared size is not backed by data, so it must not decide how much is allocated.
  constexpr int64_t most_unknowns = 1024;
  const Dim count = type.shape.product();
  if (!count.is_constant() || count.value() > most_unknowns) return std::nullopt;
  return std::vector<Dim>(count.value(), Dim::unknown());
}

std::string to_string(const Shape& shape) {
  return shape.is_ranked() ? "[" + join(shape, ",") + "]" : "[...]";
}

std::string to_string(const Type& type) {
  std::string text = fmt::format("{}{}", type.dtype, type.shape);
  if (type.kind == Kind::sequence) text = fmt::format("sequence<{}>", text);
  return type.optional ? fmt::format("optional<{}>", text) : text;
}

}  // namespace whimbrel
