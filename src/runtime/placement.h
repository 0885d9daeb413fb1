#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backends/backend.h"

namespace whimbrel {

using Backends = std::span<const std::shared_ptr<Backend>>;

/// Where the runtime's own work is placed: decoding, control flow and shape arithmetic.
inline constexpr std::string_view host_name = "host";

/// Why nodes are where they are. It goes by names, which a back end's rewrites keep.
class Reasons {
 public:
  void add(Node node, std::string reason) {
    reasons_.insert_or_assign({node.name(), node.backend()}, std::move(reason));
  }
  std::string of(Node node) const;

 private:
  std::map<std::pair<std::string, std::string>, std::string> reasons_;
};

/// Null if none has this name.
Backend* find_backend(Backends backends, std::string_view name);

/// As `refusal_of`, but any back end takes a view, since the runtime does that work.
std::optional<std::string> refusal(const Backend& backend, Node node);

/// Gives each node to the back end that it is hinted to, or else to the first that takes it, and
/// decomposes those that none takes. Then lets each back end rewrite its nodes.
Reasons place(Graph& graph, Backends backends);

/// Moves each small group of cheap nodes that lies between nodes of one other back end over to that
/// one, if this saves copies. `is_hinted` goes by the nodes' ids; such nodes stay.
void join_islands(Graph& graph, Backends backends, const std::vector<bool>& is_hinted,
                  Reasons& reasons);

}  // namespace whimbrel
