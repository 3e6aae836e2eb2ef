/* Runs the export of test_export_any_size.py's network, whose sizes are batch, height and width. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static int run(net_model *model, const int64_t *sizes, size_t missing) {
  net_shapes shapes;
  assert(net_measure(sizes, &shapes) == 0);
  assert(shapes.input_0.shape[1] == 32 && shapes.output_0.shape[3] == sizes[2]);
  assert(shapes.output_0.bytes == (size_t)(sizes[0] * 3 * sizes[1] * sizes[2]) * sizeof(float));
  size_t bytes = net_workspace_bytes(2, sizes) - missing;
  char *workspace = (char *)malloc(bytes + 65);
  float *input = (float *)calloc(1, shapes.input_0.bytes);
  float *output = (float *)malloc(shapes.output_0.bytes);
  memset(workspace, 7, bytes + 65);
  int code = net_run(model, workspace + 1, bytes, sizes, input, output);
  for (size_t n = bytes + 1; n < bytes + 65; n++) assert(workspace[n] == 7);
  if (!code) assert(net_run(model, workspace, bytes, sizes, input, input + 8) == NET_ERROR_OVERLAP);
  free(workspace), free(input), free(output);
  return code;
}

int main(void) {
  assert(NET_SIZES == 3 && NET_SIZE_0_STEP == 1 && NET_SIZE_2_MIN == 2 && NET_SIZE_2_STEP == 2);
  assert(strcmp(NET_SIZE_1_NAME, "*/ \"h\\\n#error") == 0);
  net_model *model;
  assert(net_load(&model, "model.weights", 2) == 0);
  const int64_t good[][3] = {NET_NOMINAL_SIZES, {1, 2, 2}, {3, 38, 6}};
  for (int n = 0; n < 3; n++) {
    assert(run(model, good[n], 0) == 0);
    assert(run(model, good[n], 1) == NET_ERROR_WORKSPACE);
  }
  const int64_t huge = (int64_t)1 << 40;
  const int64_t bad[][3] = {{0, 4, 4},        {-1, 4, 4},       {1, 4, 5},         {1, 0, 4},
                            {huge, huge, huge}, {1, huge, 4096}, {1, INT64_MIN, 4}, {1, 4, INT64_MAX}};
  float untouched[2] = {0, 0};
  net_shapes shapes;
  for (int n = 0; n < 8; n++) {
    assert(net_measure(bad[n], &shapes) == NET_ERROR_SIZE && net_workspace_bytes(2, bad[n]) == 0);
    assert(net_run(model, &shapes, SIZE_MAX, bad[n], untouched, untouched + 1) == NET_ERROR_SIZE);
  }
  assert(net_measure(NULL, &shapes) == NET_ERROR_ARGUMENT && net_workspace_bytes(2, NULL) == 0);
  assert(net_run(model, &shapes, 0, NULL, untouched, untouched + 1) == NET_ERROR_ARGUMENT);
  net_free(model);
  return 0;
}
