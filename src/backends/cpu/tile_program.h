#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "backends/cpu/kernels/kernels.h"
#include "graph/instructions.h"

namespace whimbrel::cpu {

Opcode opcode_of(Primitive primitive);
std::optional<Storage> storage_of(DType dtype);

/// Compiles typed instructions for the elementwise kernel. Nothing if they compute in other than
/// f32 and bool (other types may come in and go out), or need more registers than it has. The
/// result of instruction `given`, if that is set, is not computed but read from operand 0.
std::optional<TileProgram> compile_tile_program(std::span<const Instruction> instructions,
                                                std::optional<size_t> given = std::nullopt);

/// The same for instructions on integers and booleans alone.
std::optional<WholeProgram> compile_whole_program(std::span<const Instruction> instructions,
                                                  size_t operand_count);

}  // namespace whimbrel::cpu
