/* Graphs, for _graphs.py. */
#include "binding.h"

static PyObject *graph_create(PyObject *Py_UNUSED(module), PyObject *outputs)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array **handles = ndpy_handles(call, outputs, 0);
    nde_graph *graph = NULL;
    if (handles)
        NDPY_WITHOUT_GIL(graph = nde_graph_create(call->scope, handles, (int32_t)PyTuple_Size(outputs)));
    return ndpy_finish_graph(call, graph);
}

static PyObject *list_symbols(PyObject *capsule, bool only_outputs)
{
    nde_graph *graph;
    ndpy_call *call = ndpy_to_graph(capsule, &graph) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const int64_t count = only_outputs ? nde_graph_output_count(graph) : nde_graph_node_count(graph);
    nde_array **symbols = (nde_array **)ndpy_scratch(call, count, sizeof(nde_array *));
    for (int64_t i = 0; symbols && i < count; i++)
        symbols[i] =
            only_outputs ? nde_graph_output(call->scope, graph, (int32_t)i) : nde_graph_node(call->scope, graph, i);
    return ndpy_finish_tuple(call, symbols, count);
}

static PyObject *graph_nodes(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return list_symbols(capsule, false);
}

static PyObject *graph_outputs(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return list_symbols(capsule, true);
}

static PyObject *graph_find(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_graph *graph;
    const char *name;
    int only_inputs;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&yp", ndpy_to_graph, &graph, &name, &only_inputs) ? ndpy_begin() : NULL;
    return call ? ndpy_finish(call, (only_inputs ? nde_graph_find_input : nde_graph_find)(call->scope, graph, name))
                : NULL;
}

static PyObject *graph_find_all(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_graph *graph;
    const char *name;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&y", ndpy_to_graph, &graph, &name) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const int64_t count = nde_graph_find_all(call->scope, graph, name, NULL, 0);
    nde_array **found = count > 0 ? (nde_array **)ndpy_scratch(call, count, sizeof(nde_array *)) : NULL;
    if (found)
        nde_graph_find_all(call->scope, graph, name, found, count);
    return ndpy_finish_tuple(call, found, count);
}

/* Gives inputs and their values in turn, as graph_run takes them. */
static PyObject *graph_bind(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_graph *graph;
    const char *name;
    nde_sequences *batch;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&yO&", ndpy_to_graph, &graph, &name, ndpy_to_sequences, &batch)
                          ? ndpy_begin()
                          : NULL;
    if (!call)
        return NULL;
    nde_array *inputs[NDE_SEQUENCE_INPUTS], *values[NDE_SEQUENCE_INPUTS], *pairs[2 * NDE_SEQUENCE_INPUTS];
    const Py_ssize_t count = nde_sequences_bind(call->scope, graph, name, batch, inputs, values);
    for (Py_ssize_t i = 0; i < count; i++) {
        pairs[2 * i] = inputs[i];
        pairs[2 * i + 1] = values[i];
    }
    return ndpy_finish_tuple(call, pairs, 2 * count);
}

static PyObject *graph_run(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_graph *graph;
    PyObject *pairs;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!", ndpy_to_graph, &graph, &PyTuple_Type, &pairs) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const Py_ssize_t count = PyTuple_Size(pairs) / 2, n_outputs = nde_graph_output_count(graph);
    nde_array **inputs = ndpy_handles(call, pairs, count + n_outputs);
    if (!inputs)
        return ndpy_finish_none(call);
    nde_array **values = inputs + 2 * count, **outputs = values + count;
    for (Py_ssize_t i = 0; i < count; i++) {
        values[i] = inputs[2 * i + 1];
        inputs[i] = inputs[2 * i];
    }
    NDPY_WITHOUT_GIL(nde_graph_run(call->scope, graph, inputs, values, (int32_t)count, outputs, (int32_t)n_outputs));
    return ndpy_finish_tuple(call, outputs, n_outputs);
}

static PyObject *graph_to_dot(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_graph *graph;
    ndpy_call *call = ndpy_to_graph(capsule, &graph) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    int64_t length;
    NDPY_WITHOUT_GIL(length = nde_graph_to_dot(call->scope, graph, NULL, 0));
    PyObject *text = length >= 0 ? PyBytes_FromStringAndSize(NULL, length) : NULL;
    if (text)
        NDPY_WITHOUT_GIL(nde_graph_to_dot(call->scope, graph, PyBytes_AsString(text), length + 1));
    return ndpy_finish_with(call, text);
}

bool ndpy_add_graphs(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"graph_create", graph_create, METH_O, NULL},
        {"graph_nodes", graph_nodes, METH_O, NULL},
        {"graph_outputs", graph_outputs, METH_O, NULL},
        {"graph_find", graph_find, METH_VARARGS, NULL},
        {"graph_find_all", graph_find_all, METH_VARARGS, NULL},
        {"graph_bind", graph_bind, METH_VARARGS, NULL},
        {"graph_run", graph_run, METH_VARARGS, NULL},
        {"graph_to_dot", graph_to_dot, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
