/* A matmul row as one call of OpenBLAS on its own threads.
 * It has a process of its own, so that its threads and the engine's never compete. */
#ifndef BENCH_BLAS_ALONE_H
#define BENCH_BLAS_ALONE_H

#include "../harness/rows.h"

#define BLAS_ALONE_FLAG "--blas-alone"

/* One round, in a child process: the seconds of one product. */
double time_blas_alone(const bench_row *row, int threads);

/* The child's main function. */
int blas_alone_main(const char *row_name, int threads);

#endif
