#include "backends/opencl/kernel.h"

#include <algorithm>
#include <bit>
#include <map>

#include "backends/opencl/print.h"
#include "backends/opencl/queue.h"
#include "core/strides.h"
#include "core/text.h"

namespace whimbrel::opencl {
namespace {

std::string_view text_of(std::string_view file) {
  static const std::map<std::string_view, std::string_view> texts{
#include "opencl_kernels.inc"
  };
  return texts.at(file);
}

const Tensor& tensor_at(const Place& place, const Call& call, DeviceQueue& queue) {
  switch (place.kind) {
    case Place::Kind::input: return call.in[place.index];
    case Place::Kind::output: return call.out[place.index];
    case Place::Kind::scratch: return call.scratch;
    case Place::Kind::fault: return queue.fault();
    default: return place.own;
  }
}

}  // namespace

void Launch::enqueue(const Call& call) const {
  auto& queue = static_cast<DeviceQueue&>(*call.queue);
  const std::scoped_lock lock(program->mutex);
  cl_uint position = 0;
  const auto pass = [&]<class T>(T argument) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): buffers are passed as handles
    check(cl().SetKernelArg(program->kernel.get(), position++, sizeof(T),
                            static_cast<const void*>(&argument)),
          "pass an argument");
  };
  for (const View& operand : operands) {
    const Tensor& tensor = tensor_at(operand.place, call, queue);
    require(operand.place.kind != Place::Kind::output || !DeviceBuffer::of(tensor).is_read_only(),
            "an output's buffer cannot be CL_MEM_READ_ONLY");
    pass(queue.memory_of(tensor));
    pass(cl_ulong{tensor.offset() + operand.first * size_of(operand.dtype)});
  }
  for (const uint32_t number : numbers) pass(number);
  queue.enqueue(program->kernel.get(), groups, items);
}

Kernel::Kernel(Device& device, std::vector<std::string_view> files)
    : device_(device), files_(std::move(files)) {}

std::string Kernel::number(int64_t value, std::string_view name) {
  launch_.numbers.push_back(static_cast<uint32_t>(value));
  return number_names_.emplace_back(name.empty() ? fmt::format("n{}", number_names_.size())
                                                 : std::string(name));
}

std::string Kernel::index(std::string_view position, const Extents& shape, const Extents& strides) {
  const std::vector<Axis> axes = merged(shape, strides);
  std::string sum = "0";
  int64_t inner = 1;
  for (size_t axis = axes.size(); axis-- > 0; inner *= axes[axis].extent) {
    if (axes[axis].stride == 0) continue;
    sum += fmt::format(" + {}", position);
    if (inner != 1) sum += " / " + number(inner);
    if (axis != 0) sum += " % " + number(axes[axis].extent);
    if (axes[axis].stride != 1) sum += " * " + number(axes[axis].stride);
  }
  return "(" + sum + ")";
}

void Kernel::define_index(std::string_view macro, const Extents& shape, const Extents& strides) {
  define(fmt::format("{}(position)", macro), index("(position)", shape, strides));
}

void Kernel::define_run(std::string_view name, DType dtype, int64_t width) {
  const TypeNames& type = names_of(dtype);
  definitions_ += fmt::format(
      "#define {0}_t {1}\n#define {0}_decode {2}\n#define {0}_WIDTH {3}\n"
      "typedef {4} {0}_bits;\ntypedef union {{ {4} whole; {1} each[{3}]; }} {0}_run;\n",
      name, type.stored, type.decode, width, bits_type(width * size_of(dtype)));
}

void Kernel::operand(std::string_view name, const View& view, int64_t width) {
  define_run(name, view.dtype, width);
  operand_names_.emplace_back(name);
  launch_.operands.push_back(view);
}

// As an int, because strides may be negative.
std::string Kernel::open(std::string_view name, const View& view, const Result& result,
                         int64_t width, size_t row_axes) {
  operand(name, view, is_contiguous(result.shape, view) ? width : 1);
  const std::string row =
      index("row", part_of(result.shape, 0, row_axes), part_of(view.strides, 0, row_axes));
  const std::string column =
      index("column", part_of(result.shape, row_axes), part_of(view.strides, row_axes));
  return fmt::format("(int)({} + {})", row, column);
}

