/* Arrays from Python's numbers, in lists and tuples of any depth. */
#include "binding.h"

typedef struct survey {
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim;
    int64_t size;
    bool has_int, has_float, has_complex, has_other, exceeds_int64;
} survey;

static bool is_integer(PyObject *object)
{
    return PyLong_CheckExact(object) || (!PyFloat_CheckExact(object) && PyLong_Check(object));
}

static bool is_number(PyObject *object)
{
    return PyFloat_CheckExact(object) || is_integer(object) || PyComplex_CheckExact(object);
}

/* The first item at each depth gives the shape. */
static bool measure(PyObject *object, survey *found)
{
    if (!ndpy_is_nest(object)) {
        found->has_other = !is_number(object);
        return true;
    }
    if (found->ndim == NDE_MAX_NDIM) {
        PyErr_Format(PyExc_ValueError, "asarray: the lists are nested deeper than rank %d", NDE_MAX_NDIM);
        return false;
    }
    Py_ssize_t length = ndpy_nest_size(object);
    found->shape[found->ndim++] = length;
    if (__builtin_mul_overflow(found->size, length, &found->size) || found->size > INT64_MAX / 8) {
        PyErr_NoMemory();
        return false;
    }
    if (length == 0)
        return true;
    PyObject *first = ndpy_nest_item(object, 0);
    const bool ok = first && measure(first, found);
    Py_XDECREF(first);
    return ok;
}

static void note_number(PyObject *number, survey *found)
{
    if (PyFloat_CheckExact(number)) {
        found->has_float = true;
    } else if (PyComplex_CheckExact(number)) {
        found->has_complex = true;
    } else if (!PyBool_Check(number)) {
        int overflow;
        PyLong_AsLongLongAndOverflow(number, &overflow);
        found->has_int = true;
        found->exceeds_int64 |= overflow > 0;
    }
}

/* Stops at the first object that is neither a nest nor a number. */
static bool inspect(PyObject *object, int32_t depth, survey *found)
{
    if (depth == found->ndim && is_number(object)) {
        note_number(object, found);
        return true;
    }
    if (!ndpy_is_nest(object) && !is_number(object))
        return found->has_other = true;
    if (depth == found->ndim || !ndpy_is_nest(object) || ndpy_nest_size(object) != found->shape[depth]) {
        PyErr_Format(PyExc_ValueError, "asarray: the lists are ragged on axis %d", depth);
        return false;
    }
    bool ok = true;
    for (int64_t i = 0; ok && i < found->shape[depth] && !found->has_other; i++) {
        PyObject *item = ndpy_nest_item(object, i);
        ok = item && inspect(item, depth + 1, found);
        Py_XDECREF(item);
    }
    return ok;
}

static nde_dtype default_dtype(const survey *found)
{
    if (found->has_complex)
        return NDE_COMPLEX128;
    if (found->has_float || found->size == 0)
        return NDE_FLOAT64;
    return found->exceeds_int64 ? NDE_UINT64 : found->has_int ? NDE_INT64 : NDE_BOOL;
}

typedef struct filling {
    char *next;
    nde_dtype dtype;
    nde_integer_info range;
} filling;

static bool parse_integer(PyObject *integer, const filling *out, uint64_t *bits)
{
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    *bits = overflow > 0 ? PyLong_AsUnsignedLongLong(integer) : (uint64_t)value;
    if (overflow ? overflow > 0 && !PyErr_Occurred() && *bits <= out->range.max
                 : value >= out->range.min && (value < 0 || *bits <= out->range.max))
        return true;
    PyErr_Clear();
    PyErr_Format(PyExc_OverflowError, "asarray: %S does not fit %s", integer, nde_dtype_name(out->dtype));
    return false;
}

static bool store_integer(PyObject *number, filling *out)
{
    PyObject *integer = is_integer(number) ? Py_NewRef(number) : PyLong_FromDouble(PyFloat_AsDouble(number));
    uint64_t bits = 0;
    bool fits = integer && parse_integer(integer, out, &bits);
    Py_XDECREF(integer);
    if (out->range.bits == 64)
        *(uint64_t *)out->next = bits;
    else if (out->range.bits == 32)
        *(uint32_t *)out->next = (uint32_t)bits;
    else if (out->range.bits == 16)
        *(uint16_t *)out->next = (uint16_t)bits;
    else
        *(uint8_t *)out->next = (uint8_t)bits;
    out->next += out->range.bits / 8;
    return fits;
}

