/* The first matrix of a batch that failed, whichever thread met it. */
#ifndef NDE_CPU_LINALG_OUTCOMES_H
#define NDE_CPU_LINALG_OUTCOMES_H

#include "backend/primitives/linalg.h"
#include "cpu/runtime/cpu.h"

#include <inttypes.h>

/* INT64_MAX until one has. */
typedef _Atomic int64_t nde_first_failure;

static inline void nde_note_outcome(nde_first_failure *first, int64_t index, int outcome)
{
    if (outcome != NDE_SOLVED)
        nde_lower_atomically(first, index * NDE_N_OUTCOMES + outcome);
}

static inline nde_status nde_report_outcome(int64_t first, const nde_matrix_task *task, nde_error *error)
{
    if (first == INT64_MAX)
        return NDE_OK;
    const char *complaint = nde_matrix_complaints[first % NDE_N_OUTCOMES];
    if (task->count == 1)
        return nde_error_set(error, NDE_ERROR_LINALG, "%s", complaint);
    return nde_error_set(error, NDE_ERROR_LINALG, "%s (at position %" PRId64 " of the batch)", complaint,
                         first / NDE_N_OUTCOMES);
}

#endif
