#include "ops/cases.h"

namespace whimbrel::test {

std::vector<Topic> tensor_topics() { return {}; }

}  // namespace whimbrel::test
