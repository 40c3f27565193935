/* Symbols and graphs.
 *
 *     nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 3));
 *     nde_array *y = nde_named(s, "y", nde_matmul(s, x, nde_parameter(s, "w", weights)));
 *     nde_graph *graph = nde_graph_create(s, &y, 1);
 *     nde_graph_run(s, graph, &x, &batch, 1, &result, 1);
 *
 * An operator given a symbol checks shapes and dtypes, records a node and returns a symbol. A few record the
 * operators that they are made of. A symbol has no elements and no device, so it cannot be read or written, and its
 * extents and size may be NDE_OPEN. Symbols and graphs never change, so any threads may share and run them.
 *
 * A parameter shares its value's storage, and so does an array used beside a symbol. A run reads them as of its
 * call, and its outputs never alias them.
 */
#ifndef NDENGINE_GRAPH_H
#define NDENGINE_GRAPH_H

#include <ndengine/invoke.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Symbols. Names are copied, and need not differ. ---- */

nde_array *nde_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *shape, int32_t ndim);

/* An input that is expected to be sparse: only sparse operators take it, and its products get row-sparse gradients. */
nde_array *nde_sparse_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *shape, int32_t ndim);

nde_array *nde_parameter(nde_scope *s, const char *name, nde_array *value);
nde_array *nde_constant(nde_scope *s, const char *name, nde_array *value);

/* A new symbol that stands for the given one, and has the name. Given an array, it is nde_constant. */
nde_array *nde_named(nde_scope *s, const char *name, nde_array *symbol);

/* x itself under a new handle: a view of an array, or a node for a symbol. */
nde_array *nde_alias(nde_scope *s, nde_array *x);

/* The same, but no gradient passes through it. */
nde_array *nde_stop_gradient(nde_scope *s, nde_array *x);

/* A parameter's or constant's own array, also through nde_named. Write to it to change a parameter. */
nde_array *nde_value(nde_scope *s, nde_array *symbol);

/* Symbols for the gradient of `loss`, which has one element, with respect to float symbols. Each has its symbol's
 * shape and dtype, and is zeros if the loss does not depend on that.
 *
 * A parameter that is used only as an embedding (its rows taken, or multiplied by a sparse array on its left) gets a
 * row-sparse gradient: see nde_accumulate and nde_to_dense. Equal extremes share a gradient evenly, and what nde_where
 * or an index leaves out gives nothing, even if its slope is not finite. */
nde_status nde_grad(nde_scope *s, nde_array *loss, nde_array *const *with_respect_to, int32_t count, nde_array **grads);

/* ---- Extents as values ----
 *
 *     nde_array *steps = nde_extent(s, x, 1);
 *     nde_array *positions = nde_dynamic_arange(s, nde_int(s, 1), steps, nde_int(s, 1), NDE_INT64);
 *
 * The nde_dynamic_ operators are the plain ones, but each extent or bound is an integer of rank 0: a weak scalar, a
 * symbol, or an array, which is waited for. Without an array to follow, a result goes to the device of those. */

/* A weak integer if the extent is known. Otherwise an int64 symbol of rank 0, which any arithmetic takes, and whose
 * value in a run is on x's device. */
nde_array *nde_extent(nde_scope *s, nde_array *x, int64_t axis);

/* One extent may be -1, to be inferred. Any other that is negative is NDE_ERROR_SHAPE. */
nde_array *nde_dynamic_reshape(nde_scope *s, nde_array *x, nde_array *const *extents, int32_t ndim);
nde_array *nde_dynamic_broadcast_to(nde_scope *s, nde_array *x, nde_array *const *extents, int32_t ndim);
nde_array *nde_dynamic_full(nde_scope *s, nde_array *value, nde_dtype dtype, nde_array *const *extents, int32_t ndim);
nde_array *nde_dynamic_arange(nde_scope *s, nde_array *start, nde_array *stop, nde_array *step, nde_dtype dtype);

