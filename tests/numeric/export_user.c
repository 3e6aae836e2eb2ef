/* A program that uses two exported models as test_export.py has written them, in C or in C++. */
#include <assert.h>
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/model.h"
#include "other/model.h"

enum { CALLERS = 3, THREADS = 3 };

static net_model *model;
static float image[NET_INPUT_0_ELEMENTS], expected[NET_OUTPUT_0_ELEMENTS];

static void read_file(const char *path, void *data, size_t bytes) {
  FILE *file = fopen(path, "rb");
  assert(fread(data, 1, bytes, file) == bytes);
  fclose(file);
}

/* The kernel may list a thread for a moment after it has been joined. */
static int has_threads(int wanted) {
  for (int attempt = 0; attempt < 5000; attempt++, usleep(1000)) {
    int found = -2;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return 1;
    while (readdir(tasks)) found++;
    closedir(tasks);
    if (found == wanted) return 1;
  }
  return 0;
}

static void *call_repeatedly(void *unused) {
  size_t size = net_workspace_bytes(THREADS);
  char *memory = (char *)malloc(size + 2);
  float result[NET_OUTPUT_0_ELEMENTS];
  for (int run = 0; run < 50; run++) {
    memset(memory, 0xff, size + 2);
    memset(result, 0, sizeof result);
    assert(net_run(model, memory + 1, size, image, result) == 0);
    assert(memcmp(result, expected, sizeof result) == 0);
    assert(memory[0] == (char)0xff && memory[size + 1] == (char)0xff);
  }
  free(memory);
  return unused;
}

static void check_refusals(void) {
  size_t size = net_workspace_bytes(THREADS);
  float *workspace = (float *)net_allocate(size), result[NET_OUTPUT_0_ELEMENTS];
  net_model *failed = model;
  assert(net_load(&failed, "other/model.weights", 1) == NET_ERROR_OTHER_MODEL && !failed);
  assert(net_load(&failed, "net/model.weights", 0) == NET_ERROR_ARGUMENT);
  assert(net_load(&failed, "net/model.weights", NET_MAX_THREADS + 1) == NET_ERROR_ARGUMENT);
  assert(net_load(&failed, NULL, 1) == NET_ERROR_ARGUMENT);
  assert(net_run(NULL, workspace, size, image, result) == NET_ERROR_ARGUMENT);
  assert(net_run(model, workspace, size, NULL, result) == NET_ERROR_ARGUMENT);
  assert(net_run(model, workspace, size - 1, image, result) == NET_ERROR_WORKSPACE);
  assert(net_run(model, workspace, size, image, image + 1) == NET_ERROR_OVERLAP);
  assert(net_run(model, workspace, size, workspace + 1, result) == NET_ERROR_OVERLAP);
  assert(strcmp(net_error_message(-7), "unknown error code") == 0);
  assert(net_workspace_bytes(-1) == 0 && !net_allocate((size_t)-1));
  net_free(failed);
  free(workspace);
}

int main(void) {
  read_file("net/in.bin", image, sizeof image);
  read_file("net/out.bin", expected, sizeof expected);
  other_model *second;
  assert(other_load(&second, "other/model.weights", 2) == 0);
  for (int spin = 0; spin <= 1000000; spin += 1000000) {
    pthread_t callers[CALLERS];
    assert(net_load(&model, "net/model.weights", THREADS) == 0 && has_threads(THREADS + 1));
    net_set_spin(model, spin);
    for (int n = 0; n < CALLERS; n++) pthread_create(&callers[n], NULL, call_repeatedly, NULL);
    for (int n = 0; n < CALLERS; n++) pthread_join(callers[n], NULL);
    check_refusals();
    net_free(model);
  }
  other_free(second);
  assert(has_threads(1));
  return 0;
}
