/* Our own declarations of the CUDA driver, NVRTC and cuBLAS, so that building needs no toolkit.
 * tests/cuda/test_declarations.c compares each with the toolkit's. */
#ifndef NDE_CUDA_DRIVER_API_H
#define NDE_CUDA_DRIVER_API_H

#include "base/error.h"

/* The handles share the toolkit's struct tags. Its enums are all compatible with unsigned, but for one. */
typedef struct CUctx_st *nde_cu_context;
typedef struct CUstream_st *nde_cu_stream;
typedef struct CUevent_st *nde_cu_event;
typedef struct CUmod_st *nde_cu_module;
typedef struct CUfunc_st *nde_cu_function;
typedef struct CUmemPoolHandle_st *nde_cu_pool;
typedef struct _nvrtcProgram *nde_nvrtc_program; /* NOLINT(bugprone-reserved-identifier) */
typedef struct cublasContext *nde_cublas_handle;
typedef unsigned long long nde_cu_pointer;
typedef unsigned nde_cu_result;
struct CUmemPoolProps_st;
struct CUmemAccessDesc_st;

typedef struct nde_cu_pool_properties {
    unsigned allocation_type, handle_types, location_type;
    int location_id;
    void *security_attributes;
    unsigned char reserved[64];
} nde_cu_pool_properties;

typedef struct nde_cu_access {
    unsigned location_type;
    int location_id;
    unsigned flags;
} nde_cu_access;

/* X(the toolkit's name, its value); ours has NDE_ before it. */
/* clang-format off */
#define NDE_FOR_CUDA_CONSTANTS(X)                             \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                            \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                            \
    X(CUDA_ERROR_NO_DEVICE, 100)                              \
    X(CUDA_ERROR_NOT_READY, 600)                              \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)       \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)       \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)        \
    X(CU_STREAM_NON_BLOCKING, 1)                              \
    X(CU_EVENT_BLOCKING_SYNC, 1)                              \
    X(CU_EVENT_DISABLE_TIMING, 2)                             \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                       \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                         \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                  \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                   \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                           \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                          \
    X(CUBLAS_OP_N, 0)                                         \
    X(CUBLAS_OP_T, 1)                                         \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)   \
    X(CUBLAS_COMPUTE_32F, 68)                                 \
    X(CUBLAS_COMPUTE_64F, 70)                                 \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                       \
    X(CUBLAS_GEMM_DEFAULT, -1)                                \
    X(CUDA_R_32F, 0)                                          \
    X(CUDA_R_64F, 1)                                          \
    X(CUDA_R_16F, 2)                                          \
    X(CUDA_R_16BF, 14)

