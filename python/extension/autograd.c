/* Recording and backward passes. ndengine/autograd.py has the interface. */
#include "binding.h"

static PyObject *tape_error;

/* set_modes(recording, training) gives the earlier ones. None leaves one as it is. */
static PyObject *set_modes(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    const ndpy_modes earlier = ndpy_get_modes();
    int64_t recording = earlier.recording;
    if (!ndpy_check_count("set_modes", count, 2) ||
        (arguments[0] != Py_None && !ndpy_to_int64(arguments[0], &recording)))
        return NULL;
    const int training = arguments[1] == Py_None ? earlier.is_training : PyObject_IsTrue(arguments[1]);
    if (training < 0)
        return NULL;
    if (recording < NDE_NOT_RECORDING || recording > NDE_PAUSED)
        return PyErr_Format(PyExc_ValueError, "set_modes: %lld is not a mode", (long long)recording);
    PyObject *result = Py_BuildValue("(iO)", earlier.recording, earlier.is_training ? Py_True : Py_False);
    if (result)
        ndpy_set_modes((ndpy_modes){(nde_recording_mode)recording, training});
    return result;
}

/* attach_grad(x, flags) */
static PyObject *attach_grad(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_array *x;
    unsigned flags;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&I", ndpy_to_handle, &x, &flags) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_attach_grad(call->scope, x, flags);
    return ndpy_finish_none(call);
}

static PyObject *grad_of(PyObject *Py_UNUSED(module), PyObject *array)
{
    nde_array *x;
    ndpy_call *call = ndpy_to_handle(array, &x) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *gradient = nde_grad_of(call->scope, x);
    return gradient ? ndpy_finish(call, gradient) : ndpy_finish_none(call);
}

static int to_handle_or_null(PyObject *object, nde_array **handle)
{
    *handle = NULL;
    return object == Py_None || ndpy_to_handle(object, handle);
}

/* set_grad(x, gradient or None) */
static PyObject *set_grad(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_array *x, *gradient;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O&", ndpy_to_handle, &x, to_handle_or_null, &gradient) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_set_grad(call->scope, x, gradient);
    return ndpy_finish_none(call);
}

static PyObject *is_tracked(PyObject *Py_UNUSED(module), PyObject *array)
{
    nde_array *x;
    return ndpy_to_handle(array, &x) ? PyBool_FromLong(nde_is_tracked(x)) : NULL;
}

/* Of a tuple of Arrays and Nones, with room for `n_more`. */
static nde_array **handles_or_nulls(ndpy_call *call, PyObject *tuple, Py_ssize_t n_more)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count + n_more > INT32_MAX)
        PyErr_SetString(PyExc_ValueError, "too many arrays");
    nde_array **handles =
        PyErr_Occurred() ? NULL : (nde_array **)ndpy_scratch(call, count + n_more, sizeof(nde_array *));
    for (Py_ssize_t i = 0; handles && i < count; i++)
        if (!to_handle_or_null(PyTuple_GetItem(tuple, i), &handles[i]))
            return NULL;
    return handles;
}

static void raise_mistake(const ndpy_call *call)
{
    if (nde_scope_status(call->scope) == NDE_ERROR_ARGUMENT && !PyErr_Occurred())
        PyErr_Format(tape_error, "%s", nde_scope_message(call->scope));
}

/* go_back(heads, head_grads, variables, flags), with tuples. Without variables it fills the attached gradients. */
static PyObject *go_back(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *head_tuple, *grad_tuple, *variable_tuple;
    unsigned flags;
    if (!PyArg_ParseTuple(arguments, "O!O!OI", &PyTuple_Type, &head_tuple, &PyTuple_Type, &grad_tuple, &variable_tuple,
                          &flags))
        return NULL;
    const Py_ssize_t n_heads = PyTuple_Size(head_tuple);
    const Py_ssize_t n_variables = variable_tuple == Py_None ? 0 : PyTuple_Size(variable_tuple);
    if (PyTuple_Size(grad_tuple) != n_heads)
        return PyErr_Format(PyExc_ValueError, "there are %zd heads, but %zd gradients", n_heads,
                            PyTuple_Size(grad_tuple));
    ndpy_call *call = n_variables < 0 ? NULL : ndpy_begin();
    if (!call)
        return NULL;
    nde_array **heads = handles_or_nulls(call, head_tuple, 0);
    nde_array **head_grads = heads ? handles_or_nulls(call, grad_tuple, 0) : NULL;
    nde_array **variables =
        head_grads && variable_tuple != Py_None ? handles_or_nulls(call, variable_tuple, n_variables) : NULL;
    if (variables)
        NDPY_WITHOUT_GIL(nde_gradients(call->scope, heads, head_grads, (int32_t)n_heads, variables,
                                       (int32_t)n_variables, flags, variables + n_variables));
    else if (!PyErr_Occurred())
        NDPY_WITHOUT_GIL(nde_backward_from(call->scope, heads, head_grads, (int32_t)n_heads, flags));
    raise_mistake(call);
    return variables ? ndpy_finish_tuple(call, variables + n_variables, n_variables) : ndpy_finish_none(call);
}

