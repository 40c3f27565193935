/* Checking and reading a node's inputs, for the families that work on plain arrays. The checks leave their error in the
 * call's scope, and skip an input that is left out. */
#ifndef NDE_MODEL_NODES_OPERANDS_H
#define NDE_MODEL_NODES_OPERANDS_H

#include "model/nodes/families.h"

/* The start of a type. */
#define NDE_ARRAY_NODE(type_name, least, most, function)                                                               \
    .name = (type_name), .least_inputs = (least), .most_inputs = (most), .run = (function)

/* Sets of nde_kind. */
typedef enum {
    NDE_BOOL_KINDS = 1 << NDE_KIND_BOOL,
    NDE_INTEGER_KINDS = 1 << NDE_KIND_UNSIGNED | 1 << NDE_KIND_SIGNED,
    NDE_FLOAT_KINDS = 1 << NDE_KIND_FLOAT,
    NDE_NUMBER_KINDS = NDE_INTEGER_KINDS | NDE_FLOAT_KINDS,
    NDE_ALL_KINDS = NDE_NUMBER_KINDS | NDE_BOOL_KINDS
} nde_kinds;

bool nde_operand_is(const nde_node_call *call, int32_t position, nde_kinds kinds);
bool nde_operands_match(const nde_node_call *call, int32_t a, int32_t b);

/* That none from `first` on is left out, and that they have one dtype, of those kinds. */
bool nde_operands_are(const nde_node_call *call, int32_t first, nde_kinds kinds);

bool nde_operand_has_rank(const nde_node_call *call, int32_t position, int32_t least, int32_t most);
bool nde_operand_has_shape(const nde_node_call *call, int32_t position, const int64_t *shape, int32_t ndim);

/* An axis from -ndim to ndim - 1, counted from 0; or -1 with an error. */
int32_t nde_operand_axis(const nde_node_call *call, int64_t axis, int32_t ndim);

/* These wait for an input of one element. `value` is untouched if that is left out. */
bool nde_read_one_integer(const nde_node_call *call, int32_t position, int64_t *value);
bool nde_read_one_real(const nde_node_call *call, int32_t position, double *value);

/* Waits for an array of one element, and gives that as a weak scalar. */
nde_array *nde_weak_copy(nde_scope *s, nde_array *x);

/* The input as a weak scalar if it is a constant of one element, and otherwise as it is. A weak scalar takes none of a
 * fusion's operands, and suits the fast path for small calls. Its rank is lost. */
nde_array *nde_weak_if_constant(const nde_node_call *call, int32_t position);

/* int64, on the CPU whatever the scope's device, since the host will read them. */
nde_array *nde_host_integers(nde_scope *s, const int64_t *items, int64_t count, const int64_t *shape, int32_t ndim);

/* 0 to count - 1, along an axis that has `trailing` axes of extent 1 after it. */
nde_array *nde_positions_along(nde_scope *s, int64_t count, int32_t trailing);

/* A copy of x, which fails with NDE_ERROR_INDEX if any of `violated` is true. It does not wait. */
nde_array *nde_indices_unless(nde_scope *s, nde_array *x, nde_array *violated, const char *complaint);

/* The quotient of integers, rounded toward zero. */
nde_array *nde_truncating_divide(nde_scope *s, nde_array *a, nde_array *b);

/* The dtype that a setting names, or `otherwise` if it has neither a value nor a default. */
nde_dtype nde_dtype_setting(const nde_model_node *node, const char *name, nde_dtype otherwise);

/* A type's `check`, for one whose "to", "dtype" or "output_datatype" names a dtype. */
const char *nde_check_dtype_settings(const nde_model_node *node);

#endif
