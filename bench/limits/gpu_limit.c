#include "gpu_limit.h"
#include "../harness/inputs.h"
#include "../harness/support.h"
#include "../harness/timing.h"
#include "cuda_api.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gpu_limit {
    cublas_handle cublas; /* NULL for a copy */
    bool transposed;
    int m, n, k;
    cuda_address a, b, out;
    size_t out_bytes;
};

static cuda_context context;
static cuda_stream stream;

/* The context is current only during our own calls, so that ndengine cannot lean on it. */
static void enter_context(void)
{
    CUDA_CALL(cuCtxPushCurrent_v2, context);
}

static void leave_context(void)
{
    cuda_context left;
    CUDA_CALL(cuCtxPopCurrent_v2, &left);
}

void gpu_start(char *description, size_t capacity)
{
    load_cuda_driver();
    int device, version;
    char name[128];
    if (cuda.cuDeviceGet(&device, 0) != 0)
        fail("no GPU: the CUDA driver has no device 0");
    CUDA_CALL(cuDeviceGetName, name, (int)sizeof name, device);
    CUDA_CALL(cuDriverGetVersion, &version);
    snprintf(description, capacity, "%s, driver for CUDA %d.%d", name, version / 1000, version % 1000 / 10);
    CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
    enter_context();
    CUDA_CALL(cuStreamCreate, &stream, CUDA_STREAM_NON_BLOCKING);
    leave_context();
}

static cuda_address upload(const void *data, size_t bytes)
{
    cuda_address address;
    CUDA_CALL(cuMemAllocAsync, &address, bytes, stream);
    CUDA_CALL(cuMemcpyHtoDAsync_v2, address, data, bytes, stream);
    CUDA_CALL(cuStreamSynchronize, stream);
    return address;
}

static float *as_floats(cuda_address address)
{
    return (float *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): cuBLAS takes addresses so */
}

static void queue_once(const gpu_limit *limit)
{
    if (!limit->cublas) {
        CUDA_CALL(cuMemcpyDtoDAsync_v2, limit->out, limit->a, limit->out_bytes, stream);
        return;
    }
    /* cuBLAS is column-major, so the operands swap. Its default math mode leaves TF32 off. */
    const float one = 1, zero = 0;
    CUDA_CALL(cublasSgemm_v2, limit->cublas, CUBLAS_AS_IS, limit->transposed ? CUBLAS_TRANSPOSED : CUBLAS_AS_IS,
              limit->n, limit->m, limit->k, &one, as_floats(limit->b), limit->n, as_floats(limit->a),
              limit->transposed ? limit->m : limit->k, &zero, as_floats(limit->out), limit->n);
}

static float *first_result(gpu_limit *limit)
{
    float *result = allocate(limit->out_bytes);
    CUDA_CALL(cuMemAllocAsync, &limit->out, limit->out_bytes, stream);
    queue_once(limit);
    CUDA_CALL(cuMemcpyDtoHAsync_v2, result, limit->out, limit->out_bytes, stream);
    CUDA_CALL(cuStreamSynchronize, stream);
    return result;
}

/* Half of the bytes are read and half written. */
static void prepare_copy(gpu_limit *limit, int64_t compulsory_bytes)
{
    bench_row noise = {.name = "copy", .operands = {{NDE_FLOAT32, -1, 1, .shape = {(compulsory_bytes + 7) / 8}}}};
    float *source = generate_input(&noise, 0);
    limit->out_bytes = (size_t)operand_size(&noise.operands[0]) * sizeof(float);
    limit->a = upload(source, limit->out_bytes);
    float *result = first_result(limit);
    if (memcmp(result, source, limit->out_bytes) != 0)
        fail("a device-to-device copy changed its bytes");
    free(source);
    free(result);
}

/* The last row is enough to show swapped operands, or TF32. */
static void check_product(const gpu_limit *limit, const float *a, const float *b, const float *result, double tolerance)
{
    int64_t i = limit->m - 1;
    for (int64_t j = 0; j < limit->n; j++) {
        double expected = 0, squares = 0;
        for (int64_t p = 0; p < limit->k; p++) {
            double term = (double)a[limit->transposed ? p * limit->m + i : i * limit->k + p] * b[p * limit->n + j];
            expected += term;
            squares += term * term;
        }
        if (!(fabs(result[i * limit->n + j] - expected) <= tolerance * (fabs(expected) + sqrt(squares))))
            fail("plain cuBLAS gave %.9g, not %.9g", result[i * limit->n + j], expected);
    }
}

/* On the row's own operands: a GPU's clock depends on the power that the values draw. */
static void prepare_product(gpu_limit *limit, const bench_row *row)
{
    load_cublas();
    CUDA_CALL(cublasCreate_v2, &limit->cublas);
    CUDA_CALL(cublasSetStream_v2, limit->cublas, stream);
    limit->transposed = row->transposes_first;
    limit->m = (int)row->operands[0].shape[row->transposes_first];
    limit->n = (int)row->operands[1].shape[1];
    limit->k = (int)row->operands[1].shape[0];
    limit->out_bytes = (size_t)limit->m * (size_t)limit->n * sizeof(float);
    float *a = generate_input(row, 0), *b = generate_input(row, 1);
    limit->a = upload(a, (size_t)operand_size(&row->operands[0]) * sizeof(float));
    limit->b = upload(b, (size_t)operand_size(&row->operands[1]) * sizeof(float));
    float *result = first_result(limit);
    check_product(limit, a, b, result, row->tolerance);
    free(a);
    free(b);
    free(result);
}

gpu_limit *gpu_limit_open(const bench_row *row, int64_t compulsory_bytes)
{
    gpu_limit *limit = calloc(1, sizeof *limit);
    if (!limit)
        fail("no memory");
    enter_context();
    if (row->kind == KIND_MATMUL)
        prepare_product(limit, row);
    else
        prepare_copy(limit, compulsory_bytes);
    leave_context();
    return limit;
}

void gpu_limit_close(gpu_limit *limit)
{
    enter_context();
    CUDA_CALL(cuMemFreeAsync, limit->a, stream);
    CUDA_CALL(cuMemFreeAsync, limit->out, stream);
    if (limit->cublas) {
        CUDA_CALL(cuMemFreeAsync, limit->b, stream);
        CUDA_CALL(cublasDestroy_v2, limit->cublas);
    }
    CUDA_CALL(cuStreamSynchronize, stream);
    leave_context();
    free(limit);
}

/* In the same groups as ndengine's calls, so that both pay the same for waiting. */
static double queue_in_groups(void *limit, int64_t count)
{
    double start = now();
    for (int64_t group = 0; group < count; group++) {
        for (int i = 0; i < GPU_CALLS_PER_WAIT; i++)
            queue_once(limit);
        CUDA_CALL(cuStreamSynchronize, stream);
    }
    return (now() - start) / (double)count;
}

double gpu_limit_time(gpu_limit *limit)
{
    enter_context();
    double seconds = time_round(queue_in_groups, limit) / GPU_CALLS_PER_WAIT;
    leave_context();
    return seconds;
}
