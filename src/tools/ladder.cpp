#include "tools/ladder.h"

#include <algorithm>
#include <ranges>

namespace whimbrel::tools {

std::vector<Form> Costs::worthwhile() const {
  constexpr double clearly = 0.95;
  std::vector list{Form::f32};
  for (const Form lower : {Form::bf16, Form::by_row, Form::fixed}) {
    if ((*this)[lower].seconds < clearly * (*this)[list.back()].seconds) list.push_back(lower);
  }
  return list;
}

std::vector<Mix> ladder(std::span<const Costs> layers) {
  struct Rung {
    size_t layer;
    Form to;
    double worth;
  };
  std::vector<Rung> rungs;
  Mix mix;
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::vector<Form> forms = layers[i].worthwhile();
    mix.push_back(forms.back());
    for (size_t from = forms.size() - 1; from > 0;) {
      const auto worth_of = [&](size_t to) {
        const Costs::Cost& lower = layers[i][forms[from]];
        const Costs::Cost& higher = layers[i][forms[to]];
        return (lower.drift - higher.drift) / (higher.seconds - lower.seconds);
      };
      // A form that gives less for its time than a more precise one is passed over.
      const size_t to = std::ranges::max(std::views::iota(size_t{0}, from), {}, worth_of);
      rungs.push_back({i, forms[to], worth_of(to)});
      from = to;
    }
  }
  std::ranges::stable_sort(rungs, std::greater(), &Rung::worth);
  std::vector<Mix> mixes{mix};
  for (const Rung& rung : rungs) {
    mix[rung.layer] = rung.to;
    mixes.push_back(mix);
  }
  return mixes;
}

}  // namespace whimbrel::tools
