/* An operator is one constant descriptor, and every call of one goes through nde_apply. */
#ifndef NDE_OPS_CORE_OP_H
#define NDE_OPS_CORE_OP_H

#include "backend/primitives/reduce.h"
#include "ndarray/exec/copy.h"
#include "ndarray/exec/job.h"
#include "ops/core/attributes.h"

typedef nde_operator nde_op;

/* One call of an operator. */
typedef struct nde_application {
    nde_scope *scope;
    const nde_op *op;
    const void *attributes; /* the operator's own struct */
    nde_array *const *inputs;
    int32_t n_inputs;
    nde_device *device; /* that of the inputs, or else the scope's */
    bool has_symbols, has_sparse;
    bool has_complex;               /* an input, or the dtype that was asked for */
    nde_sparse_rules *sparse_rules; /* from a sparse input, or an operator whose result is one */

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

/* How an element-wise operator finds its dtypes. See elementwise/elementwise.c. */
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
    NDE_RULE_PART,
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
    uint16_t attributes_size;
    /* Otherwise a weak scalar is first stored, as a read-only array of rank 0. */
    bool takes_weak;
    /* Otherwise a complex input, or dtype for the result, is refused. */
    bool takes_complex;
    /* The inputs may be on several devices, and the call's is the last one's. */
    bool crosses_devices;
    /* It has no result. */
    bool writes_first_input;

    /* Its result is the row-sparse gradient of a parameter. */
    bool gives_rows;
    /* If its result is always sparse, nde_sparse_rule_of. */
    nde_sparse_rules *gives_sparse;
    /* For an operator made for sparse arrays. The rules of the dense ones come with the array. */
    const nde_sparse_rule *on_sparse;

    /* Checks the call and finds the result's dtype and shape, from those of the inputs alone. */
    bool (*infer)(nde_application *call);
    /* Returns a new handle, and may leave temporaries in the scope, whose device is meanwhile the call's. */
    nde_array *(*run)(const nde_application *call);
    /* If not NULL, takes the place of `run` in a call that has_complex. */
    nde_array *(*run_complex)(const nde_application *call);

    /* Instead of `run`, for one with n_outputs results. `infer` describes the first, and `infer_result` turns that into
     * the description of a later one. */
    void (*run_several)(const nde_application *call, nde_array **results);
    void (*infer_result)(nde_application *call, int32_t result);

    /* The operator that gives the same result by writing into the first input, for a run that has done with that. */
    const nde_op *in_place;

    /* Instead of `run`: a formula in other operators, which never looks at an extent that may be open.
     * `infer` then only checks, and may be NULL. */
    void (*expand)(const nde_application *call, nde_array **outputs);
    int32_t n_outputs; /* of either; for NDE_ANY_NUMBER, `infer` finds it */

    /* Element-wise: one step, or a function that emits several. */
    nde_dtype_rule rule;
    nde_step_kind step;
    bool swaps_inputs;
    bool widens_halves; /* `emit` works in float32, and the result is rounded once */
    nde_value_id (*emit)(const nde_application *call, nde_program *program, const nde_value_id *inputs);
    /* Takes the place of those in a call that has_complex. A real input comes in the dtype of the parts. */
    nde_value_id (*emit_complex)(const nde_application *call, nde_program *program, const nde_value_id *inputs);

    nde_reduction reduction;
};

/* The start of a descriptor. */
#define NDE_OPERATOR(op_name, count, names, text)                                                                      \
    .name = (op_name), .n_inputs = (count), .input_names = (names), .summary = (text)

/* Checks a call and infers its result, without running it. */
bool nde_describe(nde_application *call, nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                  const void *attributes);

/* For an operator with at most one result. */
nde_array *nde_apply_to(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                        const void *attributes);

static inline nde_array *nde_apply(nde_scope *s, const nde_op *op, nde_array *const *inputs, const void *attributes)
{
    return nde_apply_to(s, op, inputs, op->n_inputs, attributes);
}

/* For one that has `expand` or `run_several`. Returns the number of outputs, or -1 with the first `capacity` set to
 * NULL. */
int32_t nde_expand(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs, const void *attributes,
                   nde_array **outputs, int32_t capacity);

/* For one of a single input and up to four outputs: returns the first, and stores the others unless a place is NULL. */
nde_array *nde_expand_into(nde_scope *s, const nde_op *op, nde_array *x, const void *attributes,
                           nde_array **const *places);

static inline bool nde_lists_outputs(const nde_op *op)
{
    return op->expand || op->run_several;
}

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

/* A copy of x, which fails if `check` does. Passes NULL on. */
nde_array *nde_copy_after(const nde_application *call, nde_array *x, const nde_array *check);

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

/* The value of a weak scalar; NaN for a complex one, or anything else. */
double nde_weak_value(const nde_array *x);

/* A copy of the first input on the device of the second. */
extern const nde_op nde_to_device_like_op;

/* Back ends have no arithmetic for the 16-bit floats, and float32 holds them exactly. */
static inline nde_dtype nde_without_halves(nde_dtype dtype)
{
    return nde_is_half(dtype) ? NDE_FLOAT32 : dtype;
}

#endif
