/* Statuses as exceptions. */
#include "binding.h"

static PyObject *axis_error;

/* Python tells apart a few causes that share a status, and for those the message decides. */
static PyObject *exception_type(nde_status status, const char *message)
{
    switch (status) {
    case NDE_ERROR_ARGUMENT:
        return strstr(message, "is out of range for rank") ? axis_error : PyExc_ValueError;
    case NDE_ERROR_DTYPE:
        return strstr(message, "does not fit") ? PyExc_OverflowError : PyExc_TypeError;
    case NDE_ERROR_SHAPE:
    case NDE_ERROR_READ_ONLY:
    case NDE_ERROR_FORMAT:
        return PyExc_ValueError;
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

void ndpy_raise(nde_status status, const char *message)
{
    PyErr_Format(exception_type(status, message), "%s", message);
}

bool ndpy_add_errors(PyObject *module)
{
    PyObject *bases = PyTuple_Pack(2, PyExc_ValueError, PyExc_IndexError);
    axis_error =
        bases ? PyErr_NewExceptionWithDoc("ndengine.AxisError", "An axis is out of range.", bases, NULL) : NULL;
    Py_XDECREF(bases);
    return axis_error && PyModule_AddObjectRef(module, "AxisError", axis_error) == 0;
}
