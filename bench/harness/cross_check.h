/* The check that needs no Python: one way of running a row against another. */
#ifndef BENCH_CROSS_CHECK_H
#define BENCH_CROSS_CHECK_H

#include "trial.h"

/* Compares a GPU's result with the CPU's, and the CPU's with that of a synchronous engine, which does not fuse.
 * Says what differs on stderr. */
bool cross_check(const bench_trial *trial);

#endif
