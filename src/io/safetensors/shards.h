/* The .safetensors files that an index names, as one file. */
#ifndef NDE_IO_SAFETENSORS_SHARDS_H
#define NDE_IO_SAFETENSORS_SHARDS_H

#include "io/arrays/catalog.h"
#include "io/arrays/mapping.h"

/* A file that holds elements. */
typedef struct nde_shard {
    nde_input_file input;
    nde_mapping *mapping; /* if asked for, and possible */
} nde_shard;

void nde_shard_close(nde_shard *shard);

/* Starts as zeros. */
typedef struct nde_shards {
    nde_shard *at;
    int64_t count;
} nde_shards;

/* Lists the index's arrays in its order, with the metadata of the first shard by name. `path` is NULL for memory.
 * The shards need closing either way. */
bool nde_shards_open(nde_shards *shards, const nde_input_file *index, const char *path, nde_catalog *catalog,
                     nde_file_fault *fault);

void nde_shards_close(nde_shards *shards);

#endif