/* A bound that is left out is nde_int(s, NDE_NONE). */
nde_array *nde_dynamic_slice(nde_scope *s, nde_array *x, int64_t axis, nde_array *start, nde_array *stop,
                             nde_array *step);

/* ---- Asking about a symbol. For anything else, these give -1 or NULL. Pointers last as long as it does. ---- */

typedef int32_t nde_node_kind;
enum { NDE_NODE_INPUT = 1, NDE_NODE_PARAMETER = 2, NDE_NODE_CONSTANT = 3, NDE_NODE_OPERATOR = 4 };

int32_t nde_is_symbol(const nde_array *a); /* 1 or 0; -1 for NULL */
nde_node_kind nde_node_kind_of(const nde_array *symbol);
const char *nde_node_name(const nde_array *symbol); /* "" if it has none */
const nde_operator *nde_node_operator(const nde_array *symbol);
int32_t nde_node_input_count(const nde_array *symbol);

/* A symbol, or a weak scalar. */
nde_array *nde_node_input(nde_scope *s, nde_array *symbol, int32_t position);

/* The value of the attribute that nde_operator_attribute_at describes. */
nde_status nde_node_attribute(nde_scope *s, const nde_array *symbol, int32_t position, nde_attribute *attribute);

/* ---- Graphs ---- */

/* All that the outputs, which are symbols, depend on. The graph belongs to the scope, like an array. */
nde_graph *nde_graph_create(nde_scope *s, nde_array *const *outputs, int32_t n_outputs);
nde_graph *nde_graph_retain(nde_graph *graph);
void nde_graph_release(nde_graph *graph);

/* Nodes are in a stable order: for each output in turn, each node after its own inputs, first to last.
 * A symbol that is found is the very handle that was recorded. */
int64_t nde_graph_node_count(const nde_graph *graph);
nde_array *nde_graph_node(nde_scope *s, nde_graph *graph, int64_t position);
int64_t nde_graph_position(const nde_graph *graph, const nde_array *symbol); /* -1 if it is not there */
int32_t nde_graph_output_count(const nde_graph *graph);
nde_array *nde_graph_output(nde_scope *s, nde_graph *graph, int32_t position);

/* Inputs, parameters, constants and operators alike. Returns how many match, and stores the first `capacity`. */
int64_t nde_graph_find_all(nde_scope *s, nde_graph *graph, const char *name, nde_array **found, int64_t capacity);

/* Exactly one, or else NDE_ERROR_NOT_FOUND or NDE_ERROR_AMBIGUOUS. */
nde_array *nde_graph_find(nde_scope *s, nde_graph *graph, const char *name);

/* Replays the operators on a value for each input, so the work is asynchronous and fused like any other. Each
 * intermediate result is let go after its last use. The outputs are new, writable arrays.
 *
 * A value has its input's dtype and shape, and may be sparse or a symbol. An input that is missing, repeated or
 * mistyped is named in the error. One that the graph does not use is passed over. A weak scalar takes its input's
 * dtype, and the device of the first value that has one, or else that of the first parameter or constant. */
nde_status nde_graph_run(nde_scope *s, nde_graph *graph, nde_array *const *inputs, nde_array *const *values,
                         int32_t n_inputs, nde_array **outputs, int32_t n_outputs);

/* The same by name, which must be that of exactly one of the graph's inputs. */
nde_status nde_graph_run_named(nde_scope *s, nde_graph *graph, const char *const *names, nde_array *const *values,
                               int32_t n_inputs, nde_array **outputs, int32_t n_outputs);

/* The one input of that name; other kinds of node do not count. Errors as for nde_graph_find. */
nde_array *nde_graph_find_input(nde_scope *s, nde_graph *graph, const char *name);

/* Writes the graph in Graphviz's DOT language. The buffer and the result are as for nde_format. */
int64_t nde_graph_to_dot(nde_scope *s, nde_graph *graph, char *buffer, int64_t capacity);

#ifdef __cplusplus
}
#endif

#endif
