/* A row's limit on GPU 0, without ndengine: plain cuBLAS for a matmul, else a device-to-device copy. */
#ifndef BENCH_GPU_LIMIT_H
#define BENCH_GPU_LIMIT_H

#include "../harness/rows.h"

typedef struct gpu_limit gpu_limit;

/* Call first. Fails if there is no GPU, else describes the card and its driver. */
void gpu_start(char *description, size_t capacity);

/* Runs the copy or the product once, and checks what it gave. */
gpu_limit *gpu_limit_open(const bench_row *row, int64_t compulsory_bytes);
void gpu_limit_close(gpu_limit *limit);

/* One round: the seconds of one copy or product. */
double gpu_limit_time(gpu_limit *limit);

#endif
