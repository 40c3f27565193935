/* Work that uses every module and knows its answers. It is in chapters, so that a sweep of failures stays short.
 * It asserts nothing and allocates nothing of its own, so it runs on any thread, and while calls fail. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include "support/harness.h"

#include <stdatomic.h>

enum { PATH_BYTES = 300 };

typedef struct trial {
    nde_scope *s;
    const char *folder;   /* for its files */
    const char *wrong;    /* the first thing that was false though the scope held no error */
    atomic_int callbacks; /* that are still due */
} trial;

typedef struct chapter {
    const char *name;
    void (*run)(trial *t);
    bool uses_files;
} chapter;

extern const chapter chapters[];
extern const int n_chapters;

/* A new folder, and its removal. That fails if it has anything but the chapters' files. */
void make_folder(char folder[PATH_BYTES]);
bool remove_folder(const char *folder);

/* ---- For chapters ---- */

#define FLOATS(...) (const float[]){__VA_ARGS__}, COUNT(((const float[]){__VA_ARGS__}))
#define VECTOR(s, type, ...)                                                                                           \
    NDE_FROM_HOST(s, ((const type[]){__VA_ARGS__}), COUNT(((const type[]){__VA_ARGS__})),                              \
                  NDE_SHAPE(COUNT(((const type[]){__VA_ARGS__}))))

#define CLAIM(t, condition) claim(t, #condition, condition)
void claim(trial *t, const char *text, bool holds);

/* That the elements, in row-major order, are these. */
#define CLAIM_VALUES(t, array, ...) claim(t, #array, has_values((t)->s, array, FLOATS(__VA_ARGS__)))
bool has_values(nde_scope *s, nde_array *a, const float *want, int count);

/* float32 [[1 2] [3 4] [5 6]] */
nde_array *one_to_six(nde_scope *s);

void use_sparse_structure(trial *t);
void use_sparse_arithmetic(trial *t);
void use_sequences(trial *t);
void use_values(trial *t);
void use_graph(trial *t);
void use_embedding_gradient(trial *t);
void use_sequence_graph(trial *t);

void use_tape(trial *t);
void use_recorded_writes(trial *t);
void use_second_gradient(trial *t);
void use_training_layers(trial *t);
void use_custom_gradient(trial *t);

void use_model(trial *t);

void use_npy(trial *t);
void use_npz(trial *t);
void use_safetensors(trial *t);
void use_params(trial *t);
void use_graph_file(trial *t);
void use_trace(trial *t);
void use_checkpoint(trial *t);
void use_saved_onnx(trial *t);
void use_exported_graph(trial *t);

#endif
