/* A tape is nodes, each of which points to those that made its inputs. A node holds no handle of the caller's. */
#ifndef NDE_AUTOGRAD_TAPE_NODE_H
#define NDE_AUTOGRAD_TAPE_NODE_H

#include "autograd/rules/rule.h"
#include "ndarray/exec/history.h"

#include <ndengine/autograd.h>

/* One result of a node; without a node, a constant. */
typedef struct nde_edge {
    nde_tape_node *node;
    int32_t result;
} nde_edge;

/* Where elements lie in a storage. */
typedef struct nde_placement {
    const int64_t *shape, *strides;
    int64_t offset;
    int32_t ndim;
} nde_placement;

/* An array as a call saw it. */
typedef struct nde_tape_value {
    nde_tape_node *from; /* a reference, for a tracked input */
    int32_t from_result;
    int32_t same_as; /* for what a custom gradient saved: which of the node's values it is, or -1 */
    /* Its elements, unless only its shape is needed. */
    nde_saved *saved;
    nde_array *held; /* instead: something that nobody writes, such as a weak scalar or a private copy */
    nde_device *device;
    int64_t *shape; /* and then the strides */
    int64_t offset;
    nde_dtype dtype;
    int32_t ndim;
} nde_tape_value;

typedef enum {
    NDE_TAPE_LEAF,     /* no inputs; `details` is an nde_attachment */
    NDE_TAPE_OPERATOR, /* `details` is its attributes */
    NDE_TAPE_FLAT,     /* an operator whose slope is 0 */
    NDE_TAPE_VIEW,     /* the input is a base, and the result lies in the same storage */
    NDE_TAPE_WRITE,    /* see the enum below */
    NDE_TAPE_CUSTOM    /* `details` is an nde_custom_call; what it saved comes after the results */
} nde_tape_kind;

/* The values of a write: the base before, what was written, the base after, and the view that was written. */
enum { NDE_BASE_BEFORE, NDE_WRITTEN, NDE_BASE_AFTER, NDE_TARGET, NDE_VALUES_OF_A_WRITE };

struct nde_tape_node {
    nde_refcount references;
    _Atomic int32_t passes; /* twice the number of backward passes that are at it, plus 1 once it is spent */
    nde_tape_kind kind;
    int32_t n_inputs, n_results, n_values;
    const nde_op *op;
    const nde_gradient_rule *rule;
    void *details;
    union {
        int64_t *room;            /* for the next value's shape, while it is being made */
        nde_tape_node *next_dead; /* while it is being freed */
    };
    nde_tape_value values[]; /* the inputs, and then the results */
};

/* All but `engine` is under that's scheduler's lock. */
typedef struct nde_attachment {
    nde_engine *engine;      /* a reference */
    const nde_array *handle; /* that was attached; only ever compared */
    uint32_t flags;          /* NDE_GRAD_NULL once nobody can ask for the gradient */
    nde_array *gradient;
    nde_status failure; /* of the last pass, if that ended half way */
    int64_t n_passes, n_replacements;
    int64_t last_pass; /* the engine's n_gradients when one last reached it */
    nde_grad_hook hook;
    void *hook_context;
} nde_attachment;

static inline nde_placement nde_placement_of(const nde_array *a)
{
    return (nde_placement){a->shape, a->strides, a->offset, a->ndim};
}

static inline nde_placement nde_placement_of_value(const nde_tape_value *value)
{
    return (nde_placement){value->shape, value->shape + value->ndim, value->offset, value->ndim};
}

static inline nde_placement nde_base_of(const nde_history *history)
{
    return (nde_placement){history->shape, history->shape + history->ndim, history->offset, history->ndim};
}

/* With zeroed values, whose ranks may add up to `n_axes`. NULL with an error. */
nde_tape_node *nde_tape_node_new(nde_scope *s, nde_tape_kind kind, int32_t n_inputs, int32_t n_results,
                                 int32_t n_values, int64_t n_axes, size_t details_size);

static inline nde_tape_node *nde_tape_retain(nde_tape_node *node)
{
    if (node)
        nde_ref(&node->references);
    return node;
}

/* Accepts NULL. Never under the scheduler's lock. */
void nde_tape_release(nde_tape_node *node);

/* A pass enters a node to use its values, which fails if it is spent. The last to leave a spent one frees those. */
bool nde_tape_enter(nde_tape_node *node);
void nde_tape_leave(nde_tape_node *node, bool spends);

static inline bool nde_tape_is_spent(const nde_tape_node *node)
{
    return atomic_load_explicit(&node->passes, memory_order_relaxed) & 1;
}

void *nde_tape_out_of_memory(nde_scope *s);

#endif
