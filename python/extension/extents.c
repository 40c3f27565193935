#include "extents.h"

static PyTypeObject open_number_type = {.ob_base = {.ob_base = {.ob_refcnt = 1}},
                                        .tp_name = "ndengine._core.OpenNumber",
                                        .tp_basicsize = sizeof(PyObject),
                                        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                        .tp_new = PyType_GenericNew};

bool ndpy_is_extent(PyObject *object)
{
    return PyObject_TypeCheck(object, &open_number_type);
}

static bool is_open(PyObject *object)
{
    return ndpy_is_extent(object) || (ndpy_is_array(object) && nde_is_symbol(ndpy_handle(object)));
}

bool ndpy_has_open(PyObject *object)
{
    if (!PyTuple_Check(object) && !PyList_Check(object))
        return is_open(object);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); i++)
        if (is_open(PySequence_Fast_GET_ITEM(object, i)))
            return true;
    return false;
}

static bool is_open_item(PyObject *item)
{
    if (!PySlice_Check(item))
        return !ndpy_is_array(item) && ndpy_has_open(item);
    const PySliceObject *slice = (const PySliceObject *)item;
    return is_open(slice->start) || is_open(slice->stop) || is_open(slice->step);
}

bool ndpy_is_open_key(PyObject *key)
{
    if (!PyTuple_Check(key))
        return is_open_item(key);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(key); i++)
        if (is_open_item(PyTuple_GET_ITEM(key, i)))
            return true;
    return false;
}

bool ndpy_add_extents(PyObject *module)
{
    return PyModule_AddType(module, &open_number_type) == 0;
}
