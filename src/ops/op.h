/* An operator is one constant descriptor, and every call of one goes through nde_apply. */
#ifndef NDE_OPS_OP_H
#define NDE_OPS_OP_H

#include "ndarray/job.h"

enum { NDE_MAX_INPUTS = 3 };

/* Each operator reads the few that it has. */
typedef struct nde_attributes {
    const int64_t *list; /* a shape, or axes */
    int32_t count;
    nde_dtype dtype;
    bool keepdims;
    int64_t axis;
    nde_scalar start, stop, step;
    double correction;
    nde_device_type device;
    int32_t device_id;
} nde_attributes;

typedef struct nde_op nde_op;

/* One call of an operator. */
typedef struct nde_application {
    nde_scope *scope;
    const nde_op *op;
    const nde_attributes *attributes;
    const nde_array *inputs[NDE_MAX_INPUTS];
    nde_device *device; /* that of the inputs, or else the scope's */

    /* What `infer` finds. */
    nde_dtype dtype;
    nde_dtype operand_dtype; /* that the inputs are cast to */
    uint64_t axes;           /* a bit for each axis that was named */
    int32_t ndim;
    int64_t shape[NDE_MAX_NDIM];
} nde_application;

/* How an element-wise operator finds its dtypes. See elementwise_rules.c. */
typedef enum {
    NDE_RULE_SAME,
    NDE_RULE_NOT_BOOL,
    NDE_RULE_BOOL_AS_INT8,
    NDE_RULE_QUOTIENT,
    NDE_RULE_FLOAT,
    NDE_RULE_COMPARISON,
    NDE_RULE_LOGICAL,
    NDE_RULE_CHOICE,
} nde_dtype_rule;

struct nde_op {
    const char *name;
    int32_t n_inputs;
    /* Otherwise a weak scalar is first stored, as a read-only array of rank 0. */
    bool takes_weak;
    /* Checks the call and finds the result's dtype and shape, from those of the inputs alone. */
    bool (*infer)(nde_application *call);
    /* May leave temporaries in the scope. */
    nde_array *(*run)(const nde_application *call);

    /* Element-wise: one step, or a function that emits several. */
    nde_dtype_rule rule;
    nde_step_kind step;
    bool swaps_inputs;
    nde_value_id (*emit)(const nde_application *call, nde_program *program, const nde_value_id *inputs);

    nde_reduction reduction;
};

nde_array *nde_apply(nde_scope *s, const nde_op *op, nde_array *const *inputs, const nde_attributes *attributes);

/* ---- For operators ---- */

/* Records the error under the operator's name. Returns false. */
bool nde_refuse(const nde_application *call, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);

void nde_set_shape(nde_application *call, const int64_t *shape, int32_t ndim);

/* The dtype and shape of the first input. */
bool nde_infer_same(nde_application *call);

/* Turns an axis from -ndim to ndim - 1 into one from 0. */
bool nde_resolve_axis(const nde_application *call, int64_t axis, int32_t ndim, int32_t *resolved);

/* The same for the attributes' list, in which none may repeat. Sets call->axes, and `resolved` if not NULL. */
bool nde_resolve_axes(nde_application *call, int32_t ndim, int32_t *resolved);

/* Widens shape[*ndim] to what it and `other` broadcast to. */
bool nde_widen_shape(int64_t *shape, int32_t *ndim, const int64_t *other, int32_t other_ndim);

/* That x broadcasts to the call's shape. As in NumPy's assignment, it may have more axes if they are of extent 1. */
bool nde_check_broadcasts(const nde_application *call, const nde_array *x);

/* The array that `infer` described, not yet written. */
static inline nde_array *nde_new_result(const nde_application *call)
{
    return nde_array_new(call->scope, call->op->name, call->device, call->dtype, call->shape, call->ndim);
}

/* The result filled with one value, for when there is nothing to compute. Failed inputs still fail it. */
nde_array *nde_constant_result(const nde_application *call, double value);

#endif
