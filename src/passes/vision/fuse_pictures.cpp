// Crops and resizes become one Reframe, and a Decode before that decodes only what it reads. No
// pixel changes, unless the Decode is `scaled`.

#include <algorithm>
#include <optional>

#include "ops/vision/color.h"
#include "ops/vision/framing.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel {
namespace {

using vision::Reframe;

bool ends_with_scaling(const Reframe& op) { return op.window.empty() && op.margins.empty(); }

std::optional<Reframe> joined(Reframe first, Reframe second) {
  if (!ends_with_scaling(first) || first.within) return std::nullopt;
  if (first.size.empty() && second.region.empty()) {
    second.region = first.region;
    return second;
  }
  if (!second.size.empty() || (!second.region.empty() && !ends_with_scaling(second))) {
    return std::nullopt;
  }
  first.window = second.region.empty() ? second.window : second.region;
  first.round_down = second.round_down;
  first.margins = second.margins;
  first.fill = second.region.empty() ? second.fill : std::vector<int64_t>{};
  return first;
}

// Reordering channels can wait until the picture is small.
bool commutes(const vision::ConvertColor& convert, const Reframe& reframe) {
  const vision::ChannelMap map(convert);
  return !map.is_luma && reframe.fill.size() <= 1 &&
         std::ranges::count(map.sources, vision::ChannelMap::opaque) == 0;
}

Value add_fused(Builder& builder, Reframe reframe, Value picture) {
  // One conversion is all that real chains have, and passing any number would take quadratic time.
  const auto* convert = produced_by<vision::ConvertColor>(picture);
  const bool converts_later =
      convert != nullptr && picture.sole_consumer() && commutes(*convert, reframe);
  if (converts_later) picture = picture.producer().input(0);
  if (const auto* first = produced_by<Reframe>(picture);
      first != nullptr && picture.sole_consumer() && !picture.producer().input(1)) {
    if (const auto both = joined(*first, reframe)) {
      reframe = *both;
      picture = picture.producer().input(0);
    }
  }
  const Value reframed = builder.add(reframe, {picture});
  return converts_later ? builder.add(*convert, {reframed}) : reframed;
}

Value fuse_geometry(Builder& builder, Node node) {
  if (node.op().is<Reframe>()) return {};
  const std::optional<Reframe> reframe = vision::as_reframe(node.op());
  return reframe ? add_fused(builder, *reframe, node.input(0)) : Value();
}

Value fuse_decoding(Builder& builder, Node node) {
  if (!node.op().is<Reframe>() || node.input(1)) return {};
  const Value picture = node.input(0);
  const auto* decode = produced_by<vision::Decode>(picture);
  if (decode == nullptr || !picture.sole_consumer()) return {};
  const Node part = Builder(builder.graph(), picture.producer())
                        .add_node(vision::DecodePart{node.op(), decode->scaled, decode->upright},
                                  {picture.producer().input(0)});
  return builder.add(node.op(), {part.output(0), part.output(1)});
}

}  // namespace

bool fuse_pictures(Graph& graph) {
  const bool fused_geometry = rewrite_nodes(graph, fuse_geometry);
  return rewrite_nodes(graph, fuse_decoding) || fused_geometry;
}

}  // namespace whimbrel
