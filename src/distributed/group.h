/* The process's one group, and one collective as the ranks carry it out.
 *
 * The ranks first agree that all have made the same call and that none has failed. Only then do they transfer elements,
 * so MPI and NCCL never see calls that differ. */
#ifndef NDE_DISTRIBUTED_GROUP_H
#define NDE_DISTRIBUTED_GROUP_H

#include "distributed/mpi_api.h"
#include "ndarray/exec/array.h"

#include <ndengine/distributed.h>

typedef enum { NDE_ALL_REDUCE, NDE_BROADCAST, NDE_ALL_GATHER, NDE_BARRIER, NDE_EXIT } nde_collective_kind;

/* A call as the caller made it, which must be the same on every rank. It has no padding. */
typedef struct nde_signature {
    char call[32];
    uint64_t context; /* a hash of whatever else must be the same */
    int32_t kind, op, root;
    int32_t dtype, device, ndim;
    int64_t shape[NDE_MAX_NDIM];
} nde_signature;

typedef struct nde_collective {
    nde_signature signature;
    nde_error error; /* at first this rank's own failure, if any, and at the end the outcome */

    /* What travels, which is contiguous. A reduction's dtype is int32, int64, float32 or float64. */
    nde_collective_kind kind;
    nde_buffer *source, *target; /* NULL after a failure */
    const char *data;            /* within the source */
    int64_t count;
    nde_dtype dtype;
    nde_reduce_op op;
} nde_collective;

struct nde_group {
    int rank, size, local_rank;
    pid_t process;
    bool is_on_one_machine;
    int thread_level;
    int64_t timeout; /* in seconds */
    nde_mpi_handle ranks;
    atomic_bool is_abandoned; /* by an exit that waits for nobody */

    /* The rest belongs to the collective that is under way. */
    nde_error closure;        /* why no more can succeed */
    bool is_lost;             /* MPI or NCCL may still be using the last one's memory, and cannot be finalised */
    nde_scheduler *scheduler; /* of its engine, while the driver thread has it */
    int64_t ballot[3];
    struct nde_report *reports; /* one for each rank */
};

/* ---- agreement.c ---- */

bool nde_agreement_init(nde_group *group);

/* Whether all ranks have this signature, and no error. If not, each has an error that says why. */
bool nde_agree(nde_group *group, const nde_signature *signature, nde_error *error);

/* ---- polling.c ---- */

typedef struct nde_poll {
    int64_t began_at; /* 0 at first */
    bool is_endless;
} nde_poll;

/* Lets a moment pass between two looks at a transfer. False, with the group lost, if it is time to give up. */
bool nde_poll_again(nde_group *group, nde_poll *poll, nde_error *error);

/* Waits for a request, which `has_begun` unless there is an error. */
bool nde_await_request(nde_group *group, bool has_begun, nde_mpi_handle *request, bool is_endless, nde_error *error);

/* Calls one of MPI's nonblocking collectives on all ranks, and waits for it. `request` is room for that. */
#define NDE_MPI_AWAIT(group, request, error, function, ...)                                                            \
    nde_await_request(group, NDE_MPI(error, function, __VA_ARGS__, (group)->ranks, request), request, false, error)

/* Closes the group because of an error that the other ranks may not know of. Returns false. */
bool nde_lose_group(nde_group *group, const nde_error *error);

/* ---- host_transfer.c and gpu_transfer.c. A failure is left in the collective. ---- */

void nde_transfer_on_host(nde_group *group, nde_collective *collective);

/* Before the agreement: loads NCCL, and waits for the GPU's work on both buffers. */
void nde_prepare_gpu_transfer(nde_collective *collective);
void nde_transfer_on_gpu(nde_group *group, nde_collective *collective);

/* ---- driver.c ---- */

/* Agrees and transfers, on this thread. */
void nde_carry_out(nde_group *group, nde_collective *collective);

/* Has the driver thread call run(argument). It takes one at a time. False if it could not be started. */
bool nde_drive(void (*run)(void *argument), void *argument);

/* Waits until that thread is outside MPI, but for a second at most. */
void nde_await_driver(void);

/* ---- task.c ---- */

/* Queues this rank's part, from a contiguous and unshared `source` into a new `target`. Both are NULL for a scope that
 * holds an error, which the other ranks are then told. */
void nde_submit_collective(nde_scope *s, nde_group *group, const nde_collective *collective, nde_array *source,
                           nde_array *target);

/* Waits for what is queued, tells the other ranks that no more will come, and waits until they say the same. */
void nde_leave_group(nde_group *group);

/* ---- group.c ---- */

/* Whether this thread of this process can reach the other ranks. If not, the scope has an error. */
bool nde_check_group(nde_scope *s, const char *call, const nde_group *group);

/* Puts the group's exit handler before those that have been registered since. */
void nde_renew_exit_handler(void);

#endif
