#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

enum class ErrorCode : uint8_t {
  invalid,      ///< The model, file or argument is wrong.
  unsupported,  ///< It is valid, but Whimbrel cannot do it.
  io,           ///< A file could not be opened, read or written.
  limit,        ///< It is larger than a stated limit, or than memory.
};

/// Every failure of the library. The message names the file or node, and the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  ~Error() override;

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
