/* An Array's memory through the buffer protocol, as np.asarray and memoryview take it. */
#include "binding.h"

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
                                      [NDE_BFLOAT16] = NULL,
                                      [NDE_COMPLEX64] = "Zf",
                                      [NDE_COMPLEX128] = "Zd"};

typedef struct exported {
    struct DLManagedTensorVersioned *tensor; /* keeps the memory shared */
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

/* NumPy swallows any exception from a buffer and asks __array__ instead, which raises that of a signal's handler again.
 */
static _Thread_local PyObject *interruption;
static _Thread_local const nde_array *interrupted;

static void keep_interruption(const nde_array *x)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_CLEAR(interruption);
    interruption = Py_XNewRef(value);
    interrupted = x;
    PyErr_Restore(type, value, traceback);
}

static PyObject *raise_interruption(PyObject *Py_UNUSED(module), PyObject *array)
{
    nde_array *x;
    if (!ndpy_to_handle(array, &x))
        return NULL;
    if (!interruption || x != interrupted)
        Py_RETURN_NONE;
    PyErr_SetObject((PyObject *)Py_TYPE(interruption), interruption);
    Py_CLEAR(interruption);
    return NULL;
}

static bool share(nde_array *x, exported *export)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return false;
    NDPY_WITHOUT_GIL(export->tensor = nde_to_dlpack(call->scope, x, -1, 0));
    if (nde_scope_status(call->scope) == NDE_ERROR_INTERRUPTED)
        keep_interruption(x);
    return ndpy_end_exchange(call);
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    nde_array *x = ndpy_handle(self);
    view->obj = NULL;
    if (x == interrupted)
        Py_CLEAR(interruption);
    if (!ndpy_check_dense(x, PyExc_BufferError))
        return -1;
    exported *export = PyMem_Malloc(sizeof *export + 2 * sizeof(Py_ssize_t) * (size_t)nde_ndim(x));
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
    nde_dlpack_delete(export->tensor);
    PyMem_Free(export);
}

PyType_Slot ndpy_buffer_slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0}};

static PyMethodDef helpers[] = {{"raise_interruption", raise_interruption, METH_O, NULL}, {0}};

bool ndpy_add_buffer_export(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