/* X(the toolkit's name, the symbol's suffix, result, parameters). */
#define NDE_FOR_DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuInit, , nde_cu_result, (unsigned))                                                                           \
    X(cuDriverGetVersion, , nde_cu_result, (int *))                                                                  \
    X(cuGetErrorName, , nde_cu_result, (nde_cu_result, const char **))                                               \
    X(cuGetErrorString, , nde_cu_result, (nde_cu_result, const char **))                                             \
    X(cuDeviceGetCount, , nde_cu_result, (int *))                                                                    \
    X(cuDeviceGet, , nde_cu_result, (int *, int))                                                                    \
    X(cuDeviceGetName, , nde_cu_result, (char *, int, int))                                                          \
    X(cuDeviceGetAttribute, , nde_cu_result, (int *, unsigned, int))                                                 \
    X(cuDeviceCanAccessPeer, , nde_cu_result, (int *, int, int))                                                     \
    X(cuDeviceTotalMem, _v2, nde_cu_result, (size_t *, int))                                                         \
    X(cuDevicePrimaryCtxRetain, , nde_cu_result, (nde_cu_context *, int))                                            \
    X(cuCtxPushCurrent, _v2, nde_cu_result, (nde_cu_context))                                                        \
    X(cuCtxPopCurrent, _v2, nde_cu_result, (nde_cu_context *))                                                       \
    X(cuStreamCreate, , nde_cu_result, (nde_cu_stream *, unsigned))                                                  \
    X(cuStreamDestroy, _v2, nde_cu_result, (nde_cu_stream))                                                          \
    X(cuStreamQuery, , nde_cu_result, (nde_cu_stream))                                                               \
    X(cuStreamSynchronize, , nde_cu_result, (nde_cu_stream))                                                         \
    X(cuStreamWaitEvent, , nde_cu_result, (nde_cu_stream, nde_cu_event, unsigned))                                   \
    X(cuEventCreate, , nde_cu_result, (nde_cu_event *, unsigned))                                                    \
    X(cuEventDestroy, _v2, nde_cu_result, (nde_cu_event))                                                            \
    X(cuEventRecord, , nde_cu_result, (nde_cu_event, nde_cu_stream))                                                 \
    X(cuEventQuery, , nde_cu_result, (nde_cu_event))                                                                 \
    X(cuEventSynchronize, , nde_cu_result, (nde_cu_event))                                                           \
    X(cuMemPoolCreate, , nde_cu_result, (nde_cu_pool *, const struct CUmemPoolProps_st *))                           \
    X(cuMemPoolDestroy, , nde_cu_result, (nde_cu_pool))                                                              \
    X(cuMemPoolSetAttribute, , nde_cu_result, (nde_cu_pool, unsigned, void *))                                       \
    X(cuMemPoolSetAccess, , nde_cu_result, (nde_cu_pool, const struct CUmemAccessDesc_st *, size_t))                 \
    X(cuMemPoolTrimTo, , nde_cu_result, (nde_cu_pool, size_t))                                                       \
    X(cuMemAllocFromPoolAsync, , nde_cu_result, (nde_cu_pointer *, size_t, nde_cu_pool, nde_cu_stream))              \
    X(cuMemFreeAsync, , nde_cu_result, (nde_cu_pointer, nde_cu_stream))                                              \
    X(cuMemHostAlloc, , nde_cu_result, (void **, size_t, unsigned))                                                  \
    X(cuMemFreeHost, , nde_cu_result, (void *))                                                                      \
    X(cuMemcpyHtoDAsync, _v2, nde_cu_result, (nde_cu_pointer, const void *, size_t, nde_cu_stream))                  \
    X(cuMemcpyDtoHAsync, _v2, nde_cu_result, (void *, nde_cu_pointer, size_t, nde_cu_stream))                        \
    X(cuMemcpyPeerAsync, , nde_cu_result,                                                                            \
      (nde_cu_pointer, nde_cu_context, nde_cu_pointer, nde_cu_context, size_t, nde_cu_stream))                       \
    X(cuMemsetD8Async, , nde_cu_result, (nde_cu_pointer, unsigned char, size_t, nde_cu_stream))                      \
    X(cuModuleLoadData, , nde_cu_result, (nde_cu_module *, const void *))                                            \
    X(cuModuleGetFunction, , nde_cu_result, (nde_cu_function *, nde_cu_module, const char *))                        \
    X(cuModuleUnload, , nde_cu_result, (nde_cu_module))                                                              \
    X(cuLaunchKernel, , nde_cu_result,                                                                               \
      (nde_cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, nde_cu_stream,         \
       void **, void **))

#define NDE_FOR_NVRTC_FUNCTIONS(X)                                                                                   \
    X(nvrtcVersion, , nde_cu_result, (int *, int *))                                                                 \
    X(nvrtcGetNumSupportedArchs, , nde_cu_result, (int *))                                                           \
    X(nvrtcGetSupportedArchs, , nde_cu_result, (int *))                                                              \
    X(nvrtcGetErrorString, , const char *, (nde_cu_result))                                                          \
    X(nvrtcCreateProgram, , nde_cu_result,                                                                           \
      (nde_nvrtc_program *, const char *, const char *, int, const char *const *, const char *const *))              \
    X(nvrtcCompileProgram, , nde_cu_result, (nde_nvrtc_program, int, const char *const *))                           \
    X(nvrtcDestroyProgram, , nde_cu_result, (nde_nvrtc_program *))                                                   \
    X(nvrtcGetProgramLogSize, , nde_cu_result, (nde_nvrtc_program, size_t *))                                        \
    X(nvrtcGetProgramLog, , nde_cu_result, (nde_nvrtc_program, char *))                                              \
    X(nvrtcGetPTXSize, , nde_cu_result, (nde_nvrtc_program, size_t *))                                               \
    X(nvrtcGetPTX, , nde_cu_result, (nde_nvrtc_program, char *))                                                     \
    X(nvrtcGetCUBINSize, , nde_cu_result, (nde_nvrtc_program, size_t *))                                             \
    X(nvrtcGetCUBIN, , nde_cu_result, (nde_nvrtc_program, char *))

