#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "print.h"
#include "whimbrel/opencl.h"
#include "whimbrel/processor.h"

namespace whimbrel::cli {

int devices(const Arguments& arguments) {
  const Processor cpu = processor();
#ifdef WHIMBREL_OPENCL
  const std::vector<opencl::DeviceInfo> found = opencl::devices();
  const std::string advice = opencl::advice();
#else
  const std::vector<opencl::DeviceInfo> found;
  const std::string advice = "this build of Whimbrel has no OpenCL";
#endif

  Json json{{"cpu",
             {{"instruction_sets", cpu.instruction_sets},
              {"chosen", cpu.chosen},
              {"threads", cpu.threads}}},
            {"opencl", Json::array()},
            {"advice", advice}};
  std::vector<Row> rows{{"cpu", fmt::format("{} (of {}), {} threads", cpu.chosen,
                                            fmt::join(cpu.instruction_sets, ", "), cpu.threads)}};
  for (const opencl::DeviceInfo& device : found) {
    json["opencl"].push_back({{"backend", device.backend},
                              {"name", device.name},
                              {"platform", device.platform},
                              {"driver", device.driver},
                              {"is_gpu", device.is_gpu},
                              {"has_tensor_cores", device.has_tensor_cores},
                              {"memory_bytes", device.memory_bytes}});
    rows.push_back(
        {device.backend,
         fmt::format("{}: {}{}, {} MiB, {} {}", device.name, device.is_gpu ? "GPU" : "not a GPU",
                     device.has_tensor_cores ? " with tensor cores" : "", device.memory_bytes >> 20,
                     device.platform, device.driver)});
  }
  if (found.empty()) rows.push_back({"opencl", "no device"});

  if (arguments.json) {
    print_json(json);
  } else {
    print_table("<<", rows);
    if (!advice.empty()) print_line(advice);
  }
  return exit_done;
}

}  // namespace whimbrel::cli
