// Parses the command line. CLI11 is slow to compile, so no other file includes it.

#include <cstdio>
#include <exception>
#include <iostream>
#include <optional>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "print.h"
#include "usage.h"
#include "whimbrel/chain.h"
#include "whimbrel/limits.h"
#include "whimbrel/suggestion.h"
#include "whimbrel/version.h"

namespace whimbrel::cli {
namespace {

constexpr const char* spec_help =
    "A preset such as imagenet, a preprocessor_config.json, a tokenizer.json, or a chain: "
    "\"decode | resize 256 | center_crop 224 | to_tensor\"";

// A flag that is given once for each NAME=VALUE.
template <class T>
void add_pairs(CLI::App& command, const std::string& flag, std::map<std::string, T>& pairs,
               const std::string& form, const std::string& help) {
  const auto store = [&pairs, form](const std::string& item) {
    const size_t equals = item.find('=');
    T value{};
    if (equals == std::string::npos || !CLI::detail::lexical_cast(item.substr(equals + 1), value) ||
        value < T{}) {
      throw CLI::ValidationError("expected " + form + ", but found " + item);
    }
    if (!pairs.emplace(item.substr(0, equals), value).second) {
      throw CLI::ValidationError(item.substr(0, equals) + " is given twice");
    }
  };
  command.add_option(flag)->description(help)->type_name(form)->take_all()->each(store);
}

// What is wrong with a file that a chain names is a failure, not wrong usage.
std::string check_chain(const std::string& spec) {
  const std::string lower = CLI::detail::to_lower(spec);
  if (lower.find(".json") != lower.npos || lower.find(".txt") != lower.npos) return {};
  try {
    parse_chain(spec);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

CLI::Validator at_least(int least) { return CLI::Range(least, INT32_MAX).description(""); }

CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& list,
                      const std::string& help) {
  return command.add_option(flag, list, help)
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_precision(CLI::App& command, const std::string& flag, std::string& precision) {
  command.add_option(flag, precision, "Default: f32")->check(CLI::IsMember({"f32", "bf16", "f16"}));
}

// It holds as soon as it is parsed, since checking a chain may already meet a limit.
void add_limit_flag(CLI::App& command) {
  const auto set = [](const std::string& item) {
    const size_t equals = item.find('=');
    int64_t value = 0;
    if (equals == std::string::npos || !CLI::detail::lexical_cast(item.substr(equals + 1), value)) {
      throw CLI::ValidationError("expected NAME=NUMBER, but found " + item);
    }
    try {
      set_limit(item.substr(0, equals), value);
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  };
  command.add_option("--limit")
      ->description("Change a limit, such as memory_bytes, pixels or milliseconds")
      ->type_name("NAME=NUMBER")
      ->take_all()
      ->trigger_on_parse()
      ->each(set);
}

void add_engine_flags(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  add_list(command, "--backend", options.backends, "In order of preference (default: cpu)");
  command.add_option("--plugin", options.plugins, "A library with one more back end")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_option("--threads", options.threads, "Default: as many as the process may use")
      ->check(at_least(0));
  add_limit_flag(command);
  command.add_flag("--json", arguments.json, "Print JSON");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, help);
  Options& options = arguments.options;
  command.add_option("MODEL", arguments.model, "An ONNX, TFLite or .whim file")
      ->required()
      ->type_name("");
  command.add_option("--pre", arguments.pre, spec_help)->type_name("SPEC")->check(check_chain);
  command.add_option("--signature", arguments.signature, "An entry point of a TFLite model")
      ->type_name("NAME");
  add_pairs(command, "--shape", arguments.shapes, "NAME=SIZE",
            "Pin a symbol in the inputs' shapes");
  add_pairs(command, "--constant", arguments.constants, "NAME=VALUE",
            "Fix an input to a number or an .npy file");
  add_pairs(command, "--state", arguments.state, "INPUT=OUTPUT",
            "Feed an input from an output of the run before");
  add_engine_flags(command, arguments);
  add_precision(command, "--precision", options.precision);
  add_list(command, "--disable-pass", options.disabled_passes, "Rewrites to leave out");
  command.add_option("--tensor", options.extra_outputs, "A value or node to add to the outputs")
      ->type_name("NAME")
      ->allow_extra_args(false);
  return command;
}

CLI::Option* add_inputs(CLI::App& command, Arguments& arguments) {
  add_pairs(command, "-i,--input", arguments.inputs, "NAME=FILE", "An .npy file for one input");
  return command
      .add_option("FILE", arguments.files,
                  "A picture, sound, text or .npy file for the input that -i leaves")
      ->type_name("");
}

void add_item_flags(CLI::App& command, Arguments& arguments) {
  add_inputs(command, arguments)->description("Pictures, sounds, texts, .npy files or folders");
  command.add_option("--text", arguments.texts, "A sentence, in the place of a file")
      ->allow_extra_args(false);
  command.add_option("-o,--output", arguments.output_folder, "Write arrays and pictures there")
      ->type_name("DIR");
}

void add_transform_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("transform", "Apply transforms to files");
  command.add_option("SPEC", arguments.pre, spec_help)
      ->required()
      ->type_name("")
      ->check(check_chain);
  add_item_flags(command, arguments);
  add_engine_flags(command, arguments);
  command.callback([&] {
    if (arguments.files.empty() && arguments.texts.empty()) throw CLI::RequiredError("FILE");
  });
}

void add_label_flags(CLI::App& command, Arguments& arguments) {
  CLI::Option* labels =
      command.add_option("--labels", arguments.labels, "The classes' names, one on each line")
          ->type_name("FILE");
  command.add_option("--label-offset", arguments.label_offset, "The line of class 0, from 0")
      ->needs(labels);
}

void add_post_flags(CLI::App& command, Arguments& arguments) {
  CLI::Option* post = command.add_option("--post", arguments.post, "A chain to follow the model")
                          ->type_name("SPEC")
                          ->check(check_chain);
  add_list(command, "--from", arguments.from, "The outputs that --post reads")->needs(post);
}

void add_run_flags(CLI::App& command, Arguments& arguments) {
  add_item_flags(command, arguments);
  add_post_flags(command, arguments);
  command.add_option("--threshold", arguments.threshold, "The least score of a detection")
      ->check(CLI::Range(0.0, 1.0).description(""));
  add_label_flags(command, arguments);
  command.add_option("--top", arguments.top, "How many classes to print (default: 5)")
      ->check(at_least(1));
}

CLI::Option* add_sample_flags(CLI::App& command, Arguments& arguments) {
  add_pairs(command, "--dim", arguments.dims, "NAME=SIZE",
            "The size of an axis in inputs that are made up (default: 1)");
  return add_inputs(command, arguments)->expected(1)->allow_extra_args(false);
}

void add_timing_flags(CLI::App& command, Arguments& arguments) {
  add_sample_flags(command, arguments);
  command.add_option("--runs", arguments.runs, "Default: for a second, and at least 10")
      ->check(at_least(1));
}

void add_inspect_flags(CLI::App& command, Arguments& arguments) {
  add_sample_flags(command, arguments);
  CLI::Option* dot = command.add_flag("--dot", arguments.dot, "Print the graph for Graphviz");
  dot->excludes("--json");
  command.add_flag("--optimized", arguments.optimized, "Draw it after the passes")->needs(dot);
}

void add_profile_flags(CLI::App& command, Arguments& arguments) {
  add_timing_flags(command, arguments);
  command.add_option("--trace", arguments.trace, "Write a trace for Perfetto")->type_name("FILE");
  command.add_option("--html", arguments.html, "Write a report with a timeline and a roofline")
      ->type_name("FILE");
}

void add_criteria_flags(CLI::App& command, Arguments& arguments, const std::string& more_help) {
  Criteria& criteria = arguments.criteria;
  add_post_flags(command, arguments);
  command.add_option("--task")
      ->description("What the first output is for (default: told from the output)")
      ->check(CLI::IsMember({"classes", "boxes", "decisions", "embedding", "values"}))
      ->each([&](const std::string& name) { criteria.task = parse_purpose(name); });
  command
      .add_option(
          "--tolerance", criteria.tolerance,
          "The share of answers that may change (default: 0.02; of a cosine, 0.01)" + more_help)
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--threshold", criteria.threshold, "Of decisions and scores (default: 0.5)");
  command.add_option("--overlap", criteria.overlap, "The IoU of boxes that match (default: 0.5)");
}

void add_compare_flags(CLI::App& command, Arguments& arguments) {
  add_sample_flags(command, arguments)
      ->expected(1, 2)
      ->allow_extra_args()
      ->description("Another model and a folder of samples; or, to compare back ends, one input");
  add_list(command, "--against", arguments.against,
           "The back ends to measure against (for one model, by default: reference)");
  add_precision(command, "--against-precision", arguments.against_precision);
  add_criteria_flags(command, arguments, "; for one input, a relative L2 distance (default: 1e-4)");
  CLI::Option* truth =
      command.add_option("--truth", arguments.truth, "A line for each sample: its name and answer")
          ->type_name("FILE");
  command.add_option("--labels", arguments.labels, "The classes' names, one on each line")
      ->type_name("FILE")
      ->needs(truth);
  command.add_option("--worst", arguments.top, "How many inputs and layers to list (default: 5)")
      ->check(at_least(0));
}

void add_quantize_flags(CLI::App& command, Arguments& arguments) {
  add_inputs(command, arguments)
      ->description(
          "A folder of pictures, sounds, texts or .npy files, or a .txt file of sentences")
      ->expected(1)
      ->allow_extra_args(false)
      ->required();
  command.add_option("-o,--output", arguments.compiled_file, "The .whim file to write")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--held-out", arguments.held_out, "To judge by (default: every second sample)")
      ->type_name("FOLDER");
  add_list(command, "--to", arguments.precisions, "What a layer may become (default: bf16,int8)")
      ->check(CLI::IsMember({"bf16", "int8"}).description(""));
  add_criteria_flags(command, arguments, "");
}

void add_compile_flags(CLI::App& command, Arguments& arguments) {
  command
      .add_option("-o,--output", arguments.compiled_file, "Default: the model's name with .whim")
      ->type_name("FILE");
  add_label_flags(command, arguments);
  command.add_flag("--portable", arguments.portable,
                   "Leave out the weights packed for this machine");
  CLI::Option* tune = command.add_flag("--tune", arguments.options.tune,
                                       "Measure the device's kernels, and remember the best");
  command.add_option("FILE", arguments.files, "A picture to tune with")
      ->type_name("")
      ->expected(1)
      ->needs(tune, "--pre");
}

// The first word that looks like a command or a flag, but is none.
std::optional<std::string> find_unknown_name(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen[0];
  for (const std::string& word : command.remaining()) {
    const std::string name = word.substr(0, word.find('='));
    if (chosen.empty() && !name.starts_with('-')) {
      return fmt::format("there is no command \"{}\"{}", name,
                         suggestion(name, app.get_subcommands({}), &CLI::App::get_name));
    }
    if (!name.starts_with('-') || name == "--") continue;
    const auto name_of = [](const CLI::Option* option) { return option->get_name(); };
    return fmt::format("{} has no flag {}{}", command.get_name(), name,
                       suggestion(name, command.get_options(), name_of));
  }
  return std::nullopt;
}

int refuse(const CLI::App& app, const CLI::ParseError& error) {
  print_error(find_unknown_name(app).value_or(error.what()));
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  fmt::print(stderr, "\"whimbrel {}--help\" shows how to use it.\n",
             chosen.empty() ? "" : chosen[0]->get_name() + " ");
  return exit_usage;
}

int dispatch(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Runs trained networks, from encoded file to answer.", "whimbrel");
  app.set_version_flag("--version", "whimbrel " + std::string(version));
  app.require_subcommand(1);
  add_run_flags(
      add_command(app, "run", "Run a model on pictures, sound, text or arrays", arguments),
      arguments);
  add_transform_command(app, arguments);
  add_inspect_flags(add_command(app, "inspect", "Show what a model holds and costs", arguments),
                    arguments);
  add_timing_flags(add_command(app, "bench", "Time a model", arguments), arguments);
  add_profile_flags(add_command(app, "profile", "Time each part of a model", arguments), arguments);
  add_compare_flags(
      add_command(app, "compare", "Compare two models' answers, or two back ends", arguments),
      arguments);
  add_quantize_flags(
      add_command(app, "quantize", "Make a model faster, and keep its answers", arguments),
      arguments);
  add_compile_flags(add_command(app, "compile", "Save a model as a .whim file", arguments),
                    arguments);
  app.add_subcommand("devices", "List what the back ends can run on")
      ->add_flag("--json", arguments.json, "Print JSON");
  for (CLI::App* command : app.get_subcommands({}))
    command->footer(examples_for(command->get_name()));
  app.footer(examples_for(app.get_name()));
  try {
    if (argc == 1) throw CLI::CallForHelp();
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request, argc == 1 ? std::cerr : std::cout);
    return argc == 1 ? exit_usage : exit_done;
  } catch (const CLI::ParseError& error) {
    return refuse(app, error);
  }
  if (app.got_subcommand("run")) return run(arguments);
  if (app.got_subcommand("compile")) return compile_to_file(arguments);
  if (app.got_subcommand("quantize")) return quantize_to_file(arguments);
  if (app.got_subcommand("transform")) return transform(arguments);
  if (app.got_subcommand("inspect")) return inspect(arguments);
  if (app.got_subcommand("devices")) return devices(arguments);
  if (app.got_subcommand("compare")) return compare(arguments);
  return app.got_subcommand("bench") ? bench(arguments) : profile(arguments);
}

}  // namespace
}  // namespace whimbrel::cli

int main(int argc, char** argv) {
  using namespace whimbrel::cli;
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) == 0) return status;
    std::perror("whimbrel: cannot write the output");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return exit_failed;
}
