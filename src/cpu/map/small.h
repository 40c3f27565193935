/* For small calls, which skip all planning. */
#ifndef NDE_CPU_MAP_SMALL_H
#define NDE_CPU_MAP_SMALL_H

#include "backend/backend.h"

/* One arithmetic step on a few packed elements of one dtype, which needs none of a call's planning. */
typedef struct nde_single_step {
    nde_step_kind kind;
    nde_dtype dtype, out_dtype;
    int64_t count;
    int32_t n_inputs;
    const char *inputs[2]; /* NULL for the constant */
    nde_scalar constant;
    char *out;
} nde_single_step;

/* Gives the same bits as the map would, at once. */
void nde_cpu_run_step(const nde_backend *backend, const nde_single_step *step);

#endif
