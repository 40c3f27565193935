/* The engine's trace. */
#include "binding.h"

static PyObject *act(nde_status (*action)(nde_scope *))
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(action(call->scope));
    return ndpy_finish_none(call);
}

static PyObject *trace_start(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return act(nde_trace_start);
}

static PyObject *trace_stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return act(nde_trace_stop);
}

static PyObject *trace_save(PyObject *Py_UNUSED(module), PyObject *name)
{
    PyObject *path = NULL;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    if (PyUnicode_FSConverter(name, &path) && ndpy_keep(call, path))
        NDPY_WITHOUT_GIL(nde_trace_save(call->scope, PyBytes_AsString(path)));
    return ndpy_finish_none(call);
}

static PyObject *trace_summary(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    char *text = NULL;
    int64_t capacity = 0, length;
    /* A trace that is running may grow between two calls. */
    while ((length = nde_trace_summary(call->scope, text, capacity)) >= capacity) {
        PyMem_Free(text);
        capacity = 2 * length + 1;
        text = PyMem_Malloc((size_t)capacity);
        if (!text) {
            PyErr_NoMemory();
            break;
        }
    }
    PyObject *summary = ndpy_end(call) ? PyUnicode_FromString(text) : NULL;
    PyMem_Free(text);
    return summary;
}

static PyMethodDef helpers[] = {{"trace_start", trace_start, METH_NOARGS, NULL},
                                {"trace_stop", trace_stop, METH_NOARGS, NULL},
                                {"trace_save", trace_save, METH_O, NULL},
                                {"trace_summary", trace_summary, METH_NOARGS, NULL},
                                {0}};

bool ndpy_add_trace(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
