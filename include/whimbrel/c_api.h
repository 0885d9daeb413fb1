#pragma once

/* Whimbrel for C, and for the languages that call C.
 *
 * A function that can fail gives a status, and whimbrel_last_error() then has the cause. A handle
 * that a function makes comes last among its parameters, is NULL after a failure, and is yours to
 * destroy. Destroying NULL does nothing. Handles may be destroyed in any order.
 *
 * Threads may share everything but a context, which serves one run at a time, and options that one
 * of them is changing. Texts are UTF-8. */

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  WHIMBREL_OK,
  WHIMBREL_INVALID,     /* The model, file or argument is wrong. */
  WHIMBREL_UNSUPPORTED, /* It is valid, but Whimbrel cannot do it. */
  WHIMBREL_IO,          /* A file could not be opened, read or written. */
  WHIMBREL_LIMIT,       /* It is larger than a stated limit, or than memory. */
  WHIMBREL_INTERNAL     /* Anything else. */
} whimbrel_status;

/* The message of this thread's latest failure. It is valid until the next. */
const char* whimbrel_last_error(void);
const char* whimbrel_version(void);

/* The limits of this process, by their names in limits.h, such as "memory_bytes". */
whimbrel_status whimbrel_get_limit(const char* name, int64_t* value);
whimbrel_status whimbrel_set_limit(const char* name, int64_t value);

/* Tensors: dense and row-major */

typedef enum {
  WHIMBREL_F32,
  WHIMBREL_F64,
  WHIMBREL_F16,
  WHIMBREL_BF16,
  WHIMBREL_I8,
  WHIMBREL_I16,
  WHIMBREL_I32,
  WHIMBREL_I64,
  WHIMBREL_U8,
  WHIMBREL_U16,
  WHIMBREL_U32,
  WHIMBREL_U64,
  WHIMBREL_BOOL,
  WHIMBREL_STRING
} whimbrel_dtype;

typedef struct whimbrel_tensor whimbrel_tensor;

/* A tensor of zeros. */
whimbrel_status whimbrel_tensor_create(whimbrel_dtype dtype, const int64_t* shape, size_t rank,
                                       whimbrel_tensor** tensor);
/* Uses your `bytes` bytes without a copy, so keep them while the tensor is in use. The contents of
 * a picture or sound file are WHIMBREL_U8 with one axis. */
whimbrel_status whimbrel_tensor_borrow(whimbrel_dtype dtype, const int64_t* shape, size_t rank,
                                       const void* data, size_t bytes, whimbrel_tensor** tensor);
/* A string scalar with a copy of the text. */
whimbrel_status whimbrel_tensor_from_text(const char* text, size_t bytes, whimbrel_tensor** tensor);
void whimbrel_tensor_destroy(whimbrel_tensor* tensor);

/* These take no NULL. */
whimbrel_dtype whimbrel_tensor_dtype(const whimbrel_tensor* tensor);
size_t whimbrel_tensor_rank(const whimbrel_tensor* tensor);
const int64_t* whimbrel_tensor_shape(const whimbrel_tensor* tensor);
/* The number of elements. */
size_t whimbrel_tensor_size(const whimbrel_tensor* tensor);
/* NULL for strings. */
void* whimbrel_tensor_data(const whimbrel_tensor* tensor);
/* One element of a tensor of strings, or else NULL. `bytes` may be NULL. */
const char* whimbrel_tensor_text(const whimbrel_tensor* tensor, size_t index, size_t* bytes);

/* What goes into a run, and what comes out */

/* To give a sequence, repeat the name for each of its tensors. */
typedef struct {
  const char* name;
  const whimbrel_tensor* tensor;
} whimbrel_input;

/* The results of a run, in the model's order. A sequence repeats its name for each tensor. */
typedef struct whimbrel_outputs whimbrel_outputs;

size_t whimbrel_outputs_count(const whimbrel_outputs* outputs);
/* What these give lives as long as `outputs`, and is NULL if there is no such result. */
const char* whimbrel_outputs_name(const whimbrel_outputs* outputs, size_t index);
const whimbrel_tensor* whimbrel_outputs_at(const whimbrel_outputs* outputs, size_t index);
const whimbrel_tensor* whimbrel_outputs_find(const whimbrel_outputs* outputs, const char* name);
void whimbrel_outputs_destroy(whimbrel_outputs* outputs);

/* Options: as in model.h. Where they are taken, NULL stands for the defaults. */

typedef struct whimbrel_options whimbrel_options;

whimbrel_status whimbrel_options_create(whimbrel_options** options);
void whimbrel_options_destroy(whimbrel_options* options);

