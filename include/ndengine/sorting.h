/* Sorting, searching and sets. NaN comes after every number, -0 equals 0, and positions are int64. */
#ifndef NDENGINE_SORTING_H
#define NDENGINE_SORTING_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stable in both directions: equal elements keep their order. */
nde_array *nde_sort(nde_scope *s, nde_array *x, int64_t axis, bool descending);
nde_array *nde_argsort(nde_scope *s, nde_array *x, int64_t axis, bool descending);

/* The first k of nde_sort, descending if `largest`. `indices`, unless NULL, receives their positions. */
nde_array *nde_top_k(nde_scope *s, nde_array *x, int64_t k, int64_t axis, bool largest, nde_array **indices);

/* Where each value would go in an ascending vector: before its equals, or with `right` after them. */
nde_array *nde_searchsorted(nde_scope *s, nde_array *sorted, nde_array *values, bool right);

/* Whether each element of x equals any of `set`, or with `invert` none. */
nde_array *nde_isin(nde_scope *s, nde_array *x, nde_array *set, bool invert);

/* ---- The shapes of these results depend on the data, so they wait for x ---- */

/* A row for each element that is not zero, in row-major order, with its position on each axis. */
nde_array *nde_argwhere(nde_scope *s, nde_array *x);

/* The columns of that: x needs at least one axis, and `positions` room for an array for each. */
nde_status nde_nonzero(nde_scope *s, nde_array *x, nde_array **positions);

/* Each returns the distinct elements as an ascending vector; no NaN equals another.
 *
 * `indices` are their first positions in the flattened x, and `counts` how often each occurs.
 * `inverse` has x's shape, and gives each element's position in that vector. */
nde_array *nde_unique_values(nde_scope *s, nde_array *x);
nde_array *nde_unique_counts(nde_scope *s, nde_array *x, nde_array **counts);
nde_array *nde_unique_inverse(nde_scope *s, nde_array *x, nde_array **inverse);
nde_array *nde_unique_all(nde_scope *s, nde_array *x, nde_array **indices, nde_array **inverse, nde_array **counts);

#ifdef __cplusplus
}
#endif

#endif
