/* Turning a node of our own into the standard's nodes.
 *
 * A lowering adds nodes at the end of the form, and returns the first result, or NULL if it has no translation. The
 * functions here return NULL only to say so too: after an error they give a stand-in, and the scope holds the error. */
#ifndef NDE_MODEL_EXPORT_LOWERING_H
#define NDE_MODEL_EXPORT_LOWERING_H

#include "model/export/export.h"
#include "model/form/refusals.h"
#include "model/form/spelling.h"
#include "model/nodes/families.h"

typedef struct nde_lowering_rule nde_lowering_rule;

typedef struct nde_lowering {
    nde_scope *scope;
    nde_form *form;
    const nde_model_node *node;
    const nde_lowering_rule *rule;
    nde_tensor *const *in;              /* the node's inputs, which have dtypes and ranks */
    nde_tensor *later[NDE_MAX_RESULTS]; /* its results after the first, from position 1 */
    int32_t first_new_id;
    nde_tensor stand_in;
} nde_lowering;

struct nde_lowering_rule {
    const char *name;
    nde_tensor *(*lower)(nde_lowering *l);
    const char *target; /* a type of node, for a function that serves several */
};

/* Each list ends with a row that has no name. */
extern const nde_lowering_rule nde_mxnet_arithmetic_lowerings[], nde_mxnet_shape_lowerings[],
    nde_mxnet_layer_lowerings[], nde_operator_arithmetic_lowerings[], nde_operator_shape_lowerings[],
    nde_operator_layer_lowerings[];

/* ---- ranks.c ---- */

/* Sets what is unknown of the dtypes and ranks of a node's outputs. It knows the nodes that this folder and MXNet's
 * importer add. */
void nde_infer_ranks(const nde_model_node *node);

/* Gives an input without a rank the one that the nodes after it need, or else 2; and one without a dtype float32. */
void nde_guess_inputs(nde_scope *s, nde_form *form);

/* ---- emit.c ---- */

/* NODE(l, "Concat", OF(a, b), WITH(AN_INT("axis", 1))) adds a node, and gives its first output. */
#define NODE(l, type, ...) nde_lower_to(l, type, (nde_model_node){__VA_ARGS__})
#define OP(l, type, ...) NODE(l, type, OF(__VA_ARGS__))
nde_tensor *nde_lower_to(nde_lowering *l, const char *type, nde_model_node pattern);
nde_tensor *nde_lowered_tensor(nde_lowering *l, nde_array *constant);

#define INTS(l, ...) nde_lowered_integers(l, NDE_SHAPE(__VA_ARGS__))
#define NUMBER(l, value, like) nde_lowered_number(l, value, (like)->dtype)
nde_tensor *nde_lowered_integers(nde_lowering *l, const int64_t *items, int32_t count);
nde_tensor *nde_lowered_integer(nde_lowering *l, int64_t value); /* of rank 0 */
nde_tensor *nde_lowered_number(nde_lowering *l, double value, nde_dtype dtype);

/* Also stores a weak scalar. */
nde_tensor *nde_lowered_cast(nde_lowering *l, nde_tensor *x, nde_dtype dtype);

/* Counted from 0. One that x lacks is an error, and gives 0. */
int32_t nde_lowered_axis(nde_lowering *l, const nde_tensor *x, int64_t axis);
uint64_t nde_lowered_axes(nde_lowering *l, const nde_tensor *x, nde_integers axes);

/* One extent as a vector of one, and the positions along that axis. */
nde_tensor *nde_lowered_extent(nde_lowering *l, nde_tensor *x, int64_t axis);
nde_tensor *nde_lowered_positions(nde_lowering *l, nde_tensor *x, int64_t axis);

/* Reshape or Expand, to extents that are each a vector of one. */
nde_tensor *nde_lowered_to_extents(nde_lowering *l, const char *type, nde_tensor *x, nde_tensor **extents,
                                   int32_t ndim);

/* With extents of 1 before and after its own. */
nde_tensor *nde_lowered_unsqueeze(nde_lowering *l, nde_tensor *x, int32_t before, int32_t after);
nde_tensor *nde_lowered_swap(nde_lowering *l, nde_tensor *x, int64_t axis, int64_t other);
nde_tensor *nde_lowered_slice(nde_lowering *l, nde_tensor *x, int64_t axis, int64_t start, int64_t stop, int64_t step);
nde_tensor *nde_lowered_flip(nde_lowering *l, nde_tensor *x, uint64_t axes);
nde_tensor *nde_lowered_tile(nde_lowering *l, nde_tensor *x, nde_integers counts);
nde_tensor *nde_lowered_repeat(nde_lowering *l, nde_tensor *x, int64_t count, int64_t axis); /* NDE_NONE flattens */
nde_tensor *nde_lowered_stack(nde_lowering *l, int64_t axis, nde_dtype dtype);               /* the node's inputs */

/* By a type whose name begins with "Reduce", or by ArgMax or ArgMin. */
nde_tensor *nde_lowered_reduce(nde_lowering *l, const char *type, nde_tensor *x, uint64_t axes, bool keepdims);

/* ---- formulas.c: what MXNet's operators and ours share. These take operands of one dtype. ---- */

/* expm1, log1p, log2, log10, trunc, hypot, remainder or prelu, for which `y` is the slope. */
nde_tensor *nde_lowered_formula(nde_lowering *l, const char *name, nde_tensor *x, nde_tensor *y);

/* `sizes` has one for each axis of the image, or one for all. */
nde_tensor *nde_lowered_adaptive_average(nde_lowering *l, nde_tensor *x, nde_integers sizes);

#endif
