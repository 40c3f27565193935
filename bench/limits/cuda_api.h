/* The few driver and cuBLAS calls that the GPU's limits need, loaded at run time so that building needs no CUDA. */
#ifndef BENCH_CUDA_API_H
#define BENCH_CUDA_API_H

#include <stddef.h>

typedef unsigned long long cuda_address;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef struct cublasContext *cublas_handle;

enum { CUDA_STREAM_NON_BLOCKING = 1, CUBLAS_AS_IS = 0, CUBLAS_TRANSPOSED = 1 };

/* X(symbol, parameters...). Each returns 0 for success. */
#define CUDA_DRIVER_CALLS(X)                                                                                           \
    X(cuInit, unsigned)                                                                                                \
    X(cuDriverGetVersion, int *)                                                                                       \
    X(cuDeviceGet, int *, int)                                                                                         \
    X(cuDeviceGetName, char *, int, int)                                                                               \
    X(cuDevicePrimaryCtxRetain, cuda_context *, int)                                                                   \
    X(cuCtxPushCurrent_v2, cuda_context)                                                                               \
    X(cuCtxPopCurrent_v2, cuda_context *)                                                                              \
    X(cuStreamCreate, cuda_stream *, unsigned)                                                                         \
    X(cuStreamSynchronize, cuda_stream)                                                                                \
    X(cuMemAllocAsync, cuda_address *, size_t, cuda_stream)                                                            \
    X(cuMemFreeAsync, cuda_address, cuda_stream)                                                                       \
    X(cuMemcpyHtoDAsync_v2, cuda_address, const void *, size_t, cuda_stream)                                           \
    X(cuMemcpyDtoHAsync_v2, void *, cuda_address, size_t, cuda_stream)                                                 \
    X(cuMemcpyDtoDAsync_v2, cuda_address, cuda_address, size_t, cuda_stream)

#define CUBLAS_CALLS(X)                                                                                                \
    X(cublasCreate_v2, cublas_handle *)                                                                                \
    X(cublasDestroy_v2, cublas_handle)                                                                                 \
    X(cublasSetStream_v2, cublas_handle, cuda_stream)                                                                  \
    X(cublasSgemm_v2, cublas_handle, unsigned, unsigned, int, int, int, const float *, const float *, int,             \
      const float *, int, const float *, float *, int)

#define CUDA_CALL_FIELD(symbol, ...) unsigned (*symbol)(__VA_ARGS__);
typedef struct {
    CUDA_DRIVER_CALLS(CUDA_CALL_FIELD)
    CUBLAS_CALLS(CUDA_CALL_FIELD)
} cuda_calls;

extern cuda_calls cuda;

/* NDE_CUDA_DRIVER and NDE_CUDA_CUBLAS name files that replace the two libraries. */
void load_cuda_driver(void);
void load_cublas(void);

/* CUDA_CALL(cuInit, 0) ends the program if the call fails. */
#define CUDA_CALL(symbol, ...) require_cuda_ok(cuda.symbol(__VA_ARGS__), #symbol)
void require_cuda_ok(unsigned status, const char *symbol);

#endif
