/* A plug-in for an imaginary accelerator that does f32 arithmetic, Relu and matrix products. Its
 * memory is reached only through handles, as a real device's is. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <whimbrel/plugin.h>

enum { max_rank = 8 };

static int refuse(char* message, const char* reason) {
  snprintf(message, WHIMBREL_MESSAGE_BYTES, "%s", reason);
  return 1;
}

/* Memory */

typedef struct {
  char* cells;
} Memory;

static char* address_of(whimbrel_place place) {
  return ((Memory*)place.memory)->cells + place.offset;
}

static int allocate(void* device, size_t bytes, void** handle, char* message) {
  Memory* memory = malloc(sizeof(Memory));
  char* cells = malloc(bytes);
  if (memory == NULL || cells == NULL) {
    free(memory);
    free(cells);
    return refuse(message, "the device is full");
  }
  memory->cells = cells;
  *handle = memory;
  return 0;
}

static void release_memory(void* device, void* handle) {
  if (handle != NULL) free(((Memory*)handle)->cells);
  free(handle);
}

static int read_memory(void* device, whimbrel_place from, void* to, size_t bytes, char* message) {
  memcpy(to, address_of(from), bytes);
  return 0;
}

static int write_memory(void* device, const void* from, whimbrel_place to, size_t bytes,
                        char* message) {
  memcpy(address_of(to), from, bytes);
  return 0;
}

/* What it supports */

typedef enum { add, subtract, multiply, divide, relu, product, unknown } Opcode;

static Opcode opcode_of(const whimbrel_node* node) {
  static const char* const names[] = {"Add", "Sub", "Mul", "Div", "Relu", "MatMul"};
  Opcode opcode = add;
  while (opcode != unknown && strcmp(names[opcode], node->op) != 0) ++opcode;
  return opcode;
}

static int supports(void* device, const whimbrel_graph* graph, char* message) {
  const whimbrel_node* node = &graph->nodes[0];
  if (opcode_of(node) == unknown) return refuse(message, "it has no such kernel");
  for (size_t i = 0; i < graph->value_count; ++i) {
    if (strcmp(graph->values[i].dtype, "f32") != 0) return refuse(message, "it has only f32");
  }
  if (opcode_of(node) == product && graph->values[node->inputs[1]].rank != 2) {
    return refuse(message, "the right side of a product must be a matrix");
  }
  return 0;
}

/* A program is the constants on the device, one after another. */

static size_t bytes_of(const whimbrel_value* value) {
  size_t bytes = sizeof(float);
  for (size_t axis = 0; axis < value->rank; ++axis) bytes *= value->shape[axis];
  return bytes;
}

static size_t constant_bytes_before(const whimbrel_graph* graph, size_t position) {
  size_t bytes = 0;
  for (size_t i = 0; i < position; ++i) {
    if (graph->values[i].constant != NULL) bytes += bytes_of(&graph->values[i]);
  }
  return bytes;
}

static int compile(void* device, const whimbrel_graph* graph, void** program, char* message) {
  const size_t bytes = constant_bytes_before(graph, graph->value_count);
  if (allocate(device, bytes + 1, program, message) != 0) return 1;
  for (size_t i = 0; i < graph->value_count; ++i) {
    const whimbrel_value* value = &graph->values[i];
    if (value->constant == NULL) continue;
    const whimbrel_place place = {*program, constant_bytes_before(graph, i)};
    write_memory(device, value->constant, place, bytes_of(value), message);
  }
  return 0;
}

/* A plan is a list of instructions, whose operands have their shapes and places. */

typedef struct {
  enum { in_constants, in_inputs, in_outputs, in_scratch } bank;
  size_t position;         /* an offset, or the number of an input or output */
  int64_t shape[max_rank]; /* with leading ones */
} Operand;

typedef struct {
  Opcode opcode;
  Operand left, right, result;
} Instruction;

typedef struct {
  void* constants;
  size_t count;
  Instruction instructions[];
} Plan;

static Operand operand_of(const whimbrel_graph* graph, size_t position, size_t* scratch_bytes) {
  const whimbrel_value* value = &graph->values[position];
  Operand operand = {in_scratch, *scratch_bytes, {1, 1, 1, 1, 1, 1, 1, 1}};
  for (size_t axis = 0; axis < value->rank; ++axis) {
    operand.shape[max_rank - value->rank + axis] = value->shape[axis];
  }
  if (value->constant != NULL) {
    operand.bank = in_constants;
    operand.position = constant_bytes_before(graph, position);
  }
  for (size_t i = 0; i < graph->input_count; ++i) {
    if (graph->inputs[i] == position) operand.bank = in_inputs, operand.position = i;
  }
  for (size_t i = 0; i < graph->output_count; ++i) {
    if (graph->outputs[i] == position) operand.bank = in_outputs, operand.position = i;
  }
  if (operand.bank == in_scratch) *scratch_bytes += bytes_of(value);
  return operand;
}

