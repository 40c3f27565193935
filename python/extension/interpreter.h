/* Python's C interface, as the extension uses it: the stable ABI of 3.11, so that one binary serves later versions.
 * That has functions in place of macros such as PyTuple_GET_ITEM, and only heap types.
 *
 * A free-threaded Python has no stable ABI, and no GIL to guard a static variable or the items of a list.
 */
#ifndef NDPY_INTERPRETER_H
#define NDPY_INTERPRETER_H

#include <pyconfig.h>

#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Some later headers take these objects for immortal, which they are not in 3.11. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

/* A lock for what the GIL otherwise guards. No Python code may run under it. */
#ifdef Py_GIL_DISABLED
enum { NDPY_HAS_GIL = 0 };
typedef PyMutex ndpy_mutex;
#define ndpy_lock PyMutex_Lock
#define ndpy_unlock PyMutex_Unlock
#else
enum { NDPY_HAS_GIL = 1 };
typedef char ndpy_mutex;
#define ndpy_lock(mutex) ((void)(mutex))
#define ndpy_unlock(mutex) ((void)(mutex))
#endif

/* A nest is a list or a tuple. The test for a subclass costs a call. */
static inline bool ndpy_is_list(PyObject *object)
{
    return PyList_CheckExact(object) || (!PyTuple_CheckExact(object) && PyList_Check(object));
}

static inline bool ndpy_is_nest(PyObject *object)
{
    return PyTuple_CheckExact(object) || PyList_CheckExact(object) ||
           (!PyLong_CheckExact(object) &&
            PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS));
}

static inline Py_ssize_t ndpy_nest_size(PyObject *nest)
{
    return ndpy_is_list(nest) ? PyList_Size(nest) : PyTuple_Size(nest);
}

/* A new reference, or IndexError if another thread has shortened the list. Runs no Python code. */
static inline PyObject *ndpy_nest_item(PyObject *nest, Py_ssize_t position)
{
    if (!ndpy_is_list(nest))
        return Py_XNewRef(PyTuple_GetItem(nest, position));
#ifdef Py_GIL_DISABLED
    return PyList_GetItemRef(nest, position);
#else
    return Py_XNewRef(PyList_GetItem(nest, position));
#endif
}

#endif
