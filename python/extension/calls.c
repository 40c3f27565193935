/* Each Python thread has its own scopes, so wait_all reports a failure to the thread that caused it.
 *
 * There is a list of them, because a call may run a finalizer that makes another call. When a thread ends, its
 * scopes wait for some other thread's wait_all. The GIL guards all of this.
 */
#include "binding.h"

#include <unistd.h>

/* Past this many scopes of threads that have ended, new threads take them over. */
enum { MOST_ENDED = 64 };

enum { FEW_ELEMENTS = 1024 };

static const char THREAD_KEY[] = "ndengine.scopes";

static _Thread_local ndpy_call *own;
static ndpy_call *ended, *all;
static int n_ended;

static void add_ended(ndpy_call *call)
{
    call->next = ended;
    ended = call;
    n_ended++;
}

/* One may be busy with ndpy_find_failure. */
static bool can_take_ended(void)
{
    return ended && !ended->is_busy;
}

static ndpy_call *take_ended(void)
{
    ndpy_call *call = ended;
    ended = call->next;
    call->next = NULL;
    n_ended--;
    return call;
}

static void end_thread(PyObject *capsule)
{
    ndpy_call *call = PyCapsule_GetPointer(capsule, THREAD_KEY);
    if (own == call)
        own = NULL;
    /* A busy one is a daemon thread's, at shutdown. */
    for (ndpy_call *next; call; call = next) {
        next = call->next;
        if (!call->is_busy)
            add_ended(call);
    }
}

static ndpy_call *open_call(void)
{
    if (n_ended >= MOST_ENDED && can_take_ended())
        return take_ended();
    nde_scope *scope = nde_scope_open(NULL);
    ndpy_call *call = nde_scope_status(scope) == NDE_OK ? PyMem_RawMalloc(sizeof *call) : NULL;
    if (call) {
        *call = (ndpy_call){.scope = scope, .next_of_all = all};
        all = call;
        return call;
    }
    if (nde_scope_status(scope) == NDE_OK)
        PyErr_NoMemory();
    else
        ndpy_raise(scope);
    nde_scope_close(scope);
    return NULL;
}

static void close_call(ndpy_call *call)
{
    ndpy_call **link = &all;
    while (*link != call)
        link = &(*link)->next_of_all;
    *link = call->next_of_all;
    nde_scope_close(call->scope);
    PyMem_RawFree(call);
}

/* Runs the handlers of any signals. One that raises ends the wait, and its exception is the call's. */
static bool is_interrupted(void *Py_UNUSED(context))
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return has_raised;
}

/* Only the main thread runs handlers. */
static void watch_for_signals(const ndpy_call *call)
{
    nde_set_interrupt(call->scope, gettid() == getpid() ? is_interrupted : NULL, NULL);
}

/* Python clears a thread's dictionary before a join of that thread returns. */
static bool begin_thread(ndpy_call *call)
{
    own = call;
    call->is_busy = true;
    PyObject *state = PyThreadState_GetDict();
    PyObject *capsule = state ? PyCapsule_New(call, THREAD_KEY, end_thread) : PyErr_NoMemory();
    bool ok = capsule && PyDict_SetItemString(state, THREAD_KEY, capsule) == 0;
    call->is_busy = false;
    if (!capsule) {
        own = NULL;
        add_ended(call);
    }
    Py_XDECREF(capsule);
    return ok;
}

static ndpy_call *add_call(void)
{
    ndpy_call *call = open_call();
    if (!call)
        return NULL;
    watch_for_signals(call);
    if (!own)
        return begin_thread(call) ? call : NULL;
    call->next = own->next;
    own->next = call;
    return call;
}

ndpy_call *ndpy_begin(void)
{
    ndpy_call *call = own;
    while (call && call->is_busy)
        call = call->next;
    if (!call)
        call = add_call();
    if (call)
        call->is_busy = true;
    return call;
}

static void clean_up(ndpy_call *call)
{
    nde_scope_reset(call->scope);
    Py_CLEAR(call->temporaries);
    if (call->has_device)
        nde_scope_set_device(call->scope, NDE_CPU, 0);
    call->is_busy = call->has_device = false;
}

