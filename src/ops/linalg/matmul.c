/* The matrix product. */
#include "backend/primitives/matmul.h"
#include "ndarray/exec/copy.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/core/symbol.h"

#include <ndengine/ndengine.h>
#include <string.h>

static int64_t cost_of_product(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 16 };
    return nde_call_size(call) / MULTIPLY_ADDS_AN_ADD;
}

const nde_primitive nde_matmul_primitive = {.name = "matmul",
                                            .cpu = nde_cpu_matmul,
                                            .cuda = nde_cuda_matmul,
                                            .cost = cost_of_product,
                                            .touches = NDE_TOUCHES_VIEWS};

/* An input's last two axes, with a vector as a row on the left or a column on the right. */
typedef struct matrix {
    int32_t batch_ndim;
    int64_t rows, cols, row_stride, col_stride;
} matrix;

static matrix matrix_of(const nde_array *x, bool on_left)
{
    int32_t n = x->ndim;
    if (n > 1)
        return (matrix){n - 2, x->shape[n - 2], x->shape[n - 1], x->strides[n - 2], x->strides[n - 1]};
    return on_left ? (matrix){0, 1, x->shape[0], 0, x->strides[0]} : (matrix){0, x->shape[0], 1, x->strides[0], 0};
}

static bool refuse_shapes(const nde_application *call, const char *cause)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s %s", NDE_SHAPE_TEXT(a), NDE_SHAPE_TEXT(b), cause);
}

static bool infer_matmul(nde_application *call)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    if (a->ndim == 0 || b->ndim == 0)
        return refuse_shapes(call, "must both have an axis");
    matrix left = matrix_of(a, true), right = matrix_of(b, false);
    if (!nde_extents_agree(left.cols, right.rows))
        return refuse_shapes(call, "differ in their inner extents");
    nde_set_shape(call, a->shape, left.batch_ndim);
    if (!nde_widen_shape(call->shape, &call->ndim, b->shape, right.batch_ndim))
        return refuse_shapes(call, "do not broadcast in their batch axes");
    if (a->ndim > 1)
        call->shape[call->ndim++] = left.rows;
    if (b->ndim > 1)
        call->shape[call->ndim++] = right.cols;
    call->dtype = nde_promote_dtypes(a->dtype, b->dtype);
    return true;
}

/* Narrow integers wrap the same way in 32 bits. Bools count their matches, and the count must not wrap. */
static nde_dtype working_dtype(const nde_application *call, int64_t depth)
{
    if (nde_is_half(call->dtype))
        return call->device->backend->type->multiplies_halves ? call->dtype : NDE_FLOAT32;
    if (call->dtype == NDE_BOOL && depth > UINT32_MAX)
        return NDE_UINT64;
    return nde_itemsize(call->dtype) < nde_itemsize(NDE_INT32) ? NDE_INT32 : call->dtype;
}

/* x itself if the primitive can take it, or else a copy. A broadcast batch is copied only once. */
static const nde_array *as_operand(const nde_application *call, const nde_array *x, bool on_left, nde_dtype dtype)
{
    matrix m = matrix_of(x, on_left);
    bool by_columns;
    if (x->dtype == dtype &&
        (!nde_is_float(dtype) || nde_matrix_leading_stride(m.rows, m.cols, m.row_stride, m.col_stride, &by_columns)))
        return x;
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < x->ndim; axis++)
        shape[axis] = axis < m.batch_ndim && x->strides[axis] == 0 ? 1 : x->shape[axis];
    return nde_array_fill(call->scope, call->op->name, x, call->device, dtype, shape, x->ndim);
}

static void add_matrix(nde_job *job, const nde_array *x, bool on_left)
{
    enum { M, N, K };
    matrix m = matrix_of(x, on_left);
    int32_t batch_ndim = job->call.ndim - 3;
    int64_t *strides = nde_job_add_operand(job, x)->strides;
    nde_broadcast_strides(strides, batch_ndim, x->shape, x->strides, m.batch_ndim);
    strides[batch_ndim + (on_left ? M : K)] = m.row_stride;
    strides[batch_ndim + (on_left ? K : N)] = m.col_stride;
}

static nde_array *run_matmul(const nde_application *call)
{
    nde_scope *s = call->scope;
    matrix left = matrix_of(call->inputs[0], true), right = matrix_of(call->inputs[1], false);
    if (call->inputs[0]->size == 0 || call->inputs[1]->size == 0)
        return nde_constant_result(call, 0);
    nde_dtype dtype = working_dtype(call, left.cols);
    const nde_array *a = as_operand(call, call->inputs[0], true, dtype);
    const nde_array *b = a ? as_operand(call, call->inputs[1], false, dtype) : NULL;
    nde_array *product = b ? nde_array_new(s, call->op->name, call->device, dtype, call->shape, call->ndim) : NULL;
    if (!product)
        return NULL;

    int32_t ndim = (int32_t)nde_larger(left.batch_ndim, right.batch_ndim);
    int64_t shape[NDE_MAX_CALL_NDIM];
    for (int32_t axis = 0; axis < ndim; axis++)
        shape[axis] = call->shape[axis];
    shape[ndim++] = left.rows;
    shape[ndim++] = right.cols;
    shape[ndim++] = left.cols;

    nde_job job;
    nde_job_begin(&job, s, call->op->name, call->device, &nde_matmul_primitive, shape, ndim);
    add_matrix(&job, a, true);
    add_matrix(&job, b, false);
    nde_job_set_result(&job, product);
    nde_row_major_strides(job.call.out.strides, shape, ndim - 1);
    job.call.out.strides[ndim - 1] = 0;
    nde_job_submit(&job);
    return dtype == call->dtype ? product : nde_array_copy(s, call->op->name, product, call->dtype);
}

