/* Values from the host's memory and back, for _values.py.
 *
 * A buffer passes as (bytes, dtype), and a spec as (dtype, sample shape, device or None, read_only). */
#include "binding.h"

typedef struct parsed_spec {
    nde_value_spec spec;
    ndpy_shape shape;
} parsed_spec;

static int to_spec(PyObject *tuple, parsed_spec *parsed)
{
    nde_dtype dtype;
    PyObject *name;
    int read_only;
    ndpy_device device = {0};
    if (!PyArg_ParseTuple(tuple, "O&O&Op", ndpy_to_dtype, &dtype, ndpy_to_shape, &parsed->shape, &name, &read_only) ||
        (name != Py_None && !ndpy_to_device(name, &device)))
        return 0;
    parsed->spec = (nde_value_spec){
        sizeof(nde_value_spec), dtype, parsed->shape.extents, parsed->shape.ndim, device.type, device.id, read_only};
    return 1;
}

static int to_host_data(PyObject *tuple, nde_host_data *host)
{
    PyObject *bytes;
    if (!PyArg_ParseTuple(tuple, "SO&", &bytes, ndpy_to_dtype, &host->dtype))
        return 0;
    host->data = PyBytes_AsString(bytes);
    host->count = PyBytes_Size(bytes) / Py_MAX(nde_dtype_size(host->dtype), 1);
    return 1;
}

static PyObject *values_batch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    parsed_spec parsed;
    nde_host_data host;
    int is_one_hot;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O&p", to_spec, &parsed, to_host_data, &host, &is_one_hot) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *batch;
    NDPY_WITHOUT_GIL(batch = is_one_hot ? nde_batch_from_one_hot(call->scope, &parsed.spec, &host)
                                        : nde_batch_from_dense(call->scope, &parsed.spec, &host, 0, host.count));
    return ndpy_finish(call, batch);
}

/* The arguments (spec, buffers, start flags) of a batch of sequences. */
typedef struct host_sequences {
    parsed_spec parsed;
    nde_host_data *buffers;
    const bool *starts;
    Py_ssize_t count;
} host_sequences;

static ndpy_call *begin_with(PyObject *arguments, int buffers_a_sequence, host_sequences *host)
{
    PyObject *buffers, *flags;
    if (!PyArg_ParseTuple(arguments, "O&O!O", to_spec, &host->parsed, &PyTuple_Type, &buffers, &flags))
        return NULL;
    host->count = PyTuple_Size(buffers) / buffers_a_sequence;
    ndpy_call *call = ndpy_start_flags(flags, host->count, &host->starts) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    host->buffers = ndpy_scratch(call, PyTuple_Size(buffers), sizeof(nde_host_data));
    bool ok = host->buffers;
    for (Py_ssize_t i = 0; ok && i < PyTuple_Size(buffers); i++)
        ok = to_host_data(PyTuple_GetItem(buffers, i), &host->buffers[i]);
    if (!ok)
        ndpy_end(call);
    return ok ? call : NULL;
}

typedef nde_sequences *constructor(nde_scope *, const nde_value_spec *, const nde_host_data *, const bool *, int64_t);

static PyObject *construct(constructor *function, PyObject *arguments)
{
    host_sequences host;
    ndpy_call *call = begin_with(arguments, 1, &host);
    if (!call)
        return NULL;
    nde_sequences *batch;
    NDPY_WITHOUT_GIL(batch = function(call->scope, &host.parsed.spec, host.buffers, host.starts, host.count));
    return ndpy_finish_sequences(call, batch);
}

static PyObject *values_from_dense(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return construct(nde_sequences_from_dense, arguments);
}

static PyObject *values_from_one_hot(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return construct(nde_sequences_from_one_hot, arguments);
}

static PyObject *values_from_csc(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    host_sequences host;
    ndpy_call *call = begin_with(arguments, 3, &host);
    if (!call)
        return NULL;
    nde_host_sparse *sparse = ndpy_scratch(call, host.count, sizeof *sparse);
    for (Py_ssize_t i = 0; sparse && i < host.count; i++)
        sparse[i] = (nde_host_sparse){host.buffers[3 * i], host.buffers[3 * i + 1], host.buffers[3 * i + 2]};
    nde_sequences *batch = NULL;
    if (sparse)
        NDPY_WITHOUT_GIL(batch =
                             nde_sequences_from_csc(call->scope, &host.parsed.spec, sparse, host.starts, host.count));
    return ndpy_finish_sequences(call, batch);
}

static PyObject *values_for_input(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_graph *graph;
    const char *name;
    PyObject *rest;
    host_sequences host;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&yO", ndpy_to_graph, &graph, &name, &rest) ? begin_with(rest, 1, &host) : NULL;
    if (!call)
        return NULL;
    nde_sequences *batch;
    NDPY_WITHOUT_GIL(batch = nde_sequences_for_input(call->scope, graph, name, &host.parsed.spec, host.buffers,
                                                     host.starts, host.count));
    return ndpy_finish_sequences(call, batch);
}

/* An int64 for each line along the last axis, as bytes. */
static PyObject *values_read_one_hot(PyObject *Py_UNUSED(module), PyObject *array)
{
    nde_array *x;
    ndpy_call *call = ndpy_to_handle(array, &x) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_host_buffer out = {0};
    nde_status status;
    NDPY_WITHOUT_GIL(status = nde_read_one_hot(call->scope, x, &out));
    const Py_ssize_t width = sizeof(int64_t);
    PyObject *bytes =
        status == NDE_OK ? PyBytes_FromStringAndSize(NULL, Py_MIN(out.count, PY_SSIZE_T_MAX / width) * width) : NULL;
    if (bytes) {
        out = (nde_host_buffer){PyBytes_AsString(bytes), PyBytes_Size(bytes) / width, NDE_INT64, 0};
        NDPY_WITHOUT_GIL(nde_read_one_hot(call->scope, x, &out));
    }
    return ndpy_finish_with(call, bytes);
}

static PyObject *values_stored(PyObject *Py_UNUSED(module), PyObject *array)
{
    return ndpy_unary(nde_sparse_values, array);
}

bool ndpy_add_values(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"values_batch", values_batch, METH_VARARGS, NULL},
        {"values_from_dense", values_from_dense, METH_VARARGS, NULL},
        {"values_from_one_hot", values_from_one_hot, METH_VARARGS, NULL},
        {"values_from_csc", values_from_csc, METH_VARARGS, NULL},
        {"values_for_input", values_for_input, METH_VARARGS, NULL},
        {"values_read_one_hot", values_read_one_hot, METH_O, NULL},
        {"values_stored", values_stored, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
