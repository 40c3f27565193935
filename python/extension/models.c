/* Models, for _models.py. Names pass as bytes, in the library's spelling. */
#include "binding.h"

static const char CAPSULE_NAME[] = "ndengine.model";

static void release_model(PyObject *capsule)
{
    nde_model_release(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *finish_model(ndpy_call *call, nde_model *model)
{
    PyObject *capsule = model ? PyCapsule_New(model, CAPSULE_NAME, release_model) : NULL;
    if (capsule)
        nde_model_retain(model);
    return ndpy_finish_with(call, capsule);
}

static int to_model(PyObject *capsule, nde_model **model)
{
    *model = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return *model != NULL;
}

const char **ndpy_names(ndpy_call *call, PyObject *tuple)
{
    const char **names = (const char **)ndpy_scratch(call, PyTuple_Size(tuple), sizeof(char *));
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(tuple); i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&names[i], NULL) != 0)
            return NULL;
    return names;
}

static bool prepare(ndpy_call *call, PyObject *device, PyObject *disabled_passes, nde_model_options *options)
{
    options->n_disabled_passes = (int32_t)PyTuple_Size(disabled_passes);
    options->disabled_passes = ndpy_names(call, disabled_passes);
    return options->disabled_passes && ndpy_use_device(call, device);
}

static PyObject *model_load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model_options options = NDE_MODEL_OPTIONS_INIT;
    const char *path;
    Py_buffer contents, params;
    PyObject *device, *disabled_passes;
    if (!PyArg_ParseTuple(arguments, "O&z*O&z*O&OO!", ndpy_to_optional_string, &path, &contents,
                          ndpy_to_optional_string, &options.params_path, &params, ndpy_to_optional_string,
                          &options.weights_folder, &device, &PyTuple_Type, &disabled_passes))
        return NULL;
    options.params = params.buf;
    options.params_size = (size_t)params.len;
    ndpy_call *call = ndpy_begin();
    nde_model *model = NULL;
    if (call && prepare(call, device, disabled_passes, &options))
        NDPY_WITHOUT_GIL(model =
                             path ? nde_model_load(call->scope, path, &options)
                                  : nde_model_from_memory(call->scope, contents.buf, (size_t)contents.len, &options));
    PyObject *result = call ? finish_model(call, model) : NULL;
    PyBuffer_Release(&contents);
    PyBuffer_Release(&params);
    return result;
}

static PyObject *model_from_graph(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model_options options = NDE_MODEL_OPTIONS_INIT;
    nde_graph *graph;
    PyObject *device, *disabled_passes;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&OO!", ndpy_to_graph, &graph, &device, &PyTuple_Type, &disabled_passes)
            ? ndpy_begin()
            : NULL;
    if (!call)
        return NULL;
    nde_model *model = NULL;
    if (prepare(call, device, disabled_passes, &options))
        NDPY_WITHOUT_GIL(model = nde_model_from_graph(call->scope, graph, &options));
    return finish_model(call, model);
}

static PyObject *model_with_outputs(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model *model, *derived = NULL;
    PyObject *tuple;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!", to_model, &model, &PyTuple_Type, &tuple) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const char **names = ndpy_names(call, tuple);
    const int32_t count = (int32_t)PyTuple_Size(tuple);
    if (names)
        NDPY_WITHOUT_GIL(derived = nde_model_with_outputs(call->scope, model, names, count));
    return finish_model(call, derived);
}

static PyObject *model_with_parameters(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model *model, *derived = NULL;
    PyObject *keys, *tuple;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!O!", to_model, &model, &PyTuple_Type, &keys, &PyTuple_Type, &tuple)
            ? ndpy_begin()
            : NULL;
    if (!call)
        return NULL;
    const int32_t count = (int32_t)PyTuple_Size(tuple);
    const char **names =
        ndpy_check_count("model_with_parameters", PyTuple_Size(keys), count) ? ndpy_names(call, keys) : NULL;
    nde_array **arrays = names ? ndpy_handles(call, tuple, 0) : NULL;
    if (arrays)
        NDPY_WITHOUT_GIL(derived = nde_model_with_parameters(call->scope, model, names, arrays, count));
    return finish_model(call, derived);
}

static PyObject *model_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model_save_options options = NDE_MODEL_SAVE_OPTIONS_INIT;
    nde_model *model;
    const char *path;
    int is_external;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&yp", to_model, &model, &path, &is_external) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    options.external_weights = is_external;
    NDPY_WITHOUT_GIL(nde_model_save(call->scope, model, path, &options));
    return ndpy_finish_none(call);
}

