/* What the command line asks for, and the machine that it runs on. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include "rows.h"

enum { MAX_ROWS = 256, MAX_ROUNDS = 1000 };

typedef struct {
    nde_device_type device;
    bool check_only, with_limits, serve;
    int rounds;
    bench_row rows[MAX_ROWS];
    int row_count;
    int threads;
    char machine[256];
} bench_plan;

/* Ends the program on a bad argument or a missing device. */
void make_plan(bench_plan *plan, int argc, char **argv);

#endif
