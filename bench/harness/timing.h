/* How one round of one row is timed. timing.py does the same for the peers. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdint.h>

/* Operators queued on a GPU for each wait: enough to hide the wait's latency, few enough for their results to fit. */
enum { GPU_CALLS_PER_WAIT = 16 };

/* Small operators queued for each wait: too few to fill a queue, which would block the host. */
enum { QUEUED_CALLS_PER_WAIT = 256 };

/* Does its work `count` times, and returns the mean seconds of one. */
typedef double (*timed_work)(void *state, int64_t count);

double now(void);

/* Warms the work up, then repeats it for a round's length. */
double time_round(timed_work work, void *state);

/* Sorts the values. */
double median(double *values, int count);

/* Lets threads that spin while idle, as OpenBLAS's do, fall asleep. */
void let_threads_settle(void);

#endif
