/* A poller is a thread of ours that is no worker, and needs a core now and then to move some work on. These need the
 * scheduler's lock. */
#ifndef NDE_ENGINE_POLLERS_H
#define NDE_ENGINE_POLLERS_H

#include "engine/scheduler.h"

/* Counts the unfinished work that one serves. Meanwhile a waiting caller leaves it a core, and does not spin on that.
 */
void nde_scheduler_count_polled(nde_scheduler *scheduler, int change);

/* Whether a kernel is running on the CPU, which a poller that spun might hold up. */
bool nde_scheduler_is_computing(const nde_scheduler *scheduler);

#endif
