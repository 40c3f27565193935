#include "autograd/tape/attach.h"

#include "autograd/tape/edges.h"
#include "autograd/tape/placement.h"
#include "autograd/tape/values.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static nde_attachment *locked(const nde_tape_node *leaf)
{
    nde_attachment *attachment = leaf->details;
    nde_scheduler_lock_briefly(attachment->engine->scheduler);
    return attachment;
}

static void unlock(const nde_attachment *attachment)
{
    nde_scheduler_unlock_briefly(attachment->engine->scheduler);
}

/* Locked, or NULL if x is not an attached array or an alias of one. */
static nde_attachment *attachment_of(const nde_array *x)
{
    const nde_history *history = x ? x->history : NULL;
    if (!history || !history->leaf || x->dtype != history->dtype ||
        !nde_same_placement(nde_placement_of(x), nde_base_of(history)))
        return NULL;
    nde_scheduler_lock_briefly(x->storage->engine->scheduler);
    if (history->leaf)
        return history->leaf->details;
    nde_scheduler_unlock_briefly(x->storage->engine->scheduler);
    return NULL;
}

static nde_attachment *required_attachment(nde_scope *s, const char *call, const nde_array *x)
{
    if (!nde_scope_is_ok(s) || !nde_check_array(s, call, x))
        return NULL;
    nde_attachment *attachment = attachment_of(x);
    return attachment ? attachment
                      : nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the array has no gradient attached", call);
}

/* Unlocks. Takes the reference. */
static void replace_gradient(nde_attachment *attachment, nde_array *gradient)
{
    nde_array *earlier = attachment->gradient;
    attachment->gradient = gradient;
    attachment->failure = NDE_OK;
    attachment->n_replacements++;
    unlock(attachment);
    nde_release(earlier);
}

static void take_off(nde_array *x)
{
    nde_attachment *attachment = attachment_of(x);
    if (!attachment)
        return;
    nde_tape_node *leaf = atomic_exchange(&x->history->leaf, NULL), *node = atomic_exchange(&x->history->node, NULL);
    attachment->flags = NDE_GRAD_NULL;
    replace_gradient(attachment, NULL);
    nde_tape_release(leaf);
    nde_tape_release(node);
}

/* So that the views which were made since the first time stay tracked. */
static bool attach_again(nde_array *x, uint32_t flags)
{
    nde_attachment *attachment = attachment_of(x);
    if (attachment && attachment->handle == x) {
        nde_tape_node *written = atomic_exchange(&x->history->node, NULL);
        attachment->flags = flags;
        replace_gradient(attachment, NULL);
        nde_tape_release(written);
        return true;
    }
    if (attachment)
        unlock(attachment);
    return false;
}

static bool check_attachable(nde_scope *s, const nde_array *x, uint32_t flags)
{
    if (!nde_scope_is_ok(s) || !nde_check_array(s, "attach_grad", x))
        return false;
    if (flags != NDE_GRAD_NULL && (flags & ~(uint32_t)(NDE_GRAD_ADD | NDE_GRAD_DENSE)))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "attach_grad: the flags are %u", flags);
    if (nde_is_weak(x))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "attach_grad: a weak scalar has no gradient; make an array of it");
    return nde_is_float(x->dtype) || flags == NDE_GRAD_NULL ||
           nde_scope_fail(s, NDE_ERROR_DTYPE, "attach_grad: the array is %s, and only floats have gradients",
                          nde_dtype_name(x->dtype));
}

nde_status nde_attach_grad(nde_scope *s, nde_array *x, uint32_t flags)
{
    if (!check_attachable(s, x, flags))
        return nde_scope_status(s);
    if (flags == NDE_GRAD_NULL)
        take_off(x);
    if (flags == NDE_GRAD_NULL || attach_again(x, flags))
        return NDE_OK;
    nde_tape_node *leaf = nde_tape_node_new(s, NDE_TAPE_LEAF, 0, 1, 1, x->ndim, sizeof(nde_attachment));
    if (!leaf)
        return s->error.status;
    nde_ref(&s->engine->references);
    *(nde_attachment *)leaf->details = (nde_attachment){.engine = s->engine, .handle = x, .flags = flags};
    nde_place_value(leaf, 0, nde_placement_of(x), x->dtype, x->storage->device);
    if (!nde_begin_at_leaf(s, x, leaf))
        nde_tape_release(leaf);
    return s->error.status;
}

int32_t nde_is_attached(const nde_array *x)
{
    const nde_attachment *attachment = attachment_of(x);
    if (attachment)
        unlock(attachment);
    return x ? attachment != NULL : -1;
}

int32_t nde_is_tracked(const nde_array *x)
{
    return x ? nde_has_tape(x) : -1;
}

nde_array *nde_grad_of(nde_scope *s, nde_array *x)
{
    if (!nde_scope_is_ok(s) || (!x && !nde_check_array(s, "grad_of", x)))
        return NULL;
    const nde_attachment *attachment = attachment_of(x);
    if (!attachment)
        return NULL;
    nde_array *gradient = nde_retain(attachment->gradient);
    const nde_status failure = attachment->failure;
    unlock(attachment);
    if (failure != NDE_OK)
        nde_scope_fail(s, failure, "grad_of: the last backward pass through this array failed");
    nde_array *held = nde_scope_hold(s, gradient);
    nde_release(gradient);
    return held;
}

