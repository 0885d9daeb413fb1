#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "whimbrel/dim.h"
#include "whimbrel/dtype.h"
#include "whimbrel/extents.h"
#include "whimbrel/tensor.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A shape whose extents may be symbolic, and whose rank may be unknown.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : dims_(dims) {}
  Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}
  Shape(const Extents& extents) : dims_(extents.begin(), extents.end()) {}
  static Shape unranked();

  bool is_ranked() const { return ranked_; }
  /// Whether the rank and every extent are constants.
  bool is_static() const;

  size_t rank() const { return dims_.size(); }
  const std::vector<Dim>& dims() const { return dims_; }
  /// An error if there is no such axis.
  Dim& operator[](size_t axis);
  const Dim& operator[](size_t axis) const;
  const Dim& back() const;
  auto begin() const { return dims_.begin(); }
  auto end() const { return dims_.end(); }

  /// The product over the axes [first, last), by default over all.
  Dim product(size_t first = 0, size_t last = SIZE_MAX) const;
  /// The extents. An error unless the shape is static.
  Extents extents() const;

  /// Whether the two are provably equal.
  bool operator==(const Shape& other) const {
    return ranked_ && other.ranked_ && dims_ == other.dims_;
  }

 private:
  std::vector<Dim> dims_;
  bool ranked_ = true;
};

/// False only if the two provably differ.
bool may_equal(const Shape& a, const Shape& b);
/// The shape that NumPy's broadcasting gives. An error if the two provably do not fit.
Shape broadcast(const Shape& a, const Shape& b);
/// The most precise shape that covers both.
Shape either(const Shape& a, const Shape& b);

enum class Kind : uint8_t { tensor, sequence };

/// The type of a value. For a sequence, `dtype` and `shape` describe each of its tensors.
struct Type {
  DType dtype = DType::f32;
  Shape shape{};
  Kind kind = Kind::tensor;
  bool optional = false;

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

  bool is_tensor() const { return kind == Kind::tensor && !optional; }
  size_t rank() const { return shape.rank(); }
  Type with_shape(Shape other) const { return {dtype, std::move(other), kind, optional}; }
};

/// All that is known of a value before it is computed.
struct Descriptor {
  Type type;
  /// Its contents, if they are constant.
  Tensor constant{};
  /// The elements of a small integer or boolean tensor that depends on shapes alone.
  std::optional<std::vector<Dim>> elements{};

  static Descriptor of(const Tensor& constant) { return {Type::of(constant), constant}; }

  /// The elements of an integer or boolean tensor, some perhaps unknown. Nothing if even their
  /// number is unknown.
  std::optional<std::vector<Dim>> integers() const;
};

/// "[batch,3,224,224]", or "[...]" if the rank is unknown.
std::string to_string(const Shape& shape);
/// "f32[batch,3,224,224]", "sequence<u8[?]>" or "optional<f32[2]>".
std::string to_string(const Type& type);

}  // namespace WHIMBREL_PUBLIC whimbrel
