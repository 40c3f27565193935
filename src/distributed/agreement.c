/* One small all-reduce shows whether the ranks agree. Only if they do not does each send the others a report. */
#include "base/alloc.h"
#include "base/hash.h"
#include "distributed/group.h"

#include <stdio.h>

typedef struct nde_report {
    nde_signature signature;
    nde_status status;
    char message[NDE_MESSAGE_SIZE];
} nde_report;

/* A ballot is reduced to its greatest. */
enum { HASH, NEGATED_HASH, HAS_FAILED, BALLOT_SIZE };

bool nde_agreement_init(nde_group *group)
{
    group->reports = nde_calloc((size_t)group->size * sizeof(nde_report));
    return group->reports;
}

typedef struct signature_text {
    char text[384];
} signature_text;

static const char *spell(signature_text *out, const nde_signature *call)
{
    static const char *const ops[] = {"sum", "prod", "min", "max", "mean"};
    char setting[32] = "";
    if (call->kind == NDE_BARRIER)
        return call->call;
    if (call->kind == NDE_ALL_REDUCE)
        (void)snprintf(setting, sizeof setting, " (%s)", ops[call->op]);
    if (call->kind == NDE_BROADCAST)
        (void)snprintf(setting, sizeof setting, " (root %d)", call->root);
    (void)snprintf(out->text, sizeof out->text, "%s%s of %s %s on %s", call->call, setting, nde_dtype_name(call->dtype),
                   NDE_SHAPE_TEXT(call), call->device == NDE_CPU ? "the CPU" : "a GPU");
    return out->text;
}

static void blame_difference(const nde_signature *first, const nde_signature *other, int rank, nde_error *error)
{
    const bool is_same_call = strcmp(first->call, other->call) == 0 && first->kind == other->kind &&
                              first->op == other->op && first->root == other->root;
    if (is_same_call && first->context != other->context) {
        nde_error_set(error, NDE_ERROR_ARGUMENT,
                      "ranks 0 and %d differ in their parameters, their settings or the steps that they have taken",
                      rank);
        return;
    }
    const nde_status status = !is_same_call                    ? NDE_ERROR_ARGUMENT
                              : first->device != other->device ? NDE_ERROR_DEVICE
                              : first->dtype != other->dtype   ? NDE_ERROR_DTYPE
                                                               : NDE_ERROR_SHAPE;
    nde_error_set(error, status, "the ranks differ: rank 0 called %s, and rank %d %s",
                  spell(&(signature_text){{0}}, first), rank, spell(&(signature_text){{0}}, other));
}

static void explain(nde_group *group, nde_error *error)
{
    const nde_report *reports = group->reports;
    for (int rank = 0; rank < group->size && group->closure.status == NDE_OK; rank++)
        if (reports[rank].signature.kind == NDE_EXIT)
            nde_error_set(&group->closure, NDE_ERROR_IO, "rank %d has exited", rank);
    if (error->status == NDE_OK)
        *error = group->closure;
    /* To a caller, NDE_ERROR_INTERRUPTED means that its own function has ended a wait. */
    for (int rank = 0; rank < group->size && error->status == NDE_OK; rank++)
        if (reports[rank].status != NDE_OK)
            nde_error_set(error, reports[rank].status == NDE_ERROR_INTERRUPTED ? NDE_ERROR_TASK : reports[rank].status,
                          "rank %d failed: %s", rank, reports[rank].message);
    for (int rank = 1; rank < group->size && error->status == NDE_OK; rank++)
        if (memcmp(&reports[0].signature, &reports[rank].signature, sizeof(nde_signature)) != 0)
            blame_difference(&reports[0].signature, &reports[rank].signature, rank, error);
}

bool nde_agree(nde_group *group, const nde_signature *signature, nde_error *error)
{
    if (group->closure.status != NDE_OK) {
        *error = group->closure;
        return false;
    }
    int64_t *ballot = group->ballot;
    ballot[HASH] = (int64_t)(nde_hash(NDE_HASH_START, signature, sizeof *signature) >> 1);
    ballot[NEGATED_HASH] = -ballot[HASH];
    ballot[HAS_FAILED] = error->status != NDE_OK;
    nde_mpi_handle request = 0;
    const bool has_begun = NDE_MPI(error, Iallreduce, nde_mpi.in_place, ballot, BALLOT_SIZE, nde_mpi.int64, nde_mpi.max,
                                   group->ranks, &request);
    /* The others may have hours of work of their own before they exit. */
    if (!nde_await_request(group, has_begun, &request, signature->kind == NDE_EXIT, error))
        return false;
    if (ballot[HASH] == -ballot[NEGATED_HASH] && !ballot[HAS_FAILED])
        return true;

    nde_report *own = &group->reports[group->rank];
    *own = (nde_report){.signature = *signature, .status = error->status};
    (void)snprintf(own->message, sizeof own->message, "%s", error->message);
    if (NDE_MPI_AWAIT(group, &request, error, Iallgather, nde_mpi.in_place, 0, nde_mpi.byte, group->reports,
                      sizeof(nde_report), nde_mpi.byte))
        explain(group, error);
    return false;
}