/* ---- Custom gradients ---- */

typedef struct custom_context {
    PyObject *function;
    int32_t n_inputs, n_outputs, n_saved;
} custom_context;

static PyObject *tuple_of(nde_array *const *handles, int32_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *array = ndpy_wrap(handles[i]);
        if (!array || PyTuple_SetItem(tuple, i, array) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The scope takes the gradients, by way of views. */
static bool take_gradients(nde_scope *s, PyObject *tuple, int32_t count, nde_array **grads)
{
    for (int32_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        nde_array *gradient;
        if (!item || !to_handle_or_null(item, &gradient))
            return false;
        grads[i] = gradient ? nde_alias(s, gradient) : NULL;
    }
    return true;
}

/* This is the thread that called go_back, which raises any exception that is left set. */
static nde_status call_function(nde_scope *s, nde_array *const *upstreams, nde_array *const *saved, nde_array **grads,
                                void *context)
{
    const custom_context *custom = context;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *upstream_tuple = tuple_of(upstreams, custom->n_outputs);
    PyObject *saved_tuple = upstream_tuple ? tuple_of(saved, custom->n_saved) : NULL;
    PyObject *result = saved_tuple ? PyObject_CallFunctionObjArgs(custom->function, upstream_tuple, saved_tuple,
                                                                  nde_is_recording(s) ? Py_True : Py_False, NULL)
                                   : NULL;
    const bool ok = result && take_gradients(s, result, custom->n_inputs, grads);
    Py_XDECREF(result);
    Py_XDECREF(saved_tuple);
    Py_XDECREF(upstream_tuple);
    PyGILState_Release(state);
    return ok ? NDE_OK : NDE_ERROR_TASK;
}

static void release_function(void *context)
{
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(((custom_context *)context)->function);
        PyGILState_Release(state);
    }
    free(context);
}

/* custom_gradient(inputs, outputs, saved, function), where function(upstreams, saved, is_recording) gives a tuple. */
static PyObject *custom_gradient(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *tuples[3], *function;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O", &PyTuple_Type, &tuples[0], &PyTuple_Type, &tuples[1], &PyTuple_Type,
                          &tuples[2], &function))
        return NULL;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array **inputs = handles_or_nulls(call, tuples[0], 0);
    nde_array **outputs = inputs ? handles_or_nulls(call, tuples[1], PyTuple_Size(tuples[1])) : NULL;
    nde_array **saved = outputs ? handles_or_nulls(call, tuples[2], 0) : NULL;
    custom_context *context = saved ? malloc(sizeof *context) : NULL;
    if (!context)
        return ndpy_finish_with(call, saved ? PyErr_NoMemory() : NULL);
    *context = (custom_context){Py_NewRef(function), (int32_t)PyTuple_Size(tuples[0]), (int32_t)PyTuple_Size(tuples[1]),
                                (int32_t)PyTuple_Size(tuples[2])};
    const nde_custom_call custom = {.inputs = inputs,
                                    .n_inputs = context->n_inputs,
                                    .outputs = outputs,
                                    .n_outputs = context->n_outputs,
                                    .saved = saved,
                                    .n_saved = context->n_saved,
                                    .backward = call_function,
                                    .release = release_function,
                                    .context = context};
    NDPY_WITHOUT_GIL(nde_custom_gradient(call->scope, &custom, outputs + custom.n_outputs));
    return ndpy_finish_tuple(call, outputs + custom.n_outputs, custom.n_outputs);
}

static PyMethodDef helpers[] = {{"set_modes", NDPY_METHOD(set_modes), METH_FASTCALL, NULL},
                                {"attach_grad", attach_grad, METH_VARARGS, NULL},
                                {"grad_of", grad_of, METH_O, NULL},
                                {"set_grad", set_grad, METH_VARARGS, NULL},
                                {"is_tracked", is_tracked, METH_O, NULL},
                                {"go_back", go_back, METH_VARARGS, NULL},
                                {"custom_gradient", custom_gradient, METH_VARARGS, NULL},
                                {0}};

bool ndpy_add_autograd(PyObject *module)
{
    PyObject *bases = PyTuple_Pack(2, PyExc_RuntimeError, PyExc_ValueError);
    tape_error = bases ? PyErr_NewExceptionWithDoc("ndengine.autograd.TapeError",
                                                   "There is no tape to go back through.", bases, NULL)
                       : NULL;
    Py_XDECREF(bases);
    return tape_error && PyModule_AddObjectRef(module, "TapeError", tape_error) == 0 &&
           PyModule_AddFunctions(module, helpers) == 0;
}
