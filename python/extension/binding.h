/* What the files of the extension share. A function that calls the library goes like this:
 *
 *     ndpy_call *call = ndpy_begin();
 *     if (!call)
 *         return NULL;
 *     nde_array *x, *result = NULL;
 *     if (ndpy_operands(call, &argument, 1, &x))
 *         NDPY_WITHOUT_GIL(result = nde_exp(call->scope, x));
 *     return ndpy_finish(call, result);
 *
 * Unless it says otherwise, a function that fails returns false or NULL with an exception set.
 */
#ifndef NDPY_BINDING_H
#define NDPY_BINDING_H

#include "interpreter.h"

#include <ndengine/ndengine.h>

/* Each file's ndpy_add_NAME adds its functions and types to the module, in this order. */
#define NDPY_PARTS(X)                                                                                                  \
    X(calls)                                                                                                           \
    X(errors)                                                                                                          \
    X(dtypes)                                                                                                          \
    X(array)                                                                                                           \
    X(elementwise)                                                                                                     \
    X(creation)                                                                                                        \
    X(indexing)                                                                                                        \
    X(operators)                                                                                                       \
    X(inference)                                                                                                       \
    X(engine)                                                                                                          \
    X(reading)                                                                                                         \
    X(nested)                                                                                                          \
    X(buffer_export)                                                                                                   \
    X(buffer_import)                                                                                                   \
    X(symbols)                                                                                                         \
    X(autograd)                                                                                                        \
    X(graphs)                                                                                                          \
    X(sequences)                                                                                                       \
    X(values)                                                                                                          \
    X(models)                                                                                                          \
    X(optimizers)                                                                                                      \
    X(files)                                                                                                           \
    X(distributed)                                                                                                     \
    X(trace)                                                                                                           \
    X(dlpack)

#define NDPY_DECLARE_PART(name) bool ndpy_add_##name(PyObject *module);
NDPY_PARTS(NDPY_DECLARE_PART)

/* For every call that takes a scope and an array: even a small one may wait for its inputs, or for room in the queue.
 * Letting go of the GIL is a sixth of a small operator's time, so one that `is_brief` keeps it. */
#define NDPY_RUN(is_brief, statement)                                                                                  \
    do {                                                                                                               \
        PyThreadState *saved_thread = (is_brief) ? NULL : PyEval_SaveThread();                                         \
        statement;                                                                                                     \
        if (saved_thread)                                                                                              \
            PyEval_RestoreThread(saved_thread);                                                                        \
    } while (0)
#define NDPY_WITHOUT_GIL(statement) NDPY_RUN(false, statement)

/* For a PyMethodDef whose function has another type than PyCFunction. */
#define NDPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- module.c ---- */

/* Adds functions that the package offers as they are. */
bool ndpy_publish(PyObject *module, PyMethodDef *functions);

/* Makes a type, which lasts as long as the process. */
PyTypeObject *ndpy_add_type(PyObject *module, const char *name, size_t size, unsigned flags, PyType_Slot *slots);

/* Calls a function of one of the package's Python modules, with arguments as for Py_BuildValue("(...)"). */
PyObject *ndpy_call_python(const char *module, const char *function, const char *format, ...);

/* ---- calls.c ---- */

/* A scope of this thread's, lent for one call. */
typedef struct ndpy_call {
    nde_scope *scope;
    PyObject *temporaries; /* a list of what must outlive the call, or NULL */
    struct ndpy_call *next, *next_of_all;
    atomic_bool is_busy;
    bool has_device;
} ndpy_call;

ndpy_call *ndpy_begin(void);

/* Each of these ends the call, and raises the scope's error unless an exception is set already. */
bool ndpy_end(ndpy_call *call);
PyObject *ndpy_finish(ndpy_call *call, nde_array *result);
PyObject *ndpy_finish_with(ndpy_call *call, PyObject *result); /* steals the reference */
PyObject *ndpy_finish_none(ndpy_call *call);
PyObject *ndpy_finish_tuple(ndpy_call *call, nde_array *const *results, Py_ssize_t count);

/* Keeps an object until the call ends. Steals the reference, and accepts NULL as a failure. */
bool ndpy_keep(ndpy_call *call, PyObject *object);

/* Room for `count` items, until the call ends. */
void *ndpy_scratch(ndpy_call *call, Py_ssize_t count, size_t item_size);

