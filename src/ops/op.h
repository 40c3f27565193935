/* An operator is one constant descriptor, and every call of one goes through nde_apply. */
#ifndef NDE_OPS_OP_H
#define NDE_OPS_OP_H

#include "backend/primitives/reduce.h"
#include "ndarray/exec/copy.h"
#include "ndarray/exec/job.h"
#include "ops/attributes.h"

typedef nde_operator nde_op;

/* One call of an operator. */
typedef struct nde_application {
    nde_scope *scope;
    const nde_op *op;
    const nde_attributes *attributes;
    nde_array *const *inputs;
    int32_t n_inputs;
    nde_device *device; /* that of the inputs, or else the scope's */
    bool has_symbols, has_sparse;

    /* What `infer` finds. */
    nde_dtype dtype;
    nde_dtype operand_dtype; /* that the inputs are cast to */
    uint64_t axes;           /* a bit for each axis that was named */
    int32_t axis;            /* the attribute, counted from 0 */
    int32_t n_outputs;
    bool gives_sparse;
    int32_t ndim;
    int64_t shape[NDE_MAX_NDIM]; /* NDE_OPEN where an input's extent is, or where the data decide */
} nde_application;

/* How far a gradient has come through the inputs of a join, so that it need not add up their extents for each. */
typedef struct nde_join_progress {
    int32_t n_passed;
    int64_t start;
    nde_array *open_start; /* the sum of the open extents among them, or NULL */
} nde_join_progress;

/* One step back through a call: what is known when the gradient of one of its inputs is wanted. */
typedef struct nde_backward {
    const nde_application *call;
    int32_t input;
    nde_array *x;                /* that input */
    nde_array *other;            /* of two inputs, the other one */
    nde_array *y;                /* the result */
    nde_array *upstream;         /* the gradient of the result */
    bool wants_rows;             /* x is a parameter, whose gradient may be row-sparse */
    nde_join_progress *progress; /* shared by the call's inputs, which are taken in order */
} nde_backward;

/* Which elements of the inputs bear on which of the result. See graph/reach.h. */
typedef enum {
    NDE_FLOW_UNKNOWN,   /* any on any */
    NDE_FLOW_POINTWISE, /* each on the one in its place, by a smooth function; the default for an element-wise one */
    NDE_FLOW_LINEAR,    /* all are moved or added up, and the gradient shows where to */
    NDE_FLOW_SELECTIVE, /* the same, but some are left out */
    NDE_FLOW_REDUCED,   /* each on the result of its reduction */
    NDE_FLOW_LINES,     /* those of the first input on their line along the axis; the others pointwise */
    NDE_FLOW_RUNNING,   /* each on those from its place on along the axis */
    NDE_FLOW_MATMUL,
    NDE_FLOW_TENSORDOT,
    NDE_FLOW_VECDOT,
} nde_flow;

/* How an element-wise operator finds its dtypes. See elementwise_rules.c. */
typedef enum {
    NDE_RULE_SAME,
    NDE_RULE_NOT_BOOL,
    NDE_RULE_BOOL_AS_INT8,
    NDE_RULE_QUOTIENT,
    NDE_RULE_FLOAT,
    NDE_RULE_COMPARISON,
    NDE_RULE_PROPERTY,
    NDE_RULE_LOGICAL,
    NDE_RULE_BITS,
    NDE_RULE_SHIFT,
    NDE_RULE_CHOICE,
} nde_dtype_rule;

/* What an operator does when an input is sparse. */
typedef struct nde_sparse_rule {
    /* After `infer`: refuses what it cannot do, and sets call->gives_sparse. May be NULL. */
    bool (*check)(nde_application *call);
    nde_array *(*run)(const nde_application *call);
} nde_sparse_rule;

struct nde_operator {
    const char *name, *summary, *input_names;
    int32_t n_inputs;
    int32_t n_optional; /* further inputs, or NDE_ANY_NUMBER */
    const nde_attribute_spec *attributes;
    /* Otherwise a weak scalar is first stored, as a read-only array of rank 0. */
    bool takes_weak;
    /* The inputs may be on several devices, and the call's is the last one's. */
    bool crosses_devices;
    /* It has no result. */
    bool writes_first_input;

    /* Its result is sparse; and is the row-sparse gradient of a parameter. */
    bool gives_sparse, gives_rows;
    /* NULL if it takes no sparse input. */
    const nde_sparse_rule *on_sparse;

    /* Checks the call and finds the result's dtype and shape, from those of the inputs alone. */
    bool (*infer)(nde_application *call);
    /* Returns a new handle, and may leave temporaries in the scope, whose device is meanwhile the call's. */
    nde_array *(*run)(const nde_application *call);
    /* Made of other operators. It may still be broadcast, and of another dtype. NULL for zeros. */
    nde_array *(*gradient)(nde_scope *s, const nde_backward *b);
    nde_flow flow;

