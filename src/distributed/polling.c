/* Waiting for the other ranks. MPI's own waits spin, which takes a core from the kernels, and cannot be given up. */
#include "base/integers.h"
#include "base/thread.h"
#include "distributed/group.h"
#include "engine/pollers.h"

#include <inttypes.h>
#include <sched.h>

enum {
    SPIN_NANOSECONDS = 300000,
    NAP_BESIDE_KERNELS = 250000,
    LONGEST_NAP = 1000000,
    WAIT_OVER_NAP = 16,
    SECOND = 1000000000
};

bool nde_lose_group(nde_group *group, const nde_error *error)
{
    group->is_lost = true;
    group->closure = *error;
    return false;
}

static bool kernels_are_running(const nde_group *group)
{
    if (!group->scheduler)
        return false;
    nde_scheduler_lock_briefly(group->scheduler);
    const bool are_running = nde_scheduler_is_computing(group->scheduler);
    nde_scheduler_unlock_briefly(group->scheduler);
    return are_running;
}

bool nde_poll_again(nde_group *group, nde_poll *poll, nde_error *error)
{
    const int64_t now = nde_nanoseconds();
    if (!poll->began_at)
        poll->began_at = now;
    const int64_t waited = now - poll->began_at;
    if (group->is_abandoned) {
        nde_error_set(error, NDE_ERROR_IO, "this rank is exiting");
        return nde_lose_group(group, error);
    }
    if (!poll->is_endless && waited / SECOND >= group->timeout) {
        nde_error_set(error, NDE_ERROR_IO,
                      "rank %d waited %" PRId64 " s for the other ranks, and gave up (NDE_DISTRIBUTED_TIMEOUT)",
                      group->rank, group->timeout);
        return nde_lose_group(group, error);
    }
    const int64_t least_nap = kernels_are_running(group) ? NAP_BESIDE_KERNELS : 0;
    if (waited < SPIN_NANOSECONDS && !least_nap)
        sched_yield();
    else
        nde_nap(nde_larger(nde_lesser(waited / WAIT_OVER_NAP, LONGEST_NAP), least_nap));
    return true;
}

bool nde_await_request(nde_group *group, bool has_begun, nde_mpi_handle *request, bool is_endless, nde_error *error)
{
    /* MPI moves a transfer on only while it is asked, and not always at the first time of asking. */
    enum { LOOKS = 8 };
    int64_t status[8]; /* room for an MPI_Status */
    nde_poll poll = {.is_endless = is_endless};
    int has_ended = 0;
    for (int64_t look = 1; has_begun && NDE_MPI(error, Test, request, &has_ended, status); look++) {
        if (has_ended)
            return true;
        if (look % LOOKS == 0 && !nde_poll_again(group, &poll, error))
            return false;
    }
    return nde_lose_group(group, error);
}