static PyObject *model_run(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model *model;
    PyObject *keys, *arrays;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!O!", to_model, &model, &PyTuple_Type, &keys, &PyTuple_Type, &arrays)
            ? ndpy_begin()
            : NULL;
    if (!call)
        return NULL;
    const int32_t count = (int32_t)PyTuple_Size(arrays), n_outputs = nde_model_output_count(model);
    const char **names = ndpy_check_count("model_run", PyTuple_Size(keys), count) ? ndpy_names(call, keys) : NULL;
    nde_array **values = names ? ndpy_handles(call, arrays, n_outputs) : NULL;
    if (!values)
        return ndpy_finish_none(call);
    NDPY_WITHOUT_GIL(nde_model_run(call->scope, model, names, values, count, values + count, n_outputs));
    return ndpy_finish_tuple(call, values + count, n_outputs);
}

static PyObject *model_parameter(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_model *model;
    const char *name;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&y", to_model, &model, &name) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *array;
    NDPY_WITHOUT_GIL(array = nde_model_parameter(call->scope, model, name));
    return ndpy_finish(call, array);
}

/* Another thread may change the text between the two calls. */
static PyObject *model_describe(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_model *model;
    ndpy_call *call = to_model(capsule, &model) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    char *text;
    int64_t length = 0, capacity;
    do {
        text = ndpy_scratch(call, capacity = length + 1, 1);
        if (text)
            NDPY_WITHOUT_GIL(length = nde_model_describe(call->scope, model, text, capacity));
    } while (text && length >= capacity);
    return ndpy_finish_with(call, text && length >= 0 ? PyBytes_FromStringAndSize(text, length) : NULL);
}

static PyObject *tuple_of(const void *owner, int32_t count, PyObject *(*item_at)(const void *, int32_t))
{
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *item = item_at(owner, i);
        if (item)
            PyTuple_SetItem(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *extent_at(const void *tensor, int32_t axis)
{
    const nde_model_tensor_info *info = tensor;
    return info->shape[axis] == NDE_OPEN ? Py_BuildValue("y", info->extent_names[axis])
                                         : PyLong_FromLongLong(info->shape[axis]);
}

static PyObject *describe_tensor(const nde_model_tensor_info *info)
{
    return Py_BuildValue("yNN", info->name,
                         info->dtype == NDE_DEFAULT_DTYPE ? Py_NewRef(Py_None) : ndpy_dtype_object(info->dtype),
                         info->ndim < 0 ? Py_NewRef(Py_None) : tuple_of(info, info->ndim, extent_at));
}

static PyObject *input_at(const void *model, int32_t position)
{
    return describe_tensor(nde_model_input(model, position));
}

static PyObject *output_at(const void *model, int32_t position)
{
    return describe_tensor(nde_model_output(model, position));
}

static PyObject *parameter_at(const void *model, int32_t position)
{
    return describe_tensor(nde_model_parameter_at(model, position));
}

static PyObject *output_name_at(const void *node, int32_t position)
{
    return PyBytes_FromString(((const nde_model_node_info *)node)->output_names[position]);
}

static PyObject *node_at(const void *model, int32_t position)
{
    const nde_model_node_info *node = nde_model_node_at(model, position);
    return Py_BuildValue("yyN", node->name, node->operator_name, tuple_of(node, node->n_outputs, output_name_at));
}

static PyObject *model_tensors(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_model *model;
    if (!to_model(capsule, &model))
        return NULL;
    return Py_BuildValue("NNN", tuple_of(model, nde_model_input_count(model), input_at),
                         tuple_of(model, nde_model_output_count(model), output_at),
                         tuple_of(model, nde_model_parameter_count(model), parameter_at));
}

static PyObject *model_nodes(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_model *model;
    return to_model(capsule, &model) ? tuple_of(model, nde_model_node_count(model), node_at) : NULL;
}

static PyObject *is_trainable_at(const void *model, int32_t position)
{
    return PyBool_FromLong(nde_model_is_trainable(model, position));
}

static PyObject *model_trainable(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_model *model;
    return to_model(capsule, &model) ? tuple_of(model, nde_model_parameter_count(model), is_trainable_at) : NULL;
}

static PyObject *pass_at(const void *Py_UNUSED(nothing), int32_t position)
{
    return PyUnicode_FromString(nde_model_pass_name(position));
}

static PyObject *model_passes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    int32_t count = 0;
    while (nde_model_pass_name(count))
        count++;
    return tuple_of(NULL, count, pass_at);
}

bool ndpy_add_models(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"model_load", model_load, METH_VARARGS, NULL},
        {"model_from_graph", model_from_graph, METH_VARARGS, NULL},
        {"model_with_outputs", model_with_outputs, METH_VARARGS, NULL},
        {"model_with_parameters", model_with_parameters, METH_VARARGS, NULL},
        {"model_save", model_save, METH_VARARGS, NULL},
        {"model_trainable", model_trainable, METH_O, NULL},
        {"model_run", model_run, METH_VARARGS, NULL},
        {"model_parameter", model_parameter, METH_VARARGS, NULL},
        {"model_describe", model_describe, METH_O, NULL},
        {"model_tensors", model_tensors, METH_O, NULL},
        {"model_nodes", model_nodes, METH_O, NULL},
        {"model_passes", model_passes, METH_NOARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
