/* Loading a model: telling its format, and naming the file in an error. */
#include "io/mxnet/mxnet.h"
#include "io/onnx/onnx.h"
#include "io/stream/detect_lookalike.h"

#include <string.h>

static void *take_fault(nde_scope *s, const nde_file_fault *fault)
{
    nde_scope_fail(s, fault->status, "%s", fault->cause);
    s->error.system_error = fault->system_error;
    return NULL;
}

static nde_model *import_json(nde_scope *s, const nde_input_file *file, const char *path,
                              const nde_model_options *options)
{
    enum { MOST_BYTES = 100000000 };
    if (file->bytes > MOST_BYTES)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "it is JSON of over %d bytes", MOST_BYTES);
    char *text = nde_malloc((size_t)file->bytes);
    if (!text)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
    nde_file_fault fault;
    nde_model *model = nde_input_file_read(file, 0, text, file->bytes, &fault)
                           ? nde_import_mxnet(s, path, text, (size_t)file->bytes, options)
                           : take_fault(s, &fault);
    nde_free(text);
    return model;
}

static bool is_text(const char *start, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((start[i] < ' ' || start[i] > '~') && start[i] != '\t' && start[i] != '\n' && start[i] != '\r')
            return false;
    return true;
}

static const char *describe_other(const char *start, size_t size)
{
    enum { LENGTH_BYTES = 8 };
    if (size > LENGTH_BYTES && start[LENGTH_BYTES] == '{' && start[LENGTH_BYTES - 1] == 0)
        return "a .safetensors file (a saved graph is loaded as a graph, and then made a model)";
    if (size > LENGTH_BYTES && memcmp(start, "\x12\x01\0\0\0\0\0", LENGTH_BYTES) == 0)
        return "an MXNet .params file (load the -symbol.json that goes with it)";
    if (nde_begins_with_any_case(start, size, "\x93numpy"))
        return "a .npy file";
    const char *lookalike = size == 0 ? "empty" : nde_describe_lookalike(start, size);
    return lookalike ? lookalike : is_text(start, size) ? "text (ONNX is read in its binary form)" : NULL;
}

/* ONNX has no signature, so it is what is left. */
static nde_model *import(nde_scope *s, nde_input_file *file, const char *path, const nde_model_options *options)
{
    char start[NDE_LOOKALIKE_BYTES] = {0};
    const size_t size = (size_t)nde_lesser(file->bytes, sizeof start);
    nde_file_fault fault;
    if (size > 0 && !nde_input_file_read(file, 0, start, (int64_t)size, &fault))
        return take_fault(s, &fault);
    const size_t blanks = nde_skip_to_text(start, size);
    if (blanks < size && start[blanks] == '{')
        return import_json(s, file, path, options);
    const char *other = describe_other(start, size);
    if (other)
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "it is no ONNX or MXNet model: it is %s", other);
    if (options->params_path || options->params)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "params were given, but it is no MXNet symbol");
    return nde_import_onnx(s, file, path, options);
}

/* A long path loses its start, to leave the message for the cause. */
static nde_model *blame(nde_scope *s, const char *call, const char *path)
{
    enum { MOST_SHOWN = 150 };
    const size_t length = path ? strlen(path) : 0;
    if (length > MOST_SHOWN) {
        char shown[MOST_SHOWN + sizeof "..."];
        const char *end = path + length - MOST_SHOWN;
        while ((*end & 0xc0) == 0x80) /* the middle of a UTF-8 character */
            end++;
        stpcpy(stpcpy(shown, "..."), end);
        nde_scope_blame(s, shown);
    } else if (path) {
        nde_scope_blame(s, path);
    }
    return nde_scope_blame(s, call);
}

nde_model *nde_model_load(nde_scope *s, const char *path, const nde_model_options *options)
{
    static const char call[] = "model_load";
    if (!nde_scope_enter(s, call))
        return NULL;
    if (!path)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the path is NULL", call);
    nde_model_options taken;
    if (!nde_take_model_options(s, options, &taken))
        return blame(s, call, NULL);
    nde_input_file file;
    nde_file_fault fault;
    if (!nde_input_file_open(&file, path, &fault))
        return nde_file_report(s, call, path, &fault);
    nde_model *model = import(s, &file, path, &taken);
    nde_input_file_close(&file);
    return model ? model : blame(s, call, path);
}

nde_model *nde_model_from_memory(nde_scope *s, const void *bytes, size_t size, const nde_model_options *options)
{
    static const char call[] = "model_from_memory";
    if (!nde_scope_enter(s, call))
        return NULL;
    if ((!bytes && size > 0) || size > INT64_MAX)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the buffer is NULL, or its size is wrong", call);
    nde_model_options taken;
    nde_input_file file = {-1, bytes, (int64_t)size};
    nde_model *model = nde_take_model_options(s, options, &taken) ? import(s, &file, NULL, &taken) : NULL;
    return model ? model : blame(s, call, NULL);
}
