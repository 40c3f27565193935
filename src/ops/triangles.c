/* The diagonals and triangles of matrices. */
#include "ops/elementwise_rules.h"
#include "ops/families.h"
#include "ops/shapes.h"

#include <ndengine/ndengine.h>

/* Whether each diagonal is kept, from the lowest. A diagonal is an element's column less its row. */
static nde_array *kept_diagonals(const nde_application *call, int64_t rows, int64_t cols)
{
    nde_array *kept = nde_array_new(call->scope, call->op->name, call->device, NDE_BOOL, NDE_SHAPE(rows - 1 + cols));
    if (!kept)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, kept->shape, 1);
    nde_value_id sides[2];
    sides[0] = nde_job_load(&job, NULL, NDE_INT64, 1 - rows, (const int64_t[]){1});
    sides[1] = nde_emit_constant(program, (nde_scalar){.int64 = call->attributes->k}, NDE_INT64);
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
    const nde_array *kept = result ? kept_diagonals(call, rows, call->shape[call->ndim - 1]) : NULL;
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
    int64_t rows = call->attributes->n_rows.int64, cols = call->attributes->n_cols.int64;
    nde_set_shape(call, NDE_SHAPE(rows, cols == NDE_NONE ? rows : cols));
    return nde_take_dtype(call, NDE_FLOAT64) && nde_check_storable(call);
}

#define A_DIAGONAL NDE_OPTIONAL("k", INT, k, .integer = 0)

static const nde_op eye_op = {NDE_OPERATOR("eye", 0, "", "Ones on a diagonal, and zeros elsewhere."),
                              NDE_TAKES(NDE_REQUIRED("n_rows", INT, n_rows),
                                        NDE_OPTIONAL("n_cols", INT, n_cols, .integer = NDE_NONE), A_DIAGONAL,
                                        NDE_A_DTYPE(NDE_FLOAT64)),
                              .infer = infer_eye, .run = run_triangle, .step = NDE_STEP_EQUAL};

nde_array *nde_eye(nde_scope *s, int64_t n_rows, int64_t n_cols, int64_t k, nde_dtype dtype)
{
    return nde_apply(s, &eye_op, NULL,
                     &(nde_attributes){.n_rows.int64 = n_rows, .n_cols.int64 = n_cols, .k = k, .dtype = dtype});
}

static nde_array *triangle_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_apply(s, b->call->op, &b->upstream, b->call->attributes);
}

static const nde_op tril_op = {NDE_OPERATOR("tril", 1, "x", "Matrices with zeros above a diagonal."),
                               NDE_TAKES(A_DIAGONAL),
                               .infer = nde_infer_matrices,
                               .run = run_triangle,
                               .step = NDE_STEP_LESS_EQUAL,
                               .gradient = triangle_gradient,
                               .flow = NDE_FLOW_SELECTIVE};

nde_array *nde_tril(nde_scope *s, nde_array *x, int64_t k)
{
    return nde_apply(s, &tril_op, &x, &(nde_attributes){.k = k});
}

static const nde_op triu_op = {NDE_OPERATOR("triu", 1, "x", "Matrices with zeros below a diagonal."),
                               NDE_TAKES(A_DIAGONAL),
                               .infer = nde_infer_matrices,
                               .run = run_triangle,
                               .step = NDE_STEP_LESS_EQUAL,
                               .swaps_inputs = true,
                               .gradient = triangle_gradient,
                               .flow = NDE_FLOW_SELECTIVE};

nde_array *nde_triu(nde_scope *s, nde_array *x, int64_t k)
{
    return nde_apply(s, &triu_op, &x, &(nde_attributes){.k = k});
}

const nde_op *const nde_triangle_ops[] = {&eye_op, &tril_op, &triu_op, NULL};
