/* The caller's own work, ordered with the operators. */
#ifndef NDENGINE_TASK_H
#define NDENGINE_TASK_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef nde_status (*nde_task_fn)(nde_task *task, void *payload);

/* Queues `run` behind earlier work on the arrays that it reads and writes.
 *
 * The arrays must be contiguous and on the CPU. One may be named twice: a write
 * wins. `run` is called on a worker thread (on the caller in synchronous mode),
 * where operators, reads and waits give NDE_ERROR_UNSUPPORTED.
 *
 * If one of `reads` has failed, `run` is skipped. That, or any status other than
 * NDE_OK from `run`, marks all of `writes`. A task sees the old contents of its
 * writes, so it never clears a mark.
 *
 * `free_payload` may be NULL. It is called exactly once, even if this call fails
 * or the task is skipped: on any thread, and maybe after a wait has returned.
 * A forked child calls neither function for the tasks that it inherits.
 */
nde_status nde_push(nde_scope *s, nde_task_fn run, void *payload, void (*free_payload)(void *), nde_array *const *reads,
                    int32_t n_reads, nde_array *const *writes, int32_t n_writes);

/* The elements of one of the task's arrays, valid until `run` returns; NULL for any other array. */
void *nde_task_data(nde_task *task, const nde_array *a);

/* Gives the failure a message, which is copied. Returns `status`, for `run` to return. */
nde_status nde_task_fail(nde_task *task, nde_status status, const char *message);

#ifdef __cplusplus
}
#endif

#endif