bool ndpy_end(ndpy_call *call)
{
    nde_status status = nde_scope_status(call->scope);
    if (status == NDE_OK && !PyErr_Occurred()) {
        clean_up(call);
        return true;
    }
    if (!PyErr_Occurred())
        ndpy_raise(call->scope);
    nde_scope_clear_error(call->scope);
    /* Deleters may run Python code. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    clean_up(call);
    PyErr_Restore(type, value, traceback);
    return false;
}

PyObject *ndpy_finish_with(ndpy_call *call, PyObject *result)
{
    if (!ndpy_end(call))
        Py_CLEAR(result);
    return result;
}

PyObject *ndpy_finish(ndpy_call *call, nde_array *result)
{
    return ndpy_finish_with(call, result ? ndpy_wrap(result) : NULL);
}

PyObject *ndpy_finish_none(ndpy_call *call)
{
    return ndpy_finish_with(call, Py_NewRef(Py_None));
}

PyObject *ndpy_finish_tuple(ndpy_call *call, nde_array *const *results, Py_ssize_t count)
{
    PyObject *tuple = nde_scope_status(call->scope) == NDE_OK && !PyErr_Occurred() ? PyTuple_New(count) : NULL;
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *array = ndpy_wrap(results[i]);
        if (!array)
            break;
        PyTuple_SET_ITEM(tuple, i, array);
    }
    return ndpy_finish_with(call, tuple);
}

bool ndpy_keep(ndpy_call *call, PyObject *object)
{
    if (object && !call->temporaries)
        call->temporaries = PyList_New(0);
    bool kept = object && call->temporaries && PyList_Append(call->temporaries, object) == 0;
    Py_XDECREF(object);
    return kept;
}

void *ndpy_scratch(ndpy_call *call, Py_ssize_t count, size_t item_size)
{
    PyObject *block = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)item_size);
    return ndpy_keep(call, block) ? PyBytes_AS_STRING(block) : NULL;
}

bool ndpy_use_device(ndpy_call *call, PyObject *device)
{
    ndpy_device chosen;
    if (device == Py_None)
        return true;
    if (!ndpy_to_device(device, &chosen))
        return false;
    call->has_device = true;
    if (nde_scope_set_device(call->scope, chosen.type, chosen.id) != NDE_OK)
        ndpy_raise(call->scope);
    return nde_scope_status(call->scope) == NDE_OK;
}

static bool wait_for(ndpy_call *call)
{
    call->is_busy = true;
    NDPY_WITHOUT_GIL(nde_wait_all(call->scope));
    return ndpy_end(call);
}

bool ndpy_wait_all(void)
{
    ndpy_call *first = ndpy_begin();
    if (!first || !wait_for(first))
        return false;
    for (ndpy_call *call = own; call; call = call->next)
        if (call != first && !call->is_busy && !wait_for(call))
            return false;
    for (int left = n_ended; left > 0 && can_take_ended(); left--) {
        ndpy_call *call = take_ended();
        if (!wait_for(call)) {
            add_ended(call); /* it may have more to report */
            return false;
        }
        close_call(call);
    }
    return true;
}

/* A busy call is never closed, so the list can be followed from it. */
bool ndpy_find_failure(void)
{
    for (ndpy_call *call = all; call; call = call->next_of_all) {
        if (call->is_busy)
            continue;
        call->is_busy = true;
        NDPY_WITHOUT_GIL(nde_find_failure(call->scope));
        if (!ndpy_end(call))
            return false;
    }
    return true;
}

/* A thread that C has started is listed from the moment that it asks for the GIL. */
static bool is_only_thread(void)
{
    const PyThreadState *state = PyThreadState_Get();
    return !state->prev && !state->next;
}

bool ndpy_works_briefly(nde_array *const *inputs, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (nde_size(inputs[i]) > FEW_ELEMENTS || nde_device_of(inputs[i]) != NDE_CPU)
            return false;
    return is_only_thread();
}

bool ndpy_makes_briefly(const ndpy_call *call, const int64_t *shape, int32_t ndim)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < ndim; axis++)
        if (__builtin_mul_overflow(size, shape[axis], &size))
            return false;
    return size <= FEW_ELEMENTS && !call->has_device && is_only_thread();
}
