#include "limit.h"
#include "bandwidth.h"
#include "blas_alone.h"

bench_limit limit_open(const bench_trial *trial, int threads)
{
    bench_limit limit = {.trial = trial, .threads = threads};
    if (trial->device == NDE_CUDA && trial->row.kind != KIND_QUEUEING)
        limit.gpu = gpu_limit_open(&trial->row, trial->compulsory_bytes);
    return limit;
}

void limit_close(bench_limit *limit)
{
    if (limit->gpu)
        gpu_limit_close(limit->gpu);
}

double limit_time(const bench_limit *limit)
{
    const bench_trial *trial = limit->trial;
    if (limit->gpu)
        return gpu_limit_time(limit->gpu);
    switch (trial->row.kind) {
    case KIND_STREAMING:
    case KIND_GATHER:
        return (double)trial->compulsory_bytes / measure_bandwidth(TRAFFIC_READ_AND_WRITE, limit->threads);
    case KIND_REDUCTION:
        return (double)trial->compulsory_bytes / measure_bandwidth(TRAFFIC_READ, limit->threads);
    case KIND_MATMUL:
        return time_blas_alone(&trial->row, limit->threads);
    default:
        return 0;
    }
}

double limit_target(const bench_row *row, nde_device_type device)
{
    if (device == NDE_CPU)
        return row->kind == KIND_STREAMING || row->kind == KIND_REDUCTION ? 0.85 : 0;
    if (row->kind == KIND_GATHER || row->kind == KIND_QUEUEING)
        return 0;
    return row->kind == KIND_MATMUL ? 0.97 : 0.85;
}
