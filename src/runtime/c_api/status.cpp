#include <array>
#include <new>

#include "runtime/c_api/handles.h"
#include "whimbrel/version.h"

namespace whimbrel::c_api {
namespace {

thread_local std::string message;

whimbrel_status record(whimbrel_status status, const char* cause) noexcept {
  try {
    message = cause;
  } catch (const std::bad_alloc&) {
    message = "out of memory";  // short enough to need none
  }
  return status;
}

}  // namespace

whimbrel_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    constexpr std::array statuses{WHIMBREL_INVALID, WHIMBREL_UNSUPPORTED, WHIMBREL_IO,
                                  WHIMBREL_LIMIT};
    return record(statuses[static_cast<size_t>(error.code())], error.what());
  } catch (const std::bad_alloc&) {
    return record(WHIMBREL_LIMIT, "out of memory");
  } catch (const std::exception& error) {
    return record(WHIMBREL_INTERNAL, error.what());
  } catch (...) {
    return record(WHIMBREL_INTERNAL, "an unknown exception");
  }
}

}  // namespace whimbrel::c_api

const char* whimbrel_last_error() { return whimbrel::c_api::message.c_str(); }

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole literal
const char* whimbrel_version() { return whimbrel::version.data(); }
