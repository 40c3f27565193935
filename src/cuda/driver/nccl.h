/* Our own declarations of NCCL. tests/cuda/test_declarations.c compares each with its header. */
#ifndef NDE_CUDA_DRIVER_NCCL_H
#define NDE_CUDA_DRIVER_NCCL_H

#include "cuda/driver/api.h"

typedef struct ncclComm *nde_nccl_communicator;
typedef struct nde_nccl_id {
    char bytes[128];
} nde_nccl_id;

/* clang-format off */
/* X(NCCL's name, its value); ours has NDE_ before it. */
#define NDE_FOR_NCCL_CONSTANTS(X)                                                               \
    X(ncclSum, 0) X(ncclProd, 1) X(ncclMax, 2) X(ncclMin, 3) X(ncclAvg, 4)                      \
    X(ncclUint8, 1) X(ncclInt32, 2) X(ncclInt64, 4) X(ncclFloat32, 7) X(ncclFloat64, 8)

/* As for the driver. `id` is the type of a unique id, which has no tag to share. */
#define NDE_FOR_NCCL_FUNCTIONS(X, id)                                                                               \
    X(ncclGetErrorString, , const char *, (nde_cu_result))                                                          \
    X(ncclGetUniqueId, , nde_cu_result, (id *))                                                                     \
    X(ncclCommInitRank, , nde_cu_result, (nde_nccl_communicator *, int, id, int))                                   \
    X(ncclCommGetAsyncError, , nde_cu_result, (nde_nccl_communicator, nde_cu_result *))                             \
    X(ncclCommAbort, , nde_cu_result, (nde_nccl_communicator))                                                      \
    X(ncclAllReduce, , nde_cu_result,                                                                               \
      (const void *, void *, size_t, unsigned, unsigned, nde_nccl_communicator, nde_cu_stream))                     \
    X(ncclBroadcast, , nde_cu_result,                                                                               \
      (const void *, void *, size_t, unsigned, int, nde_nccl_communicator, nde_cu_stream))                          \
    X(ncclAllGather, , nde_cu_result, (const void *, void *, size_t, unsigned, nde_nccl_communicator, nde_cu_stream))

enum { NDE_FOR_NCCL_CONSTANTS(NDE_CUDA_CONSTANT) };
typedef struct nde_nccl_api { NDE_FOR_NCCL_FUNCTIONS(NDE_CUDA_MEMBER, nde_nccl_id) } nde_nccl_api;
/* clang-format on */

extern nde_nccl_api nde_nccl;

/* Fills the table, once for the process. */
nde_status nde_load_nccl(nde_error *error);

/* Whether a call succeeded. If not, the error names it. */
bool nde_nccl_ok(nde_cu_result result, const char *function, nde_error *error);
#define NDE_NCCL(error, function, ...) nde_nccl_ok(nde_nccl.function(__VA_ARGS__), #function, error)

#endif
