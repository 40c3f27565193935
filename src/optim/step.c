/* A step: all that can refuse it, and only then the updates. */
#include "ops/sparse/sparse.h"
#include "optim/optimizer.h"

#include <math.h>
#include <ndengine/ndengine.h>
#include <stdio.h>

static bool blame_parameter(nde_scope *s, const char *what, const nde_optimizer_slot *slot)
{
    char subject[200];
    (void)snprintf(subject, sizeof subject, "%s \"%.120s\"", what, slot->name);
    return nde_scope_blame(s, subject);
}

static bool check_gradient(nde_scope *s, const nde_array *parameter, const nde_array *gradient)
{
    const nde_array *values = nde_sparse_of(gradient) ? nde_part(gradient, NDE_VALUES) : gradient;
    if (!nde_check_array(s, "it", values))
        return false;
    if (nde_is_weak(values))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "it is a weak scalar");
    if (!nde_shapes_agree(gradient->shape, gradient->ndim, parameter->shape, parameter->ndim))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "its shape is %s, not %s", NDE_SHAPE_TEXT(gradient),
                              NDE_SHAPE_TEXT(parameter));
    if (gradient->dtype != parameter->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "it is %s, not %s", nde_dtype_name(gradient->dtype),
                              nde_dtype_name(parameter->dtype));
    return values->storage->device == parameter->storage->device ||
           nde_scope_fail(s, NDE_ERROR_DEVICE, "it is on %s, not %s", NDE_DEVICE_TEXT(values->storage->device),
                          NDE_DEVICE_TEXT(parameter->storage->device));
}

static nde_gradient_parts take_apart(nde_scope *s, const nde_optimizer *o, nde_array *gradient)
{
    const bool moves_every_row = o->method == NDE_SGD && o->options.momentum != 0 && !o->options.lazy_update;
    if (nde_layout_of(gradient) == NDE_ROW_SPARSE && !moves_every_row) {
        nde_array *rows = nde_array_packed(s, "rows", nde_part(gradient, NDE_INDICES), NDE_INT64);
        nde_array *values = nde_part(gradient, NDE_VALUES);
        return (nde_gradient_parts){nde_lies_in_a_parameter(o, values) ? nde_copy(s, values) : values, rows,
                                    nde_argsort(s, rows, 0, false)};
    }
    nde_array *dense = nde_sparse_of(gradient)                ? nde_to_dense(s, gradient)
                       : nde_lies_in_a_parameter(o, gradient) ? nde_copy(s, gradient)
                                                              : gradient;
    nde_array *values = nde_array_packed(s, "gradient", dense, gradient->dtype);
    nde_start(s, values);
    return (nde_gradient_parts){.values = values};
}

/* One bad index often fails several gradients, each in its own way. The step's error stands for them all. */
static void see_other_failures(nde_scope *s, const nde_gradient_parts *parts, int32_t count)
{
    const nde_error first = s->error;
    for (int32_t i = 0; i < 2 * count && s->error.status != NDE_ERROR_INTERRUPTED; i++) {
        nde_error_clear(&s->error);
        nde_await_soundness(s, i % 2 ? parts[i / 2].order : parts[i / 2].values);
    }
    if (s->error.status != NDE_ERROR_INTERRUPTED)
        s->error = first;
}

/* All are started before any is waited for. */
static bool prepare(nde_scope *s, const nde_optimizer *o, nde_array *const *gradients, nde_gradient_parts *parts)
{
    for (int32_t i = 0; i < o->count; i++) {
        parts[i] = (nde_gradient_parts){0};
        if (gradients[i])
            parts[i] = take_apart(s, o, gradients[i]);
        if (!nde_scope_is_ok(s))
            return blame_parameter(s, "the gradient of", &o->slots[i]);
    }
    for (int32_t i = 0; i < o->count; i++) {
        const nde_optimizer_slot *slot = &o->slots[i];
        if (!nde_await_soundness(s, parts[i].values) || !nde_await_soundness(s, parts[i].order)) {
            see_other_failures(s, parts + i, o->count - i);
            return blame_parameter(s, "the gradient of", slot);
        }
        if (parts[i].values && (!nde_await_soundness(s, slot->parameter) || !nde_await_soundness(s, slot->state)))
            return blame_parameter(s, "parameter", slot);
    }
    return true;
}

/* As PyTorch's clip_grad_norm_. */
static double clipping_scale(nde_scope *s, nde_optimizer *o, const nde_gradient_parts *parts)
{
    static const double guard = 1e-6;
    if (o->options.max_norm == 0)
        return 1;
    const double norm = nde_norm_of_gradients(s, parts, o->count);
    if (nde_scope_is_ok(s))
        o->gradient_norm = norm;
    if (!isfinite(norm))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the gradients' norm is %s", isnan(norm) ? "NaN" : "infinite");
    return fmin(1, o->options.max_norm / (norm + guard));
}

/* An interruption between two updates would leave half a step. */
static void update_all(nde_scope *s, nde_optimizer *o, const nde_gradient_parts *parts, double scale)
{
    nde_patience *patience = s->patience;
    s->patience = NULL;
    o->n_steps++;
    for (int32_t i = 0; i < o->count && nde_scope_is_ok(s); i++) {
        if (parts[i].values) {
            o->slots[i].n_steps++;
            nde_update_parameter(s, o, &o->slots[i], &parts[i], scale);
        }
    }
    s->patience = patience;
}

