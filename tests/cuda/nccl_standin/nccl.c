/* A stand-in for NCCL, built against its header, for processes on one machine that use the stand-in driver.
 *
 * It moves elements with the driver's copies on the caller's stream, so the driver's checks of order apply, and a
 * result arrives only when that stream has been waited for. Ranks meet in a shared file. With NDE_STANDIN_NCCL_FAILURE
 * set to "init" or "transfer", that fails on the last rank. */
#include <cuda.h>
#include <fcntl.h>
#include <nccl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT_BYTES = 16 << 20, HEADER_BYTES = 64 };

struct ncclComm {
    int rank, size, n_meetings;
    char *shared; /* a count of arrivals, and a slot for each rank */
};

static bool is_to_fail(int rank, int size, const char *where)
{
    const char *wanted = getenv("NDE_STANDIN_NCCL_FAILURE");
    return wanted && strcmp(wanted, where) == 0 && rank == size - 1;
}

static void meet(ncclComm_t comm)
{
    atomic_int *arrivals = (atomic_int *)comm->shared;
    ++*arrivals;
    for (comm->n_meetings++; *arrivals < comm->n_meetings * comm->size;)
        usleep(50);
}

static char *slot(ncclComm_t comm, int rank)
{
    return comm->shared + HEADER_BYTES + (size_t)rank * SLOT_BYTES;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclSystemError ? "a system error, as was asked for" : "the stand-in refuses the call";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = (ncclUniqueId){"/tmp/nde-nccl-XXXXXX"};
    return close(mkstemp(uniqueId->internal)) == 0 ? ncclSuccess : ncclInternalError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    static struct ncclComm only;
    const size_t bytes = HEADER_BYTES + (size_t)nranks * SLOT_BYTES;
    const int file = open(commId.internal, O_RDWR);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0)
        return ncclInvalidArgument;
    only = (struct ncclComm){rank, nranks, 0, mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    close(file);
    meet(&only);
    unlink(commId.internal);
    *comm = &only;
    return is_to_fail(rank, nranks, "init") ? ncclSystemError : ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    *asyncError = ncclSuccess;
    return comm->shared ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    comm->shared = NULL;
    return ncclSuccess;
}

/* Afterwards each slot has its rank's elements. */
static ncclResult_t exchange(ncclComm_t comm, const void *source, size_t bytes, cudaStream_t stream)
{
    if (!comm->shared || bytes > SLOT_BYTES)
        return ncclInvalidArgument;
    if (is_to_fail(comm->rank, comm->size, "transfer"))
        return ncclSystemError;
    meet(comm);
    if (cuMemcpyDtoHAsync(slot(comm, comm->rank), (uintptr_t)source, bytes, stream) != CUDA_SUCCESS)
        return ncclUnhandledCudaError;
    meet(comm);
    return ncclSuccess;
}

static ncclResult_t deliver(void *target, const void *elements, size_t bytes, cudaStream_t stream)
{
    return cuMemcpyHtoDAsync((uintptr_t)target, elements, bytes, stream) ? ncclUnhandledCudaError : ncclSuccess;
}

#define DEFINE_REDUCE(name, T)                                                                                         \
    static void name(ncclComm_t comm, ncclRedOp_t op, void *results, size_t count)                                     \
    {                                                                                                                  \
        for (size_t i = 0; i < count; i++) {                                                                           \
            T a = ((const T *)slot(comm, 0))[i];                                                                       \
            for (int rank = 1; rank < comm->size; rank++) {                                                            \
                const T b = ((const T *)slot(comm, rank))[i];                                                          \
                a = op == ncclProd  ? a * b                                                                            \
                    : op == ncclMin ? (a < b ? a : b)                                                                  \
                    : op == ncclMax ? (a > b ? a : b)                                                                  \
                                    : a + b;                                                                           \
            }                                                                                                          \
            ((T *)results)[i] = op == ncclAvg ? a / (T)comm->size : a;                                                 \
        }                                                                                                              \
    }
DEFINE_REDUCE(reduce_float32, float)
DEFINE_REDUCE(reduce_float64, double)
DEFINE_REDUCE(reduce_int32, int32_t)
DEFINE_REDUCE(reduce_int64, int64_t)

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream)
{
    static int64_t results[SLOT_BYTES / sizeof(int64_t)];
    static void (*const reducers[ncclNumTypes])(ncclComm_t, ncclRedOp_t, void *,
                                                size_t) = {[ncclFloat32] = reduce_float32,
                                                           [ncclFloat64] = reduce_float64,
                                                           [ncclInt32] = reduce_int32,
                                                           [ncclInt64] = reduce_int64};
    const size_t bytes = count * (datatype == ncclFloat32 || datatype == ncclInt32 ? 4 : 8);
    const ncclResult_t result = reducers[datatype] ? exchange(comm, sendbuff, bytes, stream) : ncclInvalidArgument;
    if (result != ncclSuccess)
        return result;
    reducers[datatype](comm, op, results, count);
    return deliver(recvbuff, results, bytes, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    const ncclResult_t result = datatype == ncclUint8 ? exchange(comm, sendbuff, count, stream) : ncclInvalidArgument;
    return result == ncclSuccess ? deliver(recvbuff, slot(comm, root), count, stream) : result;
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream)
{
    ncclResult_t result = datatype == ncclUint8 ? exchange(comm, sendbuff, sendcount, stream) : ncclInvalidArgument;
    for (int rank = 0; rank < comm->size && result == ncclSuccess; rank++)
        result = deliver((char *)recvbuff + (size_t)rank * sendcount, slot(comm, rank), sendcount, stream);
    return result;
}
