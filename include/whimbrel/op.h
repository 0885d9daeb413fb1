#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "whimbrel/datum.h"
#include "whimbrel/expression.h"
#include "whimbrel/field.h"
#include "whimbrel/type.h"
#include "whimbrel/value.h"

namespace WHIMBREL_PUBLIC whimbrel {

class Builder;

/// A set of input positions. The last bit stands for every later position too.
struct InputSet {
  uint32_t bits = 0;

  constexpr InputSet() = default;
  constexpr InputSet(std::initializer_list<int> positions) {
    for (const int position : positions) bits |= 1U << position;
  }
  static constexpr InputSet all() {
    InputSet set;
    set.bits = UINT32_MAX;
    return set;
  }
  constexpr bool contains(size_t position) const {
    return (bits >> (position < 31 ? position : 31) & 1) != 0;
  }
};

inline constexpr size_t any_number = SIZE_MAX;

/// What the engine may assume about an operator.
struct Traits {
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
  /// Inputs whose contents decide the output shapes. `infer` sees them when planning.
  InputSet shape_inputs{};
  /// Inputs whose elements are only copied to the output, so that symbolic ones can follow.
  InputSet moved_inputs{};
  /// The output is the first input under another shape, and needs no kernel.
  bool view = false;
  /// Only the shapes of the inputs are read. Such an operator defines `elements`.
  bool reads_only_shapes = false;
  /// `infer` copes with inputs of unknown rank. Otherwise it is not called for them, and the
  /// outputs have unknown rank and the first input's element type.
  bool any_rank = false;
  /// For transforms: the names of all inputs and outputs but those of state, with commas between
  /// them. The first of each is the value that a chain hands on; the others are matched by name.
  std::string_view input_names{};
  std::string_view output_names{};
};

/// What `infer` may know of a node's inputs.
class Inputs {
 public:
  /// A null entry is an optional input that is left out.
  explicit Inputs(std::span<const Descriptor* const> inputs) : inputs_(inputs) {}

  size_t size() const { return inputs_.size(); }
  bool has(size_t index) const { return index < size() && inputs_[index] != nullptr; }
  const Descriptor& descriptor(size_t index) const { return *inputs_[index]; }
  const Type& operator[](size_t index) const { return inputs_[index]->type; }
  /// The first `count` inputs.
  Inputs first(size_t count) const { return Inputs(inputs_.first(count)); }

 private:
  std::span<const Descriptor* const> inputs_;
};

/// The arguments of a reference kernel. The outputs are allocated, in the inferred types.
using InTensors = std::span<const Tensor>;
using OutTensors = std::span<Tensor>;

/// A struct of attributes with a WHIMBREL_OPERATOR line. Either it is elementwise:
///
///     Expression formula(const Expression& x, ...) const;       // up to three inputs
///
/// or it has `static constexpr Traits traits` and
///
///     Type infer(const Inputs&) const;                          // or std::vector<Type>
///
/// and, unless it is a view, one of
///
///     void evaluate(InTensors, OutTensors) const;               // the reference kernel
///     Value decompose(Builder&, std::span<const Value>) const;  // in other operators; or a vector
///     std::vector<Datum> compute(std::span<const Datum>) const; // see `Op::is_dynamic`
///     std::vector<Dim> elements(const Inputs&) const;           // a function of shapes
///
/// With other than one output, it also has `size_t output_count() const`. A transform may have
///
///     std::vector<Type> takes() const;                          // see `Op::takes`
///     std::vector<Tensor> initial_state() const;                // see `Op::initial_state`
///     static T from_file(const std::string& path);
template <class T>
concept Operator = requires { T::op_name; };

/// Any operator, by value.
class Op {
 public:
  Op() = default;
  template <Operator T>
  Op(T op) : self_(adopt(new Holder<T>(std::move(op)))) {}

