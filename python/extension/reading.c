/* An array's elements as Python's numbers, lists, bytes and text. */
#include "binding.h"

typedef union element {
    int64_t int64;
    int32_t int32;
    int16_t int16;
    double float64;
    float float32;
    double parts[2];
} element;

static bool is_half(nde_dtype dtype)
{
    return dtype == NDE_FLOAT16 || dtype == NDE_BFLOAT16;
}

/* C has no 16-bit floats, so the library widens them. */
static nde_dtype host_dtype(const nde_array *x)
{
    return is_half(nde_dtype_of(x)) ? NDE_FLOAT32 : nde_dtype_of(x);
}

static void read_as(nde_scope *s, nde_array *x, void *out, nde_dtype dtype)
{
    nde_read(s, dtype == nde_dtype_of(x) ? x : nde_astype(s, x, dtype), out, nde_size(x), dtype);
}

static bool read_elements(nde_array *x, void *out, nde_dtype dtype)
{
    ndpy_call *call = ndpy_check_dense(x, PyExc_TypeError) ? ndpy_begin() : NULL;
    if (!call)
        return false;
    NDPY_WITHOUT_GIL(read_as(call->scope, x, out, dtype));
    return ndpy_end(call);
}

static PyObject *number_at(const void *data, int64_t i, nde_dtype dtype)
{
    switch (dtype) {
    case NDE_BOOL:
        return PyBool_FromLong(((const uint8_t *)data)[i]);
    case NDE_INT8:
        return PyLong_FromLong(((const int8_t *)data)[i]);
    case NDE_INT16:
        return PyLong_FromLong(((const int16_t *)data)[i]);
    case NDE_INT32:
        return PyLong_FromLong(((const int32_t *)data)[i]);
    case NDE_INT64:
        return PyLong_FromLongLong(((const int64_t *)data)[i]);
    case NDE_UINT8:
        return PyLong_FromLong(((const uint8_t *)data)[i]);
    case NDE_UINT16:
        return PyLong_FromLong(((const uint16_t *)data)[i]);
    case NDE_UINT32:
        return PyLong_FromUnsignedLong(((const uint32_t *)data)[i]);
    case NDE_UINT64:
        return PyLong_FromUnsignedLongLong(((const uint64_t *)data)[i]);
    case NDE_FLOAT32:
        return PyFloat_FromDouble(((const float *)data)[i]);
    case NDE_COMPLEX64:
        return PyComplex_FromDoubles(((const float *)data)[2 * i], ((const float *)data)[2 * i + 1]);
    case NDE_COMPLEX128:
        return PyComplex_FromDoubles(((const double *)data)[2 * i], ((const double *)data)[2 * i + 1]);
    default:
        return PyFloat_FromDouble(((const double *)data)[i]);
    }
}

static PyObject *only_element(nde_array *x)
{
    element value;
    return read_elements(x, &value, host_dtype(x)) ? number_at(&value, 0, host_dtype(x)) : NULL;
}

static PyObject *refuse(PyObject *type, const char *need, const nde_array *x)
{
    PyObject *shape = ndpy_check_dense(x, PyExc_TypeError) ? ndpy_shape_tuple(nde_shape(x), nde_ndim(x)) : NULL;
    if (shape)
        PyErr_Format(type, "%s, not %s of shape %R", need, nde_dtype_name(nde_dtype_of(x)), shape);
    Py_XDECREF(shape);
    return NULL;
}

PyObject *ndpy_item(PyObject *array, PyObject *Py_UNUSED(unused))
{
    nde_array *x = ndpy_handle(array);
    return nde_size(x) == 1 ? only_element(x) : refuse(PyExc_ValueError, "item() needs an array of one element", x);
}

static int to_bool(PyObject *array)
{
    nde_array *x = ndpy_handle(array);
    PyObject *number = nde_size(x) == 1
                           ? only_element(x)
                           : refuse(PyExc_ValueError, "a truth value needs one element (see any and all)", x);
    int truth = number ? PyObject_IsTrue(number) : -1;
    Py_XDECREF(number);
    return truth;
}