#define NDE_FOR_CUBLAS_FUNCTIONS(X)                                                                                  \
    X(cublasCreate, _v2, nde_cu_result, (nde_cublas_handle *))                                                       \
    X(cublasDestroy, _v2, nde_cu_result, (nde_cublas_handle))                                                        \
    X(cublasSetStream, _v2, nde_cu_result, (nde_cublas_handle, nde_cu_stream))                                       \
    X(cublasSetMathMode, , nde_cu_result, (nde_cublas_handle, unsigned))                                             \
    X(cublasGetStatusString, , const char *, (nde_cu_result))                                                        \
    X(cublasGemmEx_64, , nde_cu_result,                                                                              \
      (nde_cublas_handle, unsigned, unsigned, int64_t, int64_t, int64_t, const void *, const void *, unsigned,       \
       int64_t, const void *, unsigned, int64_t, const void *, void *, unsigned, int64_t, unsigned, int))            \
    X(cublasGemmStridedBatchedEx_64, , nde_cu_result,                                                                \
      (nde_cublas_handle, unsigned, unsigned, int64_t, int64_t, int64_t, const void *, const void *, unsigned,       \
       int64_t, long long, const void *, unsigned, int64_t, long long, const void *, void *, unsigned, int64_t,      \
       long long, int64_t, unsigned, int))

#define NDE_CUDA_CONSTANT(name, value) NDE_##name = (value),
enum { NDE_FOR_CUDA_CONSTANTS(NDE_CUDA_CONSTANT) };

/* Members are named for the whole symbol, which the toolkit's macros leave alone. */
#define NDE_CUDA_MEMBER(name, suffix, result, parameters) result (*name##suffix) parameters;
typedef struct nde_driver_api { NDE_FOR_DRIVER_FUNCTIONS(NDE_CUDA_MEMBER) } nde_driver_api;
typedef struct nde_nvrtc_api { NDE_FOR_NVRTC_FUNCTIONS(NDE_CUDA_MEMBER) } nde_nvrtc_api;
typedef struct nde_cublas_api { NDE_FOR_CUBLAS_FUNCTIONS(NDE_CUDA_MEMBER) } nde_cublas_api;
/* clang-format on */

extern nde_driver_api nde_cu;
extern nde_cublas_api nde_cublas;

/* The major versions whose interfaces these are. */
enum { NDE_OLDEST_CUDA = 12, NDE_NEWEST_CUDA = 13 };

/* The newest of those that a driver runs and that knows a GPU so old. */
static inline int nde_newest_cuda_for(int driver_version, int compute_capability)
{
    return driver_version >= 13000 && compute_capability >= 75 ? NDE_NEWEST_CUDA : NDE_OLDEST_CUDA;
}

/* Each fills its table, once for the process. */
nde_status nde_load_driver(nde_error *error);
nde_status nde_load_cublas(int newest, nde_error *error);

/* Of a library that has been loaded: its file, and how that was found. */
typedef struct nde_provenance {
    const char *path, *origin;
} nde_provenance;

nde_provenance nde_provenance_of_driver(void);
nde_provenance nde_provenance_of_cublas(void);

void nde_cu_explain(nde_cu_result result, const char *function, nde_error *error);

/* Whether a driver call succeeded. If not, the error names it. */
static inline bool nde_cu_ok(nde_cu_result result, const char *function, nde_error *error)
{
    if (result != 0)
        nde_cu_explain(result, function, error);
    return result == 0;
}
#define NDE_CU(error, function, ...) nde_cu_ok(nde_cu.function(__VA_ARGS__), #function, error)

#endif
