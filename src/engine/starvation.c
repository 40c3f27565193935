/* Work that found no memory is set aside until the rest of the queue has freed what it can. */
#include "engine/internal.h"

void nde_starve(nde_scheduler *scheduler, nde_work *work)
{
    work->has_started = false;
    work->starved_at = scheduler->last_sequence;
    work->n_blocked = 1;
    scheduler->n_starved++;
    nde_review_starved(scheduler);
}

/* One at a time, so that what follows from each can free its memory for the next. */
void nde_review_starved(nde_scheduler *scheduler)
{
    nde_work *oldest = NULL;
    for (nde_link *link = scheduler->unfinished.next; link != &scheduler->unfinished; link = link->next) {
        nde_work *work = nde_unfinished_at(link);
        if (oldest && work->sequence > oldest->starved_at)
            break;
        if (work->n_blocked == 0)
            return;
        if (!oldest && work->starved_at)
            oldest = work;
    }
    if (!oldest)
        return;
    scheduler->n_starved--;
    oldest->n_blocked = 0;
    nde_order_make_ready(scheduler, oldest);
    nde_wake_finished_waiters(scheduler);
}
