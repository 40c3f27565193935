/* Weights in files beside the model. */
#include "io/onnx/importer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct location {
    const char *name;
    int64_t offset, length; /* the second is -1 if it is not given */
} location;

static bool read_number(const char *key, const char *text, int64_t *number, nde_file_fault *fault)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return (errno == 0 && end != text && !*end && *number >= 0) ||
           nde_file_fail(fault, NDE_ERROR_FORMAT, "its %s is \"%s\"", key, nde_excerpt_of(text, strlen(text)).text);
}

static bool read_location(nde_wire *wire, const nde_wire_spans *entries, location *at, nde_file_fault *fault)
{
    nde_onnx_StringStringEntryProto entry;
    bool ok = true;
    for (const nde_wire_span *span = entries->first; span && NDE_DECODE(wire, span, StringStringEntryProto, &entry);
         span = span->next) {
        const char *key = nde_wire_string(wire, entry.key.last), *value = nde_wire_string(wire, entry.value.last);
        if (strcmp(key, "location") == 0)
            at->name = value;
        else if (strcmp(key, "offset") == 0)
            ok &= read_number(key, value, &at->offset, fault);
        else if (strcmp(key, "length") == 0)
            ok &= read_number(key, value, &at->length, fault);
    }
    return ok && (*at->name || nde_file_fail(fault, NDE_ERROR_FORMAT, "it has no name"));
}

static bool find_folder(nde_onnx_importer *in, nde_file_fault *fault)
{
    if (in->folder)
        return true;
    if (!in->weights_folder && !in->path)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "a model in memory needs the option weights_folder");
    if (!(in->folder = nde_wire_allocate(&in->wire, 1, sizeof *in->folder)))
        return nde_file_fail_memory(fault);
    return in->weights_folder ? nde_find_folder(in->folder, "model", in->weights_folder, fault)
                              : nde_find_folder_of(in->folder, "model", in->path, fault);
}

static bool open_file(nde_onnx_importer *in, const char *name, nde_file_fault *fault)
{
    if (in->open_name && strcmp(in->open_name, name) == 0)
        return true;
    nde_input_file_close(&in->open_file);
    in->open_name = NULL;
    if (!find_folder(in, fault) || !nde_resolve_within(in->folder, name, fault) ||
        !nde_input_file_open(&in->open_file, in->folder->resolved, fault))
        return false;
    in->open_name = name;
    if (nde_enter_name(in->scope, in->wire.memory, &in->seen_files, nde_onnx_join(in, in->folder->resolved, "", ""),
                       in))
        nde_wire_allow(&in->wire, in->open_file.bytes);
    return true;
}

static bool check_extent(const location *at, int64_t bytes, int64_t file_bytes, nde_file_fault *fault)
{
    if (at->length >= 0 && at->length != bytes)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "the length is %" PRId64 " bytes, and the shape needs %" PRId64,
                             at->length, bytes);
    return bytes <= file_bytes - at->offset ||
           nde_file_fail(fault, NDE_ERROR_FORMAT,
                         "it has %" PRId64 " bytes, too few for %" PRId64 " at offset %" PRId64, file_bytes, bytes,
                         at->offset);
}

nde_input_file *nde_onnx_external_file(nde_onnx_importer *in, const nde_wire_spans *entries, int64_t bytes,
                                       int64_t *offset)
{
    location at = {"", 0, -1};
    nde_file_fault fault;
    if (read_location(&in->wire, entries, &at, &fault) && open_file(in, at.name, &fault) &&
        check_extent(&at, bytes, in->open_file.bytes, &fault)) {
        *offset = at.offset;
        return nde_scope_is_ok(in->scope) ? &in->open_file : NULL;
    }
    nde_file_blame_part(&fault, "external file \"%s\"", nde_excerpt_of_name(at.name).text);
    return nde_wire_fail(&in->wire, &fault);
}
