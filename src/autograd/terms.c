#include "autograd/terms.h"

#include "ops/index/adjoints.h"
#include "ops/shape/like.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

enum { FEW_TERMS = 4 };

/* One of take_along_axis needs indices for the other axes too, which a few terms are not worth. */
bool nde_is_piece(const nde_terms *terms, const nde_array *symbol)
{
    const nde_op *op = nde_node_operator(symbol);
    return op == &nde_getitem_adjoint_op || op == &nde_take_adjoint_op ||
           (op == &nde_take_along_axis_adjoint_op && terms->count >= FEW_TERMS);
}

/* Two terms round once in any dtype, and a few stay within the error of a math function. */
static nde_dtype dtype_for_adding(nde_dtype dtype, int32_t count)
{
    return !nde_is_float(dtype) || count <= 2 ? dtype : count <= FEW_TERMS ? nde_without_halves(dtype) : NDE_FLOAT64;
}

static bool grow(nde_terms *terms)
{
    const int64_t capacity = 2 * (int64_t)terms->count + 1;
    nde_term *at = capacity == 1 ? &terms->only
                   : capacity <= INT32_MAX
                       ? nde_realloc(terms->count > 1 ? terms->at : NULL, (size_t)capacity * sizeof *at)
                       : NULL;
    if (!at)
        return false;
    if (terms->count == 1)
        at[0] = terms->only;
    terms->at = at;
    terms->capacity = (int32_t)capacity;
    return true;
}

/* Or a weight's gradients from every step of a loop would all be held at once. The few new ones add up as any few do,
 * and the running total is wide. */
static void fold_arrays(nde_scope *s, nde_terms *terms)
{
    nde_array *total = NULL, *few = NULL;
    for (const nde_term *term = terms->at; term < terms->at + terms->count; term++)
        if (term->symbol->dtype != terms->dtype)
            total = term->symbol;
        else if (term->kind == NDE_TERM_DENSE)
            few = few ? nde_add(s, few, term->symbol) : nde_in_dtype(s, term->symbol, nde_without_halves(terms->dtype));
    total = total ? nde_add(s, total, few) : nde_in_dtype(s, few, dtype_for_adding(terms->dtype, terms->count));
    if (nde_start(s, total) != NDE_OK)
        return;
    int32_t n_kept = 0;
    for (int32_t i = 0; i < terms->count; i++) {
        if (terms->at[i].kind == NDE_TERM_DENSE)
            nde_release(terms->at[i].symbol);
        else
            terms->at[n_kept++] = terms->at[i];
    }
    terms->at[n_kept] = (nde_term){nde_retain(total), NDE_TERM_DENSE};
    terms->count = n_kept + 1;
    terms->n_dense = 1;
}

void nde_terms_add(nde_scope *s, nde_terms *terms, nde_array *symbol, nde_term_kind kind)
{
    if (!symbol)
        return;
    if (terms->count == terms->capacity && !grow(terms)) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the uses of a node");
        return;
    }
    terms->dtype = symbol->dtype;
    terms->at[terms->count++] = (nde_term){nde_retain(symbol), kind};
    if (symbol->storage && ++terms->n_dense > FEW_TERMS)
        fold_arrays(s, terms);
}

void nde_terms_clear(nde_terms *terms)
{
    if (terms->capacity == 0)
        return;
    for (int32_t i = 0; i < terms->count; i++)
        nde_release(terms->at[i].symbol);
    if (terms->capacity > 1)
        nde_free(terms->at);
    *terms = (nde_terms){0};
}

/* Of the row-sparse terms; NULL if there are none. */
static nde_array *total_of_rows(nde_scope *s, const nde_terms *terms, int32_t *count)
{
    if (terms->n_dense == terms->count)
        return NULL;
    nde_array **rows = (nde_array **)nde_malloc((size_t)terms->count * sizeof(nde_array *));
    if (!rows)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "grad: out of memory for the uses of a node");
    for (int32_t i = 0; i < terms->count; i++)
        if (terms->at[i].kind == NDE_TERM_ROWS)
            rows[(*count)++] = terms->at[i].symbol;
    nde_array *total = *count == 0 ? NULL : *count == 1 ? rows[0] : nde_add_rows(s, rows, *count);
    nde_free((void *)rows);
    return total;
}

