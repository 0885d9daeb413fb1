#include "whimbrel/operators.h"

#include "operator_table.h"

namespace whimbrel {

std::vector<Op> operators() { return {WHIMBREL_ALL_OPERATORS}; }

}  // namespace whimbrel
