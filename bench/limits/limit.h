/* The machine's limit for a row: which yardstick applies, and its time. */
#ifndef BENCH_LIMIT_H
#define BENCH_LIMIT_H

#include "../harness/trial.h"
#include "gpu_limit.h"

typedef struct {
    const bench_trial *trial;
    int threads;
    gpu_limit *gpu;
} bench_limit;

bench_limit limit_open(const bench_trial *trial, int threads);
void limit_close(bench_limit *limit);

/* One round, in seconds; 0 where no limit is meaningful. */
double limit_time(const bench_limit *limit);

/* The share of its limit's speed that the row must reach; 0 if none is set. */
double limit_target(const bench_row *row, nde_device_type device);

#endif
