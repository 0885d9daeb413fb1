#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/kernels/integer/integer_kernels.h"
#include "graph/instructions.h"

namespace whimbrel::cpu {

/// How to make a kernel's Epilogue from the inputs of a node.
class EpilogueRecipe {
 public:
  /// For a Conv or a MatMul, on floats or integers, alone or in a WithEpilogue. Nothing if the
  /// kernels cannot do it.
  static std::optional<EpilogueRecipe> of(const Operation& operation);

  /// Makes sure that concrete shapes bear out the symbolic ones, before a kernel relies on that.
  void check(const Operation& operation) const;

  /// `columns` is the extent of the output's last axis.
  Epilogue bind(const Call& call, int64_t columns) const;

  IntegerEpilogue bind_integer(const Kernels& kernels, const Call& call, int64_t columns) const;

  /// Set if integer sums become bytes. Their scales are then constant.
  const std::optional<Narrowing>& narrowing() const { return narrowing_; }
  bool keeps_sums() const { return !converts_sums_; }
  Tensor constant_scales(const Inputs& in) const;

  /// The input that the output may overwrite.
  InputSet overwritable() const;

 private:
  /// How an input spreads over the output, seen as a matrix.
  enum class Spread : uint8_t { each_element, each_column, each_row, one_for_all };
  struct Extra {
    size_t input;
    Spread spread;
  };

  static std::optional<Spread> spread_of(const Shape& operand, const Shape& output);
  bool split(const Operation& operation, const Expression& expression);

  std::optional<size_t> split_scale(std::span<const Instruction> list, size_t sums);
  bool split_narrowing(const Operation& operation, std::span<const Instruction> list,
                       size_t scaled);

  bool converts_sums_ = false;
  std::optional<size_t> scales_;
  float scale_ = 1;
  std::optional<size_t> row_scales_;
  std::optional<Narrowing> narrowing_;
  std::optional<size_t> bias_;
  std::optional<size_t> residual_;
  std::optional<float> low_;
  std::optional<float> high_;
  std::optional<TileProgram> program_;
  std::vector<Extra> extras_;  // the expression's inputs after the first
};

/// The operation without its epilogue, if it has one.
Operation main_operation(const Operation& operation);

}  // namespace whimbrel::cpu
