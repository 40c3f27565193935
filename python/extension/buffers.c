/* The buffer protocol, in both directions. */
#include "binding.h"

#if PY_VERSION_HEX < 0x030D0000
#define Py_IsFinalizing _Py_IsFinalizing
#endif

/* NumPy takes "q" for another type than its int64 wherever long has 64 bits. */
static const char *const formats[] = {[NDE_BOOL] = "?",
                                      [NDE_INT8] = "b",
                                      [NDE_INT16] = "h",
                                      [NDE_INT32] = "i",
                                      [NDE_INT64] = SIZEOF_LONG == 8 ? "l" : "q",
                                      [NDE_UINT8] = "B",
                                      [NDE_UINT16] = "H",
                                      [NDE_UINT32] = "I",
                                      [NDE_UINT64] = SIZEOF_LONG == 8 ? "L" : "Q",
                                      [NDE_FLOAT16] = "e",
                                      [NDE_FLOAT32] = "f",
                                      [NDE_FLOAT64] = "d",
                                      [NDE_BFLOAT16] = NULL};

typedef struct exported {
    struct DLManagedTensorVersioned *tensor; /* keeps the memory shared */
    unsigned generation;
    Py_ssize_t shape_and_strides[];
} exported;

static bool has_flags(int flags, int wanted)
{
    return (flags & wanted) == wanted;
}

static const char *objection(const nde_array *x, const Py_buffer *view, int flags)
{
    if (nde_device_of(x) != NDE_CPU)
        return "the array is on a GPU; copy it with to_device('cpu')";
    if (!view->format)
        return "the buffer protocol has no bfloat16; use astype, or DLPack";
    if (view->readonly && has_flags(flags, PyBUF_WRITABLE))
        return "the array is read-only";
    if (((!has_flags(flags, PyBUF_STRIDES) || has_flags(flags, PyBUF_C_CONTIGUOUS)) &&
         !PyBuffer_IsContiguous(view, 'C')) ||
        (has_flags(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F')) ||
        (has_flags(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'A')))
        return "the array is not contiguous in the order asked for";
    return NULL;
}

static void describe(const nde_array *x, exported *export, Py_buffer *view)
{
    int32_t ndim = nde_ndim(x), itemsize = nde_dtype_size(nde_dtype_of(x));
    *view = (Py_buffer){.len = nde_size(x) * itemsize,
                        .itemsize = itemsize,
                        .readonly = nde_is_read_only(x),
                        .ndim = ndim,
                        .format = (char *)formats[nde_dtype_of(x)],
                        .shape = ndim ? export->shape_and_strides : NULL,
                        .strides = ndim ? export->shape_and_strides + ndim : NULL,
                        .internal = export};
    for (int32_t axis = 0; axis < ndim; axis++) {
        view->shape[axis] = nde_shape(x)[axis];
        /* The stride of an axis with one element may be any number. */
        view->strides[axis] = nde_strides(x) ? (Py_ssize_t)((size_t)nde_strides(x)[axis] * (size_t)itemsize) : 0;
    }
}

static bool share(nde_array *x, exported *export)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return false;
    NDPY_WITHOUT_GIL(export->tensor = nde_to_dlpack(call->scope, x, -1, 0));
    export->generation = ndpy_generation;
    return ndpy_end_exchange(call);
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    nde_array *x = ndpy_handle(self);
    exported *export = PyMem_Malloc(sizeof *export + 2 * sizeof(Py_ssize_t) * (size_t)nde_ndim(x));
    view->obj = NULL;
    if (!export) {
        PyErr_NoMemory();
        return -1;
    }
    describe(x, export, view);
    const char *reason = objection(x, view, flags);
    if (reason)
        PyErr_SetString(PyExc_BufferError, reason);
    if (reason || !share(x, export)) {
        PyMem_Free(export);
        return -1;
    }
    view->obj = Py_NewRef(self);
    view->buf = view->len ? nde_dlpack_data(export->tensor) : (void *)export;
    if (!has_flags(flags, PyBUF_FORMAT))
        view->format = NULL;
    if (!has_flags(flags, PyBUF_STRIDES))
        view->strides = NULL;
    if (!has_flags(flags, PyBUF_ND)) {
        view->shape = NULL;
        view->ndim = 1;
    }
    return 0;
}

static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view)
{
    exported *export = view->internal;
    if (export->generation == ndpy_generation)
        nde_dlpack_delete(export->tensor);
    PyMem_Free(export);
}

