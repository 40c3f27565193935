/* The Array type: its lifetime and properties. ndengine/_methods.py adds the methods that need no speed. */
#include "binding.h"

#include <structmember.h>

enum { MOST_SLOTS = 96, MOST_SPARES = 64 };

PyTypeObject *ndpy_array_type;

/* From the address of a symbol's handle to a weak reference to its Array, which takes itself out when it ends. */
static PyObject *symbols;
static ndpy_mutex symbols_mutex;

/* Objects that have ended, for the next ones. Only where a GIL guards them. */
static PyObject *spares[MOST_SPARES];
static int n_spares;

PyObject *ndpy_adopt(nde_array *handle)
{
    ndpy_array *array = n_spares ? (ndpy_array *)PyObject_Init(spares[--n_spares], ndpy_array_type)
                                 : PyObject_New(ndpy_array, ndpy_array_type);
    if (!array) {
        nde_release(handle);
        return NULL;
    }
    array->handle = handle;
    array->kind = 0;
    array->weak_references = array->key = array->entry = NULL;
    return (PyObject *)array;
}

/* The Array that the table has already, or else this one. */
static PyObject *enter_symbol(ndpy_array *array)
{
    ndpy_lock(&symbols_mutex);
    PyObject *entry = PyDict_GetItem(symbols, array->key);
    PyObject *found = entry ? PyObject_CallNoArgs(entry) : Py_NewRef(Py_None);
    if (found == Py_None) {
        Py_DECREF(found);
        found = PyDict_SetItem(symbols, array->key, array->entry) == 0 ? Py_NewRef((PyObject *)array) : NULL;
    }
    ndpy_unlock(&symbols_mutex);
    return found;
}

static void remove_symbol(ndpy_array *array)
{
    ndpy_lock(&symbols_mutex);
    if (array->entry && PyDict_GetItem(symbols, array->key) == array->entry)
        PyDict_DelItem(symbols, array->key);
    ndpy_unlock(&symbols_mutex);
    Py_XDECREF(array->entry);
    Py_DECREF(array->key);
}

static PyObject *wrap_symbol(nde_array *handle)
{
    ndpy_array *array = (ndpy_array *)ndpy_adopt(nde_retain(handle));
    if (!array)
        return NULL;
    array->key = PyLong_FromVoidPtr(handle);
    array->entry = array->key ? PyWeakref_NewRef((PyObject *)array, NULL) : NULL;
    PyObject *found = array->entry ? enter_symbol(array) : NULL;
    Py_DECREF((PyObject *)array);
    return found;
}

PyObject *ndpy_wrap(nde_array *handle)
{
    return nde_is_symbol(handle) == 1 ? wrap_symbol(handle) : ndpy_adopt(nde_retain(handle));
}

bool ndpy_check_dense(const nde_array *x, PyObject *type)
{
    if (nde_is_symbol(x))
        PyErr_SetString(type, "a symbol has no elements; run a Graph of it, or use value for a parameter's array");
    else if (nde_is_sparse(x))
        PyErr_SetString(type, "a sparse array is never made dense unasked; use to_dense, or to_scipy");
    return nde_layout_of(x) == NDE_DENSE;
}

/* No two symbols have one hash, so a dict never compares them with the element-wise ==. */
static Py_hash_t hash(PyObject *self)
{
    if (((ndpy_array *)self)->key)
        return (Py_hash_t)((uintptr_t)self / sizeof(void *));
    PyErr_SetString(PyExc_TypeError, "unhashable: an array can change, so only a symbol may be a key");
    return -1;
}

static void destroy(PyObject *self)
{
    ndpy_array *array = (ndpy_array *)self;
    if (array->key)
        remove_symbol(array);
    if (!NDPY_HAS_GIL || array->weak_references)
        PyObject_ClearWeakRefs(self);
    if (array->kind)
        ndpy_release_for_reuse(array->handle, array->kind);
    else
        nde_release(array->handle);
    if (NDPY_HAS_GIL && n_spares < MOST_SPARES)
        spares[n_spares++] = self;
    else
        PyObject_Free(self);
    Py_DECREF((PyObject *)ndpy_array_type);
}

static PyObject *integers_tuple(const int64_t *values, int32_t count, bool are_extents)
{
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *item = are_extents && values[i] == NDE_OPEN ? Py_NewRef(Py_None) : PyLong_FromLongLong(values[i]);
        if (item)
            PyTuple_SetItem(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *ndpy_integers_tuple(const int64_t *values, int32_t count)
{
    return integers_tuple(values, count, false);
}

PyObject *ndpy_shape_tuple(const int64_t *shape, int32_t ndim)
{
    return integers_tuple(shape, ndim, true);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure))
{
    const int64_t *extents = nde_shape(ndpy_handle(self));
    const int32_t ndim = nde_ndim(ndpy_handle(self));
    PyObject *shape = ndpy_shape_tuple(extents, ndim);
    for (int32_t axis = 0; shape && axis < ndim; axis++)
        if (extents[axis] == NDE_OPEN)
            return ndpy_call_python("ndengine._extents", "shape_of", "(ON)", self, shape);
    return shape;
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(closure))
{
    const int64_t *strides = nde_strides(ndpy_handle(self));
    return strides ? ndpy_integers_tuple(strides, nde_ndim(ndpy_handle(self))) : Py_NewRef(Py_None);
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromLong(nde_ndim(ndpy_handle(self)));
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure))
{
    int64_t size = nde_size(ndpy_handle(self));
    return size < 0 ? ndpy_call_python("ndengine._extents", "Extent", "(O)", self) : PyLong_FromLongLong(size);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure))
{
    return ndpy_dtype_object(nde_dtype_of(ndpy_handle(self)));
}

