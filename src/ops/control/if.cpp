#include "core/check.h"
#include "ops/checks.h"
#include "ops/control/fits.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/control.h"

namespace whimbrel {
namespace {

void check_branch(const Subgraph& branch, std::string_view name, const Inputs& in) {
  require(branch != nullptr, "the {} branch is missing", name);
  require(branch->inputs().size() == in.size() - 1,
          "the {} branch takes {} inputs, but {} follow the condition", name,
          branch->inputs().size(), in.size() - 1);
  for (size_t i = 1; i < in.size(); ++i) {
    const Type& declared = branch->inputs()[i - 1].type();
    require(may_fit(in[i], declared), "the {} branch expects input {} to be {}, but found {}", name,
            i, declared, in[i]);
  }
}

}  // namespace

size_t If::output_count() const { return then_branch ? then_branch->outputs().size() : 0; }

std::vector<Type> If::infer(const Inputs& in) const {
  require(in[0].dtype == DType::boolean, "expected a boolean condition, but found {}", in[0]);
  require_one_element(in[0], "a condition");
  check_branch(then_branch, "then", in);
  check_branch(else_branch, "else", in);
  require(else_branch->outputs().size() == output_count(),
          "the then branch has {} outputs, but the else branch has {}", output_count(),
          else_branch->outputs().size());

  std::vector<Type> types;
  for (size_t i = 0; i < output_count(); ++i) {
    const Type& yes = then_branch->outputs()[i].value.type();
    const Type& no = else_branch->outputs()[i].value.type();
    require(yes.dtype == no.dtype && yes.kind == no.kind,
            "output {} is {} in the then branch, but {} in the else branch", i, yes, no);
    types.push_back(
        {yes.dtype, either(yes.shape, no.shape), yes.kind, yes.optional || no.optional});
  }
  return types;
}

}  // namespace whimbrel