PyType_Slot ndpy_buffer_slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0}};

/* Runs on any thread. Once Python is shutting down, a thread that asks for the GIL never returns. */
static void release_import(void *view)
{
    if (!Py_IsInitialized() || Py_IsFinalizing())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(view);
    PyMem_Free(view);
    PyGILState_Release(state);
}

static uint32_t kind_of_code(char code)
{
    return code == '?'              ? NDE_BOOLS
           : strchr("bhilqn", code) ? NDE_SIGNED_INTEGERS
           : strchr("BHILQN", code) ? NDE_UNSIGNED_INTEGERS
           : strchr("efd", code)    ? NDE_FLOATS
                                    : 0;
}

static bool parse_format(const Py_buffer *view, nde_dtype *dtype, bool *is_swapped)
{
    const char *format = view->format ? view->format : "B", *code = format + strspn(format, "@=<>!^");
    *is_swapped = view->itemsize > 1 && strpbrk(format, PY_LITTLE_ENDIAN ? ">!" : "<");
    for (*dtype = 0; strlen(code) == 1 && *dtype < NDE_BFLOAT16; ++*dtype)
        if (nde_isdtype(*dtype, kind_of_code(*code)) && nde_dtype_size(*dtype) == view->itemsize)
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
    for (char *item = data; found->is_swapped && item < data + view->len; item += view->itemsize) {
        for (char *low = item, *high = item + view->itemsize - 1; low < high; low++, high--) {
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
static PyObject *import_view(Py_buffer *view, bool may_copy)
{
    layout found;
    ndpy_call *call = parse_layout(view, &found) ? ndpy_begin() : NULL;
    if (!call) {
        release_import(view);
        return NULL;
    }
    /* That is one of NumPy's scalars, whose array should be writable. */
    bool is_scalar = view->ndim == 0 && view->readonly;
    bool copies = found.needs_copy || (is_scalar && may_copy);
    nde_array *result = NULL;
    if (!copies)
        result =
            nde_wrap_strided(call->scope, view->buf, found.dtype, found.shape, view->strides ? found.strides : NULL,
                             view->ndim, view->readonly ? NDE_READ_ONLY : 0, release_import, view);
    else if (may_copy)
        result = copy_buffer(call->scope, view, &found);
    else
        PyErr_SetString(PyExc_ValueError,
                        "asarray: this buffer's byte order or strides need a copy, but copy is False");
    if (copies)
        release_import(view);
    return Py_BuildValue("(NN)", ndpy_finish(call, result), PyBool_FromLong(copies));
}

/* from_buffer(object, may_copy) gives (array, is_copy), or None for an object without buffers. */
static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (!ndpy_check_count("from_buffer", count, 2))
        return NULL;
    if (!PyObject_CheckBuffer(arguments[0]))
        Py_RETURN_NONE;
    Py_buffer *view = PyMem_Malloc(sizeof *view);
    if (!view)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(arguments[0], view, PyBUF_RECORDS_RO) == 0)
        return import_view(view, arguments[1] == Py_True);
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
    int64_t count = PyBytes_GET_SIZE(data) / nde_dtype_size(dtype);
    nde_array *result = NULL;
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(result = nde_from_host(call->scope, PyBytes_AS_STRING(data), count, dtype, shape, ndim));
    return ndpy_finish(call, result);
}

static PyMethodDef helpers[] = {{"from_buffer", NDPY_METHOD(from_buffer), METH_FASTCALL, NULL},
                                {"from_bytes", from_bytes, METH_VARARGS, NULL},
                                {0}};

bool ndpy_add_buffers(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