static PyObject *get_read_only(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(nde_is_read_only(ndpy_handle(self)) == 1);
}

static PyObject *get_is_symbol(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(nde_is_symbol(ndpy_handle(self)));
}

static PyObject *get_is_sparse(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(nde_is_sparse(ndpy_handle(self)));
}

PyObject *ndpy_layout_name(nde_sparse_layout layout)
{
    static const char *const names[] = {
        [NDE_DENSE] = "dense", [NDE_CSR] = "csr", [NDE_CSC] = "csc", [NDE_ROW_SPARSE] = "row_sparse"};
    return Py_BuildValue("z", layout < 0 ? NULL : names[layout]);
}

static PyObject *get_layout(PyObject *self, void *Py_UNUSED(closure))
{
    return ndpy_layout_name(nde_layout_of(ndpy_handle(self)));
}

static nde_array *reverse_axes(nde_scope *s, nde_array *x)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t ndim = nde_ndim(x);
    for (int32_t axis = 0; axis < ndim; axis++)
        axes[axis] = ndim - 1 - axis;
    return nde_permute_dims(s, x, axes, ndim);
}

/* A view of a dense array never waits. */
static PyObject *view_of(PyObject *self, ndpy_unary_function *function)
{
    nde_array *x = ndpy_handle(self);
    if (nde_layout_of(x) != NDE_DENSE)
        return ndpy_unary(function, self);
    ndpy_call *call = ndpy_begin();
    return call ? ndpy_finish(call, function(call->scope, x)) : NULL;
}

static PyObject *get_transpose(PyObject *self, void *Py_UNUSED(closure))
{
    return view_of(self, reverse_axes);
}

static PyObject *get_matrix_transpose(PyObject *self, void *Py_UNUSED(closure))
{
    return view_of(self, nde_matrix_transpose);
}

static PyObject *dlpack_device(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return ndpy_integers_tuple((const int64_t[]){nde_device_of(ndpy_handle(self)), nde_device_id(ndpy_handle(self))},
                               2);
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The extent of each axis; an Extent where a symbol's is open.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements; an Extent if that is open.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"element_strides", get_strides, NULL, "The step along each axis, in elements.", NULL},
    {"read_only", get_read_only, NULL, "Whether writes through this array are refused.", NULL},
    {"is_symbol", get_is_symbol, NULL, "Whether it is a graph's node, which has no elements.", NULL},
    {"is_sparse", get_is_sparse, NULL, "Whether it stores only some of its elements, or as a symbol will.", NULL},
    {"layout", get_layout, NULL, "'dense', 'csr', 'csc' or 'row_sparse'; None for a symbol.", NULL},
    {"T", get_transpose, NULL, "A view with the axes in reverse order.", NULL},
    {"mT", get_matrix_transpose, NULL, "A view with the last two axes swapped.", NULL},
    {0}};

static PyMethodDef methods[] = {
    {"item", ndpy_item, METH_NOARGS, "item($self, /)\n--\n\nThe only element, as a Python number. Waits for it."},
    {"tolist", ndpy_tolist, METH_NOARGS,
     "tolist($self, /)\n--\n\nThe elements as nested lists of Python numbers. Waits for them."},
    {"__dlpack_device__", dlpack_device, METH_NOARGS,
     "__dlpack_device__($self, /)\n--\n\nThe device's type and id, in DLPack's numbers."},
    {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(ndpy_array, weak_references), READONLY, NULL}, {0}};

static PyType_Slot own_slots[] = {{Py_tp_doc,
                                   "An n-dimensional array. Make one with asarray, zeros, from_dlpack and the like.\n\n"
                                   "Operators may return before their work is done; reading an array waits for it."},
                                  {Py_tp_dealloc, destroy},
                                  {Py_tp_hash, hash},
                                  {Py_tp_getset, properties},
                                  {Py_tp_methods, methods},
                                  {Py_tp_members, members},
                                  {0}};

bool ndpy_add_array(PyObject *module)
{
    const PyType_Slot *lists[] = {own_slots, ndpy_arithmetic_slots, ndpy_indexing_slots, ndpy_reading_slots,
                                  ndpy_buffer_slots};
    PyType_Slot slots[MOST_SLOTS + 1] = {0};
    int count = 0;
    for (size_t i = 0; i < sizeof lists / sizeof(PyType_Slot *); i++)
        for (const PyType_Slot *slot = lists[i]; slot->slot && count < MOST_SLOTS; slot++)
            slots[count++] = *slot;
    symbols = PyDict_New();
    if (symbols)
        ndpy_array_type =
            ndpy_add_type(module, "ndengine.Array", sizeof(ndpy_array), Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
    return ndpy_array_type;
}
