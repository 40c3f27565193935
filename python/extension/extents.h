/* Telling an open extent from other objects. ndengine/_extents.py does the rest. */
#ifndef NDPY_EXTENTS_H
#define NDPY_EXTENTS_H

#include "binding.h"

/* Adds the base class of Extent. */
bool ndpy_add_extents(PyObject *module);

bool ndpy_is_extent(PyObject *object);

/* Whether it is an Extent or a symbol, or a list with one. */
bool ndpy_has_open(PyObject *object);

/* Whether an index has one as a bound or in a list, or has an Extent as an item. */
bool ndpy_is_open_key(PyObject *key);

/* As ndpy_operands, but an Extent keeps its own dtype, since it may be an index or a count. */
bool ndpy_unrelated_operands(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles);

#endif
