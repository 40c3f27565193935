/* Keyword arguments as an operator's attributes, and back. */
#ifndef NDPY_ATTRIBUTES_H
#define NDPY_ATTRIBUTES_H

#include "binding.h"

enum { NDPY_MOST_ATTRIBUTES = 16, NDPY_MOST_INTEGERS = 512, NDPY_MOST_REALS = 64 };

typedef struct ndpy_attributes {
    nde_attribute items[NDPY_MOST_ATTRIBUTES];
    int64_t integers[NDPY_MOST_INTEGERS]; /* what the lists point to */
    int32_t count, n_integers;
    PyObject *device; /* borrowed; None unless given */
    double reals[NDPY_MOST_REALS];
    int32_t n_reals;
} ndpy_attributes;

/* `names` and `values` are those of a vectorcall. None means no axis, all axes or the default dtype. */
bool ndpy_parse_attributes(ndpy_attributes *attributes, const nde_operator *op, PyObject *names,
                           PyObject *const *values);

/* The one that was given, or else the operator's default. NULL if it has no such attribute. */
const nde_attribute *ndpy_attribute_named(const ndpy_attributes *attributes, const nde_operator *op, const char *name);

/* A tuple of (name, type, required, default). */
PyObject *ndpy_describe_attributes(const nde_operator *op);

#endif
