#include "io/npz/npz.h"

#include "base/integers.h"
#include "base/utf8.h"
#include "io/npy/header.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    MOST_DEFLATE_RATIO = 1032,  /* the format can do no better */
    MOST_OTHER_RATIO = 1 << 26, /* bzip2 does best, with 46 million */
    /* Listing expands every member's header. NumPy's have 128 bytes. */
    MAX_ALL_HEADER_BYTES = 256 << 20,
};

/* What the members so far have claimed. */
typedef struct claims {
    int64_t file_bytes, decompressed_bytes, header_bytes;
} claims;

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static const char *method_name(zip_uint16_t method)
{
    static const struct {
        zip_uint16_t number;
        const char *name;
    } methods[] = {{9, "Deflate64"}, {12, "bzip2"}, {14, "LZMA"}, {93, "Zstandard"}, {95, "XZ"}, {98, "PPMd"}};
    for (size_t i = 0; i < sizeof methods / sizeof methods[0]; i++)
        if (methods[i].number == method)
            return methods[i].name;
    return "a rare method";
}

static bool check_method(const zip_stat_t *facts, nde_file_fault *fault)
{
    if (facts->encryption_method != ZIP_EM_NONE)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "it is encrypted");
    return zip_compression_method_supported(facts->comp_method, false) ||
           nde_file_fail(fault, NDE_ERROR_FORMAT,
                         "it is compressed with %s (zip method %d), which this system's libzip lacks",
                         method_name(facts->comp_method), facts->comp_method);
}

static bool check_sizes(const zip_stat_t *facts, int64_t file_bytes, claims *claimed, nde_file_fault *fault)
{
    if (facts->comp_size > (uint64_t)(file_bytes - claimed->file_bytes))
        return nde_file_fail(
            fault, NDE_ERROR_FORMAT,
            "the members overlap or are out of range: they claim more than the file's %" PRId64 " bytes", file_bytes);
    claimed->file_bytes += (int64_t)facts->comp_size;

    bool is_stored = facts->comp_method == ZIP_CM_STORE;
    int64_t ratio = is_stored ? 1 : facts->comp_method == ZIP_CM_DEFLATE ? MOST_DEFLATE_RATIO : MOST_OTHER_RATIO;
    if (facts->size > (uint64_t)nde_saturating_product((int64_t)facts->comp_size, ratio))
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "the member is too short: %" PRIu64 " bytes cannot hold the %" PRIu64 " that it declares",
                             facts->comp_size, facts->size);
    if (!is_stored)
        claimed->decompressed_bytes = nde_saturating_sum(claimed->decompressed_bytes, (int64_t)facts->size);
    return true;
}

/* The bytes as they are if they are UTF-8, and otherwise converted from the old zip code page, which may fail. */
static const char *name_of(nde_archive *archive, const zip_stat_t *facts)
{
    if (nde_is_utf8(facts->name, strlen(facts->name)))
        return facts->name;
    return zip_get_name(archive->zip, facts->index, ZIP_FL_ENC_GUESS);
}

/* From the directory alone. Until its header has been read, an entry's `bytes` are those of the whole member. */
static bool list_member(nde_archive *archive, int64_t index, claims *claimed, nde_catalog *catalog,
                        nde_file_fault *fault)
{
    zip_stat_t facts;
    errno = 0;
    const bool is_listed = zip_stat_index(archive->zip, (zip_uint64_t)index, ZIP_FL_ENC_RAW, &facts) == 0;
    const char *name = is_listed ? name_of(archive, &facts) : NULL;
    if (!name)
        return nde_archive_fail(archive, zip_get_error(archive->zip), fault);
    if (ends_with(name, "/"))
        return true;
    if (ends_with(name, "/data.pkl"))
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "it is a PyTorch checkpoint of pickled objects, which are never loaded");

    size_t length = strlen(name) - (ends_with(name, NDE_NPZ_MEMBER_SUFFIX) ? strlen(NDE_NPZ_MEMBER_SUFFIX) : 0);
    nde_entry *entry = nde_catalog_add(catalog, index, fault);
    if (!entry || !nde_entry_set_name(entry, name, length, fault))
        return false;
    if (!check_method(&facts, fault))
        return nde_entry_defer_fault(entry, fault);
    entry->stored.bytes = (int64_t)facts.size;
    return check_sizes(&facts, archive->file->bytes, claimed, fault) || nde_file_blame(fault, entry->name);
}

static bool has_suffix(nde_archive *archive, const nde_entry *entry)
{
    return ends_with(zip_get_name(archive->zip, (zip_uint64_t)entry->position, ZIP_FL_ENC_RAW), NDE_NPZ_MEMBER_SUFFIX);
}

