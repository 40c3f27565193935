/* The process's group. A call whose argument is refused still takes part, so that the other ranks hear of it. */
#include "binding.h"

nde_group *_Atomic ndpy_group;

static PyObject *distributed_init(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_group *joined;
    NDPY_WITHOUT_GIL(joined = nde_distributed_init(call->scope));
    if (!ndpy_end(call))
        return NULL;
    ndpy_group = joined;
    return Py_BuildValue("(iii)", nde_group_rank(joined), nde_group_size(joined), nde_group_local_rank(joined));
}

typedef nde_array *collective_function(nde_scope *, nde_group *, nde_array *, int32_t);

/* Takes an array and an integer. One that is out of range, or is none, becomes -1, which no collective accepts. */
static PyObject *run(collective_function *collective, PyObject *arguments)
{
    PyObject *operand, *number = NULL;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O|O", &operand, &number) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *x, *result;
    int64_t setting = 0;
    if (!ndpy_operands(call, &operand, 1, &x))
        x = NULL;
    else if (number && (!ndpy_to_int64(number, &setting) || setting != (int32_t)setting))
        setting = -1;
    /* The wait for room in the queue may run signal handlers, which must not find an exception set. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    NDPY_WITHOUT_GIL(result = collective(call->scope, ndpy_group, x, (int32_t)setting));
    if (type)
        PyErr_Restore(type, value, traceback);
    return ndpy_finish(call, result);
}

static nde_array *gather(nde_scope *s, nde_group *g, nde_array *x, int32_t unused)
{
    (void)unused;
    return nde_all_gather(s, g, x);
}

static PyObject *all_reduce(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return run(nde_all_reduce, arguments);
}

static PyObject *broadcast(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return run(nde_broadcast, arguments);
}

static PyObject *all_gather(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return run(gather, arguments);
}

static PyObject *barrier(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(nde_barrier(call->scope, ndpy_group));
    return ndpy_finish_none(call);
}

static PyMethodDef helpers[] = {{"distributed_init", distributed_init, METH_NOARGS, NULL},
                                {"group_all_reduce", all_reduce, METH_VARARGS, NULL},
                                {"group_broadcast", broadcast, METH_VARARGS, NULL},
                                {"group_all_gather", all_gather, METH_VARARGS, NULL},
                                {"group_barrier", barrier, METH_NOARGS, NULL},
                                {0}};

bool ndpy_add_distributed(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
