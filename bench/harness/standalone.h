/* The program on its own, without Python. Both return its exit status: a wrong result fails, a missed target not. */
#ifndef BENCH_STANDALONE_H
#define BENCH_STANDALONE_H

#include "plan.h"

int check_rows(const bench_plan *plan);
int time_rows(const bench_plan *plan);

#endif
