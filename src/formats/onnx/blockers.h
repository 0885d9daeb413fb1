#pragma once

#include <string>

#include "formats/onnx/proto.h"
#include "whimbrel/error.h"

namespace whimbrel::onnx {

/// Collects what keeps a model from loading, so that one error names it all.
class Blockers {
 public:
  bool empty() const { return message_.empty(); }
  void add(const Error& error);
  /// Adds the operators that have no translator, each with its nodes.
  void add_unsupported_operators(const GraphProto& graph);
  /// Throws them, if there are any, with the code of the first.
  void raise() const;

 private:
  ErrorCode code_ = ErrorCode::unsupported;
  std::string message_;
};

/// Whether the node has a translator, and so does each node in its subgraphs.
bool is_supported(const NodeProto& node);

}  // namespace whimbrel::onnx
