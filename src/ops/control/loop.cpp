#include "whimbrel/ops/loop.h"

#include "core/check.h"
#include "ops/checks.h"
#include "ops/control/fits.h"
#include "whimbrel/graph.h"

namespace whimbrel {
namespace {

void check_fits(const Type& given, const Graph& body, size_t input) {
  const Type& declared = body.inputs()[input].type();
  require(may_fit(given, declared), "the body expects input {} to be {}, but would be given {}",
          input, declared, given);
}

bool is_true(const Tensor& condition) { return condition && condition.integer_at(0) != 0; }

Dim rounds_of(const Graph& body, const Inputs& in) {
  const std::optional<std::vector<Dim>> limit = in.descriptor(0).integers();
  const bool never_stops_early =
      is_true(in.descriptor(1).constant) && is_true(body.outputs()[0].value.constant());
  return limit && never_stops_early ? max(limit->front(), 0) : Dim::unknown();
}

}  // namespace

size_t Loop::output_count() const {
  return body && !body->outputs().empty() ? body->outputs().size() - 1 : 0;
}

std::vector<Type> Loop::infer(const Inputs& in) const {
  require(body != nullptr, "the body is missing");
  require(body->inputs().size() == in.size() - 1, "the body takes {} inputs, but would be given {}",
          body->inputs().size(), in.size() - 1);
  require(
      carried >= 0 && carried < std::ssize(body->inputs()) && carried < std::ssize(body->outputs()),
      "a body with {} inputs and {} outputs cannot carry {} values", body->inputs().size(),
      body->outputs().size(), carried);
  require_integer(in[0], "a number of rounds");
  require_one_element(in[0], "a number of rounds");
  for (const Type& condition : {in[1], body->outputs()[0].value.type()}) {
    require(condition.dtype == DType::boolean, "expected a boolean condition, but found {}",
            condition);
    require_one_element(condition, "a condition");
  }
  check_fits({DType::i64}, *body, 0);
  for (size_t i = 2; i < in.size(); ++i) check_fits(in[i], *body, i - 1);

  std::vector<Type> types;
  for (size_t i = 1; i < body->outputs().size(); ++i) {
    Type type = body->outputs()[i].value.type();
    if (i <= static_cast<size_t>(carried)) {
      check_fits(type, *body, i);
      type.shape = either(type.shape, in[i + 1].shape);
    } else {
      require(type.is_tensor(), "only tensors can be collected, but output {} is {}", i, type);
      require(!stacks || type.dtype != DType::string,
              "strings can be collected only as a sequence, but output {} is {}", i, type);
      std::vector<Dim> dims{rounds_of(*body, in)};
      dims.insert(dims.end(), type.shape.begin(), type.shape.end());
      if (!stacks) type.kind = Kind::sequence;
      if (stacks && type.shape.is_ranked()) type.shape = dims;
    }
    types.push_back(std::move(type));
  }
  return types;
}

}  // namespace whimbrel
