#pragma once

// What a translator sees of a TFLite operator.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/node_translation.h"
#include "formats/tflite/scope.h"
#include "formats/tflite/types.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/quantized.h"

namespace whimbrel::tflite {

using schema::Activation;

class Translation : public NodeTranslation {
 public:
  Translation(const schema::Operator& op, Scope& scope);

  /// Runs the operator's translator, and defines its outputs.
  void run();

  const schema::Operator& op() const { return op_; }
  Scope& scope() const { return scope_; }

  /// All defaults if the operator has none.
  template <class Options>
  const Options& options() const {
    return *static_cast<const Options*>(options_of(schema::OptionsTraits<Options>::enum_value));
  }
  /// The bytes that a custom operator has in their place.
  Bytes custom_options() const;

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index] != -1; }
  const schema::Tensor& input_tensor(size_t index) const;
  const schema::Tensor& output_tensor(size_t index = 0) const;
  /// One of the tensors that only carry the scales of an operator's inner results.
  const schema::Tensor& intermediate_tensor(size_t index) const;
  DType output_dtype(size_t index = 0) const { return dtype_of(output_tensor(index)); }

  Value input(size_t index);
  /// No value if it is left out.
  Value optional_input(size_t index) { return has_input(index) ? input(index) : Value(); }
  /// All of them, which must be at least one.
  std::vector<Value> inputs();
  /// An input with its quantisation, if it has 8 or 16 bits. No value if it is left out.
  QuantizedValue operand(size_t index);
  /// Input 0 as if it had the output's quantisation. LiteRT's pools and resizes take it so.
  QuantizedValue operand_like_output();
  /// An input as the real numbers that it stands for.
  Value real_input(size_t index);
  /// An input in the output's type and quantisation.
  Value input_like_output(size_t index);
  /// Gives an input that is a variable tensor its next value.
  void update(size_t index, Value value) { scope_.update(position_of(index), value); }

  /// Nothing unless the output is quantised, with 8 or 16 bits.
  std::optional<QuantizedResult> quantized_result(Activation activation = Activation::none) const;

  /// Output 0, as a float operator on what the operands stand for, and a fused activation.
  Value compute(const Op& op, const std::vector<QuantizedValue>& operands,
                Activation activation = Activation::none);
  /// Output 0, from the real numbers that it is to stand for.
  Value from_real(Value real, Activation activation = Activation::none);

  /// Constant integers stay constants, which quantised operators need of their weights.
  Value transposed(Value x, const std::vector<int64_t>& perm);

 private:
  int64_t position_of(size_t input) const;
  const void* options_of(schema::Options type) const;
  void require_quantized(const std::vector<QuantizedValue>& operands) const;
  void refuse_complex_numbers() const;

  const schema::Operator& op_;
  Scope& scope_;
  std::vector<int64_t> inputs_;
  std::vector<int64_t> outputs_;
};

/// The one number in a constant input.
int64_t axis_in(Value input);

/// Nothing if it does more than to clamp.
std::optional<Clip> bounds_of(Activation activation);

/// A fused activation, on real numbers.
Value activate(NodeTranslation& t, Value x, Activation activation);

struct Translator {
  std::string_view name;
  Results (*translate)(Translation&);
};

/// For an operator that has no options and takes the inputs as they are.
template <Operator T>
Results direct(Translation& t) {
  return t.add(T{}, t.inputs());
}

std::span<const Translator> control_translators();
std::span<const Translator> elementwise_translators();
std::span<const Translator> indexing_translators();
std::span<const Translator> products_translators();
std::span<const Translator> recurrent_translators();
std::span<const Translator> reductions_translators();
std::span<const Translator> shape_translators();
std::span<const Translator> signal_translators();
std::span<const Translator> slices_translators();
std::span<const Translator> spatial_translators();

/// Of the operators that are not built in.
std::span<const Translator> custom_translators();

/// That of its first output, since operators have no names of their own.
std::string node_name(const File& file, const schema::Subgraph& subgraph,
                      const schema::Operator& op);

/// Null if the operator is not supported.
const Translator* find_translator(const File& file, const schema::Operator& op);

}  // namespace whimbrel::tflite
