/* Runs a model that scales by 1.5 on denormals, and changes the floating-point mode between runs. */
#include <assert.h>
#include <stdlib.h>

#include "model.h"

enum { THREADS = 3, RUNS = 100, SIZE = 100000 };

static void flush_denormals(int is_on) {
#ifdef __aarch64__
  __asm__ volatile("msr fpcr, %0" : : "r"(is_on ? 1ul << 24 : 0ul));
#else
  __builtin_ia32_ldmxcsr(is_on ? 0x9fc0 : 0x1f80);
#endif
}

int main(void) {
  static unsigned input[SIZE], output[SIZE];
  for (int n = 0; n < SIZE; n++) input[n] = 2; /* Twice the least denormal. */
  size_t size = scale_workspace_bytes(THREADS);
  void *workspace = malloc(size);
  scale_model *model;
  assert(scale_load(&model, "model.weights", THREADS) == 0);
  for (int run = 0; run < RUNS; run++) {
    flush_denormals(run % 2);
    assert(scale_run(model, workspace, size, (float *)input, (float *)output) == 0);
    for (int n = 0; n < SIZE; n++) assert(output[n] == (run % 2 ? 0 : 3));
  }
  scale_free(model);
  return 0;
}
