/* Prints the three likeliest classes of a picture.
 *
 *   cc classify.c -o classify $(pkg-config --cflags --libs whimbrel)
 *   ./classify resnet50.onnx imagenet photo.jpg
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <whimbrel/c_api.h>

static void check(whimbrel_status status) {
  if (status == WHIMBREL_OK) return;
  fprintf(stderr, "classify: %s\n", whimbrel_last_error());
  exit(1);
}

static void* read_file(const char* path, int64_t* size) {
  FILE* file = fopen(path, "rb");
  *size = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void* contents = *size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc(*size + 1) : NULL;
  if (contents == NULL || fread(contents, 1, *size, file) != (size_t)*size) {
    perror(path);
    exit(1);
  }
  fclose(file);
  return contents;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: classify MODEL CHAIN PICTURE\n", stderr);
    return 2;
  }
  whimbrel_options* options;
  whimbrel_model* model;
  check(whimbrel_options_create(&options));
  check(whimbrel_options_set_pre(options, argv[2]));
  check(whimbrel_options_set_post(options, "softmax | top_k 3"));
  check(whimbrel_model_load(argv[1], options, &model));
  whimbrel_options_destroy(options);

  int64_t size;
  void* contents = read_file(argv[3], &size);
  whimbrel_tensor* picture;
  check(whimbrel_tensor_borrow(WHIMBREL_U8, &size, 1, contents, size, &picture));

  const whimbrel_input input = {whimbrel_model_input(model, 0)->name, picture};
  whimbrel_outputs* best;
  check(whimbrel_model_run(model, &input, 1, &best));
  const whimbrel_tensor* scores = whimbrel_outputs_find(best, "scores");
  const float* score = whimbrel_tensor_data(scores);
  const int64_t* label = whimbrel_tensor_data(whimbrel_outputs_find(best, "labels"));
  for (size_t i = 0; i < whimbrel_tensor_size(scores); ++i) {
    printf("%5.1f%%  class %" PRId64 "\n", 100 * score[i], label[i]);
  }

  whimbrel_outputs_destroy(best);
  whimbrel_tensor_destroy(picture);
  whimbrel_model_destroy(model);
  free(contents);
  return 0;
}
