#include "whimbrel/error.h"

#include "core/check.h"

namespace whimbrel {

Error::Error(ErrorCode code, const std::string& message) : runtime_error(message), code_(code) {}

Error::~Error() = default;

void raise(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

Error located(const Error& error, std::string_view place) {
  if (place.empty()) return error;
  return {error.code(), fmt::format("{}: {}", place, error.what())};
}

}  // namespace whimbrel
