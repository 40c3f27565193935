/* The DType type, with one object for each dtype. */
#include "binding.h"

enum { N_DTYPES = NDE_COMPLEX128 + 1 };

typedef struct dtype_object {
    PyObject ob_base;
    nde_dtype number;
} dtype_object;

static PyTypeObject *dtype_type;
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

/* NumPy asks for this, so it is loaded. It knows bfloat16 if ml_dtypes is too. */
static PyObject *get_numpy_dtype(PyObject *self, void *Py_UNUSED(closure))
{
    return ndpy_call_python("numpy", "dtype", "(s)", nde_dtype_name(number_of(self)));
}

/* A dtype equals whatever names it as an argument, as NumPy's do. */
static PyObject *compare(PyObject *self, PyObject *other, int relation)
{
    if (relation != Py_EQ && relation != Py_NE)
        Py_RETURN_NOTIMPLEMENTED;
    nde_dtype named = NDE_DEFAULT_DTYPE;
    if (!ndpy_is_array(other) && !ndpy_to_dtype(other, &named)) {
        if (!PyErr_ExceptionMatches(PyExc_TypeError))
            return NULL;
        PyErr_Clear();
        Py_RETURN_NOTIMPLEMENTED;
    }
    return PyBool_FromLong((named == number_of(self)) == (relation == Py_EQ));
}

static Py_hash_t hash(PyObject *self)
{
    return number_of(self);
}

static PyGetSetDef properties[] = {{"__numpy_dtype__", get_numpy_dtype, NULL, NULL, NULL},
                                   {"name", get_name, NULL, "\"float32\", and so on.", NULL},
                                   {"itemsize", get_itemsize, NULL, "Bytes in one element.", NULL},
                                   {0}};

static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {{Py_tp_doc, "The type of an array's elements, such as ndengine.float32."},
                              {Py_tp_repr, represent},
                              {Py_tp_richcompare, compare},
                              {Py_tp_hash, hash},
                              {Py_tp_str, name_of},
                              {Py_tp_getset, properties},
                              {Py_tp_methods, methods},
                              {0}};

PyObject *ndpy_dtype_object(nde_dtype dtype)
{
    return Py_NewRef(dtype >= 0 && dtype < N_DTYPES ? objects[dtype] : Py_None);
}

bool ndpy_is_dtype(const PyObject *object)
{
    return object->ob_type == dtype_type;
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
    dtype_type =
        ndpy_add_type(module, "ndengine.DType", sizeof(dtype_object), Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
    PyObject *by_name = dtype_type ? PyDict_New() : NULL;
    bool ok = by_name && PyModule_AddObjectRef(module, "dtypes", by_name) == 0;
    for (nde_dtype number = 0; ok && number < N_DTYPES; number++) {
        dtype_object *dtype = PyObject_New(dtype_object, dtype_type);
        if (dtype)
            dtype->number = number;
        objects[number] = (PyObject *)dtype;
        ok = dtype && PyDict_SetItemString(by_name, nde_dtype_name(number), objects[number]) == 0;
    }
    Py_XDECREF(by_name);
    return ok;
}
