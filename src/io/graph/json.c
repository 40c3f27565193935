#include "io/graph/json.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <string.h>

const char *const nde_layout_words[] = {[NDE_CSR] = "csr", [NDE_CSC] = "csc", [NDE_ROW_SPARSE] = "row_sparse"};
const char *const nde_part_words[] = {[NDE_VALUES] = "values", [NDE_INDICES] = "indices", [NDE_STARTS] = "starts"};

static const char DIGITS[] = "0123456789abcdef";

/* JSON's numbers have no NaN or infinity, and Jansson's stop at INT64_MAX. */
#define BITS_PATTERN "0x0123456789abcdef"

static json_t *of_bits(uint64_t bits)
{
    char text[sizeof BITS_PATTERN];
    (void)snprintf(text, sizeof text, "0x%016" PRIx64, bits);
    return json_string_nocheck(text);
}

static json_t *of_list(const int64_t *items, int32_t count, bool are_extents)
{
    json_t *list = json_array();
    for (int32_t i = 0; list && i < count; i++) {
        if (json_array_append_new(list, are_extents && items[i] == NDE_OPEN ? json_null() : json_integer(items[i]))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *nde_json_of_integers(const int64_t *items, int32_t count)
{
    return of_list(items, count, false);
}

json_t *nde_json_of_shape(const nde_array *a)
{
    return of_list(a->shape, a->ndim, true);
}

static json_t *of_reals(const double *reals, int32_t count)
{
    json_t *list = json_array();
    for (int32_t i = 0; list && i < count; i++) {
        if (json_array_append_new(list, of_bits((nde_scalar){.float64 = reals[i]}.bits)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *nde_json_of_weak(const nde_array *weak)
{
    return json_pack("{so}", nde_dtype_name(weak->dtype),
                     weak->dtype == NDE_BOOL         ? json_boolean(weak->value.boolean)
                     : weak->dtype == NDE_INT64      ? json_integer(weak->value.int64)
                     : weak->dtype == NDE_COMPLEX128 ? of_reals((double[]){weak->value.float64, weak->imaginary}, 2)
                                                     : of_bits(weak->value.bits));
}

json_t *nde_json_of_attribute(const nde_attribute *attribute)
{
    const nde_dtype dtype = (nde_dtype)attribute->integer;
    switch (attribute->type) {
    case NDE_ATTRIBUTE_FLOAT:
        return of_bits((nde_scalar){.float64 = attribute->real}.bits);
    case NDE_ATTRIBUTE_BOOL:
        return json_boolean(attribute->integer);
    case NDE_ATTRIBUTE_DTYPE:
        return nde_is_dtype(dtype) ? json_string_nocheck(nde_dtype_name(dtype)) : json_null();
    case NDE_ATTRIBUTE_INTS:
        return attribute->count < 0 ? json_null() : nde_json_of_integers(attribute->integers, attribute->count);
    case NDE_ATTRIBUTE_FLOATS:
        return of_reals(attribute->reals, attribute->count);
    case NDE_ATTRIBUTE_STRING:
        return json_string(attribute->string);
    default:
        return json_integer(attribute->integer);
    }
}

json_t *nde_json_of_hex(const char *bytes)
{
    const size_t size = strlen(bytes);
    char *text = nde_malloc(2 * size);
    for (size_t i = 0; text && i < size; i++) {
        text[2 * i] = DIGITS[(unsigned char)bytes[i] >> 4];
        text[2 * i + 1] = DIGITS[bytes[i] & 0xf];
    }
    json_t *string = text ? json_stringn_nocheck(text, 2 * size) : NULL;
    nde_free(text);
    return string;
}

const char *nde_json_text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

int32_t nde_json_to_word(const json_t *value, const char *const *words, int32_t count)
{
    const char *text = nde_json_text_of(value);
    for (int32_t i = 0; text && i < count; i++)
        if (words[i] && strcmp(words[i], text) == 0)
            return i;
    return -1;
}

nde_dtype nde_json_to_dtype(const json_t *value)
{
    const char *text = nde_json_text_of(value);
    for (nde_dtype dtype = 0; text && nde_is_dtype(dtype); dtype++)
        if (strcmp(nde_dtype_name(dtype), text) == 0)
            return dtype;
    return -1;
}

static int32_t to_list(const json_t *value, int64_t *items, int32_t capacity, bool are_extents)
{
    const size_t count = json_array_size(value);
    if (!json_is_array(value) || count > (size_t)capacity)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(value, i);
        items[i] = json_integer_value(item);
        if (are_extents && json_is_null(item))
            items[i] = NDE_OPEN;
        else if (!json_is_integer(item) || (are_extents && items[i] < 0))
            return -1;
    }
    return (int32_t)count;
}

int32_t nde_json_to_integers(const json_t *value, int64_t *items, int32_t capacity)
{
    return to_list(value, items, capacity, false);
}

int32_t nde_json_to_shape(const json_t *value, int64_t *shape)
{
    return to_list(value, shape, NDE_MAX_NDIM, true);
}

static bool to_number(const char *digits, size_t count, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < count; i++) {
        const char *digit = memchr(DIGITS, digits[i], sizeof DIGITS - 1);
        if (!digit)
            return false;
        *number = *number << 4 | (uint64_t)(digit - DIGITS);
    }
    return true;
}

static bool to_bits(const json_t *value, nde_scalar *scalar)
{
    const char *text = json_string_value(value);
    return json_string_length(value) == strlen(BITS_PATTERN) && strncmp(text, "0x", 2) == 0 &&
           to_number(text + 2, 2 * sizeof scalar->bits, &scalar->bits);
}

nde_array *nde_json_to_weak(nde_scope *s, const json_t *value)
{
    const json_t *flag = json_object_get(value, "bool"), *integer = json_object_get(value, "int64");
    const json_t *parts = json_object_get(value, "complex128");
    nde_scalar scalar, imaginary;
    if (json_object_size(value) != 1)
        return NULL;
    if (json_array_size(parts) == 2 && to_bits(json_array_get(parts, 0), &scalar) &&
        to_bits(json_array_get(parts, 1), &imaginary))
        return nde_complex(s, scalar.float64, imaginary.float64);
    if (json_is_boolean(flag))
        return nde_bool(s, json_is_true(flag));
    if (json_is_integer(integer))
        return nde_int(s, json_integer_value(integer));
    if (to_bits(json_object_get(value, "uint64"), &scalar))
        return nde_uint(s, scalar.bits);
    return to_bits(json_object_get(value, "float64"), &scalar) ? nde_float(s, scalar.float64) : NULL;
}

static bool to_reals(const json_t *value, nde_attribute *attribute, double *room)
{
    attribute->reals = room;
    for (attribute->count = 0; (size_t)attribute->count < json_array_size(value); attribute->count++) {
        nde_scalar scalar;
        if (!to_bits(json_array_get(value, (size_t)attribute->count), &scalar))
            return false;
        room[attribute->count] = scalar.float64;
    }
    return json_is_array(value);
}

bool nde_json_to_attribute(const json_t *value, nde_attribute *attribute, int64_t *room)
{
    nde_scalar scalar = {0};
    switch (attribute->type) {
    case NDE_ATTRIBUTE_FLOAT:
        if (!to_bits(value, &scalar))
            return false;
        attribute->real = scalar.float64;
        return true;
    case NDE_ATTRIBUTE_BOOL:
        attribute->integer = json_is_true(value);
        return json_is_boolean(value);
    case NDE_ATTRIBUTE_DTYPE:
        attribute->integer = json_is_null(value) ? NDE_DEFAULT_DTYPE : nde_json_to_dtype(value);
        return json_is_null(value) || attribute->integer >= 0;
    case NDE_ATTRIBUTE_INTS:
        attribute->count = nde_json_to_integers(value, room, INT32_MAX);
        attribute->integers = attribute->count > 0 ? room : NULL;
        return json_is_null(value) || attribute->count >= 0;
    case NDE_ATTRIBUTE_FLOATS:
        return to_reals(value, attribute, (double *)room);
    case NDE_ATTRIBUTE_STRING:
        attribute->string = nde_json_text_of(value);
        return attribute->string;
    default:
        attribute->integer = json_integer_value(value);
        return json_is_integer(value);
    }
}

bool nde_json_to_bytes(const json_t *value, char *bytes)
{
    const size_t size = json_string_length(value) / 2;
    for (size_t i = 0; i < size; i++) {
        uint64_t byte;
        if (!to_number(json_string_value(value) + 2 * i, 2, &byte) || byte == 0)
            return false;
        bytes[i] = (char)byte;
    }
    bytes[size] = '\0';
    return json_is_string(value) && json_string_length(value) % 2 == 0;
}
