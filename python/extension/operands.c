/* Python objects as the inputs of operators. */
#include "extents.h"

/* One more flag, after those of binding.h. */
enum { UNRELATED = 1 << 8 };

static nde_array *weak_integer(nde_scope *s, PyObject *integer)
{
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow)
        return nde_int(s, value);
    uint64_t large = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred())
        return nde_uint(s, large);
    PyErr_Clear();
    return NULL;
}

/* NULL, without an exception, for anything that needs thought. That includes subclasses: NumPy's float64 is one. */
static nde_array *plain_operand(nde_scope *s, PyObject *object)
{
    if (ndpy_is_array(object))
        return ndpy_handle(object);
    if (PyFloat_CheckExact(object))
        return nde_float(s, PyFloat_AsDouble(object));
    if (PyLong_CheckExact(object))
        return weak_integer(s, object);
    if (PyComplex_CheckExact(object))
        return nde_complex(s, PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    return PyBool_Check(object) ? nde_bool(s, object == Py_True) : NULL;
}

/* The first Array, whose device the others follow, or None. */
static PyObject *find_peer(PyObject *const *objects, Py_ssize_t count)
{
    for (Py_ssize_t i = 0; i < count; i++)
        if (ndpy_is_array(objects[i]))
            return objects[i];
    return Py_None;
}

static bool has_floats(PyObject *const *objects, Py_ssize_t count)
{
    for (Py_ssize_t i = 0; i < count; i++)
        if (ndpy_is_array(objects[i])
                ? nde_isdtype(nde_dtype_of(ndpy_handle(objects[i])), NDE_FLOATS | NDE_COMPLEX_FLOATS)
                : PyFloat_Check(objects[i]) || PyComplex_Check(objects[i]))
            return true;
    return false;
}

static nde_array *converted_operand(ndpy_call *call, PyObject *object, PyObject *peer, int flags)
{
    bool on_cpu = !call->has_device && (peer == Py_None || nde_device_of(ndpy_handle(peer)) == NDE_CPU);
    nde_array *scalar = on_cpu ? ndpy_scalar_of_buffer(call->scope, object) : NULL;
    if (scalar)
        return scalar;
    PyObject *converted =
        ndpy_call_python("ndengine._conversion", "as_operand", "(OOOO)", object, peer,
                         flags & NDPY_COMPARED ? Py_True : Py_False, flags & NDPY_AS_FLOATS ? Py_True : Py_False);
    if (!ndpy_keep(call, converted))
        return NULL;
    if (converted != Py_None)
        return plain_operand(call->scope, converted);
    if (!(flags & NDPY_MAY_DECLINE))
        ndpy_refuse_type("expected an array or a number", object);
    return NULL;
}

static nde_array *extent_operand(ndpy_call *call, PyObject *extent, PyObject *const *objects, Py_ssize_t count,
                                 int flags)
{
    PyObject *peers = PyList_New(0);
    for (Py_ssize_t i = 0; peers && !(flags & UNRELATED) && i < count; i++)
        if ((ndpy_is_array(objects[i]) || PyObject_CheckBuffer(objects[i])) && PyList_Append(peers, objects[i]) != 0)
            Py_CLEAR(peers);
    PyObject *symbol = peers ? ndpy_call_python("ndengine._extents", "as_operand", "(ON)", extent, peers) : NULL;
    return symbol && ndpy_keep(call, symbol) ? ndpy_handle(symbol) : NULL;
}

bool ndpy_operands_with(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles, int flags)
{
    PyObject *peer = NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        handles[i] = plain_operand(call->scope, objects[i]);
        if (handles[i])
            continue;
        if (!peer) {
            peer = find_peer(objects, count);
            flags |= has_floats(objects, count) ? NDPY_AS_FLOATS : 0;
        }
        handles[i] = ndpy_is_extent(objects[i]) ? extent_operand(call, objects[i], objects, count, flags)
                                                : converted_operand(call, objects[i], peer, flags);
        if (!handles[i])
            return false;
    }
    return true;
}

bool ndpy_operands(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles)
{
    return ndpy_operands_with(call, objects, count, handles, 0);
}

bool ndpy_unrelated_operands(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles)
{
    return ndpy_operands_with(call, objects, count, handles, UNRELATED);
}
