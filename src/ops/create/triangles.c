/* The diagonals and triangles of matrices. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/elementwise/elementwise.h"

#include <ndengine/ndengine.h>

typedef struct triangle_attributes {
    int64_t k;
} triangle_attributes;

typedef struct eye_attributes {
    int64_t n_rows;
    int64_t n_cols;
    int64_t k;
    nde_dtype dtype;
} eye_attributes;

static int64_t diagonal_of(const nde_application *call)
{
    return call->n_inputs ? ((const triangle_attributes *)call->attributes)->k
                          : ((const eye_attributes *)call->attributes)->k;
}

/* Whether each diagonal is kept, from the lowest. A diagonal is an element's column less its row. */
static nde_array *kept_diagonals(const nde_application *call, int64_t diagonal, int64_t rows, int64_t cols)
{
    nde_array *kept = nde_array_new(call->scope, call->op->name, call->device, NDE_BOOL, NDE_SHAPE(rows - 1 + cols));
    if (!kept)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, kept->shape, 1);
    nde_value_id sides[2];
    sides[0] = nde_job_load(&job, NULL, NDE_INT64, 1 - rows, (const int64_t[]){1});
    sides[1] = nde_emit_constant(program, (nde_scalar){.int64 = diagonal}, NDE_INT64);
    bool swaps = call->op->swaps_inputs;
    program->result = nde_emit_binary(program, call->op->step, sides[swaps], sides[!swaps]);
    nde_job_set_result(&job, kept);
    nde_job_submit(&job);
    return kept;
}

static nde_array *run_triangle(const nde_application *call)
{
    for (int32_t axis = 0; axis < call->ndim; axis++)
        if (call->shape[axis] == 0)
            return nde_constant_result(call, 0);
    const int64_t rows = call->shape[call->ndim - 2];
    nde_array *result = nde_new_result(call);
    const nde_array *kept = result ? kept_diagonals(call, diagonal_of(call), rows, call->shape[call->ndim - 1]) : NULL;
    if (!kept)
        return NULL;
    int64_t strides[NDE_MAX_NDIM] = {0};
    strides[call->ndim - 2] = -1;
    strides[call->ndim - 1] = 1;

    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    nde_value_id value =
        call->n_inputs ? nde_job_value(&job, call->inputs[0], call->dtype) : nde_emit_number(program, 1, call->dtype);
    nde_value_id is_kept = nde_job_load(&job, kept->storage, NDE_BOOL, rows - 1, strides);
    program->result = nde_emit_where(program, is_kept, value, nde_emit_number(program, 0, call->dtype));
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static bool infer_eye(nde_application *call)
{
    const eye_attributes *given = call->attributes;
    int64_t rows = given->n_rows, cols = given->n_cols;
    nde_set_shape(call, NDE_SHAPE(rows, cols == NDE_NONE ? rows : cols));
    return nde_take_dtype(call, NDE_FLOAT64) && nde_check_storable(call);
}

#define A_DIAGONAL(owner) NDE_OPTIONAL(owner, k, "k", INT, .integer = 0)

static const nde_op eye_op = {NDE_OPERATOR("eye", 0, "", "Ones on a diagonal, and zeros elsewhere."),
                              NDE_TAKES(eye_attributes, NDE_REQUIRED(eye_attributes, n_rows, "n_rows", INT),
                                        NDE_OPTIONAL(eye_attributes, n_cols, "n_cols", INT, .integer = NDE_NONE),
                                        A_DIAGONAL(eye_attributes), NDE_A_DTYPE(eye_attributes, NDE_FLOAT64)),
                              .infer = infer_eye,
                              .run = run_triangle,
                              .step = NDE_STEP_EQUAL,
                              .takes_complex = true};

nde_array *nde_eye(nde_scope *s, int64_t n_rows, int64_t n_cols, int64_t k, nde_dtype dtype)
{
    return nde_apply(s, &eye_op, NULL, &(eye_attributes){.n_rows = n_rows, .n_cols = n_cols, .k = k, .dtype = dtype});
}

static const nde_op tril_op = {NDE_OPERATOR("tril", 1, "x", "Matrices with zeros above a diagonal."),
                               NDE_TAKES(triangle_attributes, A_DIAGONAL(triangle_attributes)),
                               .infer = nde_infer_matrices,
                               .run = run_triangle,
                               .step = NDE_STEP_LESS_EQUAL,
                               .takes_complex = true};

nde_array *nde_tril(nde_scope *s, nde_array *x, int64_t k)
{
    return nde_apply(s, &tril_op, &x, &(triangle_attributes){.k = k});
}

static const nde_op triu_op = {NDE_OPERATOR("triu", 1, "x", "Matrices with zeros below a diagonal."),
                               NDE_TAKES(triangle_attributes, A_DIAGONAL(triangle_attributes)),
                               .infer = nde_infer_matrices,
                               .run = run_triangle,
                               .step = NDE_STEP_LESS_EQUAL,
                               .swaps_inputs = true,
                               .takes_complex = true};

nde_array *nde_triu(nde_scope *s, nde_array *x, int64_t k)
{
    return nde_apply(s, &triu_op, &x, &(triangle_attributes){.k = k});
}

const nde_op *const nde_triangle_ops[] = {&eye_op, &tril_op, &triu_op, NULL};
