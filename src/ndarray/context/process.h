/* What concerns all the engines of a process: the default one, fork, exit and shutdown. */
#ifndef NDE_NDARRAY_CONTEXT_PROCESS_H
#define NDE_NDARRAY_CONTEXT_PROCESS_H

#include "ndarray/context/context.h"

/* For an engine that is complete. False if memory has run out. */
bool nde_process_enrol(nde_engine *engine);

/* Before any of it is destroyed. Accepts one that was never enrolled. */
void nde_process_withdraw(nde_engine *engine);

/* After loading a library that kernels call: a fork then lets running work end before that library hears of it. */
bool nde_process_renew_fork_handlers(void);

/* Sweeps every engine's caches. False if none needs it again. */
bool nde_process_sweep_caches(void);

/* Adds up every engine's. */
nde_arrears nde_process_arrears(void);

/* With the scheduler's lock: calls function(argument) without it, on behalf of one reference to the engine. If another
 * thread forks meanwhile, the child drops that reference. False in a child that the function itself forked.
 *
 * Our own threads keep a reference outside the lock in no other way, unless queued work or an import owns it. */
bool nde_call_out(nde_engine *engine, void (*function)(void *), void *argument);

#endif
