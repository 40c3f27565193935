/* Symbols and their gradients, for _symbols.py. Names pass as bytes, in the library's spelling. */
#include "extents.h"

static PyObject *symbol_input(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    nde_dtype dtype;
    ndpy_shape shape;
    int sparse;
    if (!PyArg_ParseTuple(arguments, "yO&O&p", &name, ndpy_to_shape, &shape, ndpy_to_dtype, &dtype, &sparse))
        return NULL;
    ndpy_call *call = ndpy_begin();
    return call ? ndpy_finish(call, (sparse ? nde_sparse_input : nde_input)(call->scope, name, dtype, shape.extents,
                                                                            shape.ndim))
                : NULL;
}

static PyObject *give_name(nde_array *(*function)(nde_scope *, const char *, nde_array *), PyObject *arguments)
{
    const char *name;
    nde_array *x;
    ndpy_call *call = PyArg_ParseTuple(arguments, "yO&", &name, ndpy_to_handle, &x) ? ndpy_begin() : NULL;
    return call ? ndpy_finish(call, function(call->scope, name, x)) : NULL;
}

static PyObject *symbol_parameter(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return give_name(nde_parameter, arguments);
}

static PyObject *symbol_constant(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return give_name(nde_constant, arguments);
}

static PyObject *symbol_named(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return give_name(nde_named, arguments);
}

/* The kind, the name, and the operator's name or None. */
static PyObject *symbol_describe(PyObject *Py_UNUSED(module), PyObject *symbol)
{
    static const char *const kinds[] = {[NDE_NODE_INPUT] = "input",
                                        [NDE_NODE_PARAMETER] = "parameter",
                                        [NDE_NODE_CONSTANT] = "constant",
                                        [NDE_NODE_OPERATOR] = "operator"};
    nde_array *x;
    if (!ndpy_to_handle(symbol, &x))
        return NULL;
    if (!nde_is_symbol(x))
        return PyErr_Format(PyExc_TypeError, "expected a symbol, not an array");
    return Py_BuildValue("syz", kinds[nde_node_kind_of(x)], nde_node_name(x), nde_operator_name(nde_node_operator(x)));
}

static PyObject *symbol_grad(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_array *loss;
    PyObject *symbols;
    ndpy_call *call =
        PyArg_ParseTuple(arguments, "O&O!", ndpy_to_handle, &loss, &PyTuple_Type, &symbols) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    const Py_ssize_t count = PyTuple_Size(symbols);
    nde_array **handles = ndpy_handles(call, symbols, 0);
    nde_array **grads = handles ? (nde_array **)ndpy_scratch(call, count, sizeof(nde_array *)) : NULL;
    if (grads)
        NDPY_WITHOUT_GIL(nde_grad(call->scope, loss, handles, (int32_t)count, grads));
    return ndpy_finish_tuple(call, grads, count);
}

static PyObject *symbol_value(PyObject *Py_UNUSED(module), PyObject *symbol)
{
    return ndpy_unary(nde_value, symbol);
}

bool ndpy_add_symbols(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"symbol_input", symbol_input, METH_VARARGS, NULL},
        {"symbol_parameter", symbol_parameter, METH_VARARGS, NULL},
        {"symbol_constant", symbol_constant, METH_VARARGS, NULL},
        {"symbol_named", symbol_named, METH_VARARGS, NULL},
        {"symbol_describe", symbol_describe, METH_O, NULL},
        {"symbol_grad", symbol_grad, METH_VARARGS, NULL},
        {"symbol_value", symbol_value, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0 && ndpy_add_extents(module);
}
