/* An engine's trace, and what a job shows in it. */
#ifndef NDE_NDARRAY_CONTEXT_TRACING_H
#define NDE_NDARRAY_CONTEXT_TRACING_H

#include "ndarray/context/context.h"

/* For a new engine: begins the trace that NDE_TRACE asks for, if any. */
bool nde_tracing_begin(nde_engine *engine, nde_error *error);

/* Writes that trace's file. Needs the scheduler's lock, unless the engine is being destroyed. */
void nde_tracing_flush(nde_engine *engine);
void nde_tracing_end(nde_engine *engine);

/* A child must not overwrite its parent's file. */
void nde_tracing_note_fork(nde_engine *engine);

void nde_describe_job(const nde_work *work, nde_span *span);

#endif
