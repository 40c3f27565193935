/* Where the time goes. Each call is about the scope's engine, and none waits for queued work.
 *
 * With NDE_TRACE=file.json, an engine traces from its start, and writes that file when it ends or the process exits.
 */
#ifndef NDENGINE_TRACE_H
#define NDENGINE_TRACE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Forgets any earlier trace, and records each task that starts from now on.
 * Meanwhile a task on a GPU holds its thread until it has ended, so that its time is its own. */
nde_status nde_trace_start(nde_scope *s);

/* Records no more, and keeps the trace. Call nde_wait_all first to have all the work in it. */
nde_status nde_trace_stop(nde_scope *s);

/* Writes the trace so far as JSON that Perfetto and chrome://tracing open. NDE_ERROR_NOT_FOUND if none was started. */
nde_status nde_trace_save(nde_scope *s, const char *path);

/* A table of calls, time and bytes by operator, the longest first. Fused operators share a row.
 *
 * Like snprintf, it writes at most `capacity` bytes, ends them with a NUL, and
 * returns the whole text's length. `buffer` may be NULL if `capacity` is 0.
 */
int64_t nde_trace_summary(nde_scope *s, char *buffer, int64_t capacity);

#ifdef __cplusplus
}
#endif

#endif
