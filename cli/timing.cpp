#include "timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "inputs.h"
#include "items.h"
#include "print.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/suggestion.h"

namespace whimbrel::cli {
namespace {

constexpr size_t least_runs = 10;
constexpr double least_seconds = 1;

Extents made_up_shape(const Port& port, const Arguments& arguments,
                      std::set<std::string>& symbols) {
  if (!port.type.shape.is_ranked() || port.type.kind != Kind::tensor) {
    fail("cannot make up input \"{}\", which is {}", port.name, to_string(port.type));
  }
  const auto lookup = [&](const std::string& symbol) {
    symbols.insert(symbol);
    return arguments.dims.contains(symbol) ? arguments.dims.at(symbol) : 1;
  };
  Extents shape;
  for (const Dim& dim : port.type.shape) {
    shape.push_back(dim.is_unknown() ? 1 : dim.substitute(lookup).value());
  }
  return shape;
}

// Floats are random, from 0 to 1. Integers may be indices, so they are 0, except in masks.
Tensor make_up(const Port& port, const Extents& shape) {
  if (port.type.dtype == DType::string) return {DType::string, shape};
  Tensor numbers(DType::f32, shape);
  if (is_float(port.type.dtype)) {
    std::ranges::generate(numbers.values<float>(), [random = std::minstd_rand()]() mutable {
      return std::uniform_real_distribution<float>()(random);
    });
  } else {
    std::ranges::fill(numbers.values<float>(), port.name.find("mask") != std::string::npos);
  }
  return evaluate(Cast{port.type.dtype}, {numbers})[0];
}

}  // namespace

std::vector<NamedInput> timing_inputs(const Arguments& arguments, const Model& model) {
  std::vector<NamedInput> inputs;
  const auto add = [&](const std::string& name, const std::string& file) {
    inputs.push_back({name, Item{file}.read(dtype_of(model, name))});
  };
  for (const auto& [name, file] : arguments.inputs) add(name, file);
  for (const std::string& file : arguments.files) add(open_input(arguments, model), file);
  if (arguments.pre && inputs.empty())
    fail("--pre needs a picture, sound or text: name one after MODEL");
  std::set<std::string> symbols;
  const size_t given = inputs.size();
  for (const Port& port : model.inputs()) {
    if (std::ranges::count(std::span(inputs).first(given), port.name, &NamedInput::name) > 0)
      continue;
    inputs.push_back({port.name, make_up(port, made_up_shape(port, arguments, symbols))});
  }
  for (const auto& [name, size] : arguments.dims) {
    if (symbols.contains(name)) continue;
    fail("--dim {}: the inputs to make up have no such axis{}, only [{}]", name,
         suggestion(name, symbols, std::identity()), fmt::to_string(fmt::join(symbols, ", ")));
  }
  return inputs;
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> repeat(const Arguments& arguments, const std::function<void()>& work) {
  const size_t runs = arguments.runs.value_or(least_runs);
  std::vector<double> samples;
  for (double left = arguments.runs ? 0 : least_seconds; left > 0 || samples.size() < runs;) {
    left -= samples.emplace_back(seconds_of(work));
  }
  return samples;
}

double quantile(std::vector<double> samples, double fraction) {
  const auto position = samples.begin() + std::lround(fraction * (std::ssize(samples) - 1));
  std::ranges::nth_element(samples, position);
  return *position;
}

}  // namespace whimbrel::cli
