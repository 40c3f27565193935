/* Waiting, devices and memory. */
#include "binding.h"

static PyObject *act_on(nde_status (*action)(nde_scope *, nde_array *), PyObject *array)
{
    nde_array *x;
    ndpy_call *call = ndpy_to_handle(array, &x) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(action(call->scope, x));
    return ndpy_finish_none(call);
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *array)
{
    return act_on(nde_start, array);
}

static PyObject *wait_for_array(PyObject *Py_UNUSED(module), PyObject *array)
{
    return act_on(nde_wait, array);
}

static PyObject *clear_failure(PyObject *Py_UNUSED(module), PyObject *array)
{
    return act_on(nde_clear_failure, array);
}

static PyObject *wait_all(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return ndpy_wait_all() ? Py_NewRef(Py_None) : NULL;
}

static PyObject *find_failure(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return ndpy_find_failure() ? Py_NewRef(Py_None) : NULL;
}

static PyObject *parse_device(PyObject *Py_UNUSED(module), PyObject *name)
{
    ndpy_device device;
    return ndpy_to_device(name, &device) ? ndpy_integers_tuple((const int64_t[]){device.type, device.id}, 2) : NULL;
}

static PyObject *count_gpus(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    int32_t count;
    NDPY_WITHOUT_GIL(count = nde_device_count(call->scope, NDE_CUDA));
    return ndpy_end(call) ? PyLong_FromLong(count) : NULL;
}

static PyObject *copy_to_device(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_array *x, *result;
    ndpy_device device;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O&", ndpy_to_handle, &x, ndpy_to_device, &device) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(result = nde_to_device(call->scope, x, device.type, device.id));
    return ndpy_finish(call, result);
}

static PyObject *memory_stats(PyObject *Py_UNUSED(module), PyObject *device)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    ndpy_forget_reusable();
    nde_memory_stats stats = {.size = sizeof stats};
    if (ndpy_use_device(call, device))
        nde_get_memory_stats(call->scope, &stats);
    const int64_t fields[] = {stats.live_bytes, stats.peak_live_bytes, stats.cached_bytes};
    return ndpy_end(call) ? ndpy_integers_tuple(fields, 3) : NULL;
}

static PyObject *act_on_device(nde_status (*action)(nde_scope *), PyObject *device)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    ndpy_forget_reusable();
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(action(call->scope));
    return ndpy_finish_none(call);
}

static PyObject *reset_peak_memory(PyObject *Py_UNUSED(module), PyObject *device)
{
    return act_on_device(nde_reset_peak_memory, device);
}

static PyObject *empty_cache(PyObject *Py_UNUSED(module), PyObject *device)
{
    return act_on_device(nde_empty_cache, device);
}

static PyMethodDef helpers[] = {
    {"parse_device", parse_device, METH_O, NULL},  {"find_failure", find_failure, METH_NOARGS, NULL},
    {"count_gpus", count_gpus, METH_NOARGS, NULL}, {"copy_to_device", copy_to_device, METH_VARARGS, NULL},
    {"memory_stats", memory_stats, METH_O, NULL},  {"reset_peak_memory", reset_peak_memory, METH_O, NULL},
    {"empty_cache", empty_cache, METH_O, NULL},    {0}};

static PyMethodDef functions[] = {
    {"start", start, METH_O, "start($module, x, /)\n--\n\nBegins computing x, and does not wait for it."},
    {"wait", wait_for_array, METH_O,
     "wait($module, x, /)\n--\n\nWaits for the reads and writes of x queued so far. Raises if x has failed."},
    {"wait_all", wait_all, METH_NOARGS,
     "wait_all($module, /)\n--\n\nWaits for all work queued so far.\n\n"
     "Raises a failure that nothing has reported yet, of this thread's work or of a thread that has ended."},
    {"clear_failure", clear_failure, METH_O,
     "clear_failure($module, x, /)\n--\n\nMakes x readable again after a write to it has failed."},
    {0}};

bool ndpy_add_engine(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0 && ndpy_publish(module, functions) &&
           PyModule_AddStringConstant(module, "VERSION", nde_version()) == 0 &&
           PyModule_AddIntConstant(module, "MAX_NDIM", NDE_MAX_NDIM) == 0;
}
