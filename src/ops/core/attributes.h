/* An operator's attributes are a struct of its own. Its descriptor lists the members, so that nde_invoke can fill them
 * in by name and a graph can copy and save them. */
#ifndef NDE_OPS_CORE_ATTRIBUTES_H
#define NDE_OPS_CORE_ATTRIBUTES_H

#include "backend/dtype.h"

#include <ndengine/invoke.h>

/* The checks that operators share find their attributes by these. */
typedef enum {
    NDE_NO_ROLE,
    NDE_ROLE_AXIS,
    NDE_ROLE_DTYPE,
    NDE_ROLE_LIST, /* a shape, or axes */
    NDE_ROLE_KEEPDIMS,
} nde_attribute_role;

/* A member is an int64_t, a double, a bool, an nde_dtype or a string. A list is a pointer and then an int32_t count.
 * An optional list of floats is empty by default. */
typedef struct nde_attribute_spec {
    nde_attribute described; /* with its default */
    uint16_t offset;
    bool is_required;
    nde_attribute_role role;
} nde_attribute_spec;

/* Room for any operator's struct. */
typedef struct nde_any_attributes {
    _Alignas(int64_t) unsigned char bytes[192];
} nde_any_attributes;

/* clang-format off */
#define NDE_ATTRIBUTE(owner, member, label, TYPE, required, role, ...) \
    {{.name = (label), .type = NDE_ATTRIBUTE_##TYPE, __VA_ARGS__}, offsetof(owner, member), required, role}

/* In a descriptor: the struct, and then its members. */
#define NDE_TAKES(owner, ...) \
    .attributes_size = sizeof(char[sizeof(owner) <= sizeof(nde_any_attributes) ? (int)sizeof(owner) : -1]), \
    .attributes = (const nde_attribute_spec[]){__VA_ARGS__, {.offset = 0}}
/* clang-format on */

#define NDE_REQUIRED(owner, member, label, TYPE) NDE_ATTRIBUTE(owner, member, label, TYPE, true, NDE_NO_ROLE, )
#define NDE_OPTIONAL(owner, member, label, TYPE, ...)                                                                  \
    NDE_ATTRIBUTE(owner, member, label, TYPE, false, NDE_NO_ROLE, __VA_ARGS__)

#define NDE_A_FLAG(owner, member) NDE_OPTIONAL(owner, member, #member, BOOL, .integer = false)
#define NDE_AN_AXIS(owner, otherwise)                                                                                  \
    NDE_ATTRIBUTE(owner, axis, "axis", INT, false, NDE_ROLE_AXIS, .integer = (otherwise))
#define NDE_A_DTYPE(owner, otherwise)                                                                                  \
    NDE_ATTRIBUTE(owner, dtype, "dtype", DTYPE, false, NDE_ROLE_DTYPE, .integer = (otherwise))
#define NDE_SOME_DTYPE(owner) NDE_ATTRIBUTE(owner, dtype, "dtype", DTYPE, true, NDE_ROLE_DTYPE, )
#define NDE_A_SHAPE(owner) NDE_ATTRIBUTE(owner, shape, "shape", INTS, true, NDE_ROLE_LIST, )
#define NDE_SOME_AXES(owner) NDE_ATTRIBUTE(owner, axes, "axes", INTS, true, NDE_ROLE_LIST, )
#define NDE_AXES_OR_ALL(owner) NDE_ATTRIBUTE(owner, axes, "axes", INTS, false, NDE_ROLE_LIST, .count = -1)

/* ---- For operators with just one ---- */

typedef struct nde_axis_attributes {
    int64_t axis;
} nde_axis_attributes;

typedef struct nde_dtype_attributes {
    nde_dtype dtype;
} nde_dtype_attributes;

typedef struct nde_axes_attributes {
    const int64_t *axes;
    int32_t n_axes;
} nde_axes_attributes;

typedef struct nde_shape_attributes {
    const int64_t *shape;
    int32_t ndim;
} nde_shape_attributes;

/* ---- Any operator's ---- */

/* Checks what the caller gave, and fills in the defaults. The lists and strings stay the caller's. */
bool nde_read_attributes(nde_scope *s, const nde_operator *op, const nde_attribute *given, int32_t count,
                         nde_any_attributes *values);

nde_attribute nde_get_attribute(const void *values, const nde_attribute_spec *spec);

/* The bytes of an attribute's list or string, with the terminator; 0 for anything else. */
size_t nde_attribute_bytes(const nde_attribute *attribute);

/* Copies the struct, and after it its lists and strings. Returns the bytes that takes; `to` may be NULL, to ask. */
size_t nde_copy_attributes(void *to, const nde_operator *op, const void *values);

#endif
