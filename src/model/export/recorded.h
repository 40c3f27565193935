/* For the lowerings of our own operators. Their tensors have dtypes and shapes, and an input may be a weak scalar. A
 * result in another dtype than the node's is cast. */
#ifndef NDE_MODEL_EXPORT_RECORDED_H
#define NDE_MODEL_EXPORT_RECORDED_H

#include "model/export/lowering.h"
#include "model/graph_nodes.h"

static inline nde_attribute attribute(const nde_lowering *l, const char *name)
{
    const nde_recorded_call *recorded = (const nde_recorded_call *)l->node->type;
    return nde_attribute_named(recorded->op, recorded->attributes, name);
}

static inline nde_integers list_attribute(const nde_lowering *l, const char *name)
{
    return (nde_integers){attribute(l, name).integers, attribute(l, name).count};
}

static inline const nde_tensor *result_of(const nde_lowering *l)
{
    return l->node->outputs[0];
}

/* In the result's dtype. */
static inline nde_tensor *operand(nde_lowering *l, int32_t position)
{
    return nde_lowered_cast(l, l->in[position], result_of(l)->dtype);
}

static inline nde_tensor *as_indices(nde_lowering *l, nde_tensor *x)
{
    return nde_lowered_cast(l, x, NDE_INT64);
}

static inline bool is_weak_scalar(const nde_tensor *x)
{
    return x->constant && nde_is_weak(x->constant);
}

#endif
