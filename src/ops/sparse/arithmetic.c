/* Sums and products of sparse arrays. */
#include "backend/primitives/sparse.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static int64_t cost_of_product(const nde_call *call)
{
    return nde_saturating_product(call->shape[0] + nde_sparse_capacity(call), call->shape[1]);
}

const nde_primitive nde_sparse_matmul_primitive = {.name = "sparse_matmul",
                                                   .cpu = nde_cpu_sparse_matmul,
                                                   .cuda = nde_cuda_sparse_matmul,
                                                   .cost = cost_of_product,
                                                   .trusts_inputs = true};

static nde_array *sum(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_merged_for(call, call->inputs[0], call->dtype);
    if (!x)
        return NULL;
    nde_entries entries = nde_entries_of(s, x);
    nde_array *values =
        nde_in_dtype(s, nde_in_dtype(s, entries.values, call->dtype), nde_reduced_dtype(NDE_SUM, call->dtype));
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 1)
        return nde_reshape(s, nde_astype(s, nde_sum(s, values, NDE_ALL_AXES, false), call->dtype), call->shape,
                           call->ndim);
    return nde_sum_at(call, nde_entry_positions(s, &entries, ~call->axes), values);
}

const nde_sparse_rule nde_sparse_sum = {NULL, sum};

/* ---- multiply ---- */

static bool check_multiply(nde_application *call)
{
    for (int i = 0; i < 2; i++) {
        const nde_array *x = call->inputs[i];
        if (nde_is_sparse(x) && !nde_shapes_agree(x->shape, x->ndim, call->shape, call->ndim))
            return nde_refuse(call, NDE_ERROR_UNSUPPORTED, "a sparse array of shape %s cannot broadcast to %s",
                              NDE_SHAPE_TEXT(x), NDE_SHAPE_TEXT(call));
    }
    return nde_stays_sparse(call);
}

/* The products at x's entries; 0 where the other has none. */
static nde_array *multiply_matching(nde_scope *s, const nde_entries *x, nde_array *other)
{
    nde_array *sums, *known = nde_distinct_entries(s, other, &sums), *wanted = nde_entry_positions(s, x, UINT64_MAX);
    nde_array *places = nde_searchsorted(s, known, wanted, false), *none = nde_bool(s, false);
    known = nde_concat(s, (nde_array *[]){known, nde_int(s, -1)}, 2, NDE_NONE);
    sums = nde_concat(s, (nde_array *[]){sums, none}, 2, NDE_NONE);
    return nde_where(s, nde_equal(s, nde_take(s, known, places, 0), wanted),
                     nde_multiply(s, x->values, nde_take(s, sums, places, 0)), none);
}

static nde_array *multiply(const nde_application *call)
{
    nde_scope *s = call->scope;
    const bool is_first = nde_sparse_of(call->inputs[0]);
    nde_array *x = nde_merged_for(call, call->inputs[!is_first], call->dtype), *other = call->inputs[is_first];
    if (!x)
        return NULL;
    if (!nde_sparse_of(other) && (other->size == 1 || x->size == 0)) {
        nde_array *scalar = other->ndim == 0   ? other
                            : other->size == 1 ? nde_reshape(s, other, NDE_SCALAR)
                                               : nde_zeros(s, other->dtype, NDE_SCALAR);
        return nde_sparse_with_values(call, x, nde_multiply(s, nde_part(x, NDE_VALUES), scalar));
    }
    nde_entries entries = nde_entries_of(s, x);
    nde_array *products = nde_sparse_of(other) ? multiply_matching(s, &entries, other)
                                               : nde_multiply(s, entries.values, nde_sample_at(s, &entries, other));
    const nde_array *stored = nde_part(x, NDE_VALUES);
    return nde_sparse_with_values(call, x, nde_reshape(s, products, stored->shape, stored->ndim));
}

const nde_sparse_rule nde_sparse_multiply = {check_multiply, multiply};

/* ---- matmul ---- */

static bool check_matmul(nde_application *call)
{
    if (nde_is_sparse(call->inputs[0]) && nde_is_sparse(call->inputs[1]))
        return nde_refuse(call, NDE_ERROR_UNSUPPORTED, "both arrays are sparse");
    return call->inputs[1]->ndim <= 2 ||
           nde_refuse(call, NDE_ERROR_UNSUPPORTED,
                      "with a sparse array, the one on the right has at most two axes, not shape %s",
                      NDE_SHAPE_TEXT(call->inputs[1]));
}

