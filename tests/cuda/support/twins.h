/* One call of a primitive, made on the CPU and on the GPU. */
#ifndef TESTS_CUDA_TWINS_H
#define TESTS_CUDA_TWINS_H

#include "ndarray/exec/job.h"
#include "support/values.h"

/* Side 0 is the CPU. */
typedef struct twins {
    nde_scope *scopes[2];
    nde_array *results[2];
} twins;

twins open_twins(void);

/* Begins a job with a new result. */
void begin_twin(nde_job *job, twins *t, int side, const nde_primitive *primitive, const int64_t *shape, int32_t ndim,
                nde_dtype dtype, const int64_t *result_shape, int32_t result_ndim);

/* An operand that broadcasts to the job's shape. */
void add_whole_operand(nde_job *job, const nde_array *a);

/* Exactly. Closes the scopes. */
void expect_twins_to_agree(twins *t, int case_number);

#endif