/* ---- Complex products, each of which is one real product ---- */

/* Rows of twice the length, in which the parts take turns; and back. */
static nde_array *as_real_rows(nde_scope *s, nde_array *z)
{
    int64_t shape[NDE_MAX_NDIM];
    if (!z)
        return NULL;
    memcpy(shape, z->shape, (size_t)z->ndim * sizeof *shape);
    shape[z->ndim - 1] *= 2;
    return nde_reshape(s, nde_view_as_real(s, z), shape, z->ndim);
}

static nde_array *as_complex_rows(nde_scope *s, nde_array *x)
{
    int64_t shape[NDE_MAX_NDIM + 1];
    if (!x)
        return NULL;
    memcpy(shape, x->shape, (size_t)x->ndim * sizeof *shape);
    shape[x->ndim - 1] /= 2;
    shape[x->ndim] = 2;
    return nde_view_as_complex(s, nde_reshape(s, x, shape, x->ndim + 1));
}

static nde_array *times_i(nde_scope *s, nde_array *z)
{
    return nde_make_complex(s, nde_negative(s, nde_imag(s, z)), nde_real(s, z));
}

/* As real rows, with each of `second` after that of `first`. */
static nde_array *rows_in_turn(nde_scope *s, nde_array *first, nde_array *second)
{
    int64_t shape[NDE_MAX_NDIM];
    if (!first)
        return NULL;
    memcpy(shape, first->shape, (size_t)first->ndim * sizeof *shape);
    shape[first->ndim - 2] *= 2;
    return as_real_rows(s, nde_reshape(s, nde_concat(s, (nde_array *[]){first, second}, 2, -1), shape, first->ndim));
}

/* a is read as real rows, and each element of b becomes the real matrix that multiplies by it. That is laid out by
 * columns if b is, or has few, which makes the product a set of dot products. */
static nde_array *multiply_doubling_right(nde_scope *s, nde_array *a, nde_array *b)
{
    enum { FEW_COLUMNS = 8 };
    nde_array *doubled;
    if (b->strides[b->ndim - 2] == 1 || b->shape[b->ndim - 1] <= FEW_COLUMNS) {
        nde_array *columns = nde_conj(s, nde_matrix_transpose(s, b));
        doubled = nde_matrix_transpose(s, rows_in_turn(s, columns, times_i(s, columns)));
    } else {
        doubled = rows_in_turn(s, b, times_i(s, b));
    }
    return as_complex_rows(s, nde_matmul(s, as_real_rows(s, a), doubled));
}

/* b is read as real rows, and a's imaginary parts lie below its real ones. */
static nde_array *multiply_doubling_left(nde_scope *s, nde_array *a, nde_array *b)
{
    const int64_t rows = a->shape[a->ndim - 2];
    nde_array *parts = nde_concat(s, (nde_array *[]){nde_real(s, a), nde_imag(s, a)}, 2, -2);
    nde_array *both = as_complex_rows(s, nde_matmul(s, parts, as_real_rows(s, b)));
    return nde_add(s, nde_slice(s, both, -2, 0, rows, 1), times_i(s, nde_slice(s, both, -2, rows, NDE_NONE, 1)));
}

static nde_array *multiply_by_real(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_make_complex(s, nde_matmul(s, nde_real(s, a), b), nde_matmul(s, nde_imag(s, a), b));
}

static nde_array *run_complex_matmul(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *sides[2], *product;
    for (int i = 0; i < 2; i++) {
        nde_array *x = call->inputs[i];
        if (x->size == 0)
            return nde_constant_result(call, 0);
        x = x->ndim == 1 ? nde_expand_dims(s, x, NDE_AXES(i)) : x;
        sides[i] =
            nde_in_dtype(s, x, nde_is_complex(call->inputs[i]->dtype) ? call->dtype : nde_part_dtype(call->dtype));
    }
    nde_array *a = sides[0], *b = sides[1];
    if (!a || !b)
        return NULL;
    if (!nde_is_complex(a->dtype))
        product = as_complex_rows(s, nde_matmul(s, a, as_real_rows(s, b)));
    else if (!nde_is_complex(b->dtype))
        product = multiply_by_real(s, a, b);
    else if (b->size / 2 - a->size / 2 > nde_extent_over(call->shape, call->ndim, UINT64_MAX))
        product = multiply_doubling_left(s, a, b);
    else
        product = multiply_doubling_right(s, a, b);
    return nde_reshape(s, product, call->shape, call->ndim);
}

static const nde_op matmul_op = {NDE_OPERATOR("matmul", 2, "a, b", "The matrix product over the last two axes."),
                                 .infer = infer_matmul, .run = run_matmul, .takes_complex = true,
                                 .run_complex = run_complex_matmul};

nde_array *nde_matmul(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &matmul_op, (nde_array *[]){a, b}, NULL);
}

const nde_op *const nde_matmul_ops[] = {&matmul_op, NULL};
