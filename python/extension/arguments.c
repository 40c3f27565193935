/* Arguments that are not operands. */
#include "extents.h"

int ndpy_to_handle(PyObject *object, nde_array **handle)
{
    if (!ndpy_is_array(object)) {
        ndpy_refuse_type("expected an ndengine array", object);
        return 0;
    }
    *handle = ndpy_handle(object);
    return 1;
}

int ndpy_to_optional_string(PyObject *object, const char **string)
{
    *string = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, (char **)string, NULL) == 0;
}

int ndpy_to_int64(PyObject *object, int64_t *value)
{
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow)
        PyErr_Format(PyExc_OverflowError, "%R does not fit int64", object);
    return *value != -1 || !PyErr_Occurred();
}

static bool parse_device(const char *name, ndpy_device *device)
{
    bool is_cpu = strncmp(name, "cpu", 3) == 0;
    if (!is_cpu && strncmp(name, "cuda", 4) != 0)
        return false;
    const char *rest = name + (is_cpu ? 3 : 4);
    *device = (ndpy_device){.type = is_cpu ? NDE_CPU : NDE_CUDA};
    if (*rest != ':')
        return *rest == '\0';
    size_t digits = strspn(++rest, "0123456789");
    if (digits == 0 || digits > 9 || rest[digits] != '\0')
        return false;
    device->id = (int32_t)strtol(rest, NULL, 10);
    return true;
}

int ndpy_to_device(PyObject *object, ndpy_device *device)
{
    if (!PyUnicode_Check(object)) {
        ndpy_refuse_type("a device is a name such as 'cpu' or 'cuda:0'", object);
        return 0;
    }
    Py_ssize_t length;
    const char *name = PyUnicode_AsUTF8AndSize(object, &length);
    if (name && strlen(name) == (size_t)length && parse_device(name, device))
        return 1;
    if (name)
        PyErr_Format(PyExc_ValueError, "%R is not a device; the names are 'cpu', 'cuda' and 'cuda:N'", object);
    return 0;
}

static bool is_list_of_integers(PyObject *object)
{
    if (ndpy_is_nest(object))
        return true;
    if (PyLong_CheckExact(object) || PyLong_Check(object) || !PySequence_Check(object))
        return false;
    /* An array of rank 0 has no length. */
    bool has_length = PySequence_Size(object) >= 0;
    PyErr_Clear();
    return has_length;
}

static int32_t parse_integers(PyObject *object, int64_t *values, int32_t capacity, bool may_be_open, bool declares)
{
    bool is_list = is_list_of_integers(object);
    PyObject *tuple = is_list ? PySequence_Tuple(object) : NULL;
    if (is_list && !tuple)
        return -1;
    Py_ssize_t count = is_list ? PyTuple_Size(tuple) : 1;
    bool ok = count <= capacity;
    if (!ok)
        PyErr_Format(PyExc_ValueError, "%zd integers are too many: the highest rank is %d", count, NDE_MAX_NDIM);
    for (Py_ssize_t i = 0; ok && i < count; i++) {
        PyObject *item = is_list ? PyTuple_GetItem(tuple, i) : object;
        values[i] = NDE_OPEN;
        ok = (may_be_open && is_list && item == Py_None) || (declares && ndpy_is_extent(item)) ||
             ndpy_to_int64(item, &values[i]);
    }
    Py_XDECREF(tuple);
    return ok ? (int32_t)count : -1;
}

int32_t ndpy_integers(PyObject *object, int64_t *values, int32_t capacity)
{
    return parse_integers(object, values, capacity, false, false);
}

int32_t ndpy_extents(PyObject *object, int64_t *values, int32_t capacity)
{
    return parse_integers(object, values, capacity, true, false);
}

int ndpy_to_shape(PyObject *object, ndpy_shape *shape)
{
    shape->ndim = parse_integers(object, shape->extents, NDE_MAX_NDIM, true, true);
    return shape->ndim >= 0;
}

nde_array **ndpy_handles(ndpy_call *call, PyObject *tuple, Py_ssize_t n_more)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > INT32_MAX)
        return (nde_array **)PyErr_Format(PyExc_ValueError, "%zd arrays are too many", count);
    nde_array **handles = count >= 0 ? (nde_array **)ndpy_scratch(call, count + n_more, sizeof(nde_array *)) : NULL;
    for (Py_ssize_t i = 0; handles && i < count; i++)
        if (!ndpy_to_handle(PyTuple_GetItem(tuple, i), &handles[i]))
            return NULL;
    return handles;
}

bool ndpy_start_flags(PyObject *bytes, Py_ssize_t count, const bool **starts)
{
    *starts = NULL;
    Py_ssize_t size = count;
    if (bytes != Py_None && PyBytes_AsStringAndSize(bytes, (char **)starts, &size) != 0)
        return false;
    if (size != count)
        PyErr_Format(PyExc_ValueError, "there are %zd start flags for %zd sequences", size, count);
    return size == count;
}

bool ndpy_check_count(const char *function, Py_ssize_t count, Py_ssize_t expected)
{
    if (count != expected)
        PyErr_Format(PyExc_TypeError, "%s() takes %zd arguments (%zd given)", function, expected, count);
    return count == expected;
}

static int place_of(const char *function, const ndpy_parameters *parameters, PyObject *keyword)
{
    for (int place = parameters->n_unnamed; parameters->names[place]; place++)
        if (PyUnicode_CompareWithASCIIString(keyword, parameters->names[place]) == 0)
            return place;
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument '%U'", function, keyword);
    return -1;
}

bool ndpy_match_arguments(const char *function, const ndpy_parameters *parameters, PyObject *const *arguments,
                          Py_ssize_t count, PyObject *keywords, PyObject **values)
{
    if (count > parameters->n_positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %d arguments by position (%zd given)", function,
                            parameters->n_positional, count);
    for (Py_ssize_t i = 0; i < count; i++)
        values[i] = arguments[i];
    for (Py_ssize_t i = 0, n_keywords = keywords ? PyTuple_Size(keywords) : 0; i < n_keywords; i++) {
        int place = place_of(function, parameters, PyTuple_GetItem(keywords, i));
        if (place < 0)
            return false;
        if (place < count)
            return PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument '%s'", function,
                                parameters->names[place]);
        values[place] = arguments[count + i];
    }
    for (Py_ssize_t place = count; parameters->names[place]; place++)
        if (!values[place])
            return PyErr_Format(PyExc_TypeError, "%s() is missing its argument '%s'", function,
                                parameters->names[place]);
    return true;
}
