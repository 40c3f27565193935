/* Host arrays, through MPI's nonblocking collectives. */
#include "base/integers.h"
#include "distributed/group.h"

/* In bytes. */
enum {
    LEAST_SHARED_OUT = 32 << 10,
    PIECE_IN_CACHE = 2 << 20,    /* on one machine, a piece stays in the cache from its arrival to its departure */
    PIECE_ON_NETWORK = 64 << 20, /* between machines, each piece costs a few delays */
    LONGEST_MESSAGE = 1 << 30    /* MPI counts in ints */
};

static nde_mpi_handle mpi_type(nde_dtype dtype)
{
    return dtype == NDE_FLOAT32   ? nde_mpi.float32
           : dtype == NDE_FLOAT64 ? nde_mpi.float64
           : dtype == NDE_INT32   ? nde_mpi.int32
                                  : nde_mpi.int64;
}

static nde_mpi_handle mpi_op(nde_reduce_op op)
{
    return op == NDE_REDUCE_PROD  ? nde_mpi.prod
           : op == NDE_REDUCE_MIN ? nde_mpi.min
           : op == NDE_REDUCE_MAX ? nde_mpi.max
                                  : nde_mpi.sum;
}

/* The compiler turns the loop of a fixed length into vectors. */
static void divide_floats(float *sums, int count, float divisor)
{
    enum { BLOCK = 16 };
    for (; count >= BLOCK; count -= BLOCK, sums += BLOCK)
        for (int i = 0; i < BLOCK; i++)
            sums[i] /= divisor;
    for (int i = 0; i < count; i++)
        sums[i] /= divisor;
}

static void finish_mean(const nde_group *group, const nde_collective *c, void *sums, int count)
{
    if (c->op == NDE_REDUCE_MEAN && c->dtype == NDE_FLOAT32)
        divide_floats(sums, count, (float)group->size);
    for (int i = 0; c->op == NDE_REDUCE_MEAN && c->dtype == NDE_FLOAT64 && i < count; i++)
        ((double *)sums)[i] /= group->size;
}

/* Each rank reduces a share of `count` elements, and hands the others its result. That moves the least data, where
 * Open MPI's nonblocking all-reduce would send everything to one of a few ranks, and back. */
static bool reduce_in_shares(nde_group *group, nde_collective *c, int64_t at, int count)
{
    const nde_mpi_handle type = mpi_type(c->dtype);
    const int64_t size = nde_itemsize(c->dtype);
    nde_mpi_handle request = 0;
    char *piece = c->target->data + at * size, *sums = piece + size * count * group->rank;
    if (!NDE_MPI_AWAIT(group, &request, &c->error, Ialltoall, c->data + at * size, count, type, piece, count, type))
        return false;
    for (int rank = 0; rank < group->size; rank++)
        if (rank != group->rank &&
            !NDE_MPI(&c->error, Reduce_local, piece + size * count * rank, sums, count, type, mpi_op(c->op)))
            return nde_lose_group(group, &c->error);
    finish_mean(group, c, sums, count);
    return NDE_MPI_AWAIT(group, &request, &c->error, Iallgather, nde_mpi.in_place, count, type, piece, count, type);
}

static void all_reduce(nde_group *group, nde_collective *c)
{
    const int64_t size = nde_itemsize(c->dtype);
    const int64_t piece =
        nde_larger((group->is_on_one_machine ? PIECE_IN_CACHE : PIECE_ON_NETWORK) / size, group->size);
    int64_t done = 0;
    while (c->count - done >= nde_larger(LEAST_SHARED_OUT / size, group->size)) {
        const int64_t share = nde_lesser(c->count - done, piece) / group->size;
        if (!reduce_in_shares(group, c, done, (int)share))
            return;
        done += share * group->size;
    }
    nde_mpi_handle request = 0;
    const int rest = (int)(c->count - done);
    char *target = c->target->data + done * size;
    if (rest && NDE_MPI_AWAIT(group, &request, &c->error, Iallreduce, c->data + done * size, target, rest,
                              mpi_type(c->dtype), mpi_op(c->op)))
        finish_mean(group, c, target, rest);
}

static bool broadcast(nde_group *group, nde_collective *c, char *target, int root)
{
    const int64_t bytes = c->count * nde_itemsize(c->dtype);
    if (group->rank == root)
        memcpy(target, c->data, (size_t)bytes);
    for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE) {
        nde_mpi_handle request = 0;
        if (!NDE_MPI_AWAIT(group, &request, &c->error, Ibcast, target + done,
                           (int)nde_lesser(bytes - done, LONGEST_MESSAGE), nde_mpi.byte, root))
            return false;
    }
    return true;
}

static void all_gather(nde_group *group, nde_collective *c)
{
    const int64_t bytes = c->count * nde_itemsize(c->dtype);
    nde_mpi_handle request = 0;
    if (bytes * group->size <= LONGEST_MESSAGE) {
        NDE_MPI_AWAIT(group, &request, &c->error, Iallgather, c->data, (int)bytes, nde_mpi.byte, c->target->data,
                      (int)bytes, nde_mpi.byte);
        return;
    }
    for (int root = 0; root < group->size && broadcast(group, c, c->target->data + root * bytes, root); root++)
        continue;
}

void nde_transfer_on_host(nde_group *group, nde_collective *collective)
{
    if (collective->kind == NDE_ALL_REDUCE)
        all_reduce(group, collective);
    else if (collective->kind == NDE_BROADCAST)
        broadcast(group, collective, collective->target->data, collective->signature.root);
    else
        all_gather(group, collective);
}
