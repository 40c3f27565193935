/* Arrays from the buffers of other objects. */
#include "binding.h"

/* Runs on any thread. Once Python is shutting down it counts as not initialized, and a thread that asks for the GIL
 * never returns. */
static void release_import(void *view)
{
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(view);
    PyMem_Free(view);
    PyGILState_Release(state);
}

static uint32_t kind_of_code(const char *code)
{
    if (strlen(code) != 1)
        return strcmp(code, "Zf") == 0 || strcmp(code, "Zd") == 0 ? NDE_COMPLEX_FLOATS : 0;
    return *code == '?'              ? NDE_BOOLS
           : strchr("bhilqn", *code) ? NDE_SIGNED_INTEGERS
           : strchr("BHILQN", *code) ? NDE_UNSIGNED_INTEGERS
           : strchr("efd", *code)    ? NDE_FLOATS
           : strchr("FD", *code)     ? NDE_COMPLEX_FLOATS
                                     : 0;
}

static bool parse_format(const Py_buffer *view, nde_dtype *dtype, bool *is_swapped)
{
    const char *format = view->format ? view->format : "B", *code = format + strspn(format, "@=<>!^");
    *is_swapped = view->itemsize > 1 && strpbrk(format, PY_LITTLE_ENDIAN ? ">!" : "<");
    const uint32_t kind = kind_of_code(code);
    for (*dtype = 0; nde_dtype_name(*dtype); ++*dtype)
        if (nde_isdtype(*dtype, kind) && nde_dtype_size(*dtype) == view->itemsize)
            return true;
    PyErr_Format(PyExc_TypeError, "asarray: no dtype matches the buffer format '%s'", format);
    return false;
}

typedef struct layout {
    nde_dtype dtype;
    int64_t shape[NDE_MAX_NDIM], strides[NDE_MAX_NDIM];
    bool is_swapped, needs_copy;
} layout;

static bool parse_layout(const Py_buffer *view, layout *found)
{
    if (!parse_format(view, &found->dtype, &found->is_swapped))
        return false;
    if (view->ndim > NDE_MAX_NDIM) {
        PyErr_Format(PyExc_ValueError, "asarray: the buffer has rank %d, and the highest is %d", view->ndim,
                     NDE_MAX_NDIM);
        return false;
    }
    found->needs_copy = found->is_swapped;
    for (int axis = 0; axis < view->ndim; axis++) {
        found->shape[axis] = view->shape[axis];
        found->strides[axis] = view->strides ? view->strides[axis] / view->itemsize : 0;
        found->needs_copy |= view->strides && view->shape[axis] > 1 && view->strides[axis] % view->itemsize != 0;
    }
    return true;
}

static nde_array *from_packed(nde_scope *s, char *data, const Py_buffer *view, const layout *found)
{
    const Py_ssize_t width = view->itemsize / (nde_isdtype(found->dtype, NDE_COMPLEX_FLOATS) ? 2 : 1);
    for (char *item = data; found->is_swapped && item < data + view->len; item += width) {
        for (char *low = item, *high = item + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
    return nde_from_host(s, data, view->len / view->itemsize, found->dtype, found->shape, view->ndim);
}

static nde_array *copy_buffer(nde_scope *s, Py_buffer *view, const layout *found)
{
    char *data = PyMem_Malloc((size_t)view->len);
    nde_array *result = NULL;
    if (!data)
        PyErr_NoMemory();
    else if (PyBuffer_ToContiguous(data, view, view->len, 'C') == 0)
        NDPY_WITHOUT_GIL(result = from_packed(s, data, view, found));
    PyMem_Free(data);
    return result;
}

/* Takes over the view. */
static PyObject *import_view(Py_buffer *view, bool may_copy, bool is_bfloat16)
{
    layout found;
    ndpy_call *call = parse_layout(view, &found) ? ndpy_begin() : NULL;
    if (!call) {
        release_import(view);
        return NULL;
    }
    if (is_bfloat16 && found.dtype == NDE_UINT16)
        found.dtype = NDE_BFLOAT16;
    /* That is one of NumPy's scalars, whose array should be writable. */
    bool is_scalar = view->ndim == 0 && view->readonly;
    bool copies = found.needs_copy || (is_scalar && may_copy);
    nde_array *result = NULL;
    if (!copies)
        result =
            nde_wrap_strided(call->scope, view->buf, found.dtype, found.shape, view->strides ? found.strides : NULL,
                             view->ndim, NDE_HELD | (view->readonly ? NDE_READ_ONLY : 0), release_import, view);
    else if (may_copy)
        result = copy_buffer(call->scope, view, &found);
    else
        PyErr_SetString(PyExc_ValueError,
                        "asarray: this buffer's byte order or strides need a copy, but copy is False");
    if (copies)
        release_import(view);
    return Py_BuildValue("(NN)", ndpy_finish(call, ndpy_unless_empty(call->scope, result)), PyBool_FromLong(copies));
}

nde_array *ndpy_scalar_of_buffer(nde_scope *s, PyObject *object)
{
    /* Arrays are sequences, and taking their buffers is not free. */
    if (!PyObject_CheckBuffer(object) || PySequence_Check(object))
        return NULL;
    Py_buffer view;
    nde_array *scalar = NULL;
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) == 0) {
        nde_dtype dtype;
        bool is_swapped;
        if (view.ndim == 0 && parse_format(&view, &dtype, &is_swapped) && !is_swapped)
            scalar = nde_from_host(s, view.buf, 1, dtype, NDE_SCALAR);
        PyBuffer_Release(&view);
    }
    PyErr_Clear();
    return scalar;
}

/* from_buffer(object, may_copy, is_bfloat16) gives (array, is_copy), or None for an object without buffers.
 * No buffer format means bfloat16, so its bits come as uint16. */
static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (!ndpy_check_count("from_buffer", count, 3))
        return NULL;
    if (!PyObject_CheckBuffer(arguments[0]))
        Py_RETURN_NONE;
    Py_buffer *view = PyMem_Malloc(sizeof *view);
    if (!view)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(arguments[0], view, PyBUF_RECORDS_RO) == 0)
        return import_view(view, arguments[1] == Py_True, arguments[2] == Py_True);
    PyMem_Free(view);
    return NULL;
}

/* from_bytes(data, dtype, shape, device) */
static PyObject *from_bytes(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *data, *extents, *device;
    nde_dtype dtype;
    int64_t shape[NDE_MAX_NDIM];
    if (!PyArg_ParseTuple(arguments, "SO&OO", &data, ndpy_to_dtype, &dtype, &extents, &device))
        return NULL;
    int32_t ndim = ndpy_integers(extents, shape, NDE_MAX_NDIM);
    ndpy_call *call = ndim >= 0 ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    int64_t count = PyBytes_Size(data) / nde_dtype_size(dtype);
    nde_array *result = NULL;
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(result = nde_from_host(call->scope, PyBytes_AsString(data), count, dtype, shape, ndim));
    return ndpy_finish(call, result);
}

static PyMethodDef helpers[] = {{"from_buffer", NDPY_METHOD(from_buffer), METH_FASTCALL, NULL},
                                {"from_bytes", from_bytes, METH_VARARGS, NULL},
                                {0}};

bool ndpy_add_buffer_import(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
