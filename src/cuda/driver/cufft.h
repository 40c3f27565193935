/* Our own declarations of cuFFT, in the manner of api.h. */
#ifndef NDE_CUDA_DRIVER_CUFFT_H
#define NDE_CUDA_DRIVER_CUFFT_H

#include "cuda/driver/api.h"

typedef int nde_cufft_handle;

/* clang-format off */
#define NDE_FOR_CUFFT_CONSTANTS(X) \
    X(CUFFT_ALLOC_FAILED, 2)       \
    X(CUFFT_INVALID_SIZE, 8)       \
    X(CUFFT_NOT_SUPPORTED, 16)     \
    X(CUFFT_FORWARD, -1)           \
    X(CUFFT_INVERSE, 1)            \
    X(CUFFT_C2C, 0x29)             \
    X(CUFFT_R2C, 0x2a)             \
    X(CUFFT_C2R, 0x2c)             \
    X(CUFFT_Z2Z, 0x69)             \
    X(CUFFT_D2Z, 0x6a)             \
    X(CUFFT_Z2D, 0x6c)

#define NDE_FOR_CUFFT_FUNCTIONS(X)                                                                             \
    X(cufftCreate, , nde_cu_result, (nde_cufft_handle *))                                                      \
    X(cufftDestroy, , nde_cu_result, (nde_cufft_handle))                                                       \
    X(cufftSetAutoAllocation, , nde_cu_result, (nde_cufft_handle, int))                                        \
    X(cufftMakePlanMany64, , nde_cu_result,                                                                    \
      (nde_cufft_handle, int, long long *, long long *, long long, long long, long long *, long long, long long, \
       unsigned, long long, size_t *))                                                                         \
    X(cufftSetStream, , nde_cu_result, (nde_cufft_handle, nde_cu_stream))                                      \
    X(cufftSetWorkArea, , nde_cu_result, (nde_cufft_handle, void *))                                           \
    X(cufftXtExec, , nde_cu_result, (nde_cufft_handle, void *, void *, int))

enum { NDE_FOR_CUFFT_CONSTANTS(NDE_CUDA_CONSTANT) };
typedef struct nde_cufft_api { NDE_FOR_CUFFT_FUNCTIONS(NDE_CUDA_MEMBER) } nde_cufft_api;
/* clang-format on */

extern nde_cufft_api nde_cufft;

/* Fills the table, once for the process. */
nde_status nde_load_cufft(int newest_cuda, nde_error *error);

/* Whether a call succeeded. If not, the error names it. */
bool nde_cufft_ok(nde_cu_result result, const char *function, nde_error *error);
#define NDE_CUFFT(error, function, ...) nde_cufft_ok(nde_cufft.function(__VA_ARGS__), #function, error)

#endif
