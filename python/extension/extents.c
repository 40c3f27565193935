#include "extents.h"

static PyTypeObject *open_number_type;

bool ndpy_is_extent(PyObject *object)
{
    return !PyLong_CheckExact(object) && PyObject_TypeCheck(object, open_number_type);
}

static bool is_open(PyObject *object)
{
    return ndpy_is_extent(object) || (ndpy_is_array(object) && nde_is_symbol(ndpy_handle(object)));
}

/* Steals the reference. A part that could not be had is not open. */
static bool is_open_part(PyObject *part)
{
    const bool found = part && is_open(part);
    if (!part)
        PyErr_Clear();
    Py_XDECREF(part);
    return found;
}

bool ndpy_has_open(PyObject *object)
{
    if (!ndpy_is_nest(object))
        return is_open(object);
    for (Py_ssize_t i = 0, count = ndpy_nest_size(object); i < count; i++)
        if (is_open_part(ndpy_nest_item(object, i)))
            return true;
    return false;
}

static bool is_open_item(PyObject *item)
{
    if (!PySlice_Check(item))
        return !ndpy_is_array(item) && ndpy_has_open(item);
    return is_open_part(PyObject_GetAttrString(item, "start")) || is_open_part(PyObject_GetAttrString(item, "stop")) ||
           is_open_part(PyObject_GetAttrString(item, "step"));
}

bool ndpy_is_open_key(PyObject *key)
{
    if (!PyTuple_Check(key))
        return is_open_item(key);
    for (Py_ssize_t i = 0; i < PyTuple_Size(key); i++)
        if (is_open_item(PyTuple_GetItem(key, i)))
            return true;
    return false;
}

bool ndpy_add_extents(PyObject *module)
{
    open_number_type = ndpy_add_type(module, "ndengine._core.OpenNumber", sizeof(PyObject), Py_TPFLAGS_BASETYPE,
                                     (PyType_Slot[]){{Py_tp_new, PyType_GenericNew}, {0}});
    return open_number_type;
}
