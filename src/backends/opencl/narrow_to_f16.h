#pragma once

#include <string>

#include "whimbrel/graph.h"

namespace whimbrel::opencl {

/// Gives the products of this back end f16 factors, and keeps what follows from their results in
/// f16 too. Only memory is narrowed: formulas and sums stay in f32. So do values that no product
/// has touched, such as masks and positions, and those that leave the back end.
void narrow_to_f16(Graph& graph, const std::string& backend);

}  // namespace whimbrel::opencl
