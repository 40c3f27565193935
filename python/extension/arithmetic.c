/* The Array's operators: +, <, @, += and the rest. */
#include "binding.h"

static bool have_one_shape(const nde_array *a, const nde_array *b)
{
    return nde_ndim(a) == nde_ndim(b) && memcmp(nde_shape(a), nde_shape(b), (size_t)nde_ndim(a) * sizeof(int64_t)) == 0;
}

/* Raises if the result has another shape, which the library's message spells in C's way. That result has gone. */
static void refuse_other_shape(ndpy_binary_function *function, nde_array *const *inputs)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return;
    nde_array *result;
    NDPY_WITHOUT_GIL(result = function(call->scope, inputs[0], inputs[1]));
    const bool differs = result && !have_one_shape(inputs[0], result);
    PyObject *own = differs ? ndpy_shape_tuple(nde_shape(inputs[0]), nde_ndim(inputs[0])) : NULL;
    PyObject *other = own ? ndpy_shape_tuple(nde_shape(result), nde_ndim(result)) : NULL;
    if (other)
        PyErr_Format(PyExc_ValueError, "an operator in place cannot change shape %R to %R", own, other);
    Py_XDECREF(own);
    Py_XDECREF(other);
    ndpy_end(call);
}

/* So that `table -= rate * table.grad` works for an embedding. */
static void update_by_entries(nde_scope *s, ndpy_binary_function *function, nde_array *const *inputs)
{
    if ((function != nde_add && function != nde_subtract) || nde_is_sparse(inputs[0]) || !nde_is_sparse(inputs[1]))
        return;
    nde_scope_clear_error(s);
    NDPY_WITHOUT_GIL(
        nde_accumulate(s, inputs[0], function == nde_add ? inputs[1] : nde_multiply(s, inputs[1], nde_int(s, -1))));
}

static PyObject *in_place(ndpy_binary_function *function, PyObject *self, PyObject *other)
{
    /* A symbol never changes, so as with a number, the name is bound to a new one. */
    if (nde_is_symbol(ndpy_handle(self)))
        Py_RETURN_NOTIMPLEMENTED;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_array *inputs[2];
    if (!ndpy_operands_with(call, (PyObject *[]){self, other}, 2, inputs, NDPY_MAY_DECLINE))
        return ndpy_end(call) ? Py_NewRef(Py_NotImplemented) : NULL;
    NDPY_RUN(ndpy_works_briefly(inputs, 2), nde_update(call->scope, inputs[0], function, inputs[1]));
    const nde_status status = nde_scope_status(call->scope);
    if (status == NDE_ERROR_SHAPE)
        refuse_other_shape(function, inputs);
    else if (status == NDE_ERROR_UNSUPPORTED)
        update_by_entries(call->scope, function, inputs);
    return ndpy_end(call) ? Py_NewRef(self) : NULL;
}

/* Python's name for the slot, and ours for the function. */
#define OPERATORS(X)                                                                                                   \
    X(add, add)                                                                                                        \
    X(subtract, subtract)                                                                                              \
    X(multiply, multiply)                                                                                              \
    X(true_divide, divide)                                                                                             \
    X(floor_divide, floor_divide)                                                                                      \
    X(remainder, remainder)                                                                                            \
    X(matrix_multiply, matmul)                                                                                         \
    X(and, bitwise_and)                                                                                                \
    X(or, bitwise_or)                                                                                                  \
    X(xor, bitwise_xor)                                                                                                \
    X(lshift, bitwise_left_shift)                                                                                      \
    X(rshift, bitwise_right_shift)

#define DEFINE_OPERATOR(slot, name)                                                                                    \
    static PyObject *slot##_slot(PyObject *a, PyObject *b)                                                             \
    {                                                                                                                  \
        return ndpy_binary(nde_##name, a, b, NDPY_MAY_DECLINE);                                                        \
    }                                                                                                                  \
    static PyObject *slot##_in_place(PyObject *a, PyObject *b)                                                         \
    {                                                                                                                  \
        return in_place(nde_##name, a, b);                                                                             \
    }

OPERATORS(DEFINE_OPERATOR)

static PyObject *power(PyObject *a, PyObject *b, PyObject *modulus)
{
    return modulus == Py_None ? ndpy_binary(nde_pow, a, b, NDPY_MAY_DECLINE) : Py_NewRef(Py_NotImplemented);
}

static PyObject *power_in_place(PyObject *a, PyObject *b, PyObject *Py_UNUSED(modulus))
{
    return in_place(nde_pow, a, b);
}

static PyObject *divide_with_remainder(PyObject *a, PyObject *b)
{
    PyObject *quotient = floor_divide_slot(a, b);
    if (!quotient || quotient == Py_NotImplemented)
        return quotient;
    return Py_BuildValue("(NN)", quotient, remainder_slot(a, b));
}

static PyObject *negative(PyObject *x)
{
    return ndpy_unary(nde_negative, x);
}

static PyObject *positive(PyObject *x)
{
    return ndpy_unary(nde_positive, x);
}

static PyObject *absolute(PyObject *x)
{
    return ndpy_unary(nde_abs, x);
}

static PyObject *invert(PyObject *x)
{
    return ndpy_unary(nde_bitwise_invert, x);
}

static PyObject *compare(PyObject *a, PyObject *b, int relation)
{
    static ndpy_binary_function *const functions[] = {
        [Py_LT] = nde_less,      [Py_LE] = nde_less_equal, [Py_EQ] = nde_equal,
        [Py_NE] = nde_not_equal, [Py_GT] = nde_greater,    [Py_GE] = nde_greater_equal};
    return ndpy_binary(functions[relation], a, b, NDPY_MAY_DECLINE | NDPY_COMPARED);
}

#define LIST_OPERATOR(slot, name) {Py_nb_##slot, slot##_slot}, {Py_nb_inplace_##slot, slot##_in_place},

PyType_Slot ndpy_arithmetic_slots[] = {{Py_nb_power, power},
                                       {Py_nb_inplace_power, power_in_place},
                                       {Py_nb_divmod, divide_with_remainder},
                                       {Py_nb_negative, negative},
                                       {Py_nb_positive, positive},
                                       {Py_nb_absolute, absolute},
                                       {Py_nb_invert, invert},
                                       {Py_tp_richcompare, compare},
                                       OPERATORS(LIST_OPERATOR){0}};