std::string Kernel::apply(const Result& result, int64_t width, size_t row_axes) {
  std::vector<DType> dtypes;
  if (result.value) dtypes.push_back(*result.value);
  std::string loads;
  for (const View& view : result.operands) {
    const std::string name = fmt::format("operand{}", operand_names_.size());
    loads +=
        fmt::format("  {0} x{1}[{2}];\n  LOAD(x{1}, {2}, {3}, {4});\n", names_of(view.dtype).value,
                    dtypes.size(), width, name, open(name, view, result, width, row_axes));
    dtypes.push_back(view.dtype);
  }
  const std::vector<Instruction> instructions = flatten(result.formula, dtypes);
  is_exact_ = is_exact_ || result.is_exact || needs_exact_arithmetic(instructions);
  return fmt::format("{}  EACH(i, {}) {{\n{}    results.each[i] = {}(t{});\n  }}\n", loads, width,
                     print(instructions), names_of(result.out.dtype).encode,
                     instructions.size() - 1);
}

void Kernel::finish(const Result& result, int64_t width, size_t row_axes) {
  define("WIDTH", width);
  define("value_t", names_of(result.value.value_or(result.out.dtype)).value);
  const std::string statements = apply(result, width, row_axes);
  functions_ += fmt::format(
      "INLINE void finish(PARAMETERS, uint row, uint column, const value_t* {}) {{\n"
      "  out_run results;\n{}  *(global out_bits*)(out + {}) = results.whole;\n}}\n",
      result.value ? "x0" : "unused", statements, open("out", result.out, result, width, row_axes));
}

void Kernel::begin(const Result& result, int64_t width) {
  define_run("begun", result.out.dtype, width);
  functions_ += fmt::format(
      "INLINE begun_run begin(PARAMETERS, uint row, uint column, const float* {}) {{\n"
      "  begun_run results;\n{}  return results;\n}}\n",
      result.value ? "x0" : "unused", apply(result, width, result.shape.size() - 1));
}

std::string Kernel::source() const {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  std::string opening;
  for (const std::string& name : operand_names_) {
    const bool is_written = name == "out" || name == "fault";
    parameters.push_back(fmt::format("global {0}{1}_t* restrict {1}, ulong {1}_first",
                                     is_written ? "" : "const ", name));
    arguments.push_back(name + ", 0");
    opening += fmt::format("{0} = (global {0}_t*)((global char*){0} + {0}_first); ", name);
  }
  for (const std::string& name : number_names_) {
    parameters.push_back("uint " + name);
    arguments.push_back(name);
  }
  std::string text =
      fmt::format("{}{}{}#define PARAMETERS {}\n#define ARGUMENTS {}\n#define OPEN_OPERANDS {}\n{}",
                  is_exact_ ? "#pragma OPENCL FP_CONTRACT OFF\n" : "", text_of("prelude"),
                  definitions_, join(parameters, ", "), join(arguments, ", "), opening, functions_);
  for (const std::string_view file : files_) text += text_of(file);
  return text;
}

std::string Kernel::signature() const {
  return device_.identity() + source() + join(launch_.numbers, " ");
}

std::optional<Launch> Kernel::launch(int64_t groups, int64_t items) const {
  std::string options = "-cl-std=CL1.2 -w";
  if (is_exact_) {
    options += device_.limits.divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt"
                                              : " -D MENDS_ROUNDING";
  }
  Launch built = launch_;
  built.program = device_.build(fmt::format("#define ITEMS {}\n{}", items, source()), options,
                                std::string(files_.back()));
  if (items > built.program->group_items) return std::nullopt;
  built.groups = groups;
  built.items = items;
  return built;
}

Launch Kernel::launch_over(int64_t positions, int64_t width, int64_t most_items) {
  number(positions, "count");
  return fit_groups(std::min(usual_items(device_), most_items), [&](int64_t items) {
    return launch(ceil_div(positions / width, items), items);
  });
}

int64_t usual_items(const Device& device) {
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::min<int64_t>(device.limits.group_items, 256)));
}

Launch fit_groups(int64_t items, const std::function<std::optional<Launch>(int64_t)>& build) {
  for (; items > 0; items /= 2) {
    if (std::optional<Launch> launch = build(items)) return std::move(*launch);
  }
  fail(ErrorCode::limit, "the device has too few registers for a work-group of this kernel");
}

}  // namespace whimbrel::opencl
