/* DLPack's capsules. ndengine/_dlpack.py has the protocol around them. */
#include "binding.h"

static const char VERSIONED[] = "dltensor_versioned", UNVERSIONED[] = "dltensor";

bool ndpy_end_exchange(ndpy_call *call)
{
    const nde_status status = nde_scope_status(call->scope);
    const bool is_refusal = status != NDE_OK && status != NDE_ERROR_MEMORY && status != NDE_ERROR_INTERRUPTED &&
                            nde_scope_cause(call->scope) != NDE_CAUSE_EARLIER_WORK;
    if (is_refusal && !PyErr_Occurred())
        PyErr_Format(PyExc_BufferError, "%s", nde_scope_message(call->scope));
    return ndpy_end(call);
}

/* An empty array has no address by which to know it as our own export, so round trips would pile up. */
nde_array *ndpy_unless_empty(nde_scope *s, nde_array *imported)
{
    if (nde_size(imported) != 0)
        return imported;
    nde_array *own = nde_copy(s, imported);
    return nde_is_read_only(imported) ? nde_as_read_only(s, own) : own;
}

static void delete_tensor(void *tensor, bool versioned)
{
    /* The last use of imported memory may go with it, and its deleter may run Python code. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (versioned)
        nde_dlpack_delete(tensor);
    else
        nde_dlpack_delete_unversioned(tensor);
    PyErr_Restore(type, value, traceback);
}

/* A consumer renames the capsule when it takes the tensor. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_tensor(PyCapsule_GetPointer(capsule, VERSIONED), true);
    else if (PyCapsule_IsValid(capsule, UNVERSIONED))
        delete_tensor(PyCapsule_GetPointer(capsule, UNVERSIONED), false);
}

/* to_capsule(x, stream, versioned, copy) */
static PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    nde_array *x;
    int64_t stream;
    if (!ndpy_check_count("to_capsule", count, 4) || !ndpy_to_handle(arguments[0], &x) ||
        !ndpy_to_int64(arguments[1], &stream))
        return NULL;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    bool versioned = arguments[2] == Py_True;
    uint32_t flags = arguments[3] == Py_True ? NDE_EXPORT_COPY : 0;
    void *tensor;
    NDPY_WITHOUT_GIL(tensor = versioned ? (void *)nde_to_dlpack(call->scope, x, stream, flags)
                                        : (void *)nde_to_dlpack_unversioned(call->scope, x, stream, flags));
    if (!ndpy_end_exchange(call))
        return NULL;
    PyObject *capsule = PyCapsule_New(tensor, versioned ? VERSIONED : UNVERSIONED, destroy_capsule);
    if (!capsule)
        delete_tensor(tensor, versioned);
    return capsule;
}

/* from_capsule(capsule, stream) */
static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    int64_t stream;
    ndpy_call *call =
        ndpy_check_count("from_capsule", count, 2) && ndpy_to_int64(arguments[1], &stream) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    PyObject *capsule = arguments[0], *array = NULL;
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (versioned || PyCapsule_IsValid(capsule, UNVERSIONED)) {
        void *tensor = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : UNVERSIONED);
        PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
        nde_array *result;
        NDPY_WITHOUT_GIL(result = versioned ? nde_from_dlpack(call->scope, tensor, stream, 0)
                                            : nde_from_dlpack_unversioned(call->scope, tensor, stream, 0));
        result = ndpy_unless_empty(call->scope, result);
        array = result ? ndpy_wrap(result) : NULL;
    } else {
        PyErr_Format(PyExc_BufferError, "from_dlpack: __dlpack__ gave %R, not an unused DLPack capsule", capsule);
    }
    return ndpy_end_exchange(call) ? array : NULL;
}

/* dlpack_stream(gpu) is the stream to name to a producer on that GPU. */
static PyObject *dlpack_stream(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int32_t gpu;
    ndpy_call *call = PyArg_ParseTuple(arguments, "i", &gpu) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    int64_t stream;
    NDPY_WITHOUT_GIL(stream = nde_dlpack_stream(call->scope, NDE_CUDA, gpu));
    return ndpy_end_exchange(call) ? PyLong_FromLongLong(stream) : NULL;
}

static PyMethodDef helpers[] = {{"to_capsule", NDPY_METHOD(to_capsule), METH_FASTCALL, NULL},
                                {"from_capsule", NDPY_METHOD(from_capsule), METH_FASTCALL, NULL},
                                {"dlpack_stream", dlpack_stream, METH_VARARGS, NULL},
                                {0}};

bool ndpy_add_dlpack(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
