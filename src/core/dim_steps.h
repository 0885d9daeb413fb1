#pragma once

// A Dim as steps of a stack machine, which is how files hold one.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/dim.h"

namespace whimbrel {

struct DimStep {
  /// The first three push a value, and the others combine the last two. Files hold these numbers.
  enum class Action : uint8_t {
    constant,
    symbol,
    unknown,
    add,
    multiply,
    divide,
    minimum,
    broadcast
  };

  Action action;
  int64_t number = 0;
  std::string name{};
};

std::vector<DimStep> steps_of(const Dim& dim);
/// An error unless the steps leave exactly one value.
Dim dim_from(std::span<const DimStep> steps);

}  // namespace whimbrel
