/* One row, loaded into ndengine: its result and its time. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "rows.h"

typedef struct {
    bench_row row;
    nde_device_type device;
    nde_scope *scope;
    nde_array *operands[MAX_OPERANDS];
    nde_array *result;        /* of a first, untimed run */
    int64_t compulsory_bytes; /* the operands and the result, once each */
    bool allocated_only_result;
} bench_trial;

/* Makes the operands and runs the row once. `engine` is NULL for the default one. */
bench_trial trial_open(const bench_row *row, nde_engine *engine, nde_device_type device);
void trial_close(bench_trial *trial);

/* One round: the seconds of one call. */
double trial_time(bench_trial *trial);

int64_t array_bytes(const nde_array *a);

#endif
