#pragma once

// The table that every back end must answer like the reference kernels.

#include <string>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel::test {

struct Case {
  Op op;
  /// No tensor stands for an optional input that is left out.
  std::vector<Datum> inputs;
  /// Holds each element to the promise on accuracy, so that large ones cannot hide the others.
  bool by_element = false;
};

using Cases = std::vector<Case>;

/// Random numbers, different for each call, and the same for the same calls.
class Sampler {
 public:
  Tensor operator()(const Extents& shape, double low = -1, double high = 1,
                    DType dtype = DType::f32);

 private:
  uint32_t seed_ = 0;
};

/// A part of the table, which is one test.
struct Topic {
  std::string name;
  void (*add_cases)(Cases& cases, Sampler& random);
};

void elementwise_cases(Cases& cases, Sampler& random);
void movement_cases(Cases& cases, Sampler& random);
void ranking_cases(Cases& cases, Sampler& random);
void short_row_cases(Cases& cases, Sampler& random);
void sampling_cases(Cases& cases, Sampler& random);
void vector_product_cases(Cases& cases, Sampler& random);

/// Operators that back ends tune for each instruction set.
std::vector<Topic> kernel_topics();
/// Those on quantised numbers, which are tuned too.
std::vector<Topic> integer_topics();
/// Layers of networks beyond those, and loops.
std::vector<Topic> layer_topics();
/// Layers that are compositions of others.
void composed_cases(Cases& cases, Sampler& random);
void box_cases(Cases& cases, Sampler& random);
void fixed_point_cases(Cases& cases, Sampler& random);
void lstm_cases(Cases& cases, Sampler& random);
void fourier_cases(Cases& cases, Sampler& random);
/// The transforms of sound and text.
void signal_cases(Cases& cases, Sampler& random);
/// Searching, scattering, signals and sequences.
std::vector<Topic> tensor_topics();
/// Transforms that are not of pictures, sound or text.
std::vector<Topic> transform_topics();
/// Transforms of pictures. They are among the general ones.
std::vector<Topic> vision_topics();
/// The others.
std::vector<Topic> general_topics();

}  // namespace whimbrel::test
