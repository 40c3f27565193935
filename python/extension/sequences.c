/* Batches of sequences and their operators, for _sequences.py. */
#include "binding.h"

static PyObject *sequences_create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_array *steps;
    const char *lengths;
    Py_ssize_t size;
    PyObject *flags;
    const bool *starts;
    if (!PyArg_ParseTuple(arguments, "O&y#O", ndpy_to_handle, &steps, &lengths, &size, &flags))
        return NULL;
    const Py_ssize_t count = size / (Py_ssize_t)sizeof(int64_t);
    ndpy_call *call = ndpy_start_flags(flags, count, &starts) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_sequences *batch;
    NDPY_WITHOUT_GIL(batch = nde_sequences_create(call->scope, steps, (const int64_t *)lengths, starts, count));
    return ndpy_finish_sequences(call, batch);
}

/* The steps may be padded. */
static PyObject *sequences_from_arrays(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *objects[3];
    int is_padded;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "OOOp", &objects[0], &objects[1], &objects[2], &is_padded) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *x[3];
    nde_sequences *batch = NULL;
    if (ndpy_operands(call, objects, 3, x))
        NDPY_WITHOUT_GIL(
            batch = (is_padded ? nde_sequences_unpad : nde_sequences_from_arrays)(call->scope, x[0], x[1], x[2]));
    return ndpy_finish_sequences(call, batch);
}

static PyObject *sequences_input(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    nde_dtype dtype;
    ndpy_shape shape;
    int sparse;
    if (!PyArg_ParseTuple(arguments, "yO&O&p", &name, ndpy_to_shape, &shape, ndpy_to_dtype, &dtype, &sparse))
        return NULL;
    ndpy_call *call = ndpy_begin();
    return call ? ndpy_finish_sequences(
                      call, nde_sequences_input(call->scope, name, dtype, shape.extents, shape.ndim, sparse))
                : NULL;
}

/* For the arguments (batch, operand, ...). The first handle is the steps', so that lists go to their device. */
static ndpy_call *begin_on(PyObject *arguments, nde_sequences **batch, nde_array **handles, Py_ssize_t n_operands)
{
    enum { MOST_OPERANDS = 2 };
    ndpy_call *call = ndpy_check_count("sequences", PyTuple_Size(arguments), 1 + n_operands) &&
                              ndpy_to_sequences(PyTuple_GetItem(arguments, 0), batch)
                          ? ndpy_begin()
                          : NULL;
    if (!call || n_operands == 0)
        return call;
    nde_array *steps = nde_sequences_steps(call->scope, *batch);
    PyObject *objects[1 + MOST_OPERANDS] = {steps ? ndpy_wrap(steps) : NULL};
    for (Py_ssize_t i = 1; i <= n_operands; i++)
        objects[i] = PyTuple_GetItem(arguments, i);
    if (ndpy_keep(call, objects[0]) && ndpy_operands(call, objects, 1 + n_operands, handles))
        return call;
    ndpy_end(call);
    return NULL;
}

static PyObject *give_array(nde_array *(*function)(nde_scope *, nde_sequences *), PyObject *capsule)
{
    nde_sequences *batch;
    ndpy_call *call = ndpy_to_sequences(capsule, &batch) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *result;
    NDPY_WITHOUT_GIL(result = function(call->scope, batch));
    return ndpy_finish(call, result);
}

#define GIVING_ARRAYS(X) X(steps) X(lengths) X(starts) X(sum) X(mean) X(max) X(first) X(last)

#define DEFINE_GIVING_ARRAY(name)                                                                                      \
    static PyObject *sequences_##name(PyObject *Py_UNUSED(module), PyObject *capsule)                                  \
    {                                                                                                                  \
        return give_array(nde_sequences_##name, capsule);                                                              \
    }

GIVING_ARRAYS(DEFINE_GIVING_ARRAY)

static PyObject *give_batch(nde_sequences *(*function)(nde_scope *, nde_sequences *, nde_array *), PyObject *arguments)
{
    nde_sequences *batch;
    nde_array *x[2];
    ndpy_call *call = begin_on(arguments, &batch, x, 1);
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(batch = function(call->scope, batch, x[1]));
    return ndpy_finish_sequences(call, batch);
}

static PyObject *sequences_with_steps(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return give_batch(nde_sequences_with_steps, arguments);
}

static PyObject *sequences_shift_back(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return give_batch(nde_sequences_shift_back, arguments);
}

static PyObject *sequences_shift(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_sequences *batch;
    nde_array *x[3], *state;
    ndpy_call *call = begin_on(arguments, &batch, x, 2);
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(batch = nde_sequences_shift(call->scope, batch, x[1], x[2], &state));
    PyObject *array = batch ? ndpy_wrap(state) : NULL, *capsule = ndpy_finish_sequences(call, array ? batch : NULL);
    return Py_BuildValue("NN", capsule, array);
}

static PyObject *sequences_pad(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_sequences *batch;
    nde_array *results[2];
    ndpy_call *call = begin_on(arguments, &batch, NULL, 0);
    if (!call)
        return NULL;
    NDPY_WITHOUT_GIL(results[0] = nde_sequences_pad(call->scope, batch, &results[1]));
    return ndpy_finish_tuple(call, results, 2);
}

#define LIST_GIVING_ARRAY(name) {"sequences_" #name, sequences_##name, METH_O, NULL},

bool ndpy_add_sequences(PyObject *module)
{
    static PyMethodDef functions[] = {{"sequences_create", sequences_create, METH_VARARGS, NULL},
                                      {"sequences_from_arrays", sequences_from_arrays, METH_VARARGS, NULL},
                                      {"sequences_input", sequences_input, METH_VARARGS, NULL},
                                      {"sequences_with_steps", sequences_with_steps, METH_VARARGS, NULL},
                                      {"sequences_shift", sequences_shift, METH_VARARGS, NULL},
                                      {"sequences_shift_back", sequences_shift_back, METH_VARARGS, NULL},
                                      {"sequences_pad", sequences_pad, METH_VARARGS, NULL},
                                      GIVING_ARRAYS(LIST_GIVING_ARRAY){0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
