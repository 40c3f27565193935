/* What concerns all the engines of a process: the default one, fork, exit and shutdown. */
#ifndef NDE_NDARRAY_PROCESS_H
#define NDE_NDARRAY_PROCESS_H

#include "ndarray/engine.h"

/* For an engine that is complete. False if memory has run out. */
bool nde_process_enrol(nde_engine *engine);

/* Before any of it is destroyed. Accepts one that was never enrolled. */
void nde_process_withdraw(nde_engine *engine);

#endif
