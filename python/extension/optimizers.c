/* Optimisers, for optim.py, which lets one thread at a time use each. */
#include "binding.h"

static const char CAPSULE_NAME[] = "ndengine.optimizer";

static void release_optimizer(PyObject *capsule)
{
    nde_optimizer_release(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static int to_optimizer(PyObject *capsule, nde_optimizer **optimizer)
{
    *optimizer = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return *optimizer != NULL;
}

static PyObject *optimizer_create(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *known[] = {"",    "",         "",          "lr",       "weight_decay", "max_norm",  "beta1", "beta2",
                            "eps", "momentum", "dampening", "nesterov", "lazy_update",  "has_group", NULL};
    nde_optimizer_options o = NDE_OPTIMIZER_OPTIONS_INIT;
    const char *method;
    PyObject *arrays, *names;
    int nesterov = 0, lazy_update = 0, has_group = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sO!O!|$ddddddddppp", known, &method, &PyTuple_Type, &arrays,
                                     &PyTuple_Type, &names, &o.lr, &o.weight_decay, &o.max_norm, &o.beta1, &o.beta2,
                                     &o.eps, &o.momentum, &o.dampening, &nesterov, &lazy_update, &has_group))
        return NULL;
    o.group = has_group ? ndpy_group : NULL;
    o.nesterov = nesterov;
    o.lazy_update = lazy_update;
    const int32_t count = (int32_t)PyTuple_Size(arrays);
    ndpy_call *call = ndpy_check_count("optimizer_create", PyTuple_Size(names), count) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    o.names = ndpy_names(call, names);
    nde_array **parameters = o.names ? ndpy_handles(call, arrays, 0) : NULL;
    nde_optimizer *optimizer = NULL;
    if (parameters)
        NDPY_WITHOUT_GIL(optimizer = (strcmp(method, "SGD") == 0    ? nde_sgd
                                      : strcmp(method, "Adam") == 0 ? nde_adam
                                                                    : nde_adamw)(call->scope, parameters, count, &o));
    PyObject *capsule = optimizer ? PyCapsule_New(optimizer, CAPSULE_NAME, release_optimizer) : NULL;
    if (capsule)
        nde_optimizer_retain(optimizer);
    return ndpy_finish_with(call, capsule);
}

static PyObject *act_on(PyObject *capsule, nde_status (*act)(nde_scope *, nde_optimizer *))
{
    nde_optimizer *optimizer;
    ndpy_call *call = to_optimizer(capsule, &optimizer) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(act(call->scope, optimizer));
    return ndpy_finish_none(call);
}

static PyObject *optimizer_step(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return act_on(capsule, nde_optimizer_step);
}

static PyObject *optimizer_zero_grad(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return act_on(capsule, nde_optimizer_zero_grad);
}

static PyObject *optimizer_step_with(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_optimizer *optimizer;
    PyObject *tuple;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!", to_optimizer, &optimizer, &PyTuple_Type, &tuple) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const int32_t count = (int32_t)PyTuple_Size(tuple);
    nde_array **gradients = (nde_array **)ndpy_scratch(call, count, sizeof(nde_array *));
    bool ok = gradients != NULL;
    for (int32_t i = 0; ok && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        gradients[i] = NULL;
        ok = item == Py_None || ndpy_to_handle(item, &gradients[i]);
    }
    if (ok)
        NDPY_WITHOUT_GIL(nde_optimizer_step_with(call->scope, optimizer, gradients, count));
    return ndpy_finish_none(call);
}

static PyObject *optimizer_set_lr(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_optimizer *optimizer;
    double lr;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&d", to_optimizer, &optimizer, &lr) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_optimizer_set_lr(call->scope, optimizer, lr);
    return ndpy_finish_none(call);
}

static PyObject *optimizer_set_scales(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_optimizer *optimizer;
    int position;
    double lr, weight_decay;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&idd", to_optimizer, &optimizer, &position, &lr, &weight_decay)
                          ? ndpy_begin()
                          : NULL;
    if (!call)
        return NULL;
    nde_optimizer_set_scales(call->scope, optimizer, position, lr, weight_decay);
    return ndpy_finish_none(call);
}

static PyObject *optimizer_facts(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_optimizer *optimizer;
    return to_optimizer(capsule, &optimizer)
               ? Py_BuildValue("dLd", nde_optimizer_lr(optimizer), (long long)nde_optimizer_step_count(optimizer),
                               nde_optimizer_gradient_norm(optimizer))
               : NULL;
}

static PyObject *with_file(PyObject *arguments, nde_status (*act)(nde_scope *, nde_optimizer *, const char *))
{
    nde_optimizer *optimizer;
    const char *path;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&y", to_optimizer, &optimizer, &path) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(act(call->scope, optimizer, path));
    return ndpy_finish_none(call);
}

static PyObject *optimizer_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return with_file(arguments, nde_optimizer_save);
}

static PyObject *optimizer_load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return with_file(arguments, nde_optimizer_load);
}

bool ndpy_add_optimizers(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"optimizer_create", NDPY_METHOD(optimizer_create), METH_VARARGS | METH_KEYWORDS, NULL},
        {"optimizer_step", optimizer_step, METH_O, NULL},
        {"optimizer_step_with", optimizer_step_with, METH_VARARGS, NULL},
        {"optimizer_zero_grad", optimizer_zero_grad, METH_O, NULL},
        {"optimizer_set_lr", optimizer_set_lr, METH_VARARGS, NULL},
        {"optimizer_set_scales", optimizer_set_scales, METH_VARARGS, NULL},
        {"optimizer_facts", optimizer_facts, METH_O, NULL},
        {"optimizer_save", optimizer_save, METH_VARARGS, NULL},
        {"optimizer_load", optimizer_load, METH_VARARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
