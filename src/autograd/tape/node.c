#include "autograd/tape/node.h"

#include <string.h>

void *nde_tape_out_of_memory(nde_scope *s)
{
    return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for the tape",
                          s->outermost ? s->outermost : "backward");
}

nde_tape_node *nde_tape_node_new(nde_scope *s, nde_tape_kind kind, int32_t n_inputs, int32_t n_results,
                                 int32_t n_values, int64_t n_axes, size_t details_size)
{
    const size_t values_size = (size_t)n_values * sizeof(nde_tape_value);
    nde_tape_node *node =
        nde_scope_is_ok(s)
            ? nde_malloc(sizeof *node + values_size + 2 * sizeof(int64_t) * (size_t)n_axes + details_size)
            : NULL;
    if (!node)
        return nde_tape_out_of_memory(s);
    int64_t *room = (int64_t *)(node->values + n_values);
    *node = (nde_tape_node){.references = 1,
                            .kind = kind,
                            .n_inputs = n_inputs,
                            .n_results = n_results,
                            .n_values = n_values,
                            .details = details_size ? room + 2 * n_axes : NULL,
                            .room = room};
    memset(node->values, 0, values_size);
    return node;
}

static void release_saved(nde_saved *saved)
{
    if (!nde_unref(&saved->references))
        return;
    if (!atomic_load_explicit(&saved->has_moved, memory_order_acquire)) {
        nde_scheduler_lock_briefly(saved->engine->scheduler);
        if (saved->storage->saved == saved)
            saved->storage->saved = NULL;
        nde_scheduler_unlock_briefly(saved->engine->scheduler);
    }
    if (saved->storage)
        nde_storage_release(saved->storage, NULL);
    nde_free(saved);
}

static void let_go_of_values(nde_tape_node *node)
{
    for (nde_tape_value *value = node->values; value < node->values + node->n_values; value++) {
        if (value->saved)
            release_saved(value->saved);
        if (value->held)
            nde_release(value->held);
        if (value->from)
            nde_tape_release(value->from);
    }
    const nde_custom_call *custom = node->kind == NDE_TAPE_CUSTOM ? node->details : NULL;
    if (custom && custom->release)
        custom->release(custom->context);
}

/* A chain may be far deeper than the stack, also by way of storages and the caller's contexts. So the thread's
 * outermost call frees all the nodes that end meanwhile. */
void nde_tape_release(nde_tape_node *node)
{
    static _Thread_local struct {
        nde_tape_node *dead;
        bool is_freeing;
    } own;
    if (!node || !nde_unref_unlisted(&node->references))
        return;
    node->next_dead = own.dead;
    own.dead = node;
    if (own.is_freeing)
        return;
    own.is_freeing = true;
    while ((node = own.dead)) {
        own.dead = node->next_dead;
        if (node->kind == NDE_TAPE_LEAF)
            nde_engine_release(((nde_attachment *)node->details)->engine);
        else if (!nde_tape_is_spent(node))
            let_go_of_values(node);
        nde_free(node);
    }
    own.is_freeing = false;
}

bool nde_tape_enter(nde_tape_node *node)
{
    int32_t seen = atomic_load_explicit(&node->passes, memory_order_relaxed);
    while (!(seen & 1))
        if (atomic_compare_exchange_weak(&node->passes, &seen, seen + 2))
            return true;
    return false;
}

void nde_tape_leave(nde_tape_node *node, bool spends)
{
    int32_t seen = atomic_load_explicit(&node->passes, memory_order_relaxed), next;
    do
        next = (seen - 2) | spends;
    while (!atomic_compare_exchange_weak(&node->passes, &seen, next));
    if (next == 1)
        let_go_of_values(node);
}
