/* ndengine._core: puts the parts together. */
#include "binding.h"

bool ndpy_publish(PyObject *module, PyMethodDef *functions)
{
    PyObject *names = PyObject_GetAttrString(module, "__all__");
    bool ok = names && PyModule_AddFunctions(module, functions) == 0;
    for (; ok && functions->ml_name; functions++) {
        PyObject *name = PyUnicode_FromString(functions->ml_name);
        ok = name && PyList_Append(names, name) == 0;
        Py_XDECREF(name);
    }
    Py_XDECREF(names);
    return ok;
}

PyTypeObject *ndpy_add_type(PyObject *module, const char *name, size_t size, unsigned flags, PyType_Slot *slots)
{
    PyType_Spec spec = {.name = name, .basicsize = (int)size, .flags = Py_TPFLAGS_DEFAULT | flags, .slots = slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (type && PyModule_AddType(module, type) != 0)
        Py_CLEAR(type);
    return type;
}

static PyObject *find_module(const char *name)
{
    /* Importing costs a microsecond even when there is nothing to do. */
    PyObject *module = PyMapping_GetItemString(PyImport_GetModuleDict(), name);
    if (module)
        return module;
    PyErr_Clear();
    return PyImport_ImportModule(name);
}

PyObject *ndpy_call_python(const char *module, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *home = arguments ? find_module(module) : NULL;
    PyObject *callable = home ? PyObject_GetAttrString(home, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(home);
    Py_XDECREF(arguments);
    return result;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ndengine._core",
                                 .m_doc = "The compiled part of ndengine.", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void); // NOLINT(bugprone-reserved-identifier)

PyMODINIT_FUNC PyInit__core(void) // NOLINT(bugprone-reserved-identifier)
{
    PyObject *module = PyModule_Create(&definition), *names = module ? PyList_New(0) : NULL;
    bool ok = names && PyModule_AddObjectRef(module, "__all__", names) == 0;
    Py_XDECREF(names);
#ifdef Py_GIL_DISABLED
    ok = ok && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) == 0;
#endif
#define ADD_PART(name) ok = ok && ndpy_add_##name(module);
    NDPY_PARTS(ADD_PART)
    if (!ok)
        Py_CLEAR(module);
    return module;
}
