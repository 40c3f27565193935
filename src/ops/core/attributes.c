#include "base/integers.h"
#include "base/utf8.h"
#include "ops/core/op.h"

#include <inttypes.h>
#include <string.h>

static const char *type_name(nde_attribute_type type)
{
    static const char *const names[] = {[NDE_ATTRIBUTE_INT] = "an integer",
                                        [NDE_ATTRIBUTE_FLOAT] = "a float",
                                        [NDE_ATTRIBUTE_BOOL] = "a bool",
                                        [NDE_ATTRIBUTE_DTYPE] = "a dtype",
                                        [NDE_ATTRIBUTE_INTS] = "a list of integers",
                                        [NDE_ATTRIBUTE_FLOATS] = "a list of floats",
                                        [NDE_ATTRIBUTE_STRING] = "a string"};
    return type >= NDE_ATTRIBUTE_INT && type <= NDE_ATTRIBUTE_STRING ? names[type] : "of no known type";
}

static void store(void *values, const nde_attribute_spec *spec, const nde_attribute *value)
{
    void *member = (char *)values + spec->offset;
    bool is_integer = value->type == NDE_ATTRIBUTE_INT;
    switch (spec->described.type) {
    case NDE_ATTRIBUTE_FLOAT:
        *(double *)member = is_integer ? (double)value->integer : value->real;
        break;
    case NDE_ATTRIBUTE_BOOL:
        *(bool *)member = value->integer;
        break;
    case NDE_ATTRIBUTE_DTYPE:
        *(nde_dtype *)member = (nde_dtype)value->integer;
        break;
    case NDE_ATTRIBUTE_INTS:
        *(const int64_t **)member = is_integer ? &value->integer : value->integers;
        *(int32_t *)((const int64_t **)member + 1) = is_integer ? 1 : value->count;
        break;
    case NDE_ATTRIBUTE_FLOATS:
        *(const double **)member = value->reals;
        *(int32_t *)((const double **)member + 1) = value->count;
        break;
    case NDE_ATTRIBUTE_STRING:
        *(const char **)member = value->string;
        break;
    default:
        *(int64_t *)member = value->integer;
    }
}

nde_attribute nde_get_attribute(const void *values, const nde_attribute_spec *spec)
{
    const void *member = (const char *)values + spec->offset;
    nde_attribute value = {.name = spec->described.name, .type = spec->described.type};
    switch (value.type) {
    case NDE_ATTRIBUTE_FLOAT:
        value.real = *(const double *)member;
        break;
    case NDE_ATTRIBUTE_BOOL:
        value.integer = *(const bool *)member;
        break;
    case NDE_ATTRIBUTE_DTYPE:
        value.integer = *(const nde_dtype *)member;
        break;
    case NDE_ATTRIBUTE_INTS:
        value.integers = *(const int64_t *const *)member;
        value.count = *(const int32_t *)((const int64_t *const *)member + 1);
        break;
    case NDE_ATTRIBUTE_FLOATS:
        value.reals = *(const double *const *)member;
        value.count = *(const int32_t *)((const double *const *)member + 1);
        break;
    case NDE_ATTRIBUTE_STRING:
        value.string = *(const char *const *)member;
        break;
    default:
        value.integer = *(const int64_t *)member;
    }
    return value;
}

size_t nde_attribute_bytes(const nde_attribute *attribute)
{
    if (attribute->type == NDE_ATTRIBUTE_STRING)
        return strlen(attribute->string) + 1;
    return (size_t)nde_larger(attribute->count, 0) * sizeof(int64_t);
}

size_t nde_copy_attributes(void *to, const nde_op *op, const void *values)
{
    size_t used = (size_t)nde_round_up(op->attributes_size, sizeof(int64_t));
    if (to && op->attributes)
        memcpy(to, values, op->attributes_size);
    for (const nde_attribute_spec *spec = op->attributes; spec && spec->described.name; spec++) {
        nde_attribute value = nde_get_attribute(values, spec);
        const size_t bytes = nde_attribute_bytes(&value);
        if (to) {
            value.string = bytes ? memcpy((char *)to + used, value.string, bytes) : NULL;
            store(to, spec, &value);
        }
        used += (size_t)nde_round_up((int64_t)bytes, sizeof(int64_t));
    }
    return used;
}

static bool check_value(nde_scope *s, const char *op, const nde_attribute *value, nde_attribute_type wanted)
{
    bool widens = value->type == NDE_ATTRIBUTE_INT && (wanted == NDE_ATTRIBUTE_FLOAT || wanted == NDE_ATTRIBUTE_INTS);
    if (value->type != wanted && !widens)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: attribute \"%s\" is %s, not %s", op, value->name,
                       type_name(value->type), type_name(wanted));
    else if (wanted == NDE_ATTRIBUTE_DTYPE && value->integer != (nde_dtype)value->integer)
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: %" PRId64 " is not a dtype", op, value->integer);
    else if (wanted == NDE_ATTRIBUTE_STRING && !(value->string && nde_is_utf8(value->string, strlen(value->string))))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: attribute \"%s\" is NULL, or not UTF-8", op, value->name);
    else if (wanted == NDE_ATTRIBUTE_FLOATS && (value->count < 0 || (value->count > 0 && !value->reals)))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: attribute \"%s\" is NULL, or its count negative", op, value->name);
    return nde_scope_is_ok(s);
}

static int32_t position_of(const nde_op *op, const char *name)
{
    for (int32_t i = 0; name && op->attributes && op->attributes[i].described.name; i++)
        if (strcmp(op->attributes[i].described.name, name) == 0)
            return i;
    return -1;
}

bool nde_read_attributes(nde_scope *s, const nde_op *op, const nde_attribute *given, int32_t count,
                         nde_any_attributes *values)
{
    if (count < 0 || (count > 0 && !given))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the attributes are %s, with a count of %d", op->name,
                              given ? "given" : "NULL", count);
    uint32_t seen = 0;
    memset(values, 0, op->attributes_size);
    for (int32_t i = 0; i < count; i++) {
        int32_t at = position_of(op, given[i].name);
        if (at < 0 || (seen >> at & 1))
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: attribute \"%.64s\" is %s", op->name,
                                  given[i].name ? given[i].name : "", at < 0 ? "unknown" : "repeated");
        if (!check_value(s, op->name, &given[i], op->attributes[at].described.type))
            return false;
        seen |= 1U << at;
        store(values, &op->attributes[at], &given[i]);
    }
    for (const nde_attribute_spec *spec = op->attributes; spec && spec->described.name; spec++, seen >>= 1) {
        if (seen & 1)
            continue;
        if (spec->is_required)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: attribute \"%s\" is missing", op->name,
                                  spec->described.name);
        store(values, spec, &spec->described);
    }
    return true;
}
