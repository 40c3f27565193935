#include "io/params/params.h"

#include "base/alloc.h"
#include "io/stream/file_limits.h"

#include <ndengine/array.h>
#include <string.h>

#define PUT(saving, type, value) nde_saving_put(saving, &(type){value}, sizeof(type))

/* MXNet reads V3 only in its NumPy mode and V2 only outside it, so a file keeps to one. Most programs want V2. */
static bool choose_version(nde_saving *saving, uint32_t *version)
{
    *version = NDE_PARAMS_V2;
    for (int64_t i = 0; i < saving->count; i++) {
        const nde_array *a = saving->arrays[i];
        if (nde_is_sparse(a) || (nde_ndim(a) > 0 && nde_size(a) > 0))
            continue;
        *version = NDE_PARAMS_V3;
        if (saving->parts)
            return nde_file_fail(&saving->fault, NDE_ERROR_UNSUPPORTED,
                                 "no version of .params has both sparse arrays and dense ones of shape %s",
                                 NDE_SHAPE_TEXT(a)) ||
                   nde_file_blame(&saving->fault, saving->names[i]);
    }
    return true;
}

static bool put_shape(nde_saving *saving, const nde_array *a)
{
    return PUT(saving, int32_t, nde_ndim(a)) &&
           nde_saving_put(saving, nde_shape(a), nde_ndim(a) * (int64_t)sizeof(int64_t));
}

/* Always the CPU, or a machine without a GPU might not load the file. */
static bool put_device(nde_saving *saving)
{
    return PUT(saving, int32_t, NDE_CPU) && PUT(saving, int32_t, 0);
}

static bool put_dense_record(nde_saving *saving, nde_array *a, uint32_t version)
{
    return PUT(saving, uint32_t, version) && PUT(saving, int32_t, NDE_PARAMS_DENSE) && put_shape(saving, a) &&
           put_device(saving) && PUT(saving, int32_t, nde_dtype_of(a)) && nde_saving_put_elements(saving, a);
}

static bool put_sparse_record(nde_saving *saving, const nde_array *a, const nde_sparse_parts *parts)
{
    const bool is_csr = parts->layout == NDE_CSR;
    const int last = nde_count_parts(parts->layout) - 1;
    bool ok = PUT(saving, uint32_t, NDE_PARAMS_V2) &&
              PUT(saving, int32_t, is_csr ? NDE_PARAMS_CSR : NDE_PARAMS_ROW_SPARSE) &&
              put_shape(saving, parts->at[NDE_VALUES]) && put_shape(saving, a) && put_device(saving) &&
              PUT(saving, int32_t, nde_dtype_of(a));
    for (int part = last; ok && part > NDE_VALUES; part--)
        ok = PUT(saving, int32_t, nde_dtype_of(parts->at[part])) && put_shape(saving, parts->at[part]);
    ok = ok && nde_saving_put_elements(saving, parts->at[NDE_VALUES]);
    for (int part = last; ok && part > NDE_VALUES; part--)
        ok = nde_saving_put_elements(saving, parts->at[part]);
    return ok;
}

static bool put_name(nde_saving *saving, const char *name)
{
    size_t size = 0;
    char *bytes = nde_name_to_bytes(name, &size);
    if (!bytes)
        return nde_file_fail_memory(&saving->fault);
    bool ok = PUT(saving, uint64_t, size) && nde_saving_put(saving, bytes, (int64_t)size);
    nde_free(bytes);
    return ok;
}

bool nde_params_write(nde_saving *saving)
{
    int64_t n_names = saving->has_names ? saving->count : 0;
    size_t name_bytes = 0;
    for (int64_t i = 0; i < n_names; i++)
        name_bytes += strlen(saving->names[i]);
    if (name_bytes > NDE_MAX_HEADER_BYTES)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, "the names are over the limit of %d bytes",
                             NDE_MAX_HEADER_BYTES);

    uint32_t version;
    bool ok = choose_version(saving, &version) && PUT(saving, uint64_t, NDE_PARAMS_MAGIC) && PUT(saving, uint64_t, 0) &&
              PUT(saving, int64_t, saving->count);
    for (int64_t i = 0; ok && i < saving->count; i++)
        ok = nde_is_sparse(saving->arrays[i]) ? put_sparse_record(saving, saving->arrays[i], &saving->parts[i])
                                              : put_dense_record(saving, saving->arrays[i], version);
    ok = ok && PUT(saving, int64_t, n_names);
    for (int64_t i = 0; ok && i < n_names; i++)
        ok = put_name(saving, saving->names[i]);
    return ok;
}
