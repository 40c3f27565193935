/* One thread for the process, which sweeps the caches twice a second, and ends when none holds much. */
#ifndef NDE_NDARRAY_CONTEXT_SWEEPER_H
#define NDE_NDARRAY_CONTEXT_SWEEPER_H

#include <stdbool.h>

/* With any lock or none. False if the thread could not be started. */
bool nde_sweeper_summon(void);

/* Ends it early, if there is nothing left to sweep. */
void nde_sweeper_dismiss(void);

/* In the child, which does not have it. */
void nde_sweeper_note_fork(void);

#endif
