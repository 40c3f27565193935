/* The DType type, with one object for each dtype. */
#include "binding.h"

enum { N_DTYPES = NDE_BFLOAT16 + 1 };

typedef struct dtype_object {
    PyObject ob_base;
    nde_dtype number;
} dtype_object;

static PyObject *objects[N_DTYPES];

static nde_dtype number_of(const PyObject *dtype)
{
    return ((const dtype_object *)dtype)->number;
}

static PyObject *name_of(PyObject *self)
{
    return PyUnicode_FromString(nde_dtype_name(number_of(self)));
}

static PyObject *represent(PyObject *self)
{
    return PyUnicode_FromFormat("ndengine.%s", nde_dtype_name(number_of(self)));
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure))
{
    return name_of(self);
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromLong(nde_dtype_size(number_of(self)));
}

/* To pickle, a string is the name of a global in the object's __module__. */
static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return name_of(self);
}

static PyObject *get_module(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure))
{
    return PyUnicode_FromString("ndengine");
}

static PyGetSetDef properties[] = {{"name", get_name, NULL, "\"float32\", and so on.", NULL},
                                   {"itemsize", get_itemsize, NULL, "Bytes in one element.", NULL},
                                   {"__module__", get_module, NULL, NULL, NULL},
                                   {0}};

static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {0}};

static PyTypeObject dtype_type = {.ob_base = {.ob_base = {.ob_refcnt = 1}},
                                  .tp_name = "ndengine.DType",
                                  .tp_doc = "The type of an array's elements, such as ndengine.float32.",
                                  .tp_basicsize = sizeof(dtype_object),
                                  .tp_flags = Py_TPFLAGS_DEFAULT,
                                  .tp_repr = represent,
                                  .tp_str = name_of,
                                  .tp_getset = properties,
                                  .tp_methods = methods};

PyObject *ndpy_dtype_object(nde_dtype dtype)
{
    return Py_NewRef(dtype >= 0 && dtype < N_DTYPES ? objects[dtype] : Py_None);
}

bool ndpy_is_dtype(const PyObject *object)
{
    return object->ob_type == &dtype_type;
}

int ndpy_to_dtype(PyObject *object, nde_dtype *dtype)
{
    if (object == Py_None || ndpy_is_dtype(object)) {
        *dtype = object == Py_None ? NDE_DEFAULT_DTYPE : number_of(object);
        return 1;
    }
    PyObject *found = ndpy_call_python("ndengine._dtypes", "as_dtype", "(O)", object);
    if (!found)
        return 0;
    *dtype = number_of(found);
    Py_DECREF(found);
    return 1;
}

bool ndpy_add_dtypes(PyObject *module)
{
    PyObject *by_name = PyModule_AddType(module, &dtype_type) == 0 ? PyDict_New() : NULL;
    bool ok = by_name && PyModule_AddObjectRef(module, "dtypes", by_name) == 0;
    for (nde_dtype number = 0; ok && number < N_DTYPES; number++) {
        dtype_object *dtype = PyObject_New(dtype_object, &dtype_type);
        if (dtype)
            dtype->number = number;
        objects[number] = (PyObject *)dtype;
        ok = dtype && PyDict_SetItemString(by_name, nde_dtype_name(number), objects[number]) == 0;
    }
    Py_XDECREF(by_name);
    return ok;
}
