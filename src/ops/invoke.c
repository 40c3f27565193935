/* Operators by name. Only a program that uses this links them all. */
#include "ops/core/families.h"

#include <string.h>

#define FAMILY(name) name,
static const nde_op *const *const families[] = {NDE_FOR_FAMILIES(FAMILY) NULL};

static int32_t length_of(const nde_op *const *family)
{
    int32_t length = 0;
    while (family[length])
        length++;
    return length;
}

int32_t nde_operator_count(void)
{
    int32_t count = 0;
    for (int i = 0; families[i]; i++)
        count += length_of(families[i]);
    return count;
}

const nde_op *nde_operator_at(int32_t position)
{
    for (int i = 0; families[i] && position >= 0; position -= length_of(families[i++]))
        if (position < length_of(families[i]))
            return families[i][position];
    return NULL;
}

const nde_op *nde_operator_find(const char *name)
{
    for (int i = 0; families[i] && name; i++)
        for (const nde_op *const *op = families[i]; *op; op++)
            if ((*op)->name[0] == name[0] && strcmp((*op)->name, name) == 0)
                return *op;
    return NULL;
}

const char *nde_operator_name(const nde_op *op)
{
    return op ? op->name : NULL;
}

const char *nde_operator_summary(const nde_op *op)
{
    return op ? op->summary : NULL;
}

int32_t nde_operator_min_inputs(const nde_op *op)
{
    return op ? op->n_inputs : -1;
}

int32_t nde_operator_max_inputs(const nde_op *op)
{
    return !op ? -1 : op->n_optional == NDE_ANY_NUMBER ? NDE_ANY_NUMBER : op->n_inputs + op->n_optional;
}

const char *nde_operator_input_names(const nde_op *op)
{
    return op ? op->input_names : NULL;
}

int32_t nde_operator_output_count(const nde_op *op)
{
    return !op ? -1 : nde_lists_outputs(op) ? op->n_outputs : !op->writes_first_input;
}

int32_t nde_operator_attribute_count(const nde_op *op)
{
    int32_t count = 0;
    while (op && op->attributes && op->attributes[count].described.name)
        count++;
    return op ? count : -1;
}

const nde_attribute *nde_operator_attribute_at(const nde_op *op, int32_t position)
{
    return position >= 0 && position < nde_operator_attribute_count(op) ? &op->attributes[position].described : NULL;
}

int32_t nde_operator_attribute_is_required(const nde_op *op, int32_t position)
{
    return nde_operator_attribute_at(op, position) ? op->attributes[position].is_required : -1;
}

static int32_t give_nothing(nde_array **outputs, int32_t capacity)
{
    for (int32_t i = 0; outputs && i < capacity; i++)
        outputs[i] = NULL;
    return -1;
}

int32_t nde_invoke_operator(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                            const nde_attribute *attributes, int32_t n_attributes, nde_array **outputs,
                            int32_t capacity)
{
    nde_any_attributes values;
    if (!op)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "invoke: the operator is NULL");
    if (!op || !nde_scope_is_ok(s))
        return give_nothing(outputs, capacity);
    bool has_attributes = op->attributes || n_attributes;
    if (has_attributes && !nde_read_attributes(s, op, attributes, n_attributes, &values))
        return give_nothing(outputs, capacity);
    const void *given = has_attributes ? &values : NULL;
    if (nde_lists_outputs(op))
        return nde_expand(s, op, inputs, n_inputs, given, outputs, capacity);
    if (!op->writes_first_input && (!outputs || capacity < 1)) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: there is no room for its output", op->name);
        return -1;
    }
    nde_array *result = nde_apply_to(s, op, inputs, n_inputs, given);
    if (!nde_scope_is_ok(s))
        return give_nothing(outputs, capacity);
    if (result)
        outputs[0] = result;
    return result != NULL;
}

int32_t nde_invoke(nde_scope *s, const char *name, nde_array *const *inputs, int32_t n_inputs,
                   const nde_attribute *attributes, int32_t n_attributes, nde_array **outputs, int32_t capacity)
{
    const nde_op *op = nde_operator_find(name);
    if (!name)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "invoke: the name is NULL");
    else if (!op)
        nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "invoke: there is no operator \"%.64s\"", name);
    return nde_invoke_operator(s, op, inputs, n_inputs, attributes, n_attributes, outputs, capacity);
}
