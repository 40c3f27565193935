#include "ndarray/exec/fusion.h"
#include "ndarray/exec/speculation.h"
#include "optim/optimizer.h"

bool nde_await_soundness(nde_scope *s, const nde_array *a)
{
    if (!a || !nde_scope_is_ok(s) || nde_variable_is_settled(&a->storage->var))
        return nde_scope_is_ok(s);
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_storage *storage = a->storage;
    nde_scheduler_lock(scheduler);
    nde_fusion_launch(storage);
    nde_storage_confirm(storage);
    if (nde_scheduler_wait_writes(scheduler, &storage->var, s->patience) && nde_scope_is_ok(s))
        nde_failure_report(storage->var.failure, &s->error);
    nde_scheduler_unlock(scheduler);
    return nde_scope_is_ok(s);
}