static PyObject *to_number(PyObject *array, unaryfunc convert)
{
    nde_array *x = ndpy_handle(array);
    PyObject *number = nde_ndim(x) == 0 ? only_element(x) : refuse(PyExc_TypeError, "a Python number needs rank 0", x);
    PyObject *converted = number ? convert(number) : NULL;
    Py_XDECREF(number);
    return converted;
}

static PyObject *to_int(PyObject *array)
{
    return to_number(array, PyNumber_Long);
}

static PyObject *to_float(PyObject *array)
{
    return to_number(array, PyNumber_Float);
}

static PyObject *to_index(PyObject *array)
{
    if (!nde_isdtype(nde_dtype_of(ndpy_handle(array)), NDE_SIGNED_INTEGERS | NDE_UNSIGNED_INTEGERS))
        return refuse(PyExc_TypeError, "an index must be an integer", ndpy_handle(array));
    return to_int(array);
}

static PyObject *nest(const void *data, int64_t *next, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    if (ndim == 0)
        return number_at(data, (*next)++, dtype);
    PyObject *list = PyList_New(shape[0]);
    for (int64_t i = 0; list && i < shape[0]; i++) {
        PyObject *item = nest(data, next, dtype, shape + 1, ndim - 1);
        if (item)
            PyList_SetItem(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *bytes_as(nde_array *x, nde_dtype dtype)
{
    if (!ndpy_check_dense(x, PyExc_TypeError))
        return NULL;
    int64_t size = nde_size(x);
    if (size > PY_SSIZE_T_MAX / nde_dtype_size(dtype))
        return PyErr_NoMemory();
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size * nde_dtype_size(dtype));
    if (bytes && !read_elements(x, PyBytes_AsString(bytes), dtype))
        Py_CLEAR(bytes);
    return bytes;
}

PyObject *ndpy_tolist(PyObject *array, PyObject *Py_UNUSED(unused))
{
    /* The contents of a bytes object are aligned as a pointer is. */
    nde_array *x = ndpy_handle(array);
    PyObject *bytes = bytes_as(x, host_dtype(x));
    if (!bytes)
        return NULL;
    PyObject *list = nest(PyBytes_AsString(bytes), &(int64_t){0}, host_dtype(x), nde_shape(x), nde_ndim(x));
    Py_DECREF(bytes);
    return list;
}

static PyObject *to_bytes(PyObject *Py_UNUSED(module), PyObject *array)
{
    nde_array *x;
    return ndpy_to_handle(array, &x) ? bytes_as(x, nde_dtype_of(x)) : NULL;
}

static PyObject *to_text(PyObject *array)
{
    if (nde_layout_of(ndpy_handle(array)) != NDE_DENSE)
        return PyObject_Repr(array);
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    /* Another thread may change the elements, and so the length, between two tries. */
    char *buffer = NULL;
    int64_t capacity = 0, length = 1023;
    while (length >= capacity) {
        PyMem_Free(buffer);
        capacity = length + 1;
        buffer = PyMem_Malloc((size_t)capacity);
        if (!buffer) {
            PyErr_NoMemory();
            break;
        }
        NDPY_WITHOUT_GIL(length = nde_format(call->scope, ndpy_handle(array), buffer, capacity));
    }
    PyObject *text = ndpy_end(call) ? PyUnicode_FromStringAndSize(buffer, length) : NULL;
    PyMem_Free(buffer);
    return text;
}

PyType_Slot ndpy_reading_slots[] = {{Py_nb_bool, to_bool},   {Py_nb_int, to_int},  {Py_nb_float, to_float},
                                    {Py_nb_index, to_index}, {Py_tp_str, to_text}, {0}};

static PyMethodDef helpers[] = {{"to_bytes", to_bytes, METH_O, NULL}, {0}};

bool ndpy_add_reading(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
