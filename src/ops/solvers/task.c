/* Checking a task on matrices, and choosing who does it. */
#include "ops/solvers/task.h"

#include "cpu/linalg/lapack.h"
#include "ndarray/context/process.h"
#include "ops/core/promote.h"
#include "ops/index/gather_scatter.h"

#include <float.h>
#include <ndengine/ndengine.h>

static int64_t cost_of_task(const nde_call *call)
{
    return nde_saturating_product(call->shape[0], nde_matrix_cost(NDE_PARAMETERS(call, nde_matrix_task)));
}

const nde_primitive nde_matrices_primitive = {.name = "matrices", .cpu = nde_cpu_matrices, .cost = cost_of_task};
const nde_primitive nde_tiny_matrices_primitive = {
    .name = "tiny matrices", .cpu = nde_cpu_tiny_matrices, .cuda = nde_cuda_tiny_matrices, .cost = cost_of_task};

static int32_t kind_of(const nde_application *call)
{
    return ((const nde_matrix_op *)call->op)->kind;
}

static bool takes_rectangles(int32_t kind)
{
    return kind == NDE_QR || kind == NDE_QR_R || kind >= NDE_SVD;
}

static bool has_vector(const nde_application *call)
{
    return call->n_inputs == 2 && call->inputs[1]->ndim == 1;
}

double nde_rank_tolerance(double rcond, nde_dtype dtype, int64_t m, int64_t n)
{
    const double epsilon = nde_part_dtype(dtype) == NDE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    return isnan(rcond) ? epsilon * (double)nde_larger(m, n) : rcond < 0 ? epsilon : rcond;
}

/* All but its count. */
static nde_matrix_task task_of(const nde_application *call)
{
    const nde_matrix_attributes *given = call->attributes;
    const nde_array *a = call->inputs[0], *b = call->n_inputs == 2 ? call->inputs[1] : NULL;
    nde_matrix_task task = {.kind = kind_of(call), .m = a->shape[a->ndim - 2], .n = a->shape[a->ndim - 1]};
    task.cols = !b ? 0 : b->ndim == 1 ? 1 : b->shape[b->ndim - 1];
    if (!takes_rectangles(task.kind))
        task.m = task.n = task.n == NDE_OPEN ? task.m : task.n;
    task.upper = nde_reads_a_triangle(task.kind) && given->upper;
    task.full = (task.kind == NDE_QR || task.kind == NDE_SVD) && given->full;
    if (task.kind == NDE_LSTSQ)
        task.rcond = nde_rank_tolerance(given->rcond, call->operand_dtype, task.m, task.n);
    return task;
}

static bool infer_batch(nde_application *call)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[call->n_inputs - 1];
    nde_set_shape(call, a->shape, a->ndim - 2);
    return b->ndim < 2 || nde_widen_shape(call->shape, &call->ndim, b->shape, b->ndim - 2);
}

void nde_infer_matrix_result(nde_application *call, int32_t result)
{
    const nde_matrix_task task = task_of(call);
    nde_matrix_result results[NDE_MOST_MATRIX_RESULTS];
    nde_matrix_results(&task, call->operand_dtype, results);
    infer_batch(call);
    call->dtype = results[result].dtype;
    for (int32_t axis = 0; axis < results[result].ndim - (result == 0 && has_vector(call)); axis++)
        call->shape[call->ndim++] = results[result].shape[axis];
}

bool nde_check_square(const nde_application *call)
{
    const nde_array *a = call->inputs[0];
    return nde_extents_agree(a->shape[a->ndim - 2], a->shape[a->ndim - 1]) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the matrices of shape %s are not square", NDE_SHAPE_TEXT(a));
}

static bool check_right_side(nde_application *call)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    const bool has_rows = b->ndim > 0 && nde_extents_agree(a->shape[a->ndim - 2], b->shape[nde_larger(b->ndim - 2, 0)]);
    return (has_rows && infer_batch(call)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s %s", NDE_SHAPE_TEXT(a), NDE_SHAPE_TEXT(b),
                      has_rows ? "do not broadcast in their batch axes" : "differ in their rows");
}

/* LAPACK counts a matrix's elements, and those of its working space, in 32 bits. */
static bool check_size(const nde_application *call)
{
    const nde_matrix_task task = task_of(call);
    const double m = (double)task.m, n = (double)task.n, k = fmin(m, n), longer = fmax(m, n);
    const double side = task.kind == NDE_QR ? m : longer, cols = (double)task.cols;
    double most = fmax(fmax(m * n, longer * cols), task.full ? side * side : 0);
    if (task.kind == NDE_SVD || task.kind == NDE_EIGH)
        most = fmax(most, 2 * m * n + 5 * k * k);
    if (task.kind == NDE_LSTSQ)
        most = fmax(most, 2 * k * (k + 2 * cols + 256) + 64 * cols);
    const nde_array *a = call->inputs[0];
    return k <= 0 || a->size == 0 || most + longer + 128 * (task.kind == NDE_LSTSQ && m < n ? k : n) <= INT32_MAX ||
           nde_refuse(call, NDE_ERROR_UNSUPPORTED, "matrices of shape %s are too large for LAPACK's 32-bit sizes",
                      NDE_SHAPE_TEXT(a));
}