  /// "Conv", or with the namespace of a transform: "vision.Resize".
  std::string_view name() const { return self_->info.name; }
  const Traits& traits() const { return self_->info.traits; }
  FieldList fields() const { return self_->fields(); }
  /// A copy with one attribute changed. `content` is of the kind that `fields` shows for it.
  Op with(std::string_view field, Field::Content content) const;
  size_t output_count() const { return self_->output_count(); }

  /// The attributes, if the operator is a T; otherwise null.
  template <Operator T>
  const T* as() const {
    return self_ && self_->info.type == typeid(T) ? &static_cast<const Holder<T>&>(*self_).op
                                                  : nullptr;
  }
  template <Operator T>
  bool is() const {
    return as<T>() != nullptr;
  }

  bool is_elementwise() const { return self_->info.elementwise; }
  bool has_decomposition() const { return self_->info.decomposes; }
  /// Whether `evaluate` works.
  bool has_reference_kernel() const;
  /// Whether it makes its own outputs on the host, in `compute`: because their shapes depend on
  /// data, or because it handles sequences, optionals or strings.
  bool is_dynamic() const { return self_->info.computes; }

  /// Validates the inputs, and gives all that can be known of the outputs.
  std::vector<Descriptor> infer(const Inputs& in) const;
  Expression formula() const { return self_->formula(); }
  void evaluate(InTensors in, OutTensors out) const;
  std::vector<Datum> compute(std::span<const Datum> in) const { return self_->compute(in); }
  std::vector<Value> decompose(Builder& builder, std::span<const Value> in) const {
    return self_->decompose(builder, in);
  }

  /// The most general types of a transform's inputs. Empty if it does not say.
  std::vector<Type> takes() const { return self_->takes(); }
  /// One tensor for each input and output, after the named ones, that carries a stream's state.
  std::vector<Tensor> initial_state() const { return self_->initial_state(); }
  bool is_built_from_file() const { return self_->info.reads_file; }
  /// An operator of the same type, whose attributes come from a file such as a vocabulary.
  Op from_file(const std::string& path) const { return self_->from_file(path); }

  std::vector<Subgraph> subgraphs() const;
  /// A copy with `change` applied to each subgraph.
  Op map_subgraphs(const std::function<Subgraph(const Subgraph&)>& change) const;

 private:
  struct Info {
    std::string_view name;
    const std::type_info& type;
    Traits traits;
    bool elementwise, evaluates, decomposes, computes, reads_file;
  };

  struct Concept {
    explicit Concept(const Info& info) : info(info) {}
    virtual ~Concept();
    virtual FieldList fields() const = 0;
    virtual size_t output_count() const = 0;
    virtual std::vector<Type> infer(const Inputs& in) const = 0;
    virtual std::vector<Dim> elements(const Inputs& in) const = 0;
    virtual Expression formula() const = 0;
    virtual void evaluate(InTensors in, OutTensors out) const = 0;
    virtual std::vector<Datum> compute(std::span<const Datum> in) const = 0;
    virtual std::vector<Value> decompose(Builder& builder, std::span<const Value> in) const = 0;
    virtual Op with(size_t field, const Field::Content& content) const = 0;
    virtual std::vector<Type> takes() const = 0;
    virtual std::vector<Tensor> initial_state() const = 0;
    virtual Op from_file(const std::string& path) const = 0;
    [[noreturn]] void lacks(std::string_view member) const;

    Info info;
  };

  template <class T>
  struct Holder;

  /// `name`, behind the namespace that `signature` shows for it if that is one of transforms.
  static std::string qualified(std::string_view name, std::string_view signature);
  static std::shared_ptr<const Concept> adopt(const Concept* self);
  std::vector<Type> infer_types(const Inputs& in) const;

  std::shared_ptr<const Concept> self_;
};

/// "Conv(strides=[2,2], ...)". Equal for equal operators without subgraphs.
std::string to_string(const Op& op);

/// Applies an operator to constants with its reference kernel.
std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& inputs);

}  // namespace WHIMBREL_PUBLIC whimbrel

#include "whimbrel/op_holder.h"
