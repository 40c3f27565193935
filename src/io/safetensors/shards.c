#include "io/safetensors/shards.h"

#include "base/alloc.h"
#include "io/detect/format.h"
#include "io/safetensors/safetensors.h"
#include "io/safetensors/shard_index.h"
#include "io/stream/folder.h"

#include <stdio.h>
#include <string.h>

static bool open_shard(nde_shards *shards, const char *path, nde_catalog *listed, nde_file_fault *fault)
{
    nde_shard *at = nde_realloc(shards->at, (size_t)(shards->count + 1) * sizeof *at);
    if (!at)
        return nde_file_fail_memory(fault);
    shards->at = at;
    nde_shard *shard = &at[shards->count++];
    shard->mapping = NULL;
    const nde_file_format format =
        nde_input_file_open(&shard->input, path, fault) ? nde_recognise(&shard->input, fault) : 0;
    if (format == NDE_FILE_SAFETENSORS)
        return nde_safetensors_list(&shard->input, listed, fault);
    return format && nde_file_fail(fault, NDE_ERROR_FORMAT, "it is not .safetensors%s",
                                   format == NDE_FILE_NPZ
                                       ? ", but a zip archive (PyTorch's .bin holds pickles, which are never loaded)"
                                       : "");
}

static bool move_entry(nde_entry *to, nde_catalog *listed, int64_t shard, nde_file_fault *fault)
{
    const int64_t index = nde_name_index_find(&listed->by_name, to->name);
    if (index < 0 || index >= listed->count)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "it lacks the array '%s' that the index nde_folder there",
                             nde_excerpt_of_name(to->name).text);
    nde_entry *from = &listed->entries[index];
    char *name = to->name;
    *to = *from;
    *from = (nde_entry){.name = from->name};
    to->name = name;
    to->shard = shard;
    return true;
}

/* `group` is the arrays of one shard, by their positions in the catalog. */
static bool add_shard(nde_shards *shards, nde_folder *p, const nde_indexed_name *group, int64_t count,
                      nde_catalog *catalog, nde_file_fault *fault)
{
    nde_catalog listed = {0};
    bool ok = nde_resolve_within(p, group->name, fault) && open_shard(shards, p->resolved, &listed, fault);
    for (int64_t i = 0; ok && i < count; i++)
        ok = move_entry(&catalog->entries[group[i].position], &listed, shards->count - 1, fault);
    for (int64_t i = 0; ok && shards->count == 1 && i < listed.n_metadata; i++) {
        const nde_metadata_pair pair = listed.metadata[i];
        ok = nde_catalog_add_metadata(catalog, pair.key, strlen(pair.key), pair.value, strlen(pair.value), fault);
    }
    nde_catalog_free(&listed);
    return ok || nde_file_blame_part(fault, "shard '%s'", nde_excerpt_of_name(group->name).text);
}

static bool add_shards(nde_shards *shards, const char *path, const nde_catalog *map, nde_catalog *catalog,
                       nde_file_fault *fault)
{
    if (!path)
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "it is an index of shards, which can be found only from its path");
    if (map->n_metadata == 0)
        return true;
    nde_folder *p = nde_malloc(sizeof *p);
    if (!p)
        return nde_file_fail_memory(fault);
    nde_name_index by_shard = {0};
    bool ok = nde_find_folder_of(p, "index", path, fault) &&
              nde_name_index_sort(&by_shard, (const char *const *)&map->metadata->value, sizeof *map->metadata,
                                  map->n_metadata, fault);
    for (int64_t first = 0, end = 0; ok && first < by_shard.count; first = end) {
        while (end < by_shard.count && strcmp(by_shard.sorted[end].name, by_shard.sorted[first].name) == 0)
            end++;
        ok = add_shard(shards, p, by_shard.sorted + first, end - first, catalog, fault);
    }
    nde_name_index_free(&by_shard);
    nde_free(p);
    return ok;
}

bool nde_shards_open(nde_shards *shards, const nde_input_file *index, const char *path, nde_catalog *catalog,
                     nde_file_fault *fault)
{
    nde_catalog map = {0};
    catalog->has_names = true;
    const bool ok = nde_read_shard_index(index, catalog, &map, fault) &&
                    add_shards(shards, path, &map, catalog, fault) && nde_catalog_finish(catalog, fault);
    nde_catalog_free(&map);
    return ok;
}

void nde_shard_close(nde_shard *shard)
{
    nde_mapping_release(shard->mapping);
    nde_input_file_close(&shard->input);
}

void nde_shards_close(nde_shards *shards)
{
    for (int64_t i = 0; i < shards->count; i++)
        nde_shard_close(&shards->at[i]);
    nde_free(shards->at);
}
