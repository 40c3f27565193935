/* Each Python thread has its own scopes, so wait_all reports a failure to the thread that caused it.
 *
 * There is a list of them, because a call may run a finalizer that makes another call. When a thread ends, its
 * scopes wait for some other thread's wait_all. A thread claims a scope, which makes it busy, before it uses it.
 */
#include "binding.h"

#include <dlfcn.h>
#include <unistd.h>

/* Past this many scopes of threads that have ended, new threads take them over. */
enum { MOST_ENDED = 64 };

enum { FEW_ELEMENTS = 1024 };

static const char THREAD_KEY[] = "ndengine.scopes";

static _Thread_local ndpy_call *own;
static _Thread_local ndpy_modes own_modes;
static ndpy_call *ended, *all;
static int n_ended;
static ndpy_mutex lists_mutex;

static void set_busy(ndpy_call *call, bool is_busy)
{
    atomic_store_explicit(&call->is_busy, is_busy, memory_order_release);
}

static bool claim(ndpy_call *call)
{
    if (!NDPY_HAS_GIL)
        return !atomic_exchange(&call->is_busy, true);
    if (atomic_load_explicit(&call->is_busy, memory_order_relaxed))
        return false;
    set_busy(call, true);
    return true;
}

static void add_ended(ndpy_call *call)
{
    ndpy_lock(&lists_mutex);
    call->next = ended;
    ended = call;
    n_ended++;
    ndpy_unlock(&lists_mutex);
}

/* Claims one, if there are at least that many. It may be busy with ndpy_find_failure. */
static ndpy_call *take_ended(int least)
{
    ndpy_lock(&lists_mutex);
    ndpy_call *call = n_ended >= least && claim(ended) ? ended : NULL;
    if (call) {
        ended = call->next;
        call->next = NULL;
        n_ended--;
    }
    ndpy_unlock(&lists_mutex);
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

/* Gives a claimed call. */
static ndpy_call *open_call(void)
{
    ndpy_call *call = take_ended(MOST_ENDED);
    if (call)
        return call;
    nde_scope *scope = nde_scope_open(NULL);
    call = nde_scope_status(scope) == NDE_OK ? malloc(sizeof *call) : NULL;
    if (call) {
        ndpy_lock(&lists_mutex);
        *call = (ndpy_call){.scope = scope, .next_of_all = all, .is_busy = true};
        all = call;
        ndpy_unlock(&lists_mutex);
        return call;
    }
    if (nde_scope_status(scope) == NDE_OK)
        PyErr_NoMemory();
    else
        ndpy_raise(scope);
    nde_scope_close(scope);
    return NULL;
}

/* For a claimed call. */
static void close_call(ndpy_call *call)
{
    ndpy_lock(&lists_mutex);
    ndpy_call **link = &all;
    while (*link != call)
        link = &(*link)->next_of_all;
    *link = call->next_of_all;
    ndpy_unlock(&lists_mutex);
    nde_scope_close(call->scope);
    free(call);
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
    PyObject *state = PyThreadState_GetDict();
    PyObject *capsule = state ? PyCapsule_New(call, THREAD_KEY, end_thread) : PyErr_NoMemory();
    bool ok = capsule && PyDict_SetItemString(state, THREAD_KEY, capsule) == 0;
    set_busy(call, ok);
    if (!capsule) {
        own = NULL;
        add_ended(call);
    }
    Py_XDECREF(capsule);
    return ok;
}

static void take_modes(const ndpy_call *call)
{
    nde_set_recording(call->scope, own_modes.recording);
    nde_set_training(call->scope, own_modes.is_training);
}

ndpy_modes ndpy_get_modes(void)
{
    return own_modes;
}

void ndpy_set_modes(ndpy_modes modes)
{
    own_modes = modes;
    for (const ndpy_call *call = own; call; call = call->next)
        if (!call->is_busy)
            take_modes(call);
}

static ndpy_call *add_call(void)
{
    ndpy_call *call = open_call();
    if (!call)
        return NULL;
    watch_for_signals(call);
    take_modes(call);
    if (!own)
        return begin_thread(call) ? call : NULL;
    call->next = own->next;
    own->next = call;
    return call;
}

ndpy_call *ndpy_begin(void)
{
    ndpy_call *call = own;
    while (call && !claim(call))
        call = call->next;
    return call ? call : add_call();
}

static void clean_up(ndpy_call *call)
{
    nde_scope_reset(call->scope);
    Py_CLEAR(call->temporaries);
    if (call->has_device)
        nde_scope_set_device(call->scope, NDE_CPU, 0);
    call->has_device = false;
    set_busy(call, false);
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
        PyTuple_SetItem(tuple, i, array);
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
    return ndpy_keep(call, block) ? PyBytes_AsString(block) : NULL;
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
    NDPY_WITHOUT_GIL(nde_wait_all(call->scope));
    return ndpy_end(call);
}

bool ndpy_wait_all(void)
{
    ndpy_call *first = ndpy_begin();
    if (!first || !wait_for(first))
        return false;
    for (ndpy_call *call = own; call; call = call->next)
        if (call != first && claim(call) && !wait_for(call))
            return false;
    ndpy_lock(&lists_mutex);
    int left = n_ended;
    ndpy_unlock(&lists_mutex);
    for (ndpy_call *call; left > 0 && (call = take_ended(1)); left--) {
        const bool ok = wait_for(call);
        if (ok && claim(call))
            close_call(call);
        else
            add_ended(call); /* it may have more to report */
        if (!ok)
            return false;
    }
    return true;
}

/* A claimed call is never closed, so the list can be followed from it. */
static ndpy_call *claim_next(ndpy_call *const *link)
{
    ndpy_lock(&lists_mutex);
    ndpy_call *call = *link;
    while (call && !claim(call))
        call = call->next_of_all;
    ndpy_unlock(&lists_mutex);
    return call;
}

bool ndpy_find_failure(void)
{
    for (ndpy_call *call = claim_next(&all), *next; call; call = next) {
        NDPY_WITHOUT_GIL(nde_find_failure(call->scope));
        next = nde_scope_status(call->scope) == NDE_OK && !PyErr_Occurred() ? claim_next(&call->next_of_all) : NULL;
        if (!ndpy_end(call))
            return false;
    }
    return true;
}

/* These two are public but outside the stable ABI. In a Python without them, every call lets go of the GIL. */
static PyThreadState *(*first_thread)(PyInterpreterState *), *(*next_thread)(PyThreadState *);
static PyInterpreterState *interpreter;

bool ndpy_add_calls(PyObject *Py_UNUSED(module))
{
    interpreter = PyInterpreterState_Get();
    *(void **)&first_thread = dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
    *(void **)&next_thread = first_thread ? dlsym(RTLD_DEFAULT, "PyThreadState_Next") : NULL;
    return true;
}

/* A thread that C has started is listed from the moment that it asks for the GIL. */
static bool is_only_thread(void)
{
    PyThreadState *state = PyThreadState_Get();
    return next_thread && first_thread(interpreter) == state && !next_thread(state);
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
