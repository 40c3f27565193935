/* The program as a worker of compare.py. workers.py describes the protocol. */
#ifndef BENCH_SERVE_H
#define BENCH_SERVE_H

#include "plan.h"

/* Answers commands until standard input ends, and returns the exit status. */
int serve(const bench_plan *plan);

#endif
