#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "whimbrel/compare.h"
#include "whimbrel/model.h"

namespace whimbrel::cli {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_usage = 2;

/// The flags of all subcommands.
struct Arguments {
  std::string model;
  std::string signature;
  Options options;
  std::optional<std::string> pre;
  bool json = false;

  // These apply to the file's own inputs, before any transform is put in front of them.
  std::map<std::string, int64_t> shapes;
  std::map<std::string, std::string> constants;  ///< A number or a file for each name.
  std::map<std::string, std::string> state;

  std::vector<std::string> files;
  std::map<std::string, std::string> inputs;  ///< The file for each name.

  std::vector<std::string> texts;
  bool json_lines = false;  ///< For a folder.

  std::optional<std::string> post;
  std::vector<std::string> from;
  std::optional<double> threshold;
  std::optional<std::string> labels;
  int label_offset = 0;
  std::optional<int> top;
  std::optional<std::string> output_folder;

  std::map<std::string, int64_t> dims;
  std::optional<int> runs;
  std::optional<std::string> trace;
  std::optional<std::string> html;

  std::optional<std::string> compiled_file;
  bool portable = false;

  bool dot = false;
  bool optimized = false;

  std::vector<std::string> against;
  std::string against_precision = "f32";
  Criteria criteria;
  std::optional<std::string> truth;

  std::optional<std::string> held_out;
  std::vector<std::string> precisions;
};

// Each gives the exit status.
int run(const Arguments& arguments);
int transform(const Arguments& arguments);
int inspect(const Arguments& arguments);
int bench(const Arguments& arguments);
int profile(const Arguments& arguments);
int compare(const Arguments& arguments);
int compare_answers(const Arguments& arguments);
int quantize_to_file(const Arguments& arguments);
int compile_to_file(const Arguments& arguments);
int devices(const Arguments& arguments);

}  // namespace whimbrel::cli
