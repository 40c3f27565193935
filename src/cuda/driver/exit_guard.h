/* The CUDA libraries destroy their state as the process exits, and may crash a thread that is still inside them.
 * So exit waits for the uses that are under way, and no more begin. */
#ifndef NDE_CUDA_DRIVER_EXIT_GUARD_H
#define NDE_CUDA_DRIVER_EXIT_GUARD_H

#include <stdbool.h>

/* Exit handlers run newest first, so call this after a library has started. */
void nde_guard_exit(void);

/* False, with nothing to allow again, once the process is exiting. Delays may nest. */
bool nde_delay_exit(void);
void nde_allow_exit(void);

#endif
