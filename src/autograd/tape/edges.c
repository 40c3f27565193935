#include "autograd/tape/edges.h"

#include "autograd/tape/placement.h"
#include "autograd/tape/values.h"
#include "ndarray/exec/copy.h"

#include <ndengine/ndengine.h>

/* No handle is left to ask for the gradient, which may in turn hold the leaf. */
static void let_go(nde_history *history)
{
    nde_tape_node *leaf = atomic_load_explicit(&history->leaf, memory_order_relaxed);
    if (leaf) {
        nde_attachment *attachment = leaf->details;
        nde_scheduler_lock_briefly(attachment->engine->scheduler);
        nde_array *gradient = attachment->gradient;
        attachment->gradient = NULL;
        attachment->flags = NDE_GRAD_NULL;
        nde_scheduler_unlock_briefly(attachment->engine->scheduler);
        nde_release(gradient);
        nde_tape_release(leaf);
    }
    nde_tape_release(atomic_load_explicit(&history->node, memory_order_relaxed));
}

/* A write to an attached array counts for the rest of its recording. After that the array is a leaf again. */
static nde_edge edge_of_base(nde_scope *s, const nde_history *history)
{
    nde_scheduler_lock_briefly(s->engine->scheduler);
    nde_edge edge = {history->node, history->result};
    if (history->leaf &&
        (history->recording_number != s->recording_number || !edge.node || nde_tape_is_spent(edge.node)))
        edge = (nde_edge){history->leaf, 0};
    nde_tape_retain(edge.node);
    nde_scheduler_unlock_briefly(s->engine->scheduler);
    return edge;
}

static bool check_view(nde_scope *s, const nde_array *a, const nde_history *history)
{
    const char *call = s->outermost ? s->outermost : "backward";
    if (a->dtype != history->dtype)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: cannot record a %s view of a tracked %s array", call,
                              nde_dtype_name(a->dtype), nde_dtype_name(history->dtype));
    return !nde_may_repeat_elements(nde_base_of(history)) ||
           nde_scope_fail(s, NDE_ERROR_UNSUPPORTED,
                          "%s: cannot record a view of an attached array whose elements overlap; attach a copy", call);
}

nde_edge nde_edge_of(nde_scope *s, const nde_array *a)
{
    const nde_history *history = nde_history_of(a);
    const nde_edge base = history ? edge_of_base(s, history) : (nde_edge){0};
    if (!base.node || !a->storage ||
        (a->dtype == history->dtype && nde_same_placement(nde_placement_of(a), nde_base_of(history))))
        return base;
    nde_tape_node *view =
        check_view(s, a, history) ? nde_tape_node_new(s, NDE_TAPE_VIEW, 1, 1, 2, history->ndim + a->ndim, 0) : NULL;
    if (!view) {
        nde_tape_release(base.node);
        return (nde_edge){0};
    }
    nde_link_value(nde_place_value(view, 0, nde_base_of(history), a->dtype, a->storage->device), base);
    nde_place_value(view, 1, nde_placement_of(a), a->dtype, a->storage->device);
    return (nde_edge){view, 0};
}

static nde_array *with_own_handle(nde_scope *s, nde_array *a)
{
    if (a->storage && nde_may_repeat_elements(nde_placement_of(a))) {
        nde_array *copy = nde_array_copy(s, "record", a, a->dtype);
        if (copy)
            copy->read_only = true;
        return copy;
    }
    if (a->references == 1 && a->slot < s->n_handles && s->handles[a->slot] == a)
        return a;
    return a->storage ? nde_placed_in(s, a, a->offset, nde_placement_of(a)) : nde_alias(s, a);
}

nde_array *nde_tracked_as(nde_scope *s, nde_array *a, nde_edge edge)
{
    a = a && nde_scope_is_ok(s) ? nde_begin_history(s, "record", with_own_handle(s, a)) : NULL;
    if (a) {
        a->history->let_go = let_go;
        a->history->result = edge.result;
        atomic_init(&a->history->node, nde_tape_retain(edge.node));
    }
    return a;
}

bool nde_begin_at_leaf(nde_scope *s, nde_array *x, nde_tape_node *leaf)
{
    if (!nde_begin_history(s, "attach_grad", x))
        return false;
    x->history->let_go = let_go;
    x->history->leaf = leaf;
    return true;
}

/* That of a storage has all its elements as the base. */
static nde_history *history_for_writing(nde_scope *s, const nde_array *dst)
{
    nde_history *history = nde_history_of(dst);
    if (history)
        return history;
    const int64_t size = dst->storage->var.bytes / nde_itemsize(dst->dtype);
    const nde_array *base = nde_array_is_whole(dst) && nde_array_is_contiguous(dst)
                                ? dst
                                : nde_placed_in(s, dst, dst->offset, (nde_placement){&size, (int64_t[]){1}, 0, 1});
    history = base ? nde_history_new(base) : NULL;
    if (!history)
        return nde_tape_out_of_memory(s);
    dst->storage->history = history;
    return history;
}

nde_tape_node *nde_begin_write(nde_scope *s, nde_array *dst, const nde_array *written, nde_edge edge)
{
    const nde_history *history = history_for_writing(s, dst);
    nde_tape_node *write = history && check_view(s, dst, history)
                               ? nde_tape_node_new(s, NDE_TAPE_WRITE, NDE_BASE_AFTER, 1, NDE_VALUES_OF_A_WRITE,
                                                   2 * history->ndim + written->ndim + dst->ndim, 0)
                               : NULL;
    if (!write) {
        nde_tape_release(edge.node);
        return NULL;
    }
    nde_device *device = dst->storage->device;
    const nde_placement base = nde_base_of(history);
    nde_edge before = dst->size < nde_placed_size(base) ? edge_of_base(s, history) : (nde_edge){0};
    /* A buffer is being filled again, after a backward pass. */
    if (before.node && nde_tape_is_spent(before.node)) {
        nde_tape_release(before.node);
        before.node = NULL;
    }
    nde_link_value(nde_place_value(write, NDE_BASE_BEFORE, base, dst->dtype, device), before);
    nde_link_value(nde_place_value(write, NDE_WRITTEN, nde_placement_of(written), written->dtype, device), edge);
    nde_place_value(write, NDE_BASE_AFTER, base, dst->dtype, device);
    nde_place_value(write, NDE_TARGET, nde_placement_of(dst), dst->dtype, device);
    return write;
}

void nde_end_write(nde_scope *s, nde_array *dst, nde_tape_node *write)
{
    if (write && nde_scope_is_ok(s) && dst->size > 0) {
        nde_history *history = nde_history_of(dst);
        nde_scheduler_lock_briefly(s->engine->scheduler);
        history->let_go = let_go;
        history->result = 0;
        history->recording_number = s->recording_number;
        write = atomic_exchange(&history->node, write);
        nde_scheduler_unlock_briefly(s->engine->scheduler);
    }
    nde_tape_release(write);
}