/* The positions on one axis of x, ready to broadcast along the others. */
static nde_array *positions_on(nde_scope *s, nde_array *x, int64_t axis)
{
    int64_t others[NDE_MAX_NDIM];
    nde_array *extent = nde_open_size(s, x, &axis, 1, NDE_INT64);
    return nde_expand_dims(s, nde_dynamic_arange(s, nde_int(s, 0), extent, nde_int(s, 1), NDE_INT64), others,
                           nde_list_axes(others, ~(UINT64_C(1) << axis), x->ndim));
}

static nde_array *add_taken(nde_scope *s, nde_array *total, const nde_node *piece)
{
    nde_array *like = piece->object.parts[0], *indices = piece->object.parts[1], *values = piece->object.parts[2];
    const int32_t axis = (int32_t)((((const nde_axis_attributes *)piece->attributes)->axis + like->ndim) % like->ndim);
    nde_index items[NDE_MAX_NDIM];
    if (piece->op == &nde_take_adjoint_op)
        return nde_added_at(s, total, items, nde_index_on_axis(items, axis, (nde_index)NDE_BY(indices)), values);
    for (int32_t own = 0; own < like->ndim; own++)
        items[own] = (nde_index)NDE_BY(own == axis ? indices : positions_on(s, like, own));
    return nde_added_at(s, total, items, like->ndim, values);
}

/* A run makes a chain of these in one array. */
static nde_array *add_piece(nde_scope *s, nde_array *total, const nde_node *piece)
{
    nde_array *const *parts = piece->object.parts;
    if (piece->op != &nde_getitem_adjoint_op)
        return add_taken(s, total, piece);
    const int32_t count = (int32_t)piece->object.n_parts;
    nde_array **inputs = nde_inputs_with(s, parts + 1, count - 1, 0, total);
    total = nde_apply_to(s, &nde_added_at_op, inputs, count, piece->attributes);
    nde_free((void *)inputs);
    return total;
}

static nde_array *add_up(nde_scope *s, const nde_terms *terms, nde_array *like)
{
    const nde_dtype dtype = terms->dtype, wide = dtype_for_adding(dtype, terms->count);
    int32_t n_rows = 0;
    nde_array *total = total_of_rows(s, terms, &n_rows);
    if (n_rows == terms->count)
        return total;
    total = total ? nde_to_dense(s, nde_in_dtype(s, total, wide)) : NULL;
    for (const nde_term *term = terms->at; term < terms->at + terms->count; term++)
        if (term->kind == NDE_TERM_DENSE)
            total = total                          ? nde_add(s, total, term->symbol)
                    : term->symbol->dtype == dtype ? nde_in_dtype(s, term->symbol, wide)
                                                   : term->symbol;
    for (const nde_term *term = terms->at; term < terms->at + terms->count; term++)
        if (term->kind == NDE_TERM_PIECE)
            total = add_piece(s, total ? total : nde_zeros_like(s, like, wide), nde_node_of(term->symbol));
    return nde_in_dtype(s, total, dtype);
}

nde_array *nde_terms_total(nde_scope *s, nde_terms *terms, nde_array *like)
{
    if (terms->count > 1 || (terms->count == 1 && terms->at[0].symbol->dtype != terms->dtype)) {
        nde_array *total = nde_retain(add_up(s, terms, like));
        nde_terms_clear(terms);
        nde_terms_add(s, terms, total, nde_is_sparse(total) == 1 ? NDE_TERM_ROWS : NDE_TERM_DENSE);
        nde_release(total);
    }
    return terms->count > 0 ? terms->at[0].symbol : NULL;
}
