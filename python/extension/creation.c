/* The commonest ways to make an array, where a Python function around an operator would take most of the time. */
#include "extents.h"

typedef nde_array *filling_function(nde_scope *, nde_dtype, const int64_t *, int32_t);

static PyObject *one;

static PyObject *filled(const char *name, filling_function *function, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords)
{
    static const ndpy_parameters parameters = {{"shape", "dtype", "device"}, .n_positional = 2};
    PyObject *given[] = {NULL, Py_None, Py_None};
    if (!ndpy_match_arguments(name, &parameters, arguments, count, keywords, given))
        return NULL;
    if (ndpy_has_open(given[0]))
        return ndpy_call_python("ndengine._extents", "full", "(iOOO)", function == nde_ones, given[0], given[1],
                                given[2]);
    nde_dtype dtype;
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = ndpy_integers(given[0], shape, NDE_MAX_NDIM);
    if (ndim < 0 || !ndpy_to_dtype(given[1], &dtype))
        return NULL;
    dtype = dtype == NDE_DEFAULT_DTYPE ? NDE_FLOAT64 : dtype;
    const uint64_t kind = function != nde_ones && given[2] == Py_None ? ndpy_kind_of(dtype, shape, ndim) : 0;
    void *elements;
    PyObject *reused = ndpy_reuse(kind, &elements);
    if (reused) {
        memset(elements, 0, (size_t)(nde_size(ndpy_handle(reused)) * nde_dtype_size(dtype)));
        return reused;
    }
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array *result = NULL;
    if (ndpy_use_device(call, given[2]))
        NDPY_RUN(ndpy_makes_briefly(call, shape, ndim), result = function(call->scope, dtype, shape, ndim));
    return ndpy_mark_reusable(ndpy_finish(call, result), kind);
}

static PyObject *zeros(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    return filled("zeros", nde_zeros, arguments, count, keywords);
}

static PyObject *ones(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    return filled("ones", nde_ones, arguments, count, keywords);
}

static PyObject *empty(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    return filled("empty", nde_empty, arguments, count, keywords);
}

static bool is_small_integer(PyObject *object, int64_t *value)
{
    int overflow = !PyLong_CheckExact(object);
    if (!overflow)
        *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
}

static PyObject *arange(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    static const ndpy_parameters parameters = {
        {"start", "stop", "step", "dtype", "device"}, .n_unnamed = 1, .n_positional = 4};
    PyObject *given[] = {NULL, Py_None, one, Py_None, Py_None};
    if (!ndpy_match_arguments("arange", &parameters, arguments, count, keywords, given))
        return NULL;
    int64_t start = 0, stop = 0, step = 0;
    const bool has_start = given[1] != Py_None;
    if ((has_start && !is_small_integer(given[0], &start)) || !is_small_integer(given[has_start], &stop) ||
        !is_small_integer(given[2], &step))
        return ndpy_call_python("ndengine._creation", "any_range", "(OOOOO)", given[0], given[1], given[2], given[3],
                                given[4]);
    nde_dtype dtype;
    ndpy_call *call = ndpy_to_dtype(given[3], &dtype) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *result = NULL;
    if (ndpy_use_device(call, given[4]))
        NDPY_WITHOUT_GIL(
            result = nde_arange(call->scope, start, stop, step, dtype == NDE_DEFAULT_DTYPE ? NDE_INT64 : dtype));
    return ndpy_finish(call, result);
}

static bool is_number_or_list(PyObject *object)
{
    return PyList_CheckExact(object) || PyTuple_CheckExact(object) || PyFloat_CheckExact(object) ||
           PyLong_CheckExact(object) || PyBool_Check(object);
}

static bool has_dtype(PyObject *array, PyObject *object)
{
    nde_dtype dtype;
    return object == Py_None ||
           (ndpy_is_dtype(object) && ndpy_to_dtype(object, &dtype) && dtype == nde_dtype_of(ndpy_handle(array)));
}

static PyObject *asarray(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    static const ndpy_parameters parameters = {{"obj", "dtype", "device", "copy"}, .n_unnamed = 1, .n_positional = 2};
    PyObject *given[] = {NULL, Py_None, Py_None, Py_None};
    if (!ndpy_match_arguments("asarray", &parameters, arguments, count, keywords, given))
        return NULL;
    PyObject *object = given[0], *dtype = given[1], *device = given[2], *copy = given[3];
    if (copy == Py_None && device == Py_None && ndpy_is_array(object) && has_dtype(object, dtype))
        return Py_NewRef(object);
    if (copy == Py_None && is_number_or_list(object)) {
        PyObject *made = ndpy_from_numbers(object, dtype, device);
        if (made != Py_None)
            return made;
        Py_DECREF(made);
    }
    object = ndpy_is_extent(object) ? PyObject_GetAttrString(object, "symbol") : Py_NewRef(object);
    return object ? ndpy_call_python("ndengine._conversion", "from_any", "(NOOO)", object, dtype, device, copy) : NULL;
}

#define FUNCTION(name, parameters, text)                                                                               \
    {                                                                                                                  \
#name, NDPY_METHOD(name), METH_FASTCALL | METH_KEYWORDS, #name "($module, " parameters ")\n--\n\n" text        \
    }
#define FILLING(name, text) FUNCTION(name, "/, shape, dtype=None, *, device=None", text)

static PyMethodDef functions[] = {
    FILLING(zeros, "An array of zeros, float64 by default."),
    FILLING(ones, "An array of ones, float64 by default."),
    FILLING(empty, "The same as zeros: an element that was never written reads as zero."),
    FUNCTION(arange, "start, /, stop=None, step=1, dtype=None, *, device=None",
             "start, start + step, ... up to but without stop; with one argument, from 0 up to that.\n\n"
             "The dtype is int64 if all three are integers, and else float64."),
    FUNCTION(
        asarray, "obj, /, dtype=None, *, device=None, copy=None",
        "An array from an array, a number, nested lists, a buffer, a DLPack producer or one of SciPy's sparse "
        "types.\n\n"
        "Numbers give bool, int64 or float64, and the rest keep their dtype. With `copy` None, memory is shared where\n"
        "it can be; False raises ValueError where it cannot, and True always copies. A call that touches shared "
        "memory\n"
        "has finished with it when it returns, so copy what goes through long formulas many times."),
    {0}};

bool ndpy_add_creation(PyObject *module)
{
    one = PyLong_FromLong(1);
    return one && ndpy_publish(module, functions);
}
