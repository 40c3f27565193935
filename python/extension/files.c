/* Files of arrays, for _files.py. Names and metadata pass as bytes, in the library's spelling. */
#include "binding.h"

#include <time.h>

static const char CAPSULE_NAME[] = "ndengine.file";

typedef struct open_file {
    nde_file *file;
    Py_buffer contents; /* of a file in memory */
} open_file;

/* Lets Ctrl-C stop a long load or save. Rarely, since taking the GIL may mean waiting for another thread. */
static nde_status check_signals(void *Py_UNUSED(context), int64_t Py_UNUSED(done), int64_t Py_UNUSED(total))
{
    enum { TICKS_A_SECOND = 10 };
    static _Thread_local int64_t last_tick;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t tick = now.tv_sec * TICKS_A_SECOND + now.tv_nsec / (1000000000 / TICKS_A_SECOND);
    if (tick == last_tick)
        return NDE_OK;
    last_tick = tick;
    PyGILState_STATE state = PyGILState_Ensure();
    bool is_interrupted = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return is_interrupted ? NDE_ERROR_TASK : NDE_OK;
}

/* A dtype in a file is a fault of its content, and no TypeError of the caller's. */
static void blame_content(ndpy_call *call)
{
    if (nde_scope_status(call->scope) == NDE_ERROR_DTYPE && !PyErr_Occurred())
        ndpy_raise(NDE_ERROR_FORMAT, nde_scope_message(call->scope));
}

static PyObject *end_with(ndpy_call *call, PyObject *result)
{
    if (!ndpy_end(call))
        Py_CLEAR(result);
    return result;
}

static void close_file(PyObject *capsule)
{
    open_file *opened = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    nde_file_close(opened->file);
    PyBuffer_Release(&opened->contents);
    PyMem_Free(opened);
}

static int to_file(PyObject *capsule, nde_file **file)
{
    open_file *opened = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    *file = opened ? opened->file : NULL;
    return opened != NULL;
}

static bool open_into(open_file *opened, const char *path, PyObject *contents, const nde_load_options *options)
{
    Py_buffer *view = &opened->contents;
    ndpy_call *call = path || PyObject_GetBuffer(contents, view, PyBUF_SIMPLE) == 0 ? ndpy_begin() : NULL;
    if (!call)
        return false;
    NDPY_WITHOUT_GIL(opened->file = path ? nde_file_open(call->scope, path, options)
                                         : nde_file_open_memory(call->scope, view->buf, (size_t)view->len, options));
    blame_content(call);
    return ndpy_end(call);
}

/* Bytes without a NUL, or None for NULL. */
static int to_optional_string(PyObject *object, const char **string)
{
    *string = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, (char **)string, NULL) == 0;
}