/* In order of preference, with commas between them: "opencl,cpu". */
whimbrel_status whimbrel_options_set_backends(whimbrel_options* options, const char* backends);
whimbrel_status whimbrel_options_set_threads(whimbrel_options* options, int threads);
whimbrel_status whimbrel_options_set_precision(whimbrel_options* options, const char* precision);
whimbrel_status whimbrel_options_set_memory_limit(whimbrel_options* options, size_t bytes);
whimbrel_status whimbrel_options_add_plugin(whimbrel_options* options, const char* path);

/* The rest apply to models alone. */

/* Chains, as in chain.h, to go before the first input and after the first output. */
whimbrel_status whimbrel_options_set_pre(whimbrel_options* options, const char* chain);
whimbrel_status whimbrel_options_set_post(whimbrel_options* options, const char* chain);
/* An entry point of a TFLite model. */
whimbrel_status whimbrel_options_set_signature(whimbrel_options* options, const char* signature);
/* Pins a symbol in the shapes of the inputs. */
whimbrel_status whimbrel_options_add_shape(whimbrel_options* options, const char* symbol,
                                           int64_t extent);
/* Fixes an input to a copy of the tensor. */
whimbrel_status whimbrel_options_add_constant(whimbrel_options* options, const char* input,
                                              const whimbrel_tensor* tensor);
/* Feeds an input from an output of a context's previous run, at first with zeros. */
whimbrel_status whimbrel_options_add_state(whimbrel_options* options, const char* input,
                                           const char* output);

/* Models */

typedef struct whimbrel_model whimbrel_model;

/* An input or output. What it points to lives as long as the model's handle. */
typedef struct {
  const char* name;
  whimbrel_dtype dtype;
  int rank;             /* -1 if it is not known */
  const int64_t* shape; /* -1 for an extent that varies */
  int is_sequence;
  /* Integers stand for (integer - zero_point) * scale. Both are 0 unless one pair holds for all. */
  double scale;
  int64_t zero_point;
} whimbrel_port;

/* From an ONNX, TFLite or .whim file, or from its contents, which are not kept. */
whimbrel_status whimbrel_model_load(const char* path, const whimbrel_options* options,
                                    whimbrel_model** model);
whimbrel_status whimbrel_model_load_bytes(const void* contents, size_t bytes,
                                          const whimbrel_options* options, whimbrel_model** model);
void whimbrel_model_destroy(whimbrel_model* model);

size_t whimbrel_model_input_count(const whimbrel_model* model);
size_t whimbrel_model_output_count(const whimbrel_model* model);
/* These three give NULL if there is no such thing. */
const whimbrel_port* whimbrel_model_input(const whimbrel_model* model, size_t index);
const whimbrel_port* whimbrel_model_output(const whimbrel_model* model, size_t index);
const char* whimbrel_model_metadata(const whimbrel_model* model, const char* key);

/* A model with state runs only on a context. */
whimbrel_status whimbrel_model_run(const whimbrel_model* model, const whimbrel_input* inputs,
                                   size_t count, whimbrel_outputs** outputs);
/* Writes a .whim file, whole or not at all. */
whimbrel_status whimbrel_model_save(const whimbrel_model* model, const char* path);

/* Contexts: one caller's working memory and state */

typedef struct whimbrel_context whimbrel_context;

whimbrel_status whimbrel_context_create(const whimbrel_model* model, whimbrel_context** context);
void whimbrel_context_destroy(whimbrel_context* context);

/* State changes only if the run succeeds. */
whimbrel_status whimbrel_context_run(whimbrel_context* context, const whimbrel_input* inputs,
                                     size_t count, whimbrel_outputs** outputs);
/* Sets the tensors, in the model's order, that each whimbrel_context_execute reads and writes. */
whimbrel_status whimbrel_context_bind(whimbrel_context* context, whimbrel_tensor* const* inputs,
                                      size_t input_count, whimbrel_tensor* const* outputs,
                                      size_t output_count);
whimbrel_status whimbrel_context_execute(whimbrel_context* context);
whimbrel_status whimbrel_context_reset_state(whimbrel_context* context);

/* Executors: transforms without a model */

typedef struct whimbrel_executor whimbrel_executor;

/* `chain` is such as "imagenet" or "decode | resize 256 | to_tensor". */
whimbrel_status whimbrel_executor_create(const char* chain, const whimbrel_options* options,
                                         whimbrel_executor** executor);
void whimbrel_executor_destroy(whimbrel_executor* executor);

/* The first input goes through the transforms. They find the others, such as "sample_rate", by
 * name, or else take those whose name is NULL in order. */
whimbrel_status whimbrel_executor_run(const whimbrel_executor* executor,
                                      const whimbrel_input* inputs, size_t count,
                                      whimbrel_outputs** outputs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */
