#include "attributes.h"

static const nde_attribute *declared(const nde_operator *op, const char *name)
{
    for (int32_t i = 0, count = nde_operator_attribute_count(op); i < count; i++) {
        const nde_attribute *attribute = nde_operator_attribute_at(op, i);
        if (attribute->name[0] == name[0] && strcmp(attribute->name, name) == 0)
            return attribute;
    }
    return NULL;
}

const nde_attribute *ndpy_attribute_named(const ndpy_attributes *attributes, const nde_operator *op, const char *name)
{
    for (int32_t i = 0; i < attributes->count; i++)
        if (strcmp(attributes->items[i].name, name) == 0)
            return &attributes->items[i];
    return declared(op, name);
}

static bool parse_integers(ndpy_attributes *attributes, const nde_operator *op, nde_attribute *attribute,
                           PyObject *value)
{
    if (value == Py_None && strcmp(attribute->name, "axes") == 0) {
        attribute->count = -1;
        return true;
    }
    int64_t *integers = attributes->integers + attributes->n_integers;
    attribute->integers = integers;
    const bool may_be_open = strcmp(nde_operator_name(op), "reshape") == 0;
    attribute->count =
        (may_be_open ? ndpy_extents : ndpy_integers)(value, integers, NDPY_MOST_INTEGERS - attributes->n_integers);
    attributes->n_integers += attribute->count;
    return attribute->count >= 0;
}

/* An array of rank 0 may stand for a number, but not where that would silently lose its gradient. */
static bool parse_real(const nde_operator *op, const nde_attribute *attribute, PyObject *value, double *real)
{
    if (ndpy_is_array(value) && ndpy_get_modes().recording == NDE_RECORDING && nde_is_tracked(ndpy_handle(value))) {
        PyErr_Format(PyExc_TypeError,
                     "%s: '%s' is a setting, which has no gradient; detach it, or compute with it as an operand",
                     nde_operator_name(op), attribute->name);
        return false;
    }
    *real = PyFloat_AsDouble(value);
    return *real != -1 || !PyErr_Occurred();
}

static bool parse_reals(ndpy_attributes *attributes, const nde_operator *op, nde_attribute *attribute, PyObject *value)
{
    PyObject *items = PySequence_Tuple(value);
    if (items && PyTuple_Size(items) > NDPY_MOST_REALS - attributes->n_reals)
        PyErr_Format(PyExc_ValueError, "attribute '%s' has too many numbers", attribute->name);
    attribute->reals = attributes->reals + attributes->n_reals;
    for (; !PyErr_Occurred() && items && attribute->count < PyTuple_Size(items); attribute->count++)
        parse_real(op, attribute, PyTuple_GetItem(items, attribute->count), &attributes->reals[attributes->n_reals++]);
    Py_XDECREF(items);
    return !PyErr_Occurred();
}

static bool parse_value(ndpy_attributes *attributes, const nde_operator *op, nde_attribute *attribute, PyObject *value)
{
    nde_dtype dtype = NDE_DEFAULT_DTYPE;
    switch (attribute->type) {
    case NDE_ATTRIBUTE_INT:
        attribute->integer = NDE_NONE;
        return (value == Py_None && strcmp(attribute->name, "axis") == 0) || ndpy_to_int64(value, &attribute->integer);
    case NDE_ATTRIBUTE_FLOAT:
        return parse_real(op, attribute, value, &attribute->real);
    case NDE_ATTRIBUTE_BOOL:
        attribute->integer = PyObject_IsTrue(value);
        return attribute->integer >= 0;
    case NDE_ATTRIBUTE_DTYPE:
        if (!ndpy_to_dtype(value, &dtype))
            return false;
        attribute->integer = dtype;
        return true;
    case NDE_ATTRIBUTE_FLOATS:
        return parse_reals(attributes, op, attribute, value);
    case NDE_ATTRIBUTE_STRING:
        return PyArg_Parse(value, "s", &attribute->string);
    default:
        return parse_integers(attributes, op, attribute, value);
    }
}

static bool parse_keyword(ndpy_attributes *attributes, const nde_operator *op, const char *name, PyObject *value)
{
    const nde_attribute *known = declared(op, name);
    if (!known && strcmp(name, "device") == 0) {
        attributes->device = value;
        return true;
    }
    if (!known || attributes->count == NDPY_MOST_ATTRIBUTES) {
        PyErr_Format(PyExc_TypeError, "%s: there is no attribute '%s'", nde_operator_name(op), name);
        return false;
    }
    nde_attribute *attribute = &attributes->items[attributes->count++];
    *attribute = (nde_attribute){.name = known->name, .type = known->type};
    return parse_value(attributes, op, attribute, value);
}

bool ndpy_parse_attributes(ndpy_attributes *attributes, const nde_operator *op, PyObject *names,
                           PyObject *const *values)
{
    attributes->count = attributes->n_integers = attributes->n_reals = 0;
    attributes->device = Py_None;
    for (Py_ssize_t i = 0, count = names ? PyTuple_Size(names) : 0; i < count; i++) {
        const char *name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, i), NULL);
        if (!name || !parse_keyword(attributes, op, name, values[i]))
            return false;
    }
    return true;
}

static PyObject *default_of(const nde_attribute *attribute)
{
    switch (attribute->type) {
    case NDE_ATTRIBUTE_INT:
        return attribute->integer == NDE_NONE ? Py_NewRef(Py_None) : PyLong_FromLongLong(attribute->integer);
    case NDE_ATTRIBUTE_FLOAT:
        return PyFloat_FromDouble(attribute->real);
    case NDE_ATTRIBUTE_BOOL:
        return PyBool_FromLong(attribute->integer != 0);
    case NDE_ATTRIBUTE_DTYPE:
        return ndpy_dtype_object((nde_dtype)attribute->integer);
    case NDE_ATTRIBUTE_FLOATS:
        return PyTuple_New(0);
    case NDE_ATTRIBUTE_STRING:
        return PyUnicode_FromString(attribute->string);
    default:
        return attribute->count < 0 ? Py_NewRef(Py_None) : ndpy_integers_tuple(attribute->integers, attribute->count);
    }
}

PyObject *ndpy_describe_attributes(const nde_operator *op)
{
    static const char *const type_names[] = {
        [NDE_ATTRIBUTE_INT] = "int",     [NDE_ATTRIBUTE_FLOAT] = "float", [NDE_ATTRIBUTE_BOOL] = "bool",
        [NDE_ATTRIBUTE_DTYPE] = "dtype", [NDE_ATTRIBUTE_INTS] = "ints",   [NDE_ATTRIBUTE_FLOATS] = "floats",
        [NDE_ATTRIBUTE_STRING] = "str"};
    int32_t count = nde_operator_attribute_count(op);
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        const nde_attribute *attribute = nde_operator_attribute_at(op, i);
        bool required = nde_operator_attribute_is_required(op, i) == 1;
        PyObject *item =
            Py_BuildValue("(ssNN)", attribute->name, type_names[attribute->type], PyBool_FromLong(required),
                          required ? Py_NewRef(Py_None) : default_of(attribute));
        if (item)
            PyTuple_SetItem(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}