/* A gradient that no pass gives is the caller's, who may write each batch's into the same array. */
static bool is_stale(const nde_optimizer_slot *slot)
{
    const nde_grad_version now = nde_grad_version_of(slot->parameter);
    return now.last_pass && now.last_pass == slot->seen.last_pass && now.n_replacements == slot->seen.n_replacements;
}

static void note_seen(nde_optimizer *o, bool is_new_batch)
{
    o->seen_gradients = o->engine->n_gradients;
    for (nde_optimizer_slot *slot = o->slots; slot < o->slots + o->count; slot++) {
        slot->is_passed_over = (is_new_batch || slot->is_passed_over) && is_stale(slot);
        slot->seen = nde_grad_version_of(slot->parameter);
    }
}

/* A pass replaces only the gradients that it reaches, and the others belong to an earlier batch. Without a new pass or
 * gradient, a step repeats the last. */
static bool take_attached(nde_scope *s, nde_optimizer *o, nde_array **gradients, bool *are_stale)
{
    bool any_is_attached = false;
    *are_stale = o->seen_gradients == o->engine->n_gradients;
    for (int32_t i = 0; i < o->count; i++) {
        gradients[i] = nde_grad_of(s, o->slots[i].parameter);
        if (!nde_scope_is_ok(s))
            return blame_parameter(s, "the gradient of", &o->slots[i]);
        any_is_attached |= nde_is_attached(o->slots[i].parameter) == 1;
        *are_stale &= !gradients[i] || is_stale(&o->slots[i]);
    }
    note_seen(o, !*are_stale);
    for (int32_t i = 0; i < o->count; i++)
        gradients[i] = o->slots[i].is_passed_over ? NULL : gradients[i];
    return any_is_attached || nde_scope_fail(s, NDE_ERROR_ARGUMENT, "no parameter has a gradient attached");
}

/* `given` is NULL for the gradients that are attached. The list is the step's own, so an item may be replaced. */
static bool gather_gradients(nde_scope *s, nde_optimizer *o, nde_array *const *given, nde_array **gradients,
                             bool *are_stale)
{
    if (given)
        memcpy((void *)gradients, (const void *)given, (size_t)o->count * sizeof(nde_array *));
    else if (!take_attached(s, o, gradients, are_stale))
        return false;
    for (int32_t i = 0; i < o->count; i++)
        if (gradients[i] && !check_gradient(s, o->slots[i].parameter, gradients[i]))
            return blame_parameter(s, "the gradient of", &o->slots[i]);
    return true;
}

static nde_status step(nde_scope *s, nde_optimizer *o, nde_array *const *given)
{
    const int64_t mark = s->n_handles;
    const nde_recording_mode mode = nde_set_recording(s, NDE_PAUSED);
    nde_gradient_parts *parts = nde_malloc((size_t)o->count * (sizeof *parts + sizeof(nde_array *)));
    nde_array **gradients = parts ? (nde_array **)(parts + o->count) : NULL;
    if (!parts)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
    bool are_stale = false, is_shared = false;
    if (gradients && gather_gradients(s, o, given, gradients, &are_stale))
        is_shared = nde_share_gradients(s, o, gradients, are_stale);
    else
        nde_poll_ranks(s, o->options.group);
    const bool is_ready = parts && gradients && nde_scope_is_ok(s) && prepare(s, o, gradients, parts);
    const double scale = is_ready ? clipping_scale(s, o, parts) : 0;
    if (is_shared)
        nde_poll_ranks(s, o->options.group);
    if (is_ready && nde_scope_is_ok(s))
        update_all(s, o, parts, scale);
    else
        nde_scope_blame(s, "optimizer_step: nothing was changed");
    nde_free(parts);
    nde_set_recording(s, mode);
    nde_scope_keep_only(s, mark, NULL);
    return nde_scope_status(s);
}

static nde_status refuse_step(nde_scope *s, const nde_optimizer *optimizer)
{
    nde_poll_ranks(s, optimizer ? optimizer->options.group : NULL);
    return nde_scope_status(s);
}

nde_status nde_optimizer_step(nde_scope *s, nde_optimizer *optimizer)
{
    const nde_status status =
        nde_check_optimizer(s, "optimizer_step", optimizer) ? step(s, optimizer, NULL) : refuse_step(s, optimizer);
    /* The gradients of a step that was refused belong to an earlier batch too, however early that happened. */
    if (status != NDE_OK && s && optimizer && optimizer->engine == s->engine && !nde_inside_foreign_work)
        note_seen(optimizer, optimizer->seen_gradients != s->engine->n_gradients);
    return status;
}

nde_status nde_optimizer_step_with(nde_scope *s, nde_optimizer *optimizer, nde_array *const *gradients, int32_t count)
{
    if (!nde_check_optimizer(s, "optimizer_step", optimizer))
        return refuse_step(s, optimizer);
    if (gradients && count == optimizer->count)
        return step(s, optimizer, gradients);
    nde_scope_fail(s, NDE_ERROR_ARGUMENT, "optimizer_step: there are %d gradients for %d parameters",
                   gradients ? count : 0, optimizer->count);
    return refuse_step(s, optimizer);
}

nde_status nde_optimizer_zero_grad(nde_scope *s, nde_optimizer *optimizer)
{
    for (int32_t i = 0; nde_check_optimizer(s, "optimizer_zero_grad", optimizer) && i < optimizer->count; i++)
        if (nde_is_attached(optimizer->slots[i].parameter))
            nde_set_grad(s, optimizer->slots[i].parameter, NULL);
    return nde_scope_status(s);
}
