/* An exit finishes the work that has effects, as it flushes streams: tasks, and writes to shared memory. */
#ifndef NDE_NDARRAY_CONTEXT_EXIT_H
#define NDE_NDARRAY_CONTEXT_EXIT_H

void nde_finish_effects(void);

#endif
