/* x[key], for reading, writing and adding. */
#include "extents.h"

/* Every axis, as many new ones, and an ellipsis. */
enum { MOST_ITEMS = 2 * NDE_MAX_NDIM + 1 };

typedef struct parsed_key {
    nde_index items[MOST_ITEMS];
    int32_t count;
    bool has_arrays; /* a mask among them is waited for */
} parsed_key;

typedef nde_status writing_function(nde_scope *, nde_array *, const nde_index *, int32_t, nde_array *);

/* Python's own conversion takes a detour through __index__ even for an int. */
static Py_ssize_t position_of(PyObject *object)
{
    int overflow = !PyLong_CheckExact(object);
    long position = overflow ? 0 : PyLong_AsLongAndOverflow(object, &overflow);
    return overflow ? PyNumber_AsSsize_t(object, PyExc_IndexError) : position;
}

/* Python clamps a bound of any size, and gives the furthest number for one that is left out. */
static bool parse_slice(PyObject *slice, nde_index *item)
{
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) != 0)
        return false;
    item->kind = NDE_INDEX_SLICE;
    item->start = start == (step > 0 ? 0 : PY_SSIZE_T_MAX) ? NDE_NONE : Py_MAX(start, -PY_SSIZE_T_MAX);
    item->stop = stop == (step > 0 ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN) ? NDE_NONE : Py_MAX(stop, -PY_SSIZE_T_MAX);
    item->step = step;
    return true;
}

static bool parse_array(ndpy_call *call, PyObject *array, PyObject *object, nde_index *item)
{
    if (!ndpy_is_array(object)) {
        object = ndpy_call_python("ndengine._conversion", "as_index", "(OO)", object, array);
        if (!ndpy_keep(call, object))
            return false;
    }
    item->kind = NDE_INDEX_ARRAY;
    item->array = ndpy_handle(object);
    if (!nde_isdtype(nde_dtype_of(item->array), NDE_FLOATS | NDE_COMPLEX_FLOATS))
        return true;
    PyErr_Format(PyExc_IndexError, "an index array holds integers or bools, not %s",
                 nde_dtype_name(nde_dtype_of(item->array)));
    return false;
}

/* NumPy's scalars are integers, and its arrays are not. */
static bool is_integer(PyObject *object)
{
    return PyLong_CheckExact(object) || (PyIndex_Check(object) && !PyBool_Check(object) && !PySequence_Check(object));
}

static bool parse_item(ndpy_call *call, PyObject *array, PyObject *object, nde_index *item)
{
    *item = (nde_index){0};
    if (PySlice_Check(object))
        return parse_slice(object, item);
    if (object == Py_None || object == Py_Ellipsis) {
        item->kind = object == Py_None ? NDE_INDEX_NEW_AXIS : NDE_INDEX_ELLIPSIS;
        return true;
    }
    if (!is_integer(object))
        return parse_array(call, array, object, item);
    item->kind = NDE_INDEX_INTEGER;
    item->start = position_of(object);
    return item->start != -1 || !PyErr_Occurred();
}

static bool parse_key(ndpy_call *call, PyObject *array, PyObject *object, parsed_key *key)
{
    bool is_tuple = !PyLong_CheckExact(object) && !PySlice_Check(object) && PyTuple_Check(object);
    Py_ssize_t count = is_tuple ? PyTuple_Size(object) : 1;
    if (count > MOST_ITEMS) {
        PyErr_Format(PyExc_IndexError, "%zd indices are too many: the highest rank is %d", count, NDE_MAX_NDIM);
        return false;
    }
    key->count = (int32_t)count;
    key->has_arrays = false;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!parse_item(call, array, is_tuple ? PyTuple_GetItem(object, i) : object, &key->items[i]))
            return false;
        key->has_arrays |= key->items[i].kind == NDE_INDEX_ARRAY;
    }
    return true;
}

/* One element is a copy, as in NumPy. Were it a view, x[0], x[1] = x[1], x[0] would lose one. */
static bool names_one_element(const nde_array *x, const parsed_key *key)
{
    for (int32_t i = 0; i < key->count; i++)
        if (key->items[i].kind != NDE_INDEX_INTEGER)
            return false;
    return key->count == nde_ndim(x);
}

static nde_array *look_up(nde_scope *s, nde_array *x, const parsed_key *key)
{
    nde_array *result;
    const nde_index *first = key->items;
    /* A view of a dense array never waits, and nde_slice has less to work out. */
    if (key->has_arrays || nde_layout_of(x) != NDE_DENSE)
        NDPY_WITHOUT_GIL(result = nde_getitem(s, x, key->items, key->count));
    else if (key->count == 1 && first->kind == NDE_INDEX_SLICE && nde_ndim(x) > 0)
        result = nde_slice(s, x, 0, first->start, first->stop, first->step);
    else
        result = nde_getitem(s, x, key->items, key->count);
    if (result && names_one_element(x, key))
        NDPY_RUN(ndpy_works_briefly(&result, 1), result = nde_copy(s, result));
    return result;
}

/* Passes the exception on, unless an open extent was its cause. */
static PyObject *get_open_item(PyObject *self, PyObject *object)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    const bool is_open = ndpy_is_open_key(object);
    PyErr_Restore(type, value, traceback);
    if (!is_open)
        return NULL;
    PyErr_Clear();
    return ndpy_call_python("ndengine._extents", "getitem", "(OO)", self, object);
}