static PyObject *file_open(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    PyObject *contents;
    int map;
    nde_load_options options = {sizeof options, .progress = check_signals};
    if (!PyArg_ParseTuple(arguments, "O&OpO&", to_optional_string, &path, &contents, &map, ndpy_to_int64,
                          &options.max_decompressed_bytes))
        return NULL;
    options.map = map;
    open_file *opened = PyMem_Calloc(1, sizeof *opened);
    if (!opened)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(opened, CAPSULE_NAME, close_file);
    if (!capsule)
        PyMem_Free(opened);
    else if (!open_into(opened, path, contents, &options))
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *list_of(const nde_file *file, int64_t count, PyObject *(*item_at)(const nde_file *, int64_t))
{
    PyObject *list = PyList_New(count);
    for (int64_t i = 0; list && i < count; i++) {
        PyObject *item = item_at(file, i);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *name_at(const nde_file *file, int64_t index)
{
    return PyBytes_FromString(nde_file_name(file, index));
}

static PyObject *metadata_at(const nde_file *file, int64_t index)
{
    const char *key = nde_file_metadata_key(file, index);
    return Py_BuildValue("yy", key, nde_file_metadata(file, key));
}

static PyObject *file_contents(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    nde_file *file;
    PyObject *names = to_file(capsule, &file) ? list_of(file, nde_file_count(file), name_at) : NULL;
    if (!names)
        return NULL;
    return Py_BuildValue("sNN", nde_file_format_name(nde_file_format_of(file)), names,
                         list_of(file, nde_file_metadata_count(file), metadata_at));
}

static PyObject *file_describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_file *file;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&y", to_file, &file, &name))
        return NULL;
    int64_t index = nde_file_find(file, name);
    if (index < 0)
        return PyErr_Format(PyExc_KeyError, "%s", name);
    if (nde_file_refusal(file, index))
        return Py_BuildValue("OOs", Py_None, Py_None, nde_file_refusal(file, index));
    return Py_BuildValue("NNO", ndpy_dtype_object(nde_file_dtype(file, index)),
                         ndpy_integers_tuple(nde_file_shape(file, index), nde_file_ndim(file, index)), Py_None);
}

static PyObject *file_load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_file *file;
    const char *name;
    PyObject *device;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&yO", to_file, &file, &name, &device) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_array *loaded = NULL;
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(loaded = nde_file_load(call->scope, file, name));
    blame_content(call);
    return ndpy_finish(call, loaded);
}

/* Pointers into a tuple's items, which last until the call ends. */
static void *items_of(ndpy_call *call, PyObject *tuple, bool are_arrays)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    PyObject *block = count >= 0 ? PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(void *)) : NULL;
    if (!ndpy_keep(call, block))
        return NULL;
    void *items = PyBytes_AS_STRING(block);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GET_ITEM(tuple, i);
        if (are_arrays ? !ndpy_to_handle(item, (nde_array **)items + i)
                       : PyBytes_AsStringAndSize(item, (char **)items + i, NULL) != 0)
            return NULL;
    }
    return items;
}

static PyObject *save_to(ndpy_call *call, const char *path, const char *const *names, nde_array *const *arrays,
                         int64_t count, const nde_save_options *options)
{
    if (path) {
        NDPY_WITHOUT_GIL(nde_save(call->scope, path, names, arrays, count, options));
        return Py_NewRef(Py_None);
    }
    size_t size;
    void *saved;
    NDPY_WITHOUT_GIL(saved = nde_save_memory(call->scope, &size, names, arrays, count, options));
    PyObject *bytes = saved ? PyBytes_FromStringAndSize(saved, (Py_ssize_t)size) : NULL;
    nde_free_saved(saved);
    return bytes;
}

static PyObject *file_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *extension;
    PyObject *names, *arrays, *keys, *values;
    int compress;
    if (!PyArg_ParseTuple(arguments, "O&sOO!O!O!p", to_optional_string, &path, &extension, &names, &PyTuple_Type,
                          &arrays, &PyTuple_Type, &keys, &PyTuple_Type, &values, &compress))
        return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(arrays), n_keys = PyTuple_GET_SIZE(keys);
    if (PyTuple_GET_SIZE(values) != n_keys || (names != Py_None && PyTuple_Size(names) != count))
        return PyErr_Format(PyExc_ValueError, "save: the tuples differ in length");
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;

    nde_save_options options = {sizeof options, nde_file_format_for_path(extension), compress, .metadata_count = n_keys,
                                .progress = check_signals};
    nde_array *const *handles = items_of(call, arrays, true);
    options.metadata_keys = handles ? items_of(call, keys, false) : NULL;
    options.metadata_values = options.metadata_keys ? items_of(call, values, false) : NULL;
    const char *const *strings = options.metadata_values && names != Py_None ? items_of(call, names, false) : NULL;
    return end_with(call, PyErr_Occurred() ? NULL : save_to(call, path, strings, handles, count, &options));
}

static PyObject *file_format_for(PyObject *Py_UNUSED(module), PyObject *path)
{
    const char *text;
    if (!to_optional_string(path, &text))
        return NULL;
    return Py_BuildValue("z", nde_file_format_name(nde_file_format_for_path(text)));
}

bool ndpy_add_files(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"file_open", file_open, METH_VARARGS, NULL},
        {"file_contents", file_contents, METH_O, NULL},
        {"file_describe", file_describe, METH_VARARGS, NULL},
        {"file_load", file_load, METH_VARARGS, NULL},
        {"file_save", file_save, METH_VARARGS, NULL},
        {"file_format_for", file_format_for, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
