/* model.safetensors.index.json: a JSON object whose "weight_map" says which file, or shard, has each array. */
#ifndef NDE_IO_SAFETENSORS_SHARD_INDEX_H
#define NDE_IO_SAFETENSORS_SHARD_INDEX_H

#include "io/arrays/catalog.h"
#include "io/stream/input_file.h"

/* Adds an entry with only a name to `catalog` for each array. `places` gets as many metadata pairs, of that name and
 * the shard's. JSON of another kind is refused as such. */
bool nde_read_shard_index(const nde_input_file *file, nde_catalog *catalog, nde_catalog *places, nde_file_fault *fault);

#endif
