#pragma once

#include <string>

namespace whimbrel::cli {

/// The end of a command's --help, or of the program's for "whimbrel".
std::string examples_for(const std::string& command);

}  // namespace whimbrel::cli
