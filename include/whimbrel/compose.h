#pragma once

// Lists of transforms, and transforms made of a function.

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Transforms to apply in order. It is made from one or from a list, which may nest: typed or as
/// Ops, by value, by reference or by pointer. It keeps copies.
class Compose {
 public:
  Compose() = default;
  Compose(Op transform) : transforms_{std::move(transform)} {}
  template <Operator T>
  Compose(T transform) : Compose(Op(std::move(transform))) {}
  template <class T>
  Compose(std::reference_wrapper<T> transform) : Compose(transform.get()) {}
  template <class T>
    requires std::is_class_v<T>
  Compose(const T* transform)
      : Compose(transform != nullptr ? Compose(*transform) : refuse_null()) {}
  template <class T>
  Compose(const std::shared_ptr<T>& transform) : Compose(transform.get()) {}
  Compose(std::initializer_list<Compose> parts) { append(parts); }
  template <class T>
  Compose(const std::vector<T>& parts) {
    append(parts);
  }

  operator const std::vector<Op>&() const { return transforms_; }

 private:
  void append(const auto& parts) {
    for (const auto& part : parts) {
      const Compose flat(part);
      transforms_.insert(transforms_.end(), flat.transforms_.begin(), flat.transforms_.end());
    }
  }
  [[noreturn]] static Compose refuse_null();

  std::vector<Op> transforms_;
};

namespace transforms {

using whimbrel::Compose;

/// The caller's own transform of one tensor, on the host. Threads may call it at once, and it must
/// not change its argument. Its result is of the type `gives` or, by default, has the element type
/// and rank of the argument.
class Function {
 public:
  using Body = std::function<Tensor(const Tensor&)>;

  explicit Function(Body body, std::optional<Type> gives = {});

  WHIMBREL_OPERATOR(Callback, serial_)  // the name by which saving knows to refuse it

  static constexpr Traits traits{.any_rank = true};
  static std::vector<Type> takes() { return {{DType::f32, Shape::unranked()}}; }
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;

 private:
  Type result_for(const Type& argument) const;

  Body body_;
  std::optional<Type> gives_;
  int64_t serial_;  // tells functions apart, which would be merged as duplicates
};

}  // namespace transforms
}  // namespace WHIMBREL_PUBLIC whimbrel
