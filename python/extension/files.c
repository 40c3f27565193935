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
        PyErr_Format(PyExc_ValueError, "%s", nde_scope_message(call->scope));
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

static PyObject *file_open(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    PyObject *contents;
    int map, convert_dtypes;
    nde_load_options options = {sizeof options, .progress = check_signals};
    if (!PyArg_ParseTuple(arguments, "O&OpO&p", ndpy_to_optional_string, &path, &contents, &map, ndpy_to_int64,
                          &options.max_decompressed_bytes, &convert_dtypes))
        return NULL;
    options.map = map;
    options.convert_dtypes = convert_dtypes;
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
            PyList_SetItem(list, i, item);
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
    return Py_BuildValue("sNNN", nde_file_format_name(nde_file_format_of(file)),
                         PyBool_FromLong(nde_file_is_scipy(file)), names,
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
        return Py_BuildValue("OOsO", Py_None, Py_None, nde_file_refusal(file, index), Py_None);
    return Py_BuildValue("NNON", ndpy_dtype_object(nde_file_dtype(file, index)),
                         ndpy_integers_tuple(nde_file_shape(file, index), nde_file_ndim(file, index)), Py_None,
                         ndpy_layout_name(nde_file_layout(file, index)));
}

/* Without a name, SciPy's sparse array. */
static PyObject *file_load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_file *file;
    const char *name;
    PyObject *device;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&O&O", to_file, &file, ndpy_to_optional_string, &name, &device)
                          ? ndpy_begin()
                          : NULL;
    if (!call)
        return NULL;
    nde_array *loaded = NULL;
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(loaded =
                             name ? nde_file_load(call->scope, file, name) : nde_file_load_scipy(call->scope, file));
    blame_content(call);
    return ndpy_finish(call, loaded);
}

static PyObject *file_load_graph(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    nde_file *file;
    PyObject *device;
    ndpy_call *call = PyArg_ParseTuple(arguments, "O&O", to_file, &file, &device) ? ndpy_begin() : NULL;
    if (!call)
        return NULL;
    nde_graph *graph = NULL;
    if (ndpy_use_device(call, device))
        NDPY_WITHOUT_GIL(graph = nde_file_load_graph(call->scope, file));
    blame_content(call);
    return ndpy_finish_graph(call, graph);
}

/* Pointers into a tuple of `count` bytes objects, which last until the call ends. */
static const char *const *strings_of(ndpy_call *call, PyObject *tuple, Py_ssize_t count)
{
    if (PyTuple_Size(tuple) != count)
        return (const char *const *)PyErr_Format(PyExc_ValueError, "save: the tuples differ in length");
    char **strings = (char **)ndpy_scratch(call, count, sizeof(char *));
    for (Py_ssize_t i = 0; strings && i < count; i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &strings[i], NULL) != 0)
            return NULL;
    return (const char *const *)strings;
}

static bool set_metadata(ndpy_call *call, nde_save_options *options, PyObject *keys, PyObject *values)
{
    options->metadata_count = PyTuple_Size(keys);
    options->metadata_keys = strings_of(call, keys, options->metadata_count);
    options->metadata_values = options->metadata_keys ? strings_of(call, values, options->metadata_count) : NULL;
    return options->metadata_values;
}

/* The bytes of a save to memory, and otherwise None. */
static PyObject *finish_save(ndpy_call *call, void *saved, size_t size)
{
    PyObject *result = saved ? PyBytes_FromStringAndSize(saved, (Py_ssize_t)size) : Py_NewRef(Py_None);
    nde_free_saved(saved);
    return ndpy_finish_with(call, result);
}

static PyObject *file_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *extension;
    PyObject *names, *arrays, *keys, *values;
    int compress;
    if (!PyArg_ParseTuple(arguments, "O&sOO!O!O!p", ndpy_to_optional_string, &path, &extension, &names, &PyTuple_Type,
                          &arrays, &PyTuple_Type, &keys, &PyTuple_Type, &values, &compress))
        return NULL;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_save_options options = {sizeof options, nde_file_format_for_path(extension), compress,
                                .progress = check_signals};
    const Py_ssize_t count = PyTuple_Size(arrays);
    nde_array *const *handles = set_metadata(call, &options, keys, values) ? ndpy_handles(call, arrays, 0) : NULL;
    const char *const *strings = handles && names != Py_None ? strings_of(call, names, count) : NULL;
    size_t size = 0;
    void *saved = NULL;
    if (!PyErr_Occurred() && path)
        NDPY_WITHOUT_GIL(nde_save(call->scope, path, strings, handles, count, &options));
    else if (!PyErr_Occurred())
        NDPY_WITHOUT_GIL(saved = nde_save_memory(call->scope, &size, strings, handles, count, &options));
    return finish_save(call, saved, size);
}

static PyObject *file_save_graph(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    nde_graph *graph;
    PyObject *keys, *values;
    if (!PyArg_ParseTuple(arguments, "O&O&O!O!", ndpy_to_optional_string, &path, ndpy_to_graph, &graph, &PyTuple_Type,
                          &keys, &PyTuple_Type, &values))
        return NULL;
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    nde_save_options options = {sizeof options, .progress = check_signals};
    const bool ok = set_metadata(call, &options, keys, values);
    size_t size = 0;
    void *saved = NULL;
    if (ok && path)
        NDPY_WITHOUT_GIL(nde_graph_save(call->scope, path, graph, &options));
    else if (ok)
        NDPY_WITHOUT_GIL(saved = nde_graph_save_memory(call->scope, &size, graph, &options));
    return finish_save(call, saved, size);
}

static PyObject *file_npy_size(PyObject *Py_UNUSED(module), PyObject *start)
{
    if (!PyByteArray_Check(start))
        return PyErr_Format(PyExc_TypeError, "file_npy_size: expected a bytearray");
    ndpy_call *call = ndpy_begin();
    if (!call)
        return NULL;
    const int64_t whole = nde_npy_size(call->scope, PyByteArray_AsString(start), (size_t)PyByteArray_Size(start));
    blame_content(call);
    return ndpy_end(call) ? PyLong_FromLongLong(whole) : NULL;
}

static PyObject *file_format_for(PyObject *Py_UNUSED(module), PyObject *path)
{
    const char *text;
    if (!ndpy_to_optional_string(path, &text))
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
        {"file_load_graph", file_load_graph, METH_VARARGS, NULL},
        {"file_save_graph", file_save_graph, METH_VARARGS, NULL},
        {"file_npy_size", file_npy_size, METH_O, NULL},
        {"file_format_for", file_format_for, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
