#pragma once

// Between graphs and .whim files.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/whim/container.h"
#include "whimbrel/graph.h"

namespace whimbrel::whim {

/// Subgraphs and operators within operators nest at most this deep.
inline constexpr int max_nesting = 80;

/// One constant's bytes: in a tensor, or in the file that a reader copied them from.
struct Blob {
  size_t offset = 0;  // in the section of weights
  size_t size = 0;
  Tensor tensor{};
  FilePlace origin{};
};

/// A graph as a file holds it. It keeps no weight alive that can be read from a file again.
struct Portable {
  std::vector<std::byte> graph;
  std::vector<Blob> blobs;
  bool has_custom_operators = false;
};

/// An error if the graph holds a callback.
Portable describe(const Graph& graph);

/// The file that the graph was read from, if it has weights and nothing has changed it since.
std::shared_ptr<File> unchanged_source(const Portable& portable);

struct PackedForm {
  size_t backend = 0;
  uint64_t number = 0;
  Bytes bytes;
};

/// The file's packed weights, or none if they were made under another key.
std::vector<PackedForm> read_packed(const File& file, const std::string& key);

void write(const std::filesystem::path& path, const Portable& portable, const std::string& key = {},
           std::span<const PackedForm> packed = {});

/// The graph's constants lie in the file. `custom` are the caller's own operators.
Graph read(const std::shared_ptr<File>& file, std::span<const Op> custom);

}  // namespace whimbrel::whim
