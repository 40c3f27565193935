#include "io/detect/format.h"

#include "base/integers.h"
#include "io/npy/header.h"
#include "io/params/params.h"
#include "io/stream/detect_lookalike.h"

#include <string.h>

enum { WORD = 8 }; /* both .params and .safetensors begin with a 64-bit number */

static const char *const format_names[] = {[NDE_FILE_NPY] = "npy",
                                           [NDE_FILE_NPZ] = "npz",
                                           [NDE_FILE_SAFETENSORS] = "safetensors",
                                           [NDE_FILE_PARAMS] = "params"};

const char *nde_file_format_name(nde_file_format format)
{
    return format >= NDE_FILE_NPY && format <= NDE_FILE_PARAMS ? format_names[format] : NULL;
}

nde_file_format nde_file_format_for_path(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    size_t length = dot ? strlen(dot + 1) : 0;
    for (nde_file_format format = NDE_FILE_NPY; dot && format <= NDE_FILE_PARAMS; format++)
        if (length == strlen(format_names[format]) && nde_begins_with_any_case(dot + 1, length, format_names[format]))
            return format;
    return 0;
}

static bool begins_with(const char *start, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(start, magic, strlen(magic)) == 0;
}

static bool is_text(const char *start, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((start[i] < ' ' || start[i] > '~') && start[i] != '\n' && start[i] != '\r')
            return false;
    return true;
}

/* .safetensors has no magic, and its header's size can look like any other's. So the order here matters. */
static nde_file_format format_of(const char *start, size_t size)
{
    uint64_t first_word = UINT64_MAX;
    if (size > WORD)
        memcpy(&first_word, start, WORD);
    /* JSON has no NUL, and a count of records always has one. */
    if (first_word == NDE_PARAMS_MAGIC && memchr(start + WORD, 0, (size_t)nde_lesser((int64_t)size - WORD, 2 * WORD)))
        return NDE_FILE_PARAMS;
    if (first_word <= UINT32_MAX && start[WORD] && strchr("{ \t\r\n", start[WORD]))
        return NDE_FILE_SAFETENSORS;
    if (begins_with(start, size, NDE_NPY_MAGIC))
        return NDE_FILE_NPY;
    if (begins_with(start, size, "PK\x03\x04") || begins_with(start, size, "PK\x05\x06"))
        return NDE_FILE_NPZ;
    const size_t first = nde_skip_to_text(start, size);
    if (size > WORD && first < size && start[first] == '{')
        return NDE_FILE_JSON;
    /* One with an absurd size, which its reader will name. */
    const bool has_header = size > WORD && start[WORD] == '{' && !is_text(start, WORD);
    return has_header && !nde_describe_lookalike(start, size) ? NDE_FILE_SAFETENSORS : 0;
}

nde_file_format nde_recognise(const nde_input_file *file, nde_file_fault *fault)
{
    char start[NDE_LOOKALIKE_BYTES];
    size_t size = (size_t)nde_lesser(file->bytes, sizeof start);
    if (!nde_input_file_read(file, 0, start, (int64_t)size, fault))
        return 0;
    nde_file_format format = format_of(start, size);
    if (format)
        return format;
    const char *lookalike = size > WORD ? nde_describe_lookalike(start, size) : NULL;
    if (lookalike)
        nde_file_fail(fault, NDE_ERROR_FORMAT, "not a file of arrays, but %s", lookalike);
    else if (size <= WORD)
        nde_file_fail_cut(fault, file->bytes, "its header");
    else
        nde_file_fail(fault, NDE_ERROR_FORMAT, "not a .npy, .npz, .safetensors or .params file: wrong magic \"%s\"",
                      nde_excerpt_of(start, WORD).text);
    return 0;
}
