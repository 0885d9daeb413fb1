#pragma once

/* The interface of plug-in back ends, in plain C. A plug-in is a shared library that defines the
 * two functions at the end. It needs this header alone, and does not link to Whimbrel.
 *
 * Functions that return int give 0 for success. Otherwise they write the cause into `message`,
 * which has room for WHIMBREL_MESSAGE_BYTES with the closing zero. Any function may be called from
 * several threads at once. Descriptions are valid only during the call that gets them. */

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever anything below does. A plug-in of another version is refused. */
#define WHIMBREL_PLUGIN_VERSION 1
#define WHIMBREL_MESSAGE_BYTES 256
/* In the place of an optional input that is left out. */
#define WHIMBREL_NO_VALUE SIZE_MAX

/* A dense, row-major tensor. */
typedef struct {
  const char* dtype; /* "f32", "u8", "bool" and so on */
  size_t rank;
  const int64_t* shape; /* -1 for an extent that is not known before planning */
  /* A constant's elements on the host, or else NULL. They stay valid as long as the program. */
  const void* constant;
} whimbrel_value;

/* One of the lists has `count` entries, and the others are NULL. A single value is a list of one.
 * Booleans are integers; enumerators and element types are their names. */
typedef struct {
  const char* name;
  size_t count;
  const int64_t* integers;
  const double* numbers;
  const char* const* texts;
} whimbrel_attribute;

/* Operators and their attributes are named as in the headers under ops/. */
typedef struct {
  const char* op;
  const char* name;
  size_t attribute_count;
  const whimbrel_attribute* attributes;
  size_t input_count;
  const size_t* inputs; /* positions among the graph's values, here and below */
  size_t output_count;
  const size_t* outputs;
} whimbrel_node;

/* Each node comes after those that it reads from. */
typedef struct {
  size_t value_count;
  const whimbrel_value* values;
  size_t node_count;
  const whimbrel_node* nodes;
  size_t input_count;
  const size_t* inputs;
  size_t output_count;
  const size_t* outputs;
} whimbrel_graph;

/* A place in what `allocate` gave or, for a plug-in without it, in the host's memory. */
typedef struct {
  void* memory;
  size_t offset;
} whimbrel_place;

typedef struct {
  /* What users list among their back ends. */
  const char* name;

  /* Optional: starts the device for one model. The result is handed to the other functions. */
  int (*open)(void** device, char* message);
  void (*close)(void* device);

  /* Whether it can run a graph of one node, whatever the unknown extents turn out to be. */
  int (*supports)(void* device, const whimbrel_graph* graph, char* message);

  /* Optional: prepares a connected graph of supported nodes, once for each model. */
  int (*compile)(void* device, const whimbrel_graph* graph, void** program, char* message);
  void (*release_program)(void* device, void* program);

  /* Prepares the same graph for one set of concrete shapes, and says how much scratch memory a run
   * needs. */
  int (*plan)(void* device, void* program, const whimbrel_graph* graph, void** plan,
              size_t* scratch_bytes, char* message);
  void (*release_plan)(void* device, void* plan);

  /* Computes the graph's outputs, and returns when they are there. Contexts share a plan, so it may
   * change nothing but the outputs and the scratch memory. */
  int (*run)(void* device, const void* plan, const whimbrel_place* inputs,
             const whimbrel_place* outputs, whimbrel_place scratch, char* message);

  /* All four for a device with memory of its own, or none of them. */
  int (*allocate)(void* device, size_t bytes, void** memory, char* message);
  void (*release_memory)(void* device, void* memory);
  int (*read)(void* device, whimbrel_place from, void* to, size_t bytes, char* message);
  int (*write)(void* device, const void* from, whimbrel_place to, size_t bytes, char* message);
} whimbrel_backend;

/* Gives WHIMBREL_PLUGIN_VERSION. */
__attribute__((visibility("default"))) uint32_t whimbrel_plugin_version(void);
/* The table must last as long as the library. */
__attribute__((visibility("default"))) const whimbrel_backend* whimbrel_plugin_backend(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
