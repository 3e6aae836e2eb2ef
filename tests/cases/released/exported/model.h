/* The model net, written by convopt export for x86-64 (x86-64, x86_64-unknown-linux-gnu).
 * Link with model.o, -lm and -lpthread. */
#ifndef CONVOPT_net_4a71fa595f30663a_H
#define CONVOPT_net_4a71fa595f30663a_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The symbols carry the model's identity, so that models from files of one name link together.
 * With --name, they are the plain names. */
#define net_load net_4a71fa595f30663a_load
#define net_free net_4a71fa595f30663a_free
#define net_set_spin net_4a71fa595f30663a_set_spin
#define net_workspace_bytes net_4a71fa595f30663a_workspace_bytes
#define net_allocate net_4a71fa595f30663a_allocate
#define net_run net_4a71fa595f30663a_run
#define net_error_message net_4a71fa595f30663a_error_message

#define NET_TARGET "x86-64"
#define NET_MAX_THREADS 256

/* Arrays are dense and row-major. */

/* float32 of shape [1, 3, 13, 11] */
typedef float net_input_0_type;
#define NET_INPUT_0_NAME "image"
#define NET_INPUT_0_RANK 4
#define NET_INPUT_0_SHAPE {1, 3, 13, 11}
#define NET_INPUT_0_ELEMENTS ((size_t)429)
#define NET_INPUT_0_BYTES ((size_t)1716)

/* float32 of shape [1, 5] */
typedef float net_output_0_type;
#define NET_OUTPUT_0_NAME "logits"
#define NET_OUTPUT_0_RANK 2
#define NET_OUTPUT_0_SHAPE {1, 5}
#define NET_OUTPUT_0_ELEMENTS ((size_t)5)
#define NET_OUTPUT_0_BYTES ((size_t)20)

/* A function that gives an int gives 0 for success, or one of these. */
enum {
  NET_ERROR_ARGUMENT = 1, /* a pointer is null, or the number of threads is out of range */
  NET_ERROR_CPU = 2, /* this CPU lacks instructions of the target that the model was exported for */
  NET_ERROR_MEMORY = 3, /* out of memory */
  NET_ERROR_THREADS = 4, /* cannot start that many threads */
  NET_ERROR_READ = 5, /* cannot read the weight file */
  NET_ERROR_FORMAT = 6, /* this is not a weight file */
  NET_ERROR_VERSION = 7, /* the weight file has another version of the format */
  NET_ERROR_OTHER_MODEL = 8, /* the weight file belongs to another model, or to another export of it */
  NET_ERROR_TRUNCATED = 9, /* the weight file is truncated */
  NET_ERROR_DAMAGED = 10, /* the weight file is damaged */
  NET_ERROR_WORKSPACE = 11, /* the workspace is too small */
  NET_ERROR_OVERLAP = 12, /* an array that is written overlaps another one, or the workspace */
  NET_ERROR_CHECK = 100 /* a run-time check failed; each check has a code above this one */
};

/* The text for any code. It is static. */
const char *net_error_message(int code);

typedef struct net_model net_model;

/* Checks the CPU, reads and checks the weight file, and starts `threads` - 1 workers. After an
 * error, *model is NULL. A model does not survive fork(): load it in the child. */
int net_load(net_model **model, const char *weight_file, int threads);

/* Ends the workers and frees the weights. No run may be in progress. NULL is allowed. */
void net_free(net_model *model);

/* How long an idle worker spins before it sleeps; 1000 at first. */
void net_set_spin(net_model *model, int microseconds);

/* The workspace that one run of a model with `threads` needs; 0 if that number is out of range. */
size_t net_workspace_bytes(int threads);

/* Like malloc(), but aligned, and in huge pages if it is large. Any memory will do for a workspace
 * or an array, but this is the fastest. Release it with free(). */
void *net_allocate(size_t bytes);

/* Computes the outputs. Several threads may run one model at once, each with its own workspace
 * and outputs. A workspace needs no initial contents. */
int net_run(net_model *model, void *workspace, size_t workspace_bytes,
    const float *input_0,
    float *output_0);

#ifdef __cplusplus
}
#endif

#endif
