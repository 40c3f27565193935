/* Our own declarations of cuSOLVER's dense routines. tests/cuda/test_declarations.c compares each with the toolkit's.
 */
#ifndef NDE_CUDA_DRIVER_CUSOLVER_H
#define NDE_CUDA_DRIVER_CUSOLVER_H

#include "cuda/driver/api.h"

typedef struct cusolverDnContext *nde_solver_handle;
typedef struct cusolverDnParams *nde_solver_params;
struct float2;
struct double2;

/* clang-format off */
#define NDE_FOR_CUSOLVER_CONSTANTS(X)    \
    X(CUSOLVER_STATUS_ALLOC_FAILED, 2)   \
    X(CUSOLVER_EIG_MODE_NOVECTOR, 0)     \
    X(CUSOLVER_EIG_MODE_VECTOR, 1)       \
    X(CUDA_C_32F, 4)                     \
    X(CUDA_C_64F, 5)                     \
    X(CUBLAS_FILL_MODE_LOWER, 0)         \
    X(CUBLAS_FILL_MODE_UPPER, 1)

/* The 64-bit routines begin and end alike. An array comes after its type, and a matrix before its leading stride. */
#define NDE_SOLVER_START nde_solver_handle, nde_solver_params
#define NDE_SOLVER_ARRAY(qualifier) unsigned, qualifier void *
#define NDE_SOLVER_MATRIX(qualifier) NDE_SOLVER_ARRAY(qualifier), int64_t
#define NDE_SOLVER_SIZES unsigned, size_t *, size_t *
#define NDE_SOLVER_SPACE unsigned, void *, size_t, void *, size_t, int *

#define NDE_ORGQR_FUNCTIONS(X, name, T)                                                                              \
    X(name##_bufferSize, , nde_cu_result, (nde_solver_handle, int, int, int, const T *, int, const T *, int *))      \
    X(name, , nde_cu_result, (nde_solver_handle, int, int, int, T *, int, const T *, T *, int, int *))

#define NDE_FOR_CUSOLVER_FUNCTIONS(X)                                                                                \
    X(cusolverDnCreate, , nde_cu_result, (nde_solver_handle *))                                                      \
    X(cusolverDnDestroy, , nde_cu_result, (nde_solver_handle))                                                       \
    X(cusolverDnSetStream, , nde_cu_result, (nde_solver_handle, nde_cu_stream))                                      \
    X(cusolverDnCreateParams, , nde_cu_result, (nde_solver_params *))                                                \
    X(cusolverDnDestroyParams, , nde_cu_result, (nde_solver_params))                                                 \
    X(cusolverDnXgetrf_bufferSize, , nde_cu_result,                                                                  \
      (NDE_SOLVER_START, int64_t, int64_t, NDE_SOLVER_MATRIX(const), NDE_SOLVER_SIZES))                              \
    X(cusolverDnXgetrf, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, int64_t, int64_t, NDE_SOLVER_MATRIX(), int64_t *, NDE_SOLVER_SPACE))                        \
    X(cusolverDnXgetrs, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, unsigned, int64_t, int64_t, NDE_SOLVER_MATRIX(const), const int64_t *, NDE_SOLVER_MATRIX(), \
       int *))                                                                                                       \
    X(cusolverDnXpotrf_bufferSize, , nde_cu_result,                                                                  \
      (NDE_SOLVER_START, unsigned, int64_t, NDE_SOLVER_MATRIX(const), NDE_SOLVER_SIZES))                             \
    X(cusolverDnXpotrf, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, unsigned, int64_t, NDE_SOLVER_MATRIX(), NDE_SOLVER_SPACE))                                  \
    X(cusolverDnXgeqrf_bufferSize, , nde_cu_result,                                                                  \
      (NDE_SOLVER_START, int64_t, int64_t, NDE_SOLVER_MATRIX(const), NDE_SOLVER_ARRAY(const), NDE_SOLVER_SIZES))     \
    X(cusolverDnXgeqrf, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, int64_t, int64_t, NDE_SOLVER_MATRIX(), NDE_SOLVER_ARRAY(), NDE_SOLVER_SPACE))               \
    X(cusolverDnXsyevd_bufferSize, , nde_cu_result,                                                                  \
      (NDE_SOLVER_START, unsigned, unsigned, int64_t, NDE_SOLVER_MATRIX(const), NDE_SOLVER_ARRAY(const),             \
       NDE_SOLVER_SIZES))                                                                                            \
    X(cusolverDnXsyevd, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, unsigned, unsigned, int64_t, NDE_SOLVER_MATRIX(), NDE_SOLVER_ARRAY(), NDE_SOLVER_SPACE))    \
    X(cusolverDnXgesvd_bufferSize, , nde_cu_result,                                                                  \
      (NDE_SOLVER_START, signed char, signed char, int64_t, int64_t, NDE_SOLVER_MATRIX(const),                       \
       NDE_SOLVER_ARRAY(const), NDE_SOLVER_MATRIX(const), NDE_SOLVER_MATRIX(const), NDE_SOLVER_SIZES))               \
    X(cusolverDnXgesvd, , nde_cu_result,                                                                             \
      (NDE_SOLVER_START, signed char, signed char, int64_t, int64_t, NDE_SOLVER_MATRIX(), NDE_SOLVER_ARRAY(),        \
       NDE_SOLVER_MATRIX(), NDE_SOLVER_MATRIX(), NDE_SOLVER_SPACE))                                                  \
    NDE_ORGQR_FUNCTIONS(X, cusolverDnSorgqr, float)                                                                  \
    NDE_ORGQR_FUNCTIONS(X, cusolverDnDorgqr, double)                                                                 \
    NDE_ORGQR_FUNCTIONS(X, cusolverDnCungqr, struct float2)                                                          \
    NDE_ORGQR_FUNCTIONS(X, cusolverDnZungqr, struct double2)

/* These came with CUDA 12.6, and are NULL before. */
#define NDE_FOR_NEWER_CUSOLVER_FUNCTIONS(X)                                                                          \
    X(cusolverDnXgeev_bufferSize, , nde_cu_result,                                                                   \
      (NDE_SOLVER_START, unsigned, unsigned, int64_t, NDE_SOLVER_MATRIX(const), NDE_SOLVER_ARRAY(const),             \
       NDE_SOLVER_MATRIX(const), NDE_SOLVER_MATRIX(const), NDE_SOLVER_SIZES))                                        \
    X(cusolverDnXgeev, , nde_cu_result,                                                                              \
      (NDE_SOLVER_START, unsigned, unsigned, int64_t, NDE_SOLVER_MATRIX(), NDE_SOLVER_ARRAY(), NDE_SOLVER_MATRIX(),  \
       NDE_SOLVER_MATRIX(), NDE_SOLVER_SPACE))

enum { NDE_FOR_CUSOLVER_CONSTANTS(NDE_CUDA_CONSTANT) };

typedef struct nde_cusolver_api {
    NDE_FOR_CUSOLVER_FUNCTIONS(NDE_CUDA_MEMBER)
    NDE_FOR_NEWER_CUSOLVER_FUNCTIONS(NDE_CUDA_MEMBER)
} nde_cusolver_api;
/* clang-format on */

extern nde_cusolver_api nde_cusolver;

nde_status nde_load_cusolver(int newest_cuda, nde_error *error);

bool nde_cusolver_ok(nde_cu_result result, const char *function, nde_error *error);
#define NDE_CUSOLVER(error, function, ...) nde_cusolver_ok(nde_cusolver.function(__VA_ARGS__), #function, error)

#endif