    /* The operator that gives the same result by writing into the first input, for a run that has done with that. */
    const nde_op *in_place;

    /* Instead of `run` and `gradient`: a formula in other operators, which never looks at an extent that may be open.
     * `infer` then only checks, and may be NULL. */
    void (*expand)(const nde_application *call, nde_array **outputs);
    int32_t n_outputs; /* of that; for NDE_ANY_NUMBER, `infer` finds it */

    /* Element-wise: one step, or a function that emits several. */
    nde_dtype_rule rule;
    nde_step_kind step;
    bool swaps_inputs;
    bool widens_halves; /* `emit` works in float32, and the result is rounded once */
    nde_value_id (*emit)(const nde_application *call, nde_program *program, const nde_value_id *inputs);

    nde_reduction reduction;
};

/* The start of a descriptor. */
#define NDE_OPERATOR(op_name, count, names, text)                                                                      \
    .name = (op_name), .n_inputs = (count), .input_names = (names), .summary = (text)

/* Checks a call and infers its result, without running it. */
bool nde_describe(nde_application *call, nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                  const nde_attributes *attributes);

/* For an operator with at most one result. */
nde_array *nde_apply_to(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                        const nde_attributes *attributes);

static inline nde_array *nde_apply(nde_scope *s, const nde_op *op, nde_array *const *inputs,
                                   const nde_attributes *attributes)
{
    return nde_apply_to(s, op, inputs, op->n_inputs, attributes);
}

/* For one that has `expand`. Returns the number of outputs, or -1 with the first `capacity` set to NULL. */
int32_t nde_expand(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                   const nde_attributes *attributes, nde_array **outputs, int32_t capacity);

/* For one of a single input and up to four outputs: returns the first, and stores the others unless a place is NULL. */
nde_array *nde_expand_into(nde_scope *s, const nde_op *op, nde_array *x, const nde_attributes *attributes,
                           nde_array **const *places);

/* ---- For operators ---- */

/* Records the error under the operator's name. Returns false. */
bool nde_refuse(const nde_application *call, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);

/* The array that `infer` described, not yet written. */
static inline nde_array *nde_new_result(const nde_application *call)
{
    return nde_array_new(call->scope, call->op->name, call->device, call->dtype, call->shape, call->ndim);
}

/* If not, the operator runs a formula in others. */
static inline bool nde_has_kernel(const nde_application *call, const nde_primitive *primitive)
{
    return nde_kernel_for(call->device->backend, primitive);
}

/* Begins a job on the call's device, under its name. */
static inline void nde_begin_job(nde_job *job, const nde_application *call, const nde_primitive *primitive,
                                 const int64_t *shape, int32_t ndim)
{
    nde_job_begin(job, call->scope, call->op->name, call->device, primitive, shape, ndim);
}

/* For a job whose shape is another view of contiguous arrays: both give them row-major strides in that shape. */
static inline void nde_job_add_packed(nde_job *job, const nde_array *x)
{
    nde_row_major_strides(nde_job_add_operand(job, x)->strides, job->call.shape, job->call.ndim);
}

static inline void nde_job_set_packed_result(nde_job *job, const nde_array *result)
{
    nde_job_set_result(job, result);
    nde_row_major_strides(job->call.out.strides, job->call.shape, job->call.ndim);
}

/* The result filled with one value, for when there is nothing to compute. Failed inputs still fail it. */
nde_array *nde_constant_result(const nde_application *call, double value);

/* x itself if it has that dtype, or else a copy. Passes NULL on. */
nde_array *nde_in_dtype(nde_scope *s, nde_array *x, nde_dtype dtype);

static inline nde_array *nde_packed(const nde_application *call, nde_array *x, nde_dtype dtype)
{
    return nde_array_packed(call->scope, call->op->name, x, dtype);
}

/* A view of base's storage, at its offset. Passes NULL on. */
nde_array *nde_strided(const nde_application *call, const nde_array *base, const int64_t *shape, const int64_t *strides,
                       int32_t ndim);

/* A copy of a list of inputs with one more put in at a position, for nde_free. NULL with an error. */
nde_array **nde_inputs_with(nde_scope *s, nde_array *const *inputs, int32_t count, int32_t position, nde_array *extra);

/* The value of a weak scalar; NaN for anything else. */
double nde_weak_value(const nde_array *x);

/* Back ends have no arithmetic for the 16-bit floats, and float32 holds them exactly. */
static inline nde_dtype nde_without_halves(nde_dtype dtype)
{
    return nde_is_half(dtype) ? NDE_FLOAT32 : dtype;
}

#endif
