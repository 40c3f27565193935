#include "io/safetensors/safetensors.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "base/utf8.h"
#include "io/stream/file_limits.h"

#include <inttypes.h>
#include <jansson.h>
#include <ndengine/array.h>
#include <string.h>

/* The header lists the arrays in the caller's order, but wider elements lie first, so that all are aligned. */
enum { WIDEST = 8, SIZE_BYTES = 8 };

static bool put_text(nde_saving *saving, const char *text)
{
    return nde_saving_put(saving, text, (int64_t)strlen(text));
}

static int put_for_jansson(const char *text, size_t size, void *saving)
{
    return nde_saving_put(saving, text, (int64_t)size) ? 0 : -1;
}

/* Jansson takes only what is checked here, so whatever else fails is the output. */
static bool put_string(nde_saving *saving, const char *before, const char *text)
{
    size_t size = 0;
    char *bytes = nde_name_to_bytes(text, &size);
    bool is_utf8 = !bytes || nde_is_utf8(bytes, size);
    json_t *string = bytes && is_utf8 ? json_stringn_nocheck(bytes, size) : NULL;
    nde_free(bytes);
    if (!is_utf8)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, "'%s' is not UTF-8", nde_excerpt_of_name(text).text);
    if (!string)
        return nde_file_fail_memory(&saving->fault);
    bool ok = put_text(saving, before) && json_dump_callback(string, put_for_jansson, saving, JSON_ENCODE_ANY) == 0;
    json_decref(string);
    return ok;
}

static bool put_number(nde_saving *saving, const char *before, int64_t number)
{
    return put_text(saving, before) && put_text(saving, nde_name_by_number(number).text);
}

static bool put_metadata(nde_saving *saving)
{
    const nde_save_options *options = &saving->options;
    bool ok = put_text(saving, "\"" NDE_SAFETENSORS_METADATA "\":{");
    for (int64_t i = 0; ok && i < options->metadata_count; i++)
        ok = put_string(saving, i ? "," : "", options->metadata_keys[i]) &&
             put_string(saving, ":", options->metadata_values[i]);
    return ok && put_text(saving, saving->count ? "}," : "}");
}

static bool put_entry(nde_saving *saving, int64_t index, int64_t offset)
{
    const nde_array *a = saving->arrays[index];
    if (strcmp(saving->names[index], NDE_SAFETENSORS_METADATA) == 0)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT,
                             "the format keeps the name '" NDE_SAFETENSORS_METADATA "' for itself");
    bool ok = put_string(saving, index ? "," : "", saving->names[index]) && put_text(saving, ":{\"dtype\":\"") &&
              put_text(saving, nde_safetensors_dtypes[nde_dtype_of(a)]) && put_text(saving, "\",\"shape\":[");
    for (int32_t axis = 0; ok && axis < nde_ndim(a); axis++)
        ok = put_number(saving, axis ? "," : "", nde_shape(a)[axis]);
    return ok && put_number(saving, "],\"data_offsets\":[", offset) &&
           put_number(saving, ",", offset + nde_bytes_of(a)) && put_text(saving, "]}");
}

static int64_t width_of(const nde_saving *saving, int64_t index)
{
    return nde_lesser(nde_itemsize(nde_dtype_of(saving->arrays[index])), WIDEST);
}

static bool put_entries(nde_saving *saving)
{
    int64_t next_offset[WIDEST + 1] = {0}; /* by width */
    for (int64_t i = 0; i < saving->count; i++)
        for (int64_t narrower = width_of(saving, i) / 2; narrower > 0; narrower /= 2)
            next_offset[narrower] += nde_bytes_of(saving->arrays[i]);
    for (int64_t i = 0; i < saving->count; i++) {
        if (!put_entry(saving, i, next_offset[width_of(saving, i)]))
            return false;
        next_offset[width_of(saving, i)] += nde_bytes_of(saving->arrays[i]);
    }
    return true;
}

static bool put_header(nde_saving *saving)
{
    nde_output *output = &saving->output;
    int64_t size = 0;
    if (!nde_saving_put(saving, &size, SIZE_BYTES) || !put_text(saving, "{") ||
        (saving->options.metadata_count && !put_metadata(saving)) || !put_entries(saving) || !put_text(saving, "}") ||
        !nde_saving_put(saving, "       ", nde_round_up(output->position, WIDEST) - output->position))
        return false;
    size = output->position - SIZE_BYTES;
    if (size > NDE_MAX_HEADER_BYTES)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT,
                             "the header would have %" PRId64 " bytes, over the limit of %d", size,
                             NDE_MAX_HEADER_BYTES);
    output->position = 0;
    bool ok = nde_saving_put(saving, &size, SIZE_BYTES);
    output->position = output->bytes;
    return ok;
}

bool nde_safetensors_write(nde_saving *saving)
{
    bool ok = put_header(saving);
    for (int64_t width = WIDEST; width > 0; width /= 2)
        for (int64_t i = 0; ok && i < saving->count; i++)
            if (width_of(saving, i) == width)
                ok = nde_saving_put_elements(saving, saving->arrays[i]);
    return ok;
}
