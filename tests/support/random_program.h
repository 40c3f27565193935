/* Seeded programs over a pool of arrays, and all that a caller can see of a run. */
#ifndef TESTS_RANDOM_PROGRAM_H
#define TESTS_RANDOM_PROGRAM_H

#include <ndengine/ndengine.h>

enum { MAX_PROGRAM_STEPS = 250, MAX_EVENTS = 4 * MAX_PROGRAM_STEPS };

typedef struct program_event {
    const char *name;
    nde_status status;
    bool is_read;
    bool varied;     /* a read whose elements were not all alike */
    int64_t size;    /* of a read */
    uint64_t digest; /* of its dtype, shape and bits; for a call, of what the memory's other owner has seen */
} program_event;

typedef struct program_trace {
    program_event events[MAX_EVENTS];
    int count;
} program_trace;

/* Arrays have up to about `max_size` elements. Leaves the scope without an error. */
void run_random_program(nde_scope *s, uint64_t seed, int steps, int64_t max_size, program_trace *trace);

#endif