static int make_plan(void* device, void* program, const whimbrel_graph* graph, void** handle,
                     size_t* scratch_bytes, char* message) {
  Plan* plan = malloc(sizeof(Plan) + graph->node_count * sizeof(Instruction));
  Operand* operands = malloc(graph->value_count * sizeof(Operand));
  if (plan == NULL || operands == NULL) {
    free(plan);
    free(operands);
    return refuse(message, "out of memory");
  }
  *scratch_bytes = 0;
  for (size_t i = 0; i < graph->value_count; ++i) operands[i] = operand_of(graph, i, scratch_bytes);
  plan->constants = program;
  plan->count = graph->node_count;
  for (size_t i = 0; i < graph->node_count; ++i) {
    const whimbrel_node* node = &graph->nodes[i];
    plan->instructions[i] =
        (Instruction){opcode_of(node), operands[node->inputs[0]],
                      operands[node->inputs[node->input_count - 1]], operands[node->outputs[0]]};
  }
  free(operands);
  *handle = plan;
  return 0;
}

static void release_plan(void* device, void* plan) { free(plan); }

/* Running */

static int64_t count_of(const Operand* operand, int axes) {
  int64_t count = 1;
  for (int axis = 0; axis < axes; ++axis) count *= operand->shape[axis];
  return count;
}

/* The element of `operand` that broadcasts to element `index` of `result`. */
static int64_t source_of(int64_t index, const Operand* result, const Operand* operand) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int axis = max_rank - 1; axis >= 0; --axis) {
    source += index % result->shape[axis] % operand->shape[axis] * stride;
    index /= result->shape[axis];
    stride *= operand->shape[axis];
  }
  return source;
}

static void combine(const Instruction* work, const float* left, const float* right, float* result) {
  for (int64_t i = 0; i < count_of(&work->result, max_rank); ++i) {
    const float a = left[source_of(i, &work->result, &work->left)];
    const float b = right[source_of(i, &work->result, &work->right)];
    const float answers[] = {[add] = a + b,
                             [subtract] = a - b,
                             [multiply] = a * b,
                             [divide] = a / b,
                             [relu] = a < 0 ? 0 : a};
    result[i] = answers[work->opcode];
  }
}

static void multiply_matrices(const Instruction* work, const float* left, const float* right,
                              float* result) {
  const int64_t depth = work->right.shape[max_rank - 2];
  const int64_t columns = work->right.shape[max_rank - 1];
  for (int64_t row = 0; row < count_of(&work->left, max_rank - 1); ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += left[row * depth + k] * right[k * columns + column];
      result[row * columns + column] = sum;
    }
  }
}

static int run(void* device, const void* handle, const whimbrel_place* inputs,
               const whimbrel_place* outputs, whimbrel_place scratch, char* message) {
  const Plan* plan = handle;
  for (const Instruction* work = plan->instructions; work < plan->instructions + plan->count;
       ++work) {
    const Operand* operands[] = {&work->left, &work->right, &work->result};
    float* data[3];
    for (int i = 0; i < 3; ++i) {
      const size_t position = operands[i]->position;
      whimbrel_place place = {plan->constants, position};
      if (operands[i]->bank == in_inputs) place = inputs[position];
      if (operands[i]->bank == in_outputs) place = outputs[position];
      if (operands[i]->bank == in_scratch)
        place = (whimbrel_place){scratch.memory, scratch.offset + position};
      data[i] = (float*)address_of(place);
    }
    (work->opcode == product ? multiply_matrices : combine)(work, data[0], data[1], data[2]);
  }
  return 0;
}

uint32_t whimbrel_plugin_version(void) { return WHIMBREL_PLUGIN_VERSION; }

const whimbrel_backend* whimbrel_plugin_backend(void) {
  static const whimbrel_backend table = {
      .name = "sample",
      .supports = supports,
      .compile = compile,
      .release_program = release_memory,
      .plan = make_plan,
      .release_plan = release_plan,
      .run = run,
      .allocate = allocate,
      .release_memory = release_memory,
      .read = read_memory,
      .write = write_memory,
  };
  return &table;
}
