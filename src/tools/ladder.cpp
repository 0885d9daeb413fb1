#include "tools/ladder.h"

#include <algorithm>

namespace whimbrel::tools {

std::vector<Precision> Costs::worthwhile() const {
  constexpr double clearly = 0.95;
  std::vector list{Precision::f32};
  for (const Precision lower : {Precision::bf16, Precision::int8}) {
    if ((*this)[lower].seconds < clearly * (*this)[list.back()].seconds) list.push_back(lower);
  }
  return list;
}

std::vector<Mix> ladder(std::span<const Costs> layers) {
  struct Rung {
    size_t layer;
    Precision to;
    double worth;
  };
  std::vector<Rung> rungs;
  Mix mix;
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::vector<Precision> forms = layers[i].worthwhile();
    mix.push_back(forms.back());
    double worth = INFINITY;
    for (size_t step = forms.size() - 1; step > 0; --step) {
      const Costs::Cost& from = layers[i][forms[step]];
      const Costs::Cost& to = layers[i][forms[step - 1]];
      worth = std::min(worth, (from.drift - to.drift) / (to.seconds - from.seconds));
      rungs.push_back({i, forms[step - 1], worth});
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
