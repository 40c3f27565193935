/* Questions about dtypes and shapes. */
#include "binding.h"

static int to_real_dtype(PyObject *object, nde_dtype *dtype)
{
    if (object == Py_None)
        PyErr_SetString(PyExc_TypeError, "None is not a dtype");
    return object != Py_None && ndpy_to_dtype(object, dtype);
}

static nde_dtype promote(ndpy_call *call, PyObject *operands, PyObject *dtypes, nde_array **handles, nde_dtype *numbers)
{
    int32_t n_operands = (int32_t)PyTuple_Size(operands), n_dtypes = (int32_t)PyTuple_Size(dtypes);
    for (int32_t i = 0; i < n_dtypes; i++)
        if (!to_real_dtype(PyTuple_GetItem(dtypes, i), &numbers[i]))
            return NDE_DEFAULT_DTYPE;
    PyObject **objects = (PyObject **)ndpy_scratch(call, n_operands, sizeof(PyObject *));
    for (int32_t i = 0; objects && i < n_operands; i++)
        objects[i] = PyTuple_GetItem(operands, i);
    if (!objects || !ndpy_operands(call, objects, n_operands, handles))
        return NDE_DEFAULT_DTYPE;
    return nde_result_type(call->scope, handles, n_operands, numbers, n_dtypes);
}

static PyObject *result_type(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *operands, *dtypes;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &operands, &PyTuple_Type, &dtypes))
        return NULL;
    nde_array **handles = PyMem_New(nde_array *, PyTuple_Size(operands));
    nde_dtype *numbers = PyMem_New(nde_dtype, PyTuple_Size(dtypes));
    ndpy_call *call = handles && numbers ? ndpy_begin() : (ndpy_call *)PyErr_NoMemory();
    nde_dtype result = call ? promote(call, operands, dtypes, handles, numbers) : NDE_DEFAULT_DTYPE;
    PyMem_Free((void *)handles);
    PyMem_Free(numbers);
    return call && ndpy_end(call) ? ndpy_dtype_object(result) : NULL;
}

static PyObject *can_cast(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_dtype from, to;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_real_dtype, &from, to_real_dtype, &to))
        return NULL;
    return PyBool_FromLong(nde_can_cast(from, to));
}

static PyObject *kind_of(PyObject *Py_UNUSED(module), PyObject *object)
{
    nde_dtype dtype;
    if (!to_real_dtype(object, &dtype))
        return NULL;
    return PyUnicode_FromString(nde_isdtype(dtype, NDE_FLOATS)              ? "real floating"
                                : nde_isdtype(dtype, NDE_COMPLEX_FLOATS)    ? "complex floating"
                                : nde_isdtype(dtype, NDE_SIGNED_INTEGERS)   ? "signed integer"
                                : nde_isdtype(dtype, NDE_UNSIGNED_INTEGERS) ? "unsigned integer"
                                                                            : "bool");
}

static PyObject *float_info(PyObject *Py_UNUSED(module), PyObject *object)
{
    nde_dtype dtype;
    ndpy_call *call = to_real_dtype(object, &dtype) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_float_info info = {.size = sizeof info};
    nde_finfo(call->scope, dtype, &info);
    return ndpy_end(call) ? Py_BuildValue("(idddd)", info.bits, info.eps, info.max, info.min, info.smallest_normal)
                          : NULL;
}

static PyObject *integer_info(PyObject *Py_UNUSED(module), PyObject *object)
{
    nde_dtype dtype;
    ndpy_call *call = to_real_dtype(object, &dtype) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_integer_info info = {.size = sizeof info};
    nde_iinfo(call->scope, dtype, &info);
    return ndpy_end(call) ? Py_BuildValue("(iKL)", info.bits, (unsigned long long)info.max, (long long)info.min) : NULL;
}

static PyObject *broadcast_shapes(PyObject *Py_UNUSED(module), PyObject *const *shapes, Py_ssize_t count)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    int64_t shape[NDE_MAX_NDIM] = {0}, other[NDE_MAX_NDIM];
    int32_t ndim = 0;
    for (Py_ssize_t i = 0; ndim >= 0 && i < count; i++) {
        int32_t other_ndim = ndpy_extents(shapes[i], other, NDE_MAX_NDIM);
        ndim = other_ndim < 0 ? -1 : nde_broadcast_shapes(call->scope, shape, ndim, other, other_ndim, shape);
    }
    return ndpy_end(call) ? ndpy_shape_tuple(shape, ndim) : NULL;
}

static PyMethodDef helpers[] = {{"result_type", result_type, METH_VARARGS, NULL},
                                {"can_cast", can_cast, METH_VARARGS, NULL},
                                {"kind_of", kind_of, METH_O, NULL},
                                {"float_info", float_info, METH_O, NULL},
                                {"integer_info", integer_info, METH_O, NULL},
                                {0}};

static PyMethodDef functions[] = {{"broadcast_shapes", NDPY_METHOD(broadcast_shapes), METH_FASTCALL,
                                   "broadcast_shapes($module, /, *shapes)\n--\n\nThe shape that they broadcast to."},
                                  {0}};

bool ndpy_add_inference(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0 && ndpy_publish(module, functions);
}
