#include "ops/cases.h"

namespace whimbrel::test {

std::vector<Topic> layer_topics() { return {}; }

}  // namespace whimbrel::test
