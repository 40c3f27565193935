#include "io/safetensors/shard_index.h"

#include "base/alloc.h"
#include "io/stream/detect_lookalike.h"
#include "io/stream/file_limits.h"
#include "io/stream/json_members.h"

#include <inttypes.h>
#include <string.h>

#define WEIGHT_MAP "weight_map"

typedef struct reader {
    nde_catalog *catalog, *places;
    bool has_map;
} reader;

static bool take_place(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    const char *name = json_string_value(key);
    nde_entry *entry = nde_catalog_add(r->catalog, r->catalog->count, text->fault);
    if (!entry || !nde_entry_set_name(entry, name, json_string_length(key), text->fault))
        return false;
    json_t *shard = nde_json_take_value(text);
    const bool ok =
        shard &&
        (json_is_string(shard) || nde_file_fail(text->fault, NDE_ERROR_FORMAT, "its shard's name is not a string")) &&
        nde_catalog_add_metadata(r->places, name, json_string_length(key), json_string_value(shard),
                                 json_string_length(shard), text->fault);
    json_decref(shard);
    return ok || nde_file_blame(text->fault, entry->name);
}

static bool take_section(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    if (json_string_length(key) != strlen(WEIGHT_MAP) || strcmp(json_string_value(key), WEIGHT_MAP) != 0)
        return nde_json_skip_value(text);
    r->has_map = true;
    return nde_json_walk_object(text, take_place, r);
}

/* The parser takes all JSON for a header. */
static bool blame_index(nde_file_fault *fault)
{
    static const char header[] = "bad header: ";
    const nde_file_fault plain = *fault;
    const size_t skipped = strncmp(plain.cause, header, strlen(header)) == 0 ? strlen(header) : 0;
    return nde_file_fail(fault, plain.status, "the index of shards: %s", plain.cause + skipped);
}

static bool parse(const char *start, size_t size, reader *r, nde_file_fault *fault)
{
    /* Looking first keeps the faults of some other file's JSON from hiding that it is the wrong file. */
    if (memmem(start, size, "\"" WEIGHT_MAP "\"", strlen(WEIGHT_MAP) + 2)) {
        nde_json_text text = {start, start + nde_skip_to_text(start, size), start + size, fault};
        if (!nde_json_walk_object(&text, take_section, r) || !nde_json_expect_end(&text))
            return blame_index(fault);
    }
    return r->has_map || nde_file_fail(fault, NDE_ERROR_FORMAT,
                                       "not a file of arrays, but JSON text without the \"" WEIGHT_MAP
                                       "\" of an index of shards (perhaps a model's symbol or settings)");
}

bool nde_read_shard_index(const nde_input_file *file, nde_catalog *catalog, nde_catalog *places, nde_file_fault *fault)
{
    if (file->bytes > NDE_MAX_HEADER_BYTES)
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "it is JSON text of %" PRId64 " bytes, over the limit of %d for an index of shards",
                             file->bytes, NDE_MAX_HEADER_BYTES);
    char *text = nde_malloc((size_t)file->bytes);
    if (!text)
        return nde_file_fail_memory(fault);
    const bool ok = nde_input_file_read(file, 0, text, file->bytes, fault) &&
                    parse(text, (size_t)file->bytes, &(reader){.catalog = catalog, .places = places}, fault);
    nde_free(text);
    return ok;
}
