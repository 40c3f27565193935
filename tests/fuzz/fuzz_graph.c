#include "exercise.h"

#include <stdlib.h>
#include <string.h>

/* The input is a graph's JSON, and goes into a sound file with a few tensors. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static nde_engine *engine;
    if (!engine)
        nde_engine_create(&(nde_engine_config){sizeof(nde_engine_config), .synchronous = true}, &engine, NULL, 0);
    nde_scope *s = nde_scope_open(engine);
    nde_array *tensors[] = {nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2, 2)), nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2)),
                            nde_arange(s, 0, 2, 1, NDE_INT32), nde_arange(s, 0, 3, 1, NDE_INT64)};
    char *json = strndup(size ? (const char *)data : "", size);
    nde_save_options options = {sizeof options, NDE_FILE_SAFETENSORS,
                                .metadata_keys = (const char *[]){NDE_GRAPH_METADATA_KEY},
                                .metadata_values = (const char *[]){json}, .metadata_count = 1};
    size_t file_size;
    void *file = nde_save_memory(s, &file_size, (const char *[]){"w", "v", "i", "s"}, tensors, 4, &options);
    if (file)
        exercise(file, file_size);
    nde_free_saved(file);
    free(json);
    nde_scope_close(s);
    return 0;
}
