/* Scopes own handles and remember the first error. */
#ifndef NDENGINE_SCOPE_H
#define NDENGINE_SCOPE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a scope on `engine`, or on the process's default engine for NULL.
 *
 * Returns NULL only when memory has run out. If the default engine cannot start
 * (a bad NDE_THREADS, say), the scope holds that error and it cannot be cleared.
 */
nde_scope *nde_scope_open(nde_engine *engine);

/* Releases the scope's handles and the scope, and returns its first error.
 * Never waits: queued work keeps its own arrays alive. */
nde_status nde_scope_close(nde_scope *s);

/* Releases the scope's handles and returns its first error, which stays. Never allocates. */
nde_status nde_scope_reset(nde_scope *s);

nde_status nde_scope_status(const nde_scope *s);

/* "" without an error, never NULL. Valid until the error is cleared or the scope closed. */
const char *nde_scope_message(const nde_scope *s);

/* Tells apart a few errors that share a status, for a binding whose language has a type for each. */
typedef int32_t nde_cause;
enum {
    NDE_CAUSE_OTHER = 0,
    NDE_CAUSE_AXIS = 1,        /* NDE_ERROR_ARGUMENT: an axis is out of range */
    NDE_CAUSE_OVERFLOW = 2,    /* NDE_ERROR_DTYPE: an integer does not fit the dtype */
    NDE_CAUSE_EARLIER_WORK = 3 /* any status: the call was sound, but work that it waited for had failed */
};
nde_cause nde_scope_cause(const nde_scope *s);

/* The errno of the system call behind an error in opening, reading or writing a file; otherwise 0. */
int32_t nde_scope_errno(const nde_scope *s);

void nde_scope_clear_error(nde_scope *s);

/* Chooses where this scope makes arrays that have no input to follow. It starts as CPU 0. */
nde_status nde_scope_set_device(nde_scope *s, nde_device_type device, int32_t device_id);

/* Keeps `a` alive past its scope, until nde_release. Both are atomic, accept NULL and never wait. */
nde_array *nde_retain(nde_array *a);
void nde_release(nde_array *a);

/* Lets go of one of the scope's handles now, even if the scope holds an error.
 * A live handle that the scope does not own is NDE_ERROR_ARGUMENT. */
void nde_drop(nde_scope *s, nde_array *a);

#ifdef __cplusplus
}
#endif

#endif
