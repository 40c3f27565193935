#include "exercise.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARRAYS = 16, MOST_DECOMPRESSED_BYTES = 1 << 20 };

#define REQUIRE(s, condition)                                                                                          \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: %s. %s\n", __FILE__, __LINE__, #condition, nde_scope_message(s));                  \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

/* Never NDE_ERROR_MEMORY: that would mean that a size was believed. */
static void require_clear_refusal(nde_scope *s)
{
    nde_status status = nde_scope_status(s);
    REQUIRE(s, status == NDE_ERROR_FORMAT || status == NDE_ERROR_DTYPE || status == NDE_ERROR_UNSUPPORTED);
    for (const char *c = nde_scope_message(s); *c; c++)
        REQUIRE(s, (unsigned char)*c >= ' ' && *c != 0x7f);
    nde_scope_clear_error(s);
}

static void require_as_listed(nde_scope *s, const nde_file *file, int64_t index, const nde_array *a)
{
    REQUIRE(s, nde_dtype_of(a) == nde_file_dtype(file, index) && nde_ndim(a) == nde_file_ndim(file, index));
    REQUIRE(s, memcmp(nde_shape(a), nde_file_shape(file, index), (size_t)nde_ndim(a) * sizeof(int64_t)) == 0);
}

static void require_same_bits(nde_scope *s, nde_array *a, nde_array *b)
{
    REQUIRE(s, nde_layout_of(a) == nde_layout_of(b));
    if (nde_is_sparse(a)) {
        nde_array *parts[2][3] = {{0}};
        for (int i = 0; i < 2; i++)
            if (nde_layout_of(a) == NDE_CSR) /* as one row, since nothing bounds the rows of a matrix of zeros */
                nde_to_csr(s, nde_sparse_reshape(s, i ? b : a, NDE_SHAPE(1, nde_size(a))), &parts[i][2], &parts[i][1],
                           &parts[i][0]);
            else
                nde_to_rows(s, i ? b : a, &parts[i][1], &parts[i][0]);
        REQUIRE(s, nde_scope_status(s) == NDE_OK);
        for (int k = 0; k < 3 && parts[0][k]; k++)
            require_same_bits(s, parts[0][k], parts[1][k]);
        return;
    }
    size_t size = (size_t)(nde_size(a) * nde_dtype_size(nde_dtype_of(a)));
    char *both = malloc(2 * size + 1);
    nde_read(s, a, both, nde_size(a), nde_dtype_of(a));
    REQUIRE(s, nde_read(s, b, both + size, nde_size(a), nde_dtype_of(a)) == NDE_OK);
    REQUIRE(s, memcmp(both, both + size, size) == 0);
    free(both);
}

static void require_round_trip(nde_scope *s, nde_file_format format, const char **names, nde_array **arrays, int count)
{
    size_t size;
    void *saved = nde_save_memory(s, &size, names, arrays, count,
                                  &(nde_save_options){sizeof(nde_save_options), .format = format});
    /* Some names can be read from an archive, and not written to one. */
    if (format == NDE_FILE_NPZ && strstr(nde_scope_message(s), "cannot hold the name"))
        return;
    /* NumPy's formats give bfloat16 on request, and never take it. */
    if ((format == NDE_FILE_NPY || format == NDE_FILE_NPZ) && strstr(nde_scope_message(s), "has no bfloat16"))
        return;
    /* A file may mix versions that a saved one does not. */
    if (format == NDE_FILE_PARAMS && strstr(nde_scope_message(s), "no version of .params has both"))
        return;
    nde_file *again = nde_file_open_memory(s, saved, size, NULL);
    REQUIRE(s, nde_file_count(again) == count);
    for (int i = 0; i < count; i++) {
        require_as_listed(s, again, i, arrays[i]);
        require_same_bits(s, arrays[i], nde_file_load(s, again, names[i]));
    }
    nde_file_close(again);
    nde_free_saved(saved);
}

static void exercise_arrays(nde_scope *s, nde_file *file)
{
    const char *names[MOST_ARRAYS];
    nde_array *arrays[MOST_ARRAYS];
    int count = 0;
    for (int64_t i = 0; i < nde_file_count(file) && count < MOST_ARRAYS; i++) {
        names[count] = nde_file_name(file, i);
        REQUIRE(s, nde_file_find(file, names[count]) == i);
        arrays[count] = nde_file_load_at(s, file, i);
        if (arrays[count])
            require_as_listed(s, file, i, arrays[count++]);
        else
            require_clear_refusal(s);
    }
    require_round_trip(s, nde_file_format_of(file), names, arrays, count);
}

static void require_size_known(nde_scope *s, const nde_file *file, const void *data, size_t size)
{
    int64_t known = 0;
    for (int64_t wanted; (wanted = nde_npy_size(s, data, (size_t)known)) != known; known = wanted)
        REQUIRE(s, wanted > known && wanted <= (int64_t)size);
    REQUIRE(s, known > nde_file_bytes(file, 0));
}

static void exercise_scipy(nde_scope *s, nde_file *file)
{
    nde_array *x = nde_file_load_scipy(s, file);
    if (x)
        REQUIRE(s, nde_wait(s, nde_sum(s, x, NDE_ALL_AXES, false)) == NDE_OK);
    else
        require_clear_refusal(s);
}

static void exercise_graph(nde_scope *s, nde_file *file)
{
    nde_graph *graph = nde_file_load_graph(s, file);
    if (!graph) {
        /* A sound graph may name a GPU. */
        if (nde_scope_status(s) == NDE_ERROR_DEVICE)
            nde_scope_clear_error(s);
        else
            require_clear_refusal(s);
        return;
    }
    size_t size;
    void *saved = nde_graph_save_memory(s, &size, graph, NULL);
    nde_file *again = nde_file_open_memory(s, saved, size, NULL);
    REQUIRE(s, nde_graph_node_count(nde_file_load_graph(s, again)) == nde_graph_node_count(graph));
    nde_file_close(again);
    nde_free_saved(saved);
}

void exercise(const void *data, size_t size)
{
    /* Without threads or a cache, so that an input always does the same. */
    static nde_engine *engine;
    if (!engine)
        nde_engine_create(&(nde_engine_config){sizeof(nde_engine_config), .synchronous = true, .max_cached_bytes = -1},
                          &engine, NULL, 0);
    nde_scope *s = nde_scope_open(engine);
    nde_load_options options = {sizeof options, .max_decompressed_bytes = MOST_DECOMPRESSED_BYTES,
                                .convert_dtypes = size % 2};
    nde_file *file = nde_file_open_memory(s, data, size, &options);
    if (nde_file_format_of(file) == NDE_FILE_NPY)
        require_size_known(s, file, data, size);
    if (nde_file_metadata(file, NDE_GRAPH_METADATA_KEY))
        exercise_graph(s, file);
    if (nde_file_is_scipy(file) == 1)
        exercise_scipy(s, file);
    if (file)
        exercise_arrays(s, file);
    else
        require_clear_refusal(s);
    nde_file_close(file);
    nde_scope_close(s);
}

void exercise_as(const char *magic, size_t magic_size, const void *data, size_t size)
{
    char *copy = malloc(size ? size : 1);
    memcpy(copy, data, size);
    memcpy(copy, magic, magic_size < size ? magic_size : size);
    exercise(copy, size);
    free(copy);
}
