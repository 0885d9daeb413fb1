#include "progress.h"

#include <cstdio>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

namespace whimbrel::cli {

Progress::Progress(size_t total, std::string label)
    : total_(total), label_(std::move(label)), is_shown_(total > 1 && isatty(STDERR_FILENO) != 0) {}

void Progress::advance() {
  ++done_;
  if (!is_shown_) return;
  constexpr size_t width = 30;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  const double rate = static_cast<double>(done_) / elapsed.count();
  fmt::print(stderr, "\r{}[{:<{}}] {}/{}  {:.1f}/s  {:.0f} s left\x1b[K", label_,
             std::string(width * done_ / total_, '#'), width, done_, total_, rate,
             static_cast<double>(total_ - done_) / rate);
}

void Progress::hide() const {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
}

}  // namespace whimbrel::cli
