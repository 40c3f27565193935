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
 * writes, so it never clears a mark. If it writes memory that is shared without
 * NDE_ASYNC, that gets no mark, and the failure is this call's error instead.
 *
 * While the scope is recording, a task that writes refuses tracked arrays.
 *
 * An exit waits for the task, so `payload` must not be on the stack of main.
 *
 * `free_payload` may be NULL. It is called exactly once, even if this call fails
 * or the task is skipped: on any thread, and maybe after a wait has returned.
 * A forked child calls neither function for the tasks that it inherits.
 */
nde_status nde_push(nde_scope *s, nde_task_fn run, void *payload, void (*free_payload)(void *), nde_array *const *reads,
                    int32_t n_reads, nde_array *const *writes, int32_t n_writes);

/* The elements of one of the task's arrays, valid until `run` returns.
 *
 * For an array of another dtype it gives NULL, and the task fails with NDE_ERROR_DTYPE, whatever
 * `run` returns. For an array that is not the task's, the same with NDE_ERROR_ARGUMENT. */
void *nde_task_elements(nde_task *task, const nde_array *a, nde_dtype dtype);

/* The same for any dtype; NULL, and no failure, for an array that is not the task's. */
void *nde_task_data(nde_task *task, const nde_array *a);

/* Gives the failure a message, which is copied. Returns `status`, for `run` to return. */
nde_status nde_task_fail(nde_task *task, nde_status status, const char *message);

#ifdef __cplusplus
}
#endif

#endif