bool nde_infer_matrix_task(nde_application *call)
{
    if (!nde_infer_matrices(call) || !(takes_rectangles(kind_of(call)) || nde_check_square(call)) ||
        (call->n_inputs == 2 && !check_right_side(call)))
        return false;
    call->operand_dtype = nde_solver_dtype(nde_promote(call->inputs[0], call->inputs[call->n_inputs - 1]));
    nde_infer_matrix_result(call, 0);
    return check_size(call);
}

nde_array *nde_identity_like(nde_scope *s, nde_array *x)
{
    return nde_triu(s, nde_tril(s, nde_ones_like(s, x, NDE_DEFAULT_DTYPE), 0), 0);
}

nde_array *nde_adjoint(nde_scope *s, nde_array *x)
{
    return nde_matrix_transpose(s, x && nde_is_complex(x->dtype) ? nde_conj(s, x) : x);
}

void nde_fail_results_if(const nde_application *call, nde_array *violated, int outcome, nde_array **results,
                         int32_t count)
{
    nde_array *check = violated ? nde_unless(call, nde_zeros(call->scope, NDE_BOOL, NDE_SCALAR), violated,
                                             NDE_ERROR_LINALG, nde_matrix_complaints[outcome])
                                : NULL;
    for (int32_t i = 0; i < count; i++)
        results[i] = nde_copy_after(call, results[i], check);
}

/* A product of nothing is 1, and a basis of nothing's complement is the identity. */
static void give_for_nothing(const nde_application *call, int32_t kind, nde_array **results, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        nde_application one = *call;
        nde_infer_matrix_result(&one, i);
        const bool is_basis = kind == NDE_QR || (kind == NDE_SVD && i != 1);
        results[i] = nde_constant_result(&one, is_basis || (i == 0 && (kind == NDE_DET || kind == NDE_SLOGDET)));
        if (is_basis)
            results[i] = nde_triu(call->scope, nde_tril(call->scope, results[i], 0), 0);
    }
}

/* LAPACK chooses other signs for its vectors. Those are NumPy's, so they are kept where the gain would be small. */
static bool is_tiny(const nde_matrix_task *task, nde_dtype dtype)
{
    enum { FEWEST_TO_ITERATE = 16 };
    return !nde_is_complex(dtype) && task->kind != NDE_LSTSQ && task->m <= NDE_TINY && task->n <= NDE_TINY &&
           task->cols <= NDE_TINY && (!nde_iterates(task->kind) || task->count >= FEWEST_TO_ITERATE);
}

static bool load_lapack(const nde_application *call)
{
    nde_error error;
    return nde_load_lapack(nde_process_renew_fork_handlers, &error) == NDE_OK ||
           nde_refuse(call, error.status, "%s", error.message);
}

static void run_kernel(const nde_application *call, const nde_primitive *primitive, const nde_matrix_task *task,
                       nde_array *a, nde_array *b, nde_array **results)
{
    nde_scope *s = call->scope;
    nde_matrix_result described[NDE_MOST_MATRIX_RESULTS];
    const int32_t count = nde_matrix_results(task, call->operand_dtype, described), batch_ndim = a->ndim - 2;
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, a->shape, (size_t)batch_ndim * sizeof *shape);
    a = nde_packed(call, a, call->operand_dtype);
    b = b ? nde_packed(call, b, call->operand_dtype) : NULL;
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++) {
        memcpy(shape + batch_ndim, described[i].shape, sizeof described[i].shape);
        results[i] =
            nde_array_new(s, call->op->name, call->device, described[i].dtype, shape, batch_ndim + described[i].ndim);
    }
    nde_array *outcomes = call->device->backend->type->uses_streams && nde_scope_is_ok(s)
                              ? nde_array_new(s, call->op->name, call->device, NDE_INT32, &task->count, 1)
                              : NULL;
    if (!nde_scope_is_ok(s))
        return;

    nde_job job;
    nde_begin_job(&job, call, primitive, NDE_SHAPE(task->count, task->m, task->n));
    memcpy(job.call.parameters, task, sizeof *task);
    nde_job_add_packed(&job, a);
    if (b)
        nde_job_add_operand(&job, b);
    nde_job_set_result(&job, results[0]);
    memset(job.call.out.strides, 0, sizeof job.call.out.strides);
    for (int32_t i = 1; i < count; i++)
        nde_job_add_result(&job, results[i]);
    if (outcomes)
        nde_job_add_result(&job, outcomes);
    nde_job_submit(&job);

    const int kind = task->kind;
    for (int outcome = NDE_SINGULAR; outcomes && outcome < NDE_N_OUTCOMES; outcome++)
        if (outcome == NDE_SINGULAR     ? kind <= NDE_INVERSE
            : outcome == NDE_INDEFINITE ? kind == NDE_CHOLESKY
                                        : nde_iterates(kind))
            nde_fail_results_if(call, nde_equal(s, outcomes, nde_int(s, outcome)), outcome, results, count);
}

