/* Arrays on GPUs, through NCCL. The host waits before and after each transfer, so the stream that it runs on needs no
 * ordering with the back end's, whose kernels go on beside it. */
#include "cuda/driver/nccl.h"
#include "cuda/runtime/cuda.h"
#include "distributed/group.h"

/* Only the collective that is under way touches this. */
static struct {
    nde_nccl_communicator communicator;
    nde_cu_stream stream;
    nde_nccl_id id;
    int32_t device_id; /* of the stream */
} nccl;

static const nde_gpu *gpu_of(const nde_collective *c)
{
    return ((const nde_cuda *)c->target->backend)->gpu;
}

static bool open_stream(nde_collective *c)
{
    const int32_t device_id = c->target->backend->device_id;
    if (nccl.stream && device_id != nccl.device_id) {
        nde_error_set(&c->error, NDE_ERROR_DEVICE, "a rank's collectives use one GPU, which is cuda:%d and not cuda:%d",
                      nccl.device_id, device_id);
        return false;
    }
    if (nccl.stream)
        return true;
    if (nde_load_nccl(&c->error) != NDE_OK || !nde_gpu_enter(gpu_of(c), &c->error))
        return false;
    nccl.device_id = device_id;
    if (!NDE_CU(&c->error, cuStreamCreate, &nccl.stream, NDE_CU_STREAM_NON_BLOCKING))
        nccl.stream = NULL;
    nde_gpu_leave();
    return nccl.stream;
}

void nde_prepare_gpu_transfer(nde_collective *c)
{
    nde_backend *backend = c->target->backend;
    nde_stream_wait written = {.buffer = c->source, .only_write = true};
    if (open_stream(c) && backend->type->synchronize_until(backend, &written, INT64_MAX, &c->error) == NDE_OK)
        backend->type->synchronize(backend, c->target, &c->error);
}

/* ncclCommInitRank waits for all ranks, so they agree before it that each will call it, and afterwards on the outcome.
 */
static bool connect_ranks(nde_group *group, nde_collective *c, bool has_entered)
{
    nde_mpi_handle request = 0;
    if (has_entered && group->rank == 0)
        NDE_NCCL(&c->error, ncclGetUniqueId, &nccl.id);
    if (!nde_agree(group, &c->signature, &c->error) ||
        !NDE_MPI_AWAIT(group, &request, &c->error, Ibcast, &nccl.id, sizeof nccl.id, nde_mpi.byte, 0))
        return false;
    nde_nccl_communicator made = NULL;
    const bool is_made = NDE_NCCL(&c->error, ncclCommInitRank, &made, group->size, nccl.id, group->rank);
    if (nde_agree(group, &c->signature, &c->error))
        nccl.communicator = made;
    else if (is_made)
        nde_nccl.ncclCommAbort(made);
    return nccl.communicator;
}

static bool launch(nde_collective *c)
{
    static const unsigned ops[] = {NDE_ncclSum, NDE_ncclProd, NDE_ncclMin, NDE_ncclMax, NDE_ncclAvg};
    const size_t bytes = (size_t)(c->count * nde_itemsize(c->dtype));
    char *target = c->target->data;
    if (c->kind == NDE_BROADCAST)
        return NDE_NCCL(&c->error, ncclBroadcast, c->data, target, bytes, NDE_ncclUint8, c->signature.root,
                        nccl.communicator, nccl.stream);
    if (c->kind == NDE_ALL_GATHER)
        return NDE_NCCL(&c->error, ncclAllGather, c->data, target, bytes, NDE_ncclUint8, nccl.communicator,
                        nccl.stream);
    const unsigned type = c->dtype == NDE_FLOAT32   ? NDE_ncclFloat32
                          : c->dtype == NDE_FLOAT64 ? NDE_ncclFloat64
                          : c->dtype == NDE_INT32   ? NDE_ncclInt32
                                                    : NDE_ncclInt64;
    return NDE_NCCL(&c->error, ncclAllReduce, c->data, target, (size_t)c->count, type, ops[c->op], nccl.communicator,
                    nccl.stream);
}

/* A failure of the network leaves the stream running for ever, so this cannot sleep on it. */
static bool await_stream(nde_group *group, nde_error *error)
{
    for (nde_poll poll = {0};;) {
        nde_cu_result result = nde_cu.cuStreamQuery(nccl.stream);
        if (result != NDE_CUDA_ERROR_NOT_READY)
            return nde_cu_ok(result, "cuStreamQuery", error);
        if (!NDE_NCCL(error, ncclCommGetAsyncError, nccl.communicator, &result) ||
            !nde_nccl_ok(result, "a transfer", error) || !nde_poll_again(group, &poll, error))
            return false;
    }
}

void nde_transfer_on_gpu(nde_group *group, nde_collective *c)
{
    const bool has_entered = nde_gpu_enter(gpu_of(c), &c->error);
    const bool is_connected = nccl.communicator || connect_ranks(group, c, has_entered);
    if (is_connected && !(has_entered && launch(c) && await_stream(group, &c->error))) {
        nde_lose_group(group, &c->error);
        if (has_entered)
            nde_nccl.ncclCommAbort(nccl.communicator);
    }
    if (has_entered)
        nde_gpu_leave();
}
