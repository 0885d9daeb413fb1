#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace whimbrel::cli {

/// A bar on the last line of the terminal, if errors go to one and there are several items.
class Progress {
 public:
  explicit Progress(size_t total, std::string label = {});
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { hide(); }

  /// Counts one more item, and draws the bar.
  void advance();
  /// Clears its line, so that something else can be printed.
  void hide() const;

 private:
  size_t total_;
  std::string label_;
  size_t done_ = 0;
  bool is_shown_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace whimbrel::cli
