/* Every operator in the library's listing as a callable: ops.sum(x, axes=0, keepdims=True).
 *
 * Inputs are positional and attributes are keywords. `device` says where an operator without inputs works.
 */
#include "attributes.h"
#include "extents.h"

enum { FEW_HANDLES = 2 * NDE_MAX_NDIM };

/* Each is a built-in function, whose self is a capsule. */
static const nde_operator *operator_of(PyObject *self)
{
    return PyCapsule_GetPointer(self, NULL);
}

/* An operator with any number of outputs has one for each input, each axis, or each position on its axis. */
static int64_t most_outputs(const nde_operator *op, PyObject *const *inputs, Py_ssize_t n_inputs,
                            const ndpy_attributes *attributes)
{
    if (nde_operator_output_count(op) != NDE_ANY_NUMBER)
        return nde_operator_output_count(op);
    int64_t most = Py_MAX(n_inputs, NDE_MAX_NDIM);
    const nde_attribute *axis = ndpy_attribute_named(attributes, op, "axis");
    int32_t ndim = n_inputs > 0 && ndpy_is_array(inputs[0]) ? nde_ndim(ndpy_handle(inputs[0])) : 0;
    if (!axis || axis->integer < -ndim || axis->integer >= ndim)
        return most;
    return Py_MAX(most, nde_shape(ndpy_handle(inputs[0]))[(axis->integer + ndim) % ndim]);
}

/* `handles` has room for the inputs and then the outputs. */
static PyObject *run(ndpy_call *call, const nde_operator *op, PyObject *const *inputs, int32_t n_inputs,
                     const ndpy_attributes *attributes, nde_array **handles, int32_t capacity)
{
    nde_array **outputs = handles + n_inputs;
    int32_t count = -1;
    if (ndpy_use_device(call, attributes->device) && ndpy_unrelated_operands(call, inputs, n_inputs, handles))
        NDPY_WITHOUT_GIL(count = nde_invoke_operator(call->scope, op, handles, n_inputs, attributes->items,
                                                     attributes->count, outputs, capacity));
    if (count < 0 || nde_operator_output_count(op) == 0)
        return ndpy_finish_none(call);
    return nde_operator_output_count(op) == 1 ? ndpy_finish(call, outputs[0]) : ndpy_finish_tuple(call, outputs, count);
}

static PyObject *invoke(PyObject *self, PyObject *const *arguments, Py_ssize_t n_inputs, PyObject *keywords)
{
    const nde_operator *op = operator_of(self);
    ndpy_attributes attributes;
    if (!ndpy_parse_attributes(&attributes, op, keywords, arguments + n_inputs))
        return NULL;
    nde_array *target;
    if (nde_operator_output_count(op) == 0 && n_inputs > 0 && !ndpy_to_handle(arguments[0], &target))
        return NULL;
    int64_t capacity = most_outputs(op, arguments, n_inputs, &attributes);
    if (capacity > INT32_MAX - n_inputs)
        return PyErr_Format(PyExc_ValueError, "%s: too many arrays", nde_operator_name(op));
    nde_array *few[FEW_HANDLES];
    nde_array **handles = n_inputs + capacity <= FEW_HANDLES ? few : PyMem_New(nde_array *, n_inputs + capacity);
    if (!handles)
        return PyErr_NoMemory();
    ndpy_call *call = ndpy_begin();
    PyObject *result =
        call ? run(call, op, arguments, (int32_t)n_inputs, &attributes, handles, (int32_t)capacity) : NULL;
    if (handles != few)
        PyMem_Free((void *)handles);
    return result;
}

static PyObject *number_or_none(int32_t number)
{
    return number == NDE_ANY_NUMBER ? Py_NewRef(Py_None) : PyLong_FromLong(number);
}

/* The fields of an OperatorInfo. */
static PyObject *describe_operator(PyObject *Py_UNUSED(module), PyObject *function)
{
    if (!PyCFunction_Check(function) || PyCFunction_GetFunction(function) != NDPY_METHOD(invoke))
        return PyErr_Format(PyExc_TypeError, "%R is not an operator", function);
    const nde_operator *op = operator_of(PyCFunction_GetSelf(function));
    return Py_BuildValue("(sssiNNN)", nde_operator_name(op), nde_operator_summary(op), nde_operator_input_names(op),
                         nde_operator_min_inputs(op), number_or_none(nde_operator_max_inputs(op)),
                         number_or_none(nde_operator_output_count(op)), ndpy_describe_attributes(op));
}

static bool add_operator(PyObject *ops, const nde_operator *op, PyMethodDef *definition)
{
    *definition = (PyMethodDef){nde_operator_name(op), NDPY_METHOD(invoke), METH_FASTCALL | METH_KEYWORDS, NULL};
    PyObject *self = PyCapsule_New((void *)op, NULL, NULL);
    PyObject *function = self ? PyCFunction_New(definition, self) : NULL;
    const bool ok = function && PyModule_AddObjectRef(ops, definition->ml_name, function) == 0;
    Py_XDECREF(function);
    Py_XDECREF(self);
    return ok;
}

bool ndpy_add_operators(PyObject *module)
{
    static PyMethodDef helpers[] = {{"describe_operator", describe_operator, METH_O, NULL}, {0}};
    static PyMethodDef *definitions;
    definitions = calloc((size_t)nde_operator_count(), sizeof *definitions);
    if (!definitions)
        return PyErr_NoMemory();
    PyObject *ops = PyModule_New("ndengine._core.ops");
    bool ok = ops && PyModule_AddObjectRef(module, "ops", ops) == 0 && PyModule_AddFunctions(module, helpers) == 0;
    for (int32_t i = 0; ok && i < nde_operator_count(); i++)
        ok = add_operator(ops, nde_operator_at(i), &definitions[i]);
    Py_XDECREF(ops);
    return ok;
}
