/* The calls for a program that cannot wait for ever. */
#include "base/machine.h"
#include "ndarray/exec/wait.h"

nde_status nde_set_interrupt(nde_scope *s, bool (*interrupts)(void *context), void *context)
{
    if (!nde_scope_is_ok(s))
        return nde_scope_status(s);
    s->own_patience =
        (nde_patience){.deadline = INT64_MAX, .interrupts = interrupts, .context = context, .error = &s->error};
    s->patience = interrupts ? &s->own_patience : NULL;
    return NDE_OK;
}

static bool limit_to(nde_patience *patience, nde_scope *s, const char *call, double seconds)
{
    static const double longest = 1e9, nanoseconds_each = 1e9;
    if (!(seconds >= 0))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the time limit is %g seconds", call, seconds);
    if (!nde_scope_is_ok(s))
        return false;
    *patience = s->patience ? *s->patience : (nde_patience){.asks_at = INT64_MAX, .error = &s->error};
    patience->deadline = seconds > longest ? INT64_MAX : nde_nanoseconds() + (int64_t)(seconds * nanoseconds_each);
    return true;
}

static int32_t answer(const nde_scope *s, bool has_ended)
{
    return nde_scope_is_ok(s) ? has_ended : -1;
}

int32_t nde_wait_for(nde_scope *s, nde_array *a, double seconds)
{
    nde_patience patience;
    return answer(s,
                  limit_to(&patience, s, "wait_for", seconds) && nde_wait_for_array(s, "wait_for", a, &patience, true));
}

int32_t nde_wait_all_for(nde_scope *s, double seconds)
{
    nde_patience patience;
    return answer(s,
                  limit_to(&patience, s, "wait_all_for", seconds) && nde_wait_for_engine(s, "wait_all_for", &patience));
}

int32_t nde_is_ready(nde_scope *s, nde_array *a)
{
    if (!nde_scope_is_ok(s))
        return -1;
    nde_patience none = {.asks_at = INT64_MAX, .error = &s->error};
    return answer(s, nde_wait_for_array(s, "is_ready", a, &none, false));
}

nde_status nde_find_failure(nde_scope *s)
{
    if (!nde_scope_enter(s, "find_failure"))
        return nde_scope_status(s);
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    if (nde_scheduler_wait_checks(scheduler, s->ledger, s->patience) && nde_scope_is_ok(s))
        nde_ledger_report(s->ledger, &s->error);
    nde_scheduler_unlock(scheduler);
    return s->error.status;
}
