/* Primitives assume aligned elements, bools that are 0 or 1, and an output that overlaps no operand. Another owner's
 * memory promises none of that, so a view that falls short goes through a temporary buffer. */
#ifndef NDE_NDARRAY_EXEC_STAGING_H
#define NDE_NDARRAY_EXEC_STAGING_H

#include "ndarray/exec/job.h"

/* Runs the primitive of a job whose views have their buffers. `work` is as for a primitive. */
nde_status nde_run_staged(nde_job *job, nde_work *work, nde_error *error);

#endif
