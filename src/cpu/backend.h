/* The CPU back end. */
#ifndef NDE_CPU_BACKEND_H
#define NDE_CPU_BACKEND_H

#include "backend/backend.h"

/* The library's own copy of an instruction set's name, or of the best one's for NULL.
 * NULL, with the reason in `error`, if it is unknown or this processor lacks it. */
const char *nde_cpu_choose_isa(const char *name, nde_error *error);

/* Takes settings whose defaults have been filled in. NULL if memory has run out. */
struct nde_engine_config;
nde_backend *nde_cpu_create(nde_scheduler *scheduler, const struct nde_engine_config *config);

/* From now on no kernel calls OpenBLAS, which frees its buffers as the process exits. */
void nde_cpu_note_exit(void);

#endif
