/* An operator's attributes: their values in a call, and their description for nde_invoke. */
#ifndef NDE_OPS_ATTRIBUTES_H
#define NDE_OPS_ATTRIBUTES_H

#include "backend/dtype.h"

#include <ndengine/invoke.h>

/* Each operator reads the few that it has. */
typedef struct nde_attributes {
    const int64_t *list; /* a shape, or axes */
    int32_t count;
    const int64_t *other_list;
    int32_t other_count;
    nde_dtype dtype;
    union {
        bool keepdims, descending, right, invert, endpoint, include_initial, cartesian, prepend, as_view;
    };
    bool append;
    int64_t axis;
    union {
        int64_t k, n, seed;
    };
    union {
        nde_scalar start, low, mean, n_rows, device;
    };
    union {
        nde_scalar stop, high, stddev, n_cols, device_id;
    };
    nde_scalar step;
    union {
        double correction, epsilon;
    };
} nde_attributes;

typedef struct nde_attribute_spec {
    nde_attribute described; /* with its default */
    size_t offset;           /* in nde_attributes; a list's count follows its pointer */
    bool is_required;
} nde_attribute_spec;

/* clang-format off */
#define NDE_REQUIRED(label, TYPE, member) \
    {{.name = (label), .type = NDE_ATTRIBUTE_##TYPE}, offsetof(nde_attributes, member), true}
#define NDE_OPTIONAL(label, TYPE, member, ...) \
    {{.name = (label), .type = NDE_ATTRIBUTE_##TYPE, __VA_ARGS__}, offsetof(nde_attributes, member), false}
#define NDE_TAKES(...) .attributes = (const nde_attribute_spec[]){__VA_ARGS__, {.offset = 0}}
/* clang-format on */

#define NDE_A_FLAG(member) NDE_OPTIONAL(#member, BOOL, member, .integer = false)
#define NDE_AN_AXIS(otherwise) NDE_OPTIONAL("axis", INT, axis, .integer = (otherwise))
#define NDE_A_DTYPE(otherwise) NDE_OPTIONAL("dtype", DTYPE, dtype, .integer = (otherwise))
#define NDE_A_SHAPE NDE_REQUIRED("shape", INTS, list)
#define NDE_SOME_AXES NDE_REQUIRED("axes", INTS, list)
#define NDE_AXES_OR_ALL NDE_OPTIONAL("axes", INTS, list, .count = -1)

/* Checks what the caller gave, and fills in the defaults. The lists stay the caller's. */
bool nde_read_attributes(nde_scope *s, const nde_operator *op, const nde_attribute *given, int32_t count,
                         nde_attributes *values);

nde_attribute nde_get_attribute(const nde_attributes *values, const nde_attribute_spec *spec);

#endif
