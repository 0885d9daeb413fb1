#pragma once

// How Op erases an operator's type. Nothing here is for callers.

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

template <class T>
struct Op::Holder final : Op::Concept {
  using X = const Expression&;
  static constexpr size_t arity = requires(const T op, X x) { op.formula(x); }         ? 1
                                  : requires(const T op, X x) { op.formula(x, x); }    ? 2
                                  : requires(const T op, X x) { op.formula(x, x, x); } ? 3
                                                                                       : 0;
  static constexpr bool elementwise = requires { &T::formula; };
  static constexpr bool evaluates = requires { &T::evaluate; };
  static constexpr bool decomposes = requires { &T::decompose; };
  static constexpr bool computes = requires { &T::compute; };
  static constexpr bool reads_file = requires { &T::from_file; };

  static std::string_view name() {
    static const std::string text = qualified(T::op_name, __PRETTY_FUNCTION__);
    return text;
  }

  static constexpr Traits traits() {
    if constexpr (arity > 0)
      return {.min_inputs = arity, .any_rank = true};
    else
      return T::traits;
  }

  explicit Holder(T op)
      : Concept({name(), typeid(T), traits(), elementwise, evaluates, decomposes, computes,
                 reads_file}),
        op(std::move(op)) {}

  FieldList fields() const override {
    FieldList list(T::field_names);
    op.visit_fields([&](const auto&... field) { (list.add(field), ...); });
    return list;
  }

  size_t output_count() const override {
    if constexpr (requires { op.output_count(); })
      return op.output_count();
    else
      return 1;
  }

  std::vector<Type> infer([[maybe_unused]] const Inputs& in) const override {
    if constexpr (elementwise)
      lacks("infer");
    else
      return {op.infer(in)};
  }

  std::vector<Dim> elements([[maybe_unused]] const Inputs& in) const override {
    if constexpr (traits().reads_only_shapes)
      return op.elements(in);
    else
      lacks("elements");
  }

  Expression formula() const override {
    constexpr auto input = Expression::input;
    if constexpr (arity == 1)
      return op.formula(input(0));
    else if constexpr (arity == 2)
      return op.formula(input(0), input(1));
    else if constexpr (arity == 3)
      return op.formula(input(0), input(1), input(2));
    else if constexpr (elementwise)
      return op.formula();
    else
      lacks("formula");
  }

  void evaluate([[maybe_unused]] InTensors in, [[maybe_unused]] OutTensors out) const override {
    if constexpr (evaluates)
      op.evaluate(in, out);
    else
      lacks("evaluate");
  }

  std::vector<Datum> compute([[maybe_unused]] std::span<const Datum> in) const override {
    if constexpr (computes)
      return op.compute(in);
    else
      lacks("compute");
  }

  std::vector<Value> decompose([[maybe_unused]] Builder& builder,
                               [[maybe_unused]] std::span<const Value> in) const override {
    if constexpr (decomposes)
      return {op.decompose(builder, in)};
    else
      lacks("decompose");
  }

  Op with(size_t index, const Field::Content& content) const override {
    T copy = op;
    [[maybe_unused]] size_t position = 0;
    [[maybe_unused]] const auto set = [&]<class F>(F& field) {
      if (position++ != index) return;
      if constexpr (std::is_enum_v<F> && !std::is_same_v<F, DType>)
        field = static_cast<F>(std::get<int64_t>(content));
      else if constexpr (std::is_same_v<F, Op>)
        field = *std::get<std::shared_ptr<const Op>>(content);
      else
        field = std::get<F>(content);
    };
    copy.visit_fields([&](auto&... field) { (set(field), ...); });
    return copy;
  }

  std::vector<Type> takes() const override {
    if constexpr (requires { op.takes(); })
      return op.takes();
    else
      return {};
  }

  std::vector<Tensor> initial_state() const override {
    if constexpr (requires { op.initial_state(); })
      return op.initial_state();
    else
      return {};
  }

  Op from_file([[maybe_unused]] const std::string& path) const override {
    if constexpr (reads_file)
      return T::from_file(path);
    else
      lacks("from_file");
  }

  T op;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