static nde_array *multiply_rows(const nde_application *call, nde_array *x, nde_array *dense, nde_array *product)
{
    nde_array *values = x ? nde_packed(call, nde_part(x, NDE_VALUES), product->dtype) : NULL;
    dense = nde_packed(call, dense, product->dtype);
    if (!values || !dense)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_sparse_matmul_primitive, product->shape, 2);
    NDE_SET_PARAMETERS(&job.call, int64_t, values->size);
    nde_job_add_operand(&job, nde_part(x, NDE_STARTS));
    nde_job_add_operand(&job, nde_part(x, NDE_INDICES));
    nde_job_add_operand(&job, values);
    nde_job_add_operand(&job, dense);
    nde_job_set_packed_result(&job, product);
    nde_job_submit(&job);
    return product;
}

/* Adds a scaled row for each entry, in any layout and dtype. */
static nde_array *add_rows(const nde_application *call, nde_array *x, nde_array *dense, const int64_t *shape)
{
    nde_scope *s = call->scope;
    const uint64_t last = UINT64_C(1) << (x->ndim - 1);
    nde_entries entries = nde_entries_of(s, x);
    nde_array *rows = nde_take(s, dense, nde_entry_positions(s, &entries, last), 0);
    nde_array *values = nde_in_dtype(s, entries.values, nde_without_halves(call->dtype));
    rows = nde_multiply(s, rows, nde_expand_dims(s, values, NDE_AXES(1)));
    if (entries.is_live)
        rows = nde_where(s, nde_expand_dims(s, entries.is_live, NDE_AXES(1)), rows, nde_bool(s, false));
    nde_array *product = nde_zeros(s, nde_without_halves(call->dtype), shape, 2);
    nde_scatter_add(s, product, nde_entry_positions(s, &entries, ~last), rows, 0);
    return product;
}

/* x is sparse, with any leading axes, and `dense` is a matrix. The product is a matrix too. */
static nde_array *sparse_times_dense(const nde_application *call, nde_array *x, nde_array *dense)
{
    /* Up to this width, adding rows is cheaper than sorting the entries first. */
    enum { NARROW = 8 };
    x = nde_merged_for(call, x, call->dtype);
    if (!x || !dense)
        return NULL;
    const int64_t shape[] = {nde_extent_over(x->shape, x->ndim - 1, UINT64_MAX), dense->shape[1]};
    const bool has_rows = nde_layout_of(x) == NDE_CSR && nde_sparse_of(x)->split == x->ndim - 1;
    if (x->size == 0 || dense->size == 0)
        return nde_zeros(call->scope, call->dtype, shape, 2);
    if (!nde_is_float(call->dtype) || nde_part(x, NDE_VALUES)->size == 0 || (!has_rows && shape[1] <= NARROW))
        return add_rows(call, x, dense, shape);
    nde_array *product =
        nde_array_new(call->scope, call->op->name, call->device, nde_without_halves(call->dtype), shape, 2);
    return product ? multiply_rows(call, nde_as_csr(call, x, x->ndim - 1), dense, product) : NULL;
}

/* A dense array on the left goes through the transposes. */
static nde_array *matmul(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *a = call->inputs[0], *b = call->inputs[1], *product;
    if (nde_sparse_of(a)) {
        product = sparse_times_dense(call, a, b->ndim == 2 ? b : nde_expand_dims(s, b, NDE_AXES(1)));
    } else {
        nde_array *rows = nde_reshape(s, a, NDE_SHAPE(nde_extent_over(a->shape, a->ndim - 1, UINT64_MAX), b->shape[0]));
        product =
            sparse_times_dense(call, b->ndim == 2 ? nde_matrix_transpose(s, b) : b, nde_matrix_transpose(s, rows));
        product = nde_matrix_transpose(s, product);
    }
    return nde_reshape(s, nde_packed(call, product, call->dtype), call->shape, call->ndim);
}

const nde_sparse_rule nde_sparse_matmul = {check_matmul, matmul};
