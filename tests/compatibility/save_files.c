/* Writes this version's files into the current folder. test_saved_files.c has what they must hold. */
#include <ndengine/ndengine.h>
#include <stdio.h>

enum { N_DTYPES = NDE_BFLOAT16 + 1, N_SHAPES = 2, N_ARRAYS = N_SHAPES + N_DTYPES };

int main(void)
{
    nde_scope *s = nde_scope_open(NULL);
    double elements[] = {0, 1, 2.5, 100, 0.25, 7};
    nde_array *table = NDE_FROM_HOST(s, elements, 6, NDE_SHAPE(2, 3));

    const char *names[N_ARRAYS] = {"arg:scalar", "leer/größe"};
    nde_array *arrays[N_ARRAYS] = {NDE_FROM_HOST(s, (int64_t[]){-9007199254740993}, 1, NDE_SCALAR),
                                   nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(0, 3))};
    for (nde_dtype dtype = 0; dtype < N_DTYPES; dtype++) {
        names[N_SHAPES + dtype] = nde_dtype_name(dtype);
        arrays[N_SHAPES + dtype] = nde_astype(s, table, dtype);
    }

    nde_save_options deflated = NDE_SAVE_OPTIONS_INIT, described = NDE_SAVE_OPTIONS_INIT;
    deflated.compress = true;
    described.metadata_keys = (const char *[]){"epoch"};
    described.metadata_values = (const char *[]){"12"};
    described.metadata_count = 1;

    nde_save(s, "one.npy", NULL, arrays, 1, NULL);
    nde_save(s, "stored.npz", names, arrays, N_ARRAYS - 1, NULL);
    nde_save(s, "deflated.npz", names, arrays, N_SHAPES + 1, &deflated);
    nde_save(s, "all.safetensors", names, arrays, N_ARRAYS, &described);
    nde_save(s, "named.params", names, arrays, N_ARRAYS, NULL);
    nde_save(s, "unnamed.params", NULL, arrays, N_SHAPES + 1, NULL);

    nde_array *sparse[] = {nde_to_sparse(s, table),
                           nde_from_rows(s, NDE_FROM_HOST(s, ((int64_t[]){3, 1}), 2, NDE_SHAPE(2)), table, 4), table};
    nde_save(s, "sparse.params", (const char *[]){"csr", "rows", "dense"}, sparse, 3, NULL);

    if (nde_scope_status(s) != NDE_OK)
        fprintf(stderr, "%s\n", nde_scope_message(s));
    return nde_scope_close(s);
}