static void run_task(const nde_application *call, const nde_matrix_task *task, nde_array *a, nde_array *b,
                     nde_array **results)
{
    if (!a || !nde_scope_is_ok(call->scope))
        return;
    const bool has_kernel = nde_has_kernel(call, &nde_matrices_primitive);
    /* LAPACK would take a tolerance of 0, or of 1 or more, for its own default. */
    if (task->kind == NDE_LSTSQ && (!has_kernel || task->cols == 0 || task->rcond < 1e-30 || task->rcond > 0.999))
        nde_solve_by_svd(call, task, nde_in_dtype(call->scope, a, call->operand_dtype), b, results);
    else if (is_tiny(task, call->operand_dtype))
        run_kernel(call, &nde_tiny_matrices_primitive, task, a, b, results);
    else if (!has_kernel)
        nde_solve_by_cusolver(call, task, nde_in_dtype(call->scope, a, call->operand_dtype), b, results);
    else if (!nde_needs_lapack(task, call->operand_dtype) || load_lapack(call))
        run_kernel(call, &nde_matrices_primitive, task, a, b, results);
}

/* One matrix is factored once, with the whole batch of b for its columns. */
static nde_array *solve_side_by_side(const nde_application *call, const nde_matrix_task *task, nde_array *b)
{
    nde_scope *s = call->scope;
    const int64_t count = task->count, n = task->n, cols = task->cols;
    nde_matrix_task joined = *task;
    joined.count = 1;
    joined.cols = count * cols;
    nde_array *x = NULL;
    b = nde_permute_dims(s, nde_reshape(s, b, NDE_SHAPE(count, n, cols)), NDE_AXES(1, 0, 2));
    run_task(call, &joined, nde_reshape(s, call->inputs[0], NDE_SHAPE(n, n)), nde_reshape(s, b, NDE_SHAPE(n, -1)), &x);
    x = nde_permute_dims(s, nde_reshape(s, x, NDE_SHAPE(n, count, cols)), NDE_AXES(1, 0, 2));
    return nde_reshape(s, nde_packed(call, x, call->dtype), call->shape, call->ndim);
}

static nde_array *with_batch(nde_application *batch, nde_array *x)
{
    if (!x)
        return NULL;
    memcpy(batch->shape + batch->ndim, x->shape + x->ndim - 2, 2 * sizeof *x->shape);
    return nde_shapes_agree(x->shape, x->ndim, batch->shape, batch->ndim + 2)
               ? x
               : nde_broadcast_to(batch->scope, x, batch->shape, batch->ndim + 2);
}

void nde_run_matrix_task_several(const nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    nde_array *a = call->inputs[0], *b = call->n_inputs == 2 ? call->inputs[1] : NULL;
    nde_matrix_task task = task_of(call);
    nde_application batch = *call;
    infer_batch(&batch);
    task.count = nde_extent_over(batch.shape, batch.ndim, UINT64_MAX);
    if (task.count == 0 || a->size == 0 || (task.kind == NDE_SOLVE && task.cols == 0)) {
        give_for_nothing(call, task.kind, results, (int32_t)nde_larger(call->op->n_outputs, 1));
        return;
    }
    if (task.kind == NDE_SOLVE && task.count > 1 && a->size == task.n * task.n && b->size <= INT32_MAX &&
        !is_tiny(&task, call->operand_dtype)) {
        *results = solve_side_by_side(call, &task, b);
        return;
    }
    b = with_batch(&batch, has_vector(call) ? nde_expand_dims(s, b, NDE_AXES(-1)) : b);
    run_task(call, &task, with_batch(&batch, a), b, results);
    if (has_vector(call))
        *results = nde_squeeze(s, *results, NDE_AXES(-1));
}

nde_array *nde_run_matrix_task(const nde_application *call)
{
    nde_array *result = NULL;
    nde_run_matrix_task_several(call, &result);
    return result;
}
