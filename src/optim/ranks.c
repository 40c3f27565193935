/* An optimiser that has a group: its ranks take each step together or not at all, so their parameters stay equal. */
#include "distributed/replicas.h"
#include "optim/optimizer.h"

#include <ndengine/autograd.h>

/* With all that decides an update, beyond the arrays. */
static nde_caller caller_for(nde_scope *s, const nde_optimizer *o, const char *call)
{
    const nde_optimizer_options *p = &o->options;
    const double settings[] = {o->method,   (double)o->n_steps, p->lr,       p->weight_decay,
                               p->max_norm, p->beta1,           p->beta2,    p->eps,
                               p->momentum, p->dampening,       p->nesterov, p->lazy_update};
    nde_caller caller = {s, p->group, call, 0};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        nde_add_to_context(&caller, settings[i]);
    for (int32_t i = 0; i < o->count; i++) {
        nde_add_to_context(&caller, (double)o->slots[i].n_steps);
        nde_add_to_context(&caller, o->slots[i].lr_scale);
        nde_add_to_context(&caller, o->slots[i].decay_scale);
    }
    return caller;
}

void nde_poll_ranks(nde_scope *s, nde_group *group)
{
    if (nde_group_size(group) > 1)
        nde_barrier_for(&(nde_caller){s, group, "an optimiser's barrier", 0});
}

void nde_share_parameters(nde_scope *s, const nde_optimizer *optimizer, nde_array *const *parameters)
{
    if (nde_group_size(optimizer->options.group) <= 1)
        return;
    const nde_caller caller = caller_for(s, optimizer, "a new optimiser");
    const nde_recording_mode mode = nde_set_recording(s, NDE_PAUSED);
    nde_replicate(&caller, parameters, optimizer->count);
    nde_set_recording(s, mode);
}

bool nde_share_gradients(nde_scope *s, const nde_optimizer *optimizer, nde_array **gradients, bool are_stale)
{
    nde_group *group = optimizer->options.group;
    if (nde_group_size(group) <= 1)
        return false;
    nde_array **parameters = (nde_array **)nde_malloc((size_t)optimizer->count * sizeof(nde_array *));
    if (!parameters) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
        nde_poll_ranks(s, group);
        return false;
    }
    for (int32_t i = 0; i < optimizer->count; i++)
        parameters[i] = optimizer->slots[i].parameter;
    const nde_caller caller = caller_for(s, optimizer, "an optimiser's step");
    const bool has_begun = nde_average_gradients(&caller, parameters, gradients, optimizer->count, are_stale);
    nde_free((void *)parameters);
    return has_begun;
}
