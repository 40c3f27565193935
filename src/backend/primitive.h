/* A primitive is one kind of work that a back end does. It is a constant descriptor, which its operator defines, so a
 * program links only the kernels that its operators name. Each has a header in primitives/, with its contract. */
#ifndef NDE_BACKEND_PRIMITIVE_H
#define NDE_BACKEND_PRIMITIVE_H

#include "backend/backend.h"
#include "base/integers.h"

/* With `work`, a kernel may return NDE_FINISHES_LATER and finish that. With NULL, it waits instead. */
typedef nde_status nde_kernel(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error);

/* Which elements of its operands and result a call may touch. */
typedef enum {
    NDE_TOUCHES_ANY,   /* any in their storages */
    NDE_TOUCHES_VIEWS, /* those that the views' strides name */
    NDE_TOUCHES_BYTES, /* a run from each view's offset, which need not be aligned; strides are ignored */
} nde_touch;

struct nde_primitive {
    const char *name;
    /* Where one is NULL, the operator falls back on a formula. */
    nde_kernel *cpu, *cuda;

    /* Roughly, in elements of a plain add: for each element of the call's shape, or else from `cost`. With neither,
     * that of the call's program. */
    int64_t element_cost;
    int64_t (*cost)(const nde_call *call);

    nde_touch touches;
    bool is_map;         /* each element of the result comes from those in its place, so calls can be fused */
    bool checks_indices; /* it may fail on its data, and its parameters are an nde_indexing */
    bool reads_output;   /* so it cannot start again */
    bool trusts_inputs;  /* to stay within memory, or it hands them to someone who could tell if they were wrong */
};

static inline nde_kernel *nde_kernel_for(const nde_backend *backend, const nde_primitive *primitive)
{
    return backend->type->device == NDE_CPU ? primitive->cpu : primitive->cuda;
}

static inline nde_status nde_run_kernel(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    return backend->type->refuse ? backend->type->refuse(error)
                                 : nde_kernel_for(backend, call->primitive)(backend, call, work, error);
}

static inline int64_t nde_call_cost(const nde_call *call)
{
    const nde_primitive *p = call->primitive;
    if (p->cost)
        return p->cost(call);
    return nde_saturating_product(nde_call_size(call),
                                  p->element_cost ? p->element_cost : nde_program_cost(&call->program));
}

#endif
