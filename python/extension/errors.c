/* Statuses as exceptions. */
#include "binding.h"

static PyObject *axis_error, *linalg_error;

static PyObject *exception_type(nde_status status, nde_cause cause)
{
    switch (status) {
    case NDE_ERROR_ARGUMENT:
        return cause == NDE_CAUSE_AXIS ? axis_error : PyExc_ValueError;
    case NDE_ERROR_DTYPE:
        return cause == NDE_CAUSE_OVERFLOW ? PyExc_OverflowError : PyExc_TypeError;
    case NDE_ERROR_SHAPE:
    case NDE_ERROR_READ_ONLY:
    case NDE_ERROR_FORMAT:
        return PyExc_ValueError;
    case NDE_ERROR_LINALG:
        return linalg_error;
    case NDE_ERROR_INDEX:
        return PyExc_IndexError;
    case NDE_ERROR_MEMORY:
        return PyExc_MemoryError;
    case NDE_ERROR_IO:
        return PyExc_OSError;
    case NDE_ERROR_NOT_FOUND:
        return PyExc_KeyError;
    case NDE_ERROR_AMBIGUOUS:
        return PyExc_LookupError;
    case NDE_ERROR_UNSUPPORTED:
        return PyExc_NotImplementedError;
    default:
        return PyExc_RuntimeError;
    }
}

void ndpy_raise(const nde_scope *s)
{
    if (nde_scope_status(s) != NDE_ERROR_IO || nde_scope_errno(s) == 0) {
        PyErr_Format(exception_type(nde_scope_status(s), nde_scope_cause(s)), "%s", nde_scope_message(s));
        return;
    }
    /* Given a number, OSError chooses FileNotFoundError and so on. */
    PyObject *error = PyObject_CallFunction(PyExc_OSError, "iN", (int)nde_scope_errno(s),
                                            PyUnicode_FromFormat("%s", nde_scope_message(s)));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

void ndpy_refuse_type(const char *need, PyObject *object)
{
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name)
        PyErr_Format(PyExc_TypeError, "%s, not %U", need, name);
    Py_XDECREF(name);
}

bool ndpy_add_errors(PyObject *module)
{
    PyObject *bases = PyTuple_Pack(2, PyExc_ValueError, PyExc_IndexError);
    axis_error =
        bases ? PyErr_NewExceptionWithDoc("ndengine.AxisError", "An axis is out of range.", bases, NULL) : NULL;
    Py_XDECREF(bases);
    if (!axis_error || PyModule_AddObjectRef(module, "AxisError", axis_error) != 0)
        return false;
    linalg_error = PyErr_NewExceptionWithDoc("ndengine.linalg.LinAlgError",
                                             "A matrix is singular, or otherwise has no such decomposition.",
                                             PyExc_ValueError, NULL);
    return linalg_error && PyModule_AddObjectRef(module, "LinAlgError", linalg_error) == 0;
}