/* Where this call makes arrays; None leaves it at the CPU. */
bool ndpy_use_device(ndpy_call *call, PyObject *device);

/* This thread's. A busy scope keeps its own, since it may be in the middle of a recorded call. */
typedef struct ndpy_modes {
    nde_recording_mode recording;
    bool is_training;
} ndpy_modes;

ndpy_modes ndpy_get_modes(void);
void ndpy_set_modes(ndpy_modes modes);

bool ndpy_wait_all(void);

/* Raises a failure that nothing has reported, of any thread that is not inside a call. */
bool ndpy_find_failure(void);

/* For an operator that only queues work: whether it is on a few CPU elements, with no other thread to want the GIL. */
bool ndpy_works_briefly(nde_array *const *inputs, int32_t count);
bool ndpy_makes_briefly(const ndpy_call *call, const int64_t *shape, int32_t ndim);

/* ---- errors.c ---- */

void ndpy_raise(const nde_scope *s);

/* Raises TypeError: "<need>, not <the object's type>". */
void ndpy_refuse_type(const char *need, PyObject *object);

/* ---- array.c ---- */

typedef struct ndpy_array {
    PyObject ob_base;
    nde_array *handle;
    PyObject *weak_references;
    PyObject *key, *entry; /* of a symbol, in the table of them all */
    uint64_t kind;         /* unless it is 0, the handle goes to ndpy_release_for_reuse */
} ndpy_array;

extern PyTypeObject *ndpy_array_type;

static inline bool ndpy_is_array(const PyObject *object)
{
    return object->ob_type == ndpy_array_type;
}

static inline nde_array *ndpy_handle(const PyObject *array)
{
    return ((const ndpy_array *)array)->handle;
}

/* An Array, which retains the handle. A symbol has only one at a time, so that `is` and dicts can tell it. */
PyObject *ndpy_wrap(nde_array *handle);

/* The same for any but a symbol, taking over the caller's reference even if it fails. */
PyObject *ndpy_adopt(nde_array *handle);

/* Raises that type for a symbol or a sparse array. */
bool ndpy_check_dense(const nde_array *x, PyObject *type);

PyObject *ndpy_layout_name(nde_sparse_layout layout); /* -1 becomes None */
PyObject *ndpy_integers_tuple(const int64_t *values, int32_t count);
PyObject *ndpy_shape_tuple(const int64_t *shape, int32_t ndim); /* NDE_OPEN becomes None */

/* ---- reuse.c ---- */

/* A number for a dtype and a small shape; 0 if such arrays are not reused. */
static inline uint64_t ndpy_kind_of(nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    enum { MOST_AXES = 4, EXTENT_BITS = 11, MOST_ELEMENTS = 1024 };
    if (!NDPY_HAS_GIL || ndim > MOST_AXES)
        return 0;
    uint64_t kind = 0;
    for (int32_t axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 1 || shape[axis] > MOST_ELEMENTS)
            return 0;
        kind = kind << EXTENT_BITS | (uint64_t)shape[axis];
    }
    return kind << EXTENT_BITS | (uint64_t)(dtype + 1);
}

/* An Array whose elements the caller must write at once. NULL, without an exception, if none is at hand. */
PyObject *ndpy_reuse(uint64_t kind, void **elements);

/* For a new Array of that kind. Passes NULL on. */
static inline PyObject *ndpy_mark_reusable(PyObject *array, uint64_t kind)
{
    if (array)
        ((ndpy_array *)array)->kind = kind;
    return array;
}

void ndpy_release_for_reuse(nde_array *handle, uint64_t kind);
void ndpy_forget_reusable(void);

/* ---- arguments.c: those that begin with ndpy_to_ also serve as "O&" converters, and return 1 or 0 ---- */

typedef struct ndpy_device {
    nde_device_type type;
    int32_t id;
} ndpy_device;

typedef struct ndpy_shape {
    int64_t extents[NDE_MAX_NDIM];
    int32_t ndim;
} ndpy_shape;

int ndpy_to_shape(PyObject *object, ndpy_shape *shape);   /* None is an open extent */
int ndpy_to_handle(PyObject *object, nde_array **handle); /* only an Array */
int ndpy_to_int64(PyObject *object, int64_t *value);
int ndpy_to_optional_string(PyObject *object, const char **string); /* bytes without a NUL, or None for NULL */
int ndpy_to_device(PyObject *object, ndpy_device *device);

