/* Making symbols that have names, and asking about any. */
#include "ops/core/symbol.h"
#include "ops/sparse/sparse.h"

#include <ndengine/elementwise.h>

static bool check_name(nde_scope *s, const char *call, const char *name)
{
    if (nde_scope_enter(s, call) && !name)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the name is NULL", call);
    return name && nde_scope_is_ok(s);
}

static nde_array *new_input(nde_scope *s, const char *call, const char *name, nde_dtype dtype, const int64_t *shape,
                            int32_t ndim)
{
    if (!check_name(s, call, name) || !nde_check_any_dtype(s, call, dtype) ||
        !nde_check_list(s, call, "shape", shape, ndim))
        return NULL;
    return nde_leaf(s, call, NDE_NODE_INPUT, name, NULL, dtype, shape, ndim);
}

nde_array *nde_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return new_input(s, "input", name, dtype, shape, ndim);
}

nde_array *nde_sparse_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    if (ndim == 0)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "sparse_input: a sparse array needs an axis");
    nde_array *input = new_input(s, "sparse_input", name, dtype, shape, ndim);
    if (input)
        input->object->sparse_rules = nde_sparse_rule_of;
    return input;
}

static nde_array *new_holder(nde_scope *s, const char *call, nde_node_kind kind, const char *name, nde_array *value)
{
    if (!check_name(s, call, name) ||
        !nde_check_array(s, call, nde_is_object(value, NDE_SPARSE_ARRAY) ? value->object->parts[0] : value))
        return NULL;
    const int64_t mark = s->n_handles;
    value = nde_is_weak(value) ? nde_copy(s, value) : value;
    return nde_scope_keep_only(
        s, mark, value ? nde_leaf(s, call, kind, name, value, value->dtype, value->shape, value->ndim) : NULL);
}

nde_array *nde_parameter(nde_scope *s, const char *name, nde_array *value)
{
    return new_holder(s, "parameter", NDE_NODE_PARAMETER, name, value);
}

nde_array *nde_constant(nde_scope *s, const char *name, nde_array *value)
{
    return new_holder(s, "constant", NDE_NODE_CONSTANT, name, value);
}

nde_array *nde_named(nde_scope *s, const char *name, nde_array *symbol)
{
    if (!nde_node_of(symbol))
        return new_holder(s, "named", NDE_NODE_CONSTANT, name, symbol);
    nde_application call;
    return check_name(s, "named", name) && nde_describe(&call, s, &nde_alias_op, &symbol, 1, NULL)
               ? nde_record_named(&call, name)
               : NULL;
}

nde_array *nde_value(nde_scope *s, nde_array *symbol)
{
    const nde_node *node = nde_node_of(symbol);
    while (node && node->op == &nde_alias_op)
        node = nde_node_of(node->object.parts[0]);
    if (node && nde_holds_value(node))
        return nde_scope_hold(s, node->object.parts[0]);
    if (!node)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "value: the handle is %s", symbol ? "not a symbol" : "NULL");
    return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "value: \"%.200s\" is an %s, which has no value of its own",
                          nde_node_name(symbol), node->kind == NDE_NODE_INPUT ? "input" : "operator");
}

int32_t nde_is_symbol(const nde_array *a)
{
    return a ? nde_node_of(a) != NULL : -1;
}

nde_node_kind nde_node_kind_of(const nde_array *symbol)
{
    return nde_node_of(symbol) ? nde_node_of(symbol)->kind : -1;
}

const char *nde_node_name(const nde_array *symbol)
{
    return nde_node_of(symbol) ? nde_node_of(symbol)->name : NULL;
}

const nde_operator *nde_node_operator(const nde_array *symbol)
{
    return nde_node_of(symbol) ? nde_node_of(symbol)->op : NULL;
}

int32_t nde_node_input_count(const nde_array *symbol)
{
    const nde_node *node = nde_node_of(symbol);
    return !node ? -1 : node->op ? (int32_t)node->object.n_parts : 0;
}

nde_array *nde_node_input(nde_scope *s, nde_array *symbol, int32_t position)
{
    if (position < 0 || position >= nde_node_input_count(symbol))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "node_input: the handle is not a symbol with an input %d",
                              position);
    return nde_scope_hold(s, symbol->object->parts[position]);
}

nde_status nde_node_attribute(nde_scope *s, const nde_array *symbol, int32_t position, nde_attribute *attribute)
{
    const nde_node *node = nde_node_of(symbol);
    if (!attribute || !node || !nde_operator_attribute_at(node->op, position))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                       "node_attribute: the handle is not a symbol with an attribute %d, or the place for it is NULL",
                       position);
    else if (nde_scope_is_ok(s))
        *attribute = nde_get_attribute(node->attributes, &node->op->attributes[position]);
    return nde_scope_status(s);
}
