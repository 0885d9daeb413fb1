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
    for (size_t from = forms.size() - 1; from > 0;) {
      const auto worth_of = [&](size_t to) {
        const Costs::Cost& lower = layers[i][forms[from]];
        const Costs::Cost& higher = layers[i][forms[to]];
        return (lower.drift - higher.drift) / (higher.seconds - lower.seconds);
      };
      // A precision that gives less for its time than the next one is passed over.
      const size_t to = worth_of(from - 1) > worth_of(0) ? from - 1 : 0;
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