/* An integer or a sequence of them. Returns the count, or -1. */
int32_t ndpy_integers(PyObject *object, int64_t *values, int32_t capacity);

/* The same, but None in a sequence is NDE_OPEN. */
int32_t ndpy_extents(PyObject *object, int64_t *values, int32_t capacity);

/* The handles of a tuple of Arrays, and room for `n_more`, until the call ends. */
nde_array **ndpy_handles(ndpy_call *call, PyObject *tuple, Py_ssize_t n_more);

/* A byte for each of `count` sequences, or None for NULL. */
bool ndpy_start_flags(PyObject *bytes, Py_ssize_t count, const bool **starts);

bool ndpy_check_count(const char *function, Py_ssize_t count, Py_ssize_t expected);

typedef struct ndpy_parameters {
    const char *names[6];        /* ending in NULL */
    int n_unnamed, n_positional; /* those before the "/", and those before the "*" */
} ndpy_parameters;

/* Puts a vectorcall's arguments in their places among `values`, which holds the defaults, and NULL if there is none. */
bool ndpy_match_arguments(const char *function, const ndpy_parameters *parameters, PyObject *const *arguments,
                          Py_ssize_t count, PyObject *keywords, PyObject **values);

/* ---- operands.c ---- */

/* Handles for Arrays, Python's numbers (weak), and whatever asarray takes. They last until the call ends. */
bool ndpy_operands(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles);

enum {
    NDPY_MAY_DECLINE = 1, /* an object of an unknown type gives false without an exception */
    NDPY_COMPARED = 2,    /* an integer of any size will do */
    NDPY_AS_FLOATS = 4    /* so will any that a float can hold */
};

bool ndpy_operands_with(ndpy_call *call, PyObject *const *objects, Py_ssize_t count, nde_array **handles, int flags);

/* ---- objects.c ---- */

PyObject *ndpy_finish_graph(ndpy_call *call, nde_graph *graph);
PyObject *ndpy_finish_sequences(ndpy_call *call, nde_sequences *batch);
int ndpy_to_graph(PyObject *capsule, nde_graph **graph);
int ndpy_to_sequences(PyObject *capsule, nde_sequences **batch);

/* ---- models.c ---- */

/* From a tuple of bytes, until the call ends. */
const char **ndpy_names(ndpy_call *call, PyObject *tuple);

/* ---- dtypes.c ---- */

PyObject *ndpy_dtype_object(nde_dtype dtype);
bool ndpy_is_dtype(const PyObject *object);

/* None is NDE_DEFAULT_DTYPE. */
int ndpy_to_dtype(PyObject *object, nde_dtype *dtype);

/* ---- buffer_import.c ---- */

/* A copy of a buffer of rank 0, such as one of NumPy's scalars. Anything else gives NULL, without an exception. */
nde_array *ndpy_scalar_of_buffer(nde_scope *s, PyObject *object);

/* ---- nested.c ---- */

/* An array from a number or nested lists of them; None if anything else is inside. */
PyObject *ndpy_from_numbers(PyObject *object, PyObject *dtype, PyObject *device);

/* ---- distributed.c ---- */

/* NULL until nd.distributed.init has succeeded. */
extern nde_group *_Atomic ndpy_group;

/* ---- dlpack.c ---- */

/* An import as it is, or in place of an empty one an array of our own. Passes NULL on. */
nde_array *ndpy_unless_empty(nde_scope *s, nde_array *imported);

/* As ndpy_end, but a refusal by the call itself is a BufferError. The array's own failure keeps its type. */
bool ndpy_end_exchange(ndpy_call *call);

/* ---- The Array's slots, each list ending in zeros ---- */

extern PyType_Slot ndpy_arithmetic_slots[], ndpy_indexing_slots[], ndpy_reading_slots[], ndpy_buffer_slots[];

/* ---- elementwise.c and reading.c ---- */

typedef nde_array *ndpy_unary_function(nde_scope *, nde_array *);
typedef nde_array *ndpy_binary_function(nde_scope *, nde_array *, nde_array *);

PyObject *ndpy_unary(ndpy_unary_function *function, PyObject *x);

/* `flags` are those of ndpy_operands_with; declining gives NotImplemented. */
PyObject *ndpy_binary(ndpy_binary_function *function, PyObject *a, PyObject *b, int flags);

PyObject *ndpy_item(PyObject *array, PyObject *unused);
PyObject *ndpy_tolist(PyObject *array, PyObject *unused);

#endif