/* Appending to an archive leaves the old member in it. As in NumPy, a name keeps its first place in the list and means
 * its last member, except that "a" goes before "a.npy". */
static bool drop_replaced_members(nde_archive *archive, nde_catalog *catalog, nde_file_fault *fault)
{
    nde_name_index index;
    if (!nde_name_index_sort(&index, (const char *const *)catalog->entries, sizeof(nde_entry), catalog->count, fault))
        return false;
    nde_entry *kept = NULL;
    for (int64_t i = 0; i < index.count; i++) {
        nde_entry *next = &catalog->entries[index.sorted[i].position];
        if (!kept || strcmp(kept->name, next->name) != 0) {
            kept = next;
        } else if (has_suffix(archive, next) && !has_suffix(archive, kept)) {
            nde_entry_clear(next);
        } else {
            nde_entry_clear(kept);
            *kept = *next;
            *next = (nde_entry){0};
        }
    }
    catalog->count = 0;
    for (int64_t i = 0; i < index.count; i++)
        if (catalog->entries[i].name)
            catalog->entries[catalog->count++] = catalog->entries[i];
    nde_name_index_free(&index);
    return true;
}

/* A sound archive may hold other files, and arrays of strings, of objects or of too many axes. */
static bool is_beyond_us(const nde_member *member, const nde_stored_array *stored, const nde_file_fault *fault)
{
    const bool is_other_file = stored->offset == 0 && (member->position > 0 || member->source.bytes == 0);
    return fault->status == NDE_ERROR_DTYPE ||
           (fault->status == NDE_ERROR_FORMAT && (is_other_file || stored->ndim == NDE_MAX_NDIM));
}

static bool read_header(nde_archive *archive, nde_entry *entry, claims *claimed, nde_file_fault *fault)
{
    nde_member member;
    int64_t member_bytes = entry->stored.bytes;
    if (!nde_member_open(&member, archive, entry->position, member_bytes, fault))
        return false;
    nde_stored_array stored = {.shape = (int64_t[NDE_MAX_NDIM]){0}};
    bool ok = nde_npy_read_header(&member.source, &stored, fault);
    nde_member_close(&member);

    claimed->header_bytes += stored.offset;
    if (claimed->header_bytes > MAX_ALL_HEADER_BYTES)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "the members' headers are over the limit of %d bytes",
                             MAX_ALL_HEADER_BYTES);
    entry->stored.offset = stored.offset;
    entry->stored.bytes = member_bytes - stored.offset;
    if (!ok)
        return is_beyond_us(&member, &stored, fault) && nde_entry_defer_fault(entry, fault);
    if (stored.offset + stored.bytes < member_bytes)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "%" PRId64 " stray bytes follow its elements",
                             member_bytes - stored.offset - stored.bytes);
    return nde_entry_set_stored(entry, &stored, fault);
}

bool nde_npz_list(nde_archive *archive, int64_t max_decompressed_bytes, nde_catalog *catalog, nde_file_fault *fault)
{
    claims claimed = {0};
    int64_t n_members = zip_get_num_entries(archive->zip, 0);
    if (!nde_check_array_count((uint64_t)n_members, NDE_ERROR_FORMAT, fault))
        return false;
    for (int64_t i = 0; i < n_members; i++)
        if (!list_member(archive, i, &claimed, catalog, fault))
            return false;
    if (claimed.decompressed_bytes > max_decompressed_bytes)
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "it would decompress to %" PRId64 " bytes, over the limit of %" PRId64
                             " (max_decompressed_bytes)",
                             claimed.decompressed_bytes, max_decompressed_bytes);
    catalog->has_names = true;
    if (!drop_replaced_members(archive, catalog, fault) || !nde_catalog_finish(catalog, fault))
        return false;
    for (int64_t i = 0; i < catalog->count; i++)
        if (!catalog->entries[i].refusal && !read_header(archive, &catalog->entries[i], &claimed, fault))
            return nde_file_blame(fault, catalog->entries[i].name);
    return true;
}

nde_array *nde_npz_load(nde_scope *s, nde_archive *archive, const nde_entry *entry, nde_progress *progress,
                        nde_file_fault *fault)
{
    nde_member member;
    if (!nde_member_open(&member, archive, entry->position, entry->stored.offset + entry->stored.bytes, fault))
        return NULL;
    nde_array *a = nde_read_elements(s, &member.source, &entry->stored, progress, fault);
    bool ok = a && nde_member_verify(&member, fault);
    nde_member_close(&member);
    return ok ? a : NULL;
}
