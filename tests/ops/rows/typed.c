/* From a written call to the operator's own function. An attribute that a row leaves out has the listing's default. */
#include "ops/rows/rows.h"

#include <string.h>

static const nde_attribute *attribute(const written_call *c, const char *name)
{
    const nde_operator *op = nde_operator_find(c->name);
    for (int32_t i = 0; i < c->n_attributes; i++)
        if (strcmp(c->attributes[i].name, name) == 0)
            return &c->attributes[i];
    for (int32_t i = 0; i < nde_operator_attribute_count(op); i++)
        if (strcmp(nde_operator_attribute_at(op, i)->name, name) == 0)
            return nde_operator_attribute_at(op, i);
    ck_abort_msg("%s has no attribute %s", c->name, name);
    return NULL;
}

#define INT(name) attribute(c, #name)->integer
#define REAL(name) attribute(c, #name)->real
#define INTS(name) attribute(c, #name)->integers, attribute(c, #name)->count
#define DTYPE (nde_dtype) INT(dtype)
#define SEED (uint64_t) INT(seed)

/* By what the function returns: its first output, a status with `count` outputs, or their number. */
#define RETURN_IF(op, result)                                                                                          \
    if (strcmp(c->name, #op) == 0)                                                                                     \
    return (result)
#define ARRAYS(op, count, ...) RETURN_IF(op, (out[0] = nde_##op(s, __VA_ARGS__)) ? (count) : -1)
#define ARRAY(op, ...) ARRAYS(op, 1, __VA_ARGS__)
#define STATUS(op, count, ...) RETURN_IF(op, nde_##op(s, __VA_ARGS__) == NDE_OK ? (count) : -1)
#define REDUCTION(op) ARRAY(op, x[0], INTS(axes), INT(keepdims))

static int32_t call_with_index(nde_scope *s, const written_call *c, nde_array *const *x, nde_array **out)
{
    const nde_attribute *index = attribute(c, "index");
    nde_array *const *arrays = x + (strcmp(c->name, "getitem") == 0 ? 1 : 2);
    nde_index items[MAX_LIST / 4];
    int32_t count = index->count / 4;
    for (int32_t i = 0; i < count; i++) {
        const int64_t *at = index->integers + 4 * i;
        items[i] = (nde_index){(nde_index_kind)at[0], at[1], at[2], at[3], at[0] == NDE_INDEX_ARRAY ? *arrays++ : NULL};
    }
    ARRAY(getitem, x[0], items, count);
    STATUS(setitem, 0, x[0], items, count, x[1]);
    STATUS(add_at, 0, x[0], items, count, x[1]);
    ck_abort_msg("%s needs a line in rows/typed.c", c->name);
    return -1;
}

int32_t call_typed(nde_scope *s, const written_call *c, nde_array *const *x, nde_array **out)
{
    int32_t n = c->n_inputs;
    if (c->by_name_only)
        return nde_invoke(s, c->name, x, n, c->attributes, c->n_attributes, out, MAX_OPERANDS);

    ARRAY(zeros, DTYPE, INTS(shape));
    ARRAY(ones, DTYPE, INTS(shape));
    ARRAY(empty, DTYPE, INTS(shape));
    ARRAY(full, x[0], DTYPE, INTS(shape));
    ARRAY(zeros_like, x[0], DTYPE);
    ARRAY(ones_like, x[0], DTYPE);
    ARRAY(empty_like, x[0], DTYPE);
    ARRAY(full_like, x[0], x[1], DTYPE);
    ARRAY(arange, INT(start), INT(stop), INT(step), DTYPE);
    ARRAY(arange_float, REAL(start), REAL(stop), REAL(step), DTYPE);
    ARRAY(linspace_integers, INT(start), INT(stop), INT(num), INT(endpoint), DTYPE);
    ARRAY(linspace, REAL(start), REAL(stop), INT(num), INT(endpoint), DTYPE);
    ARRAY(eye, INT(n_rows), INT(n_cols), INT(k), DTYPE);
    ARRAY(tril, x[0], INT(k));
    ARRAY(triu, x[0], INT(k));
    STATUS(meshgrid, n, x, n, INT(cartesian), out);

    ARRAY(random_uniform, SEED, REAL(low), REAL(high), DTYPE, INTS(shape));
    ARRAY(random_normal, SEED, REAL(mean), REAL(stddev), DTYPE, INTS(shape));
    ARRAY(random_integers, SEED, INT(low), INT(high), DTYPE, INTS(shape));
    ARRAY(random_permutation, SEED, INT(n));

    ARRAY(where, x[0], x[1], x[2]);
    ARRAY(clip, x[0], x[1], x[2]);
    ARRAY(copy, x[0]);
    ARRAY(astype, x[0], DTYPE);
    ARRAY(bitwise_invert, x[0]);
    ARRAY(bitwise_and, x[0], x[1]);
    ARRAY(bitwise_left_shift, x[0], x[1]);
    ARRAY(bitwise_right_shift, x[0], x[1]);
    ARRAY(nextafter, x[0], x[1]);
    ARRAY(logaddexp, x[0], x[1]);

    ARRAY(reshape, x[0], INTS(shape));
    ARRAY(permute_dims, x[0], INTS(axes));
    ARRAY(matrix_transpose, x[0]);
    ARRAY(expand_dims, x[0], INTS(axes));
    ARRAY(broadcast_to, x[0], INTS(shape));
    ARRAY(slice, x[0], INT(axis), INT(start), INT(stop), INT(step));
    ARRAY(as_read_only, x[0]);
    ARRAY(squeeze, x[0], INTS(axes));
    ARRAY(flip, x[0], INTS(axes));
    ARRAY(moveaxis, x[0], INTS(source), INTS(destination));
    STATUS(broadcast_arrays, n, x, n, out);
    RETURN_IF(unstack, nde_unstack(s, x[0], INT(axis), out, MAX_OPERANDS));

    ARRAY(concat, x, n, INT(axis));
    ARRAY(stack, x, n, INT(axis));
    ARRAY(tile, x[0], INTS(repetitions));
    ARRAY(repeat, x[0], x[1], INT(axis));
    ARRAY(roll, x[0], INTS(shifts), INTS(axes));

    REDUCTION(sum);
    REDUCTION(prod);
    REDUCTION(mean);
    REDUCTION(min);
    REDUCTION(max);
    REDUCTION(argmin);
    REDUCTION(argmax);
    REDUCTION(any);
    REDUCTION(all);
    REDUCTION(count_nonzero);
    REDUCTION(logsumexp);
    ARRAY(var, x[0], INTS(axes), INT(keepdims), REAL(correction));
    ARRAY(std, x[0], INTS(axes), INT(keepdims), REAL(correction));
    ARRAY(cumulative_sum, x[0], INT(axis), INT(include_initial));
    ARRAY(cumulative_prod, x[0], INT(axis), INT(include_initial));
    ARRAY(diff, x[0], INT(axis), INT(n));

    ARRAY(matmul, x[0], x[1]);
    ARRAY(tensordot, x[0], x[1], INTS(a_axes), INTS(b_axes));
    ARRAY(vecdot, x[0], x[1], INT(axis));
    ARRAY(gelu, x[0]);
    ARRAY(softmax, x[0], INT(axis));
    ARRAY(log_softmax, x[0], INT(axis));
    ARRAY(layer_norm, x[0], x[1], x[2], REAL(epsilon));

    ARRAY(solve, x[0], x[1]);
    ARRAY(inv, x[0]);
    ARRAY(det, x[0]);
    ARRAYS(slogdet, 2, x[0], &out[1]);
    ARRAY(cholesky, x[0], INT(upper));
    ARRAYS(qr, 2, x[0], INT(complete), &out[1]);
    ARRAY(qr_r, x[0]);
    ARRAY(matrix_power, x[0], INT(n));
    ARRAY(eigvalsh, x[0], INT(upper));
    RETURN_IF(svd, (out[1] = nde_svd(s, x[0], INT(full_matrices), &out[0], &out[2])) ? 3 : -1);
    ARRAY(svdvals, x[0]);
    ARRAY(pinv, x[0], NULL);
    ARRAY(matrix_rank, x[0], NULL);
    ARRAYS(lstsq, 4, x[0], x[1], REAL(rcond), &out[1], &out[2], &out[3]);
    ARRAY(vector_norm, x[0], INTS(axes), INT(keepdims), REAL(ord));
    ARRAY(matrix_norm, x[0], INT(keepdims), INT(ord));
    ARRAY(norm, x[0], INTS(axes), INT(keepdims), REAL(ord));
    ARRAY(diagonal, x[0], INT(offset));
    ARRAY(trace, x[0], INT(offset), DTYPE);
    ARRAY(outer, x[0], x[1]);
    ARRAY(cross, x[0], x[1], INT(axis));

    ARRAY(sort, x[0], INT(axis), INT(descending));
    ARRAY(argsort, x[0], INT(axis), INT(descending));
    ARRAYS(top_k, 2, x[0], INT(k), INT(axis), INT(largest), &out[1]);
    ARRAY(searchsorted, x[0], x[1], INT(right));
    ARRAY(isin, x[0], x[1], INT(invert));
    ARRAY(argwhere, x[0]);
    STATUS(nonzero, nde_ndim(x[0]), x[0], out);
    ARRAY(unique_values, x[0]);
    ARRAYS(unique_counts, 2, x[0], &out[1]);
    ARRAYS(unique_inverse, 2, x[0], &out[1]);
    ARRAYS(unique_all, 4, x[0], &out[1], &out[2], &out[3]);

    ARRAY(take, x[0], x[1], INT(axis));
    ARRAY(take_along_axis, x[0], x[1], INT(axis));
    STATUS(assign, 0, x[0], x[1]);
    STATUS(put, 0, x[0], x[1], x[2], INT(axis));
    STATUS(put_along_axis, 0, x[0], x[1], x[2], INT(axis));
    STATUS(scatter_add, 0, x[0], x[1], x[2], INT(axis));
    return call_with_index(s, c, x, out);
}