static PyObject *get_any(PyObject *self, PyObject *object)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    parsed_key key;
    if (parse_key(call, self, object, &key))
        return ndpy_finish(call, look_up(call->scope, ndpy_handle(self), &key));
    ndpy_end(call);
    return PyErr_ExceptionMatches(PyExc_TypeError) ? get_open_item(self, object) : NULL;
}

/* Of a key that has a plain int for each axis. */
static bool parse_position(PyObject *key, int32_t ndim, int64_t *position)
{
    const bool is_tuple = PyTuple_CheckExact(key);
    if (ndim != (is_tuple ? PyTuple_Size(key) : 1))
        return false;
    for (int32_t axis = 0; axis < ndim; axis++) {
        PyObject *item = is_tuple ? PyTuple_GetItem(key, axis) : key;
        int overflow = !PyLong_CheckExact(item);
        position[axis] = overflow ? 0 : PyLong_AsLongAndOverflow(item, &overflow);
        if (overflow)
            return false;
    }
    return true;
}

static PyObject *get_view(PyObject *self, PyObject *object, const nde_index *item)
{
    nde_array *view = nde_try_view(ndpy_handle(self), item);
    return view ? ndpy_adopt(view) : get_any(self, object);
}

/* The keys of a loop take short cuts. */
static PyObject *get_item(PyObject *self, PyObject *object)
{
    nde_index item;
    if (PySlice_Check(object)) {
        if (parse_slice(object, &item))
            return get_view(self, object, &item);
        return PyErr_ExceptionMatches(PyExc_TypeError) ? get_open_item(self, object) : NULL;
    }
    nde_array *x = ndpy_handle(self);
    const int32_t ndim = nde_ndim(x);
    item.kind = NDE_INDEX_INTEGER;
    if (ndim > 1 && parse_position(object, 1, &item.start))
        return get_view(self, object, &item);
    int64_t position[NDE_MAX_NDIM];
    if (!parse_position(object, ndim, position))
        return get_any(self, object);
    const uint64_t kind = ndpy_kind_of(nde_dtype_of(x), NULL, 0);
    void *element;
    PyObject *reused = ndpy_reuse(kind, &element);
    if (reused && nde_try_read_element(x, position, ndim, element))
        return reused;
    Py_XDECREF(reused);
    return ndpy_mark_reusable(get_any(self, object), nde_layout_of(x) == NDE_DENSE ? kind : 0);
}

/* The numbers in a list are weak, like a number on its own. */
static bool parse_values(ndpy_call *call, PyObject *self, PyObject *values, nde_array **inputs)
{
    if (ndpy_is_nest(values)) {
        values = ndpy_call_python("ndengine._conversion", "as_values", "(OO)", values, self);
        if (!ndpy_keep(call, values))
            return false;
    }
    return ndpy_operands(call, (PyObject *[]){self, values}, 2, inputs);
}

static bool write_items(writing_function *function, PyObject *self, PyObject *object, PyObject *values)
{
    ndpy_call *call = ndpy_begin();
    if (!call)
        return false;
    parsed_key key;
    nde_array *inputs[2];
    if (parse_key(call, self, object, &key) && parse_values(call, self, values, inputs))
        NDPY_RUN(!key.has_arrays && ndpy_works_briefly(inputs, 2),
                 function(call->scope, inputs[0], key.items, key.count, inputs[1]));
    return ndpy_end(call);
}

static int set_item(PyObject *self, PyObject *object, PyObject *values)
{
    if (!values)
        PyErr_SetString(PyExc_TypeError, "the elements of an array cannot be deleted");
    return values && write_items(nde_setitem, self, object, values) ? 0 : -1;
}

static PyObject *add_at(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    nde_array *target;
    if (!ndpy_check_count("add_at", count, 3) || !ndpy_to_handle(arguments[0], &target) ||
        !write_items(nde_add_at, arguments[0], arguments[1], arguments[2]))
        return NULL;
    Py_RETURN_NONE;
}

static Py_ssize_t length(PyObject *self)
{
    const nde_array *x = ndpy_handle(self);
    if (nde_ndim(x) > 0 && nde_shape(x)[0] != NDE_OPEN)
        return nde_shape(x)[0];
    PyErr_Format(PyExc_TypeError, "an array %s has no length",
                 nde_ndim(x) ? "whose first extent is open" : "of rank 0");
    return -1;
}

static PyObject *get_position(PyObject *self, Py_ssize_t position)
{
    PyObject *key = PyLong_FromSsize_t(position), *item = key ? get_item(self, key) : NULL;
    Py_XDECREF(key);
    return item;
}

static PyObject *iterate(PyObject *self)
{
    return length(self) < 0 ? NULL : PySeqIter_New(self);
}

PyType_Slot ndpy_indexing_slots[] = {{Py_mp_subscript, get_item}, {Py_mp_ass_subscript, set_item},
                                     {Py_sq_length, length},      {Py_sq_item, get_position},
                                     {Py_tp_iter, iterate},       {0}};

static PyMethodDef functions[] = {{"add_at", NDPY_METHOD(add_at), METH_FASTCALL,
                                   "add_at($module, x, key, values, /)\n--\n\n"
                                   "x[key] += values, but an element that the key names twice is added to twice."},
                                  {0}};

bool ndpy_add_indexing(PyObject *module)
{
    return ndpy_publish(module, functions);
}
