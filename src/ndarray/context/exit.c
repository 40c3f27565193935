#include "ndarray/context/exit.h"

#include "base/thread.h"
#include "ndarray/context/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* A release callback gets less time, and no complaint: it may need an interpreter that has already ended. */
enum { SECONDS_FOR_A_TASK = 10, SECONDS_FOR_A_RELEASE = 1, SECOND = 1000000000, NAP_NANOSECONDS = 500000 };

/* It polls, and so holds no lock that a task might need in order to fork, or to end an engine. */
void nde_finish_effects(void)
{
    int64_t moved_at = 0, left_before = -1;
    for (;; nde_nap(NAP_NANOSECONDS)) {
        const nde_arrears arrears = nde_process_arrears();
        const int64_t now = nde_nanoseconds(), left = arrears.n_unfinished + arrears.n_effects;
        if (left != left_before || arrears.is_computing)
            moved_at = now;
        left_before = left;
        const int64_t seconds = (now - moved_at) / SECOND;
        if (!arrears.n_effects && (!arrears.n_errands || seconds >= SECONDS_FOR_A_RELEASE))
            return;
        if (arrears.n_effects && (!arrears.can_move || seconds >= SECONDS_FOR_A_TASK)) {
            dprintf(STDERR_FILENO, "ndengine: exiting with %" PRId64 " unfinished task(s), %s\n", arrears.n_effects,
                    arrears.can_move ? "after 10 s in which none ended" : "which wait for the work that called exit");
            return;
        }
    }
}