static bool store_complex(PyObject *number, filling *out)
{
    const double parts[] = {is_integer(number) ? PyLong_AsDouble(number) : PyComplex_RealAsDouble(number),
                            PyComplex_CheckExact(number) ? PyComplex_ImagAsDouble(number) : 0};
    memcpy(out->next, parts, sizeof parts);
    out->next += sizeof parts;
    return parts[0] != -1 || !PyErr_Occurred();
}

static bool store(PyObject *number, filling *out)
{
    if (out->dtype == NDE_COMPLEX128)
        return store_complex(number, out);
    if (out->range.bits)
        return store_integer(number, out);
    if (out->dtype == NDE_BOOL) {
        int overflow;
        *out->next++ = (char)(is_integer(number) ? PyLong_AsLongLongAndOverflow(number, &overflow) != 0
                                                 : PyFloat_AsDouble(number) != 0);
        return true;
    }
    double value = PyFloat_CheckExact(number) ? PyFloat_AsDouble(number) : PyLong_AsDouble(number);
    if (out->dtype == NDE_FLOAT32)
        *(float *)out->next = (float)value;
    else
        *(double *)out->next = value;
    out->next += out->dtype == NDE_FLOAT32 ? sizeof(float) : sizeof(double);
    return value != -1 || !PyErr_Occurred();
}

/* Without a GIL, another thread may have changed the lists since the survey. */
static bool fill(PyObject *object, const int64_t *shape, int32_t ndim, filling *out)
{
    if (ndim == 0 ? !is_number(object) : !ndpy_is_nest(object)) {
        PyErr_SetString(PyExc_RuntimeError, "asarray: the lists changed while they were read");
        return false;
    }
    if (ndim == 0)
        return store(object, out);
    bool ok = true;
    for (int64_t i = 0; ok && i < shape[0]; i++) {
        PyObject *item = ndpy_nest_item(object, i);
        ok = item && fill(item, shape + 1, ndim - 1, out);
        Py_XDECREF(item);
    }
    return ok;
}

static nde_array *from_host(nde_scope *s, const void *data, nde_dtype staged, nde_dtype dtype, const survey *found)
{
    nde_array *x = nde_from_host(s, data, found->size, staged, found->shape, found->ndim);
    return staged == dtype ? x : nde_astype(s, x, dtype);
}

static nde_array *convert(ndpy_call *call, PyObject *object, nde_dtype dtype, const survey *found)
{
    nde_scope *s = call->scope;
    /* The library rounds to the 16-bit floats. */
    nde_dtype staged = dtype == NDE_FLOAT16 || dtype == NDE_BFLOAT16 ? NDE_FLOAT64 : dtype;
    staged = found->has_complex || dtype == NDE_COMPLEX64 ? NDE_COMPLEX128 : staged;
    char *data = PyMem_Malloc((size_t)found->size * (size_t)nde_dtype_size(staged));
    if (!data)
        return (nde_array *)PyErr_NoMemory();
    filling out = {.next = data, .dtype = staged, .range.size = sizeof out.range};
    if (nde_isdtype(staged, NDE_SIGNED_INTEGERS | NDE_UNSIGNED_INTEGERS))
        nde_iinfo(s, dtype, &out.range);
    nde_array *result = NULL;
    if (fill(object, found->shape, found->ndim, &out))
        NDPY_RUN(ndpy_makes_briefly(call, found->shape, found->ndim),
                 result = from_host(s, data, staged, dtype, found));
    PyMem_Free(data);
    return result;
}

PyObject *ndpy_from_numbers(PyObject *object, PyObject *dtype, PyObject *device)
{
    nde_dtype wanted;
    ndpy_call *call = ndpy_to_dtype(dtype, &wanted) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    survey found = {.size = 1};
    if (!ndpy_use_device(call, device) || !measure(object, &found) || found.has_other || !inspect(object, 0, &found) ||
        found.has_other)
        return ndpy_finish_none(call);
    return ndpy_finish(call,
                       convert(call, object, wanted == NDE_DEFAULT_DTYPE ? default_dtype(&found) : wanted, &found));
}

static PyObject *from_numbers(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    return ndpy_check_count("from_numbers", count, 3) ? ndpy_from_numbers(arguments[0], arguments[1], arguments[2])
                                                      : NULL;
}

static PyMethodDef helpers[] = {{"from_numbers", NDPY_METHOD(from_numbers), METH_FASTCALL, NULL}, {0}};

bool ndpy_add_nested(PyObject *module)
{
    return PyModule_AddFunctions(module, helpers) == 0;
}