static bool check_gradient(nde_scope *s, const nde_array *x, const nde_array *gradient)
{
    const nde_array *values = nde_layout_of(gradient) == NDE_ROW_SPARSE ? nde_part(gradient, NDE_VALUES) : gradient;
    if (!nde_check_array(s, "set_grad", x) || !nde_check_array(s, "set_grad", values))
        return false;
    if (!nde_shapes_agree(x->shape, x->ndim, gradient->shape, gradient->ndim))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "set_grad: the gradient has shape %s, not %s",
                              NDE_SHAPE_TEXT(gradient), NDE_SHAPE_TEXT(x));
    if (gradient->dtype != x->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "set_grad: the gradient is %s, not %s",
                              nde_dtype_name(gradient->dtype), nde_dtype_name(x->dtype));
    return !x->storage || (values->storage && values->storage->device == x->storage->device) ||
           nde_scope_fail(s, NDE_ERROR_DEVICE, "set_grad: the gradient is not on the array's device");
}

nde_status nde_set_grad(nde_scope *s, nde_array *x, nde_array *gradient)
{
    if (!nde_scope_is_ok(s) || (gradient && !check_gradient(s, x, gradient)))
        return nde_scope_status(s);
    /* Or x could keep itself alive. */
    if (gradient && gradient->history && gradient->history == x->history)
        gradient = nde_stop_gradient(s, gradient);
    nde_attachment *attachment = required_attachment(s, "set_grad", x);
    if (attachment)
        replace_gradient(attachment, nde_retain(gradient));
    return s->error.status;
}

int64_t nde_grad_count(const nde_array *x)
{
    const nde_attachment *attachment = attachment_of(x);
    const int64_t count = attachment ? attachment->n_passes : 0;
    if (attachment)
        unlock(attachment);
    return count;
}

nde_grad_version nde_grad_version_of(const nde_array *x)
{
    const nde_attachment *attachment = attachment_of(x);
    if (!attachment)
        return (nde_grad_version){0};
    const nde_grad_version version = {attachment->last_pass, attachment->n_replacements};
    unlock(attachment);
    return version;
}

nde_status nde_on_grad(nde_scope *s, nde_array *x, nde_grad_hook hook, void *context)
{
    nde_attachment *attachment = required_attachment(s, "on_grad", x);
    if (attachment) {
        attachment->hook = hook;
        attachment->hook_context = context;
        unlock(attachment);
    }
    return nde_scope_status(s);
}

/* ---- For a pass ---- */

uint32_t nde_leaf_flags(const nde_tape_node *leaf)
{
    const nde_attachment *attachment = locked(leaf);
    const uint32_t flags = attachment->flags;
    unlock(attachment);
    return flags;
}

static void count_pass(nde_attachment *attachment)
{
    attachment->n_passes++;
    attachment->last_pass = ++attachment->engine->n_gradients;
}

/* Rows are only listed one after another, so they become dense before they outgrow the table. */
static nde_array *sum_of(nde_scope *s, nde_array *a, nde_array *b)
{
    if (a->storage && b->storage)
        return nde_add(s, a, b);
    if (!a->storage && !b->storage && nde_part(a, NDE_INDICES)->size + nde_part(b, NDE_INDICES)->size <= a->shape[0])
        return nde_add_rows(s, (nde_array *[]){a, b}, 2);
    nde_array *sum = nde_to_dense(s, a);
    return nde_accumulate(s, sum, b) == NDE_OK ? sum : NULL;
}

void nde_deliver_gradient(nde_scope *s, nde_tape_node *leaf, nde_array *gradient)
{
    if (nde_start(s, gradient) != NDE_OK)
        return;
    nde_attachment *attachment = locked(leaf);
    nde_array *total = gradient, *added_to = NULL;
    /* Another thread may deliver while the sum is made. */
    while (total && (attachment->flags & NDE_GRAD_ADD) && attachment->gradient != added_to) {
        nde_array *stale = added_to;
        added_to = nde_retain(attachment->gradient);
        unlock(attachment);
        nde_release(stale);
        total = added_to ? sum_of(s, added_to, gradient) : gradient;
        total = nde_start(s, total) == NDE_OK ? total : NULL;
        locked(leaf);
    }
    const nde_attachment now = *attachment;
    /* A sum that lacks a failed pass stays failed. */
    const bool stores = total && now.flags != NDE_GRAD_NULL && !((now.flags & NDE_GRAD_ADD) && now.failure != NDE_OK);
    count_pass(attachment);
    if (stores)
        replace_gradient(attachment, nde_retain(total));
    else
        unlock(attachment);
    nde_release(added_to);
    if (stores && now.hook)
        now.hook(s, now.hook_context);
}

void nde_fail_leaf(nde_tape_node *leaf, nde_status status)
{
    nde_attachment *attachment = locked(leaf);
    attachment->failure = status;
    count_pass(attachment);
    unlock(attachment);
}
