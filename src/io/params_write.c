#include "io/params.h"

#include "base/alloc.h"
#include "io/file_limits.h"

#include <ndengine/array.h>
#include <string.h>

#define PUT(saving, type, value) nde_saving_put(saving, &(type){value}, sizeof(type))

/* MXNet reads V3 only in its NumPy mode and V2 only outside it, so a file keeps to one. Most programs want V2. */
static uint32_t choose_version(const nde_saving *saving)
{
    for (int64_t i = 0; i < saving->count; i++)
        if (nde_ndim(saving->arrays[i]) == 0 || nde_size(saving->arrays[i]) == 0)
            return NDE_PARAMS_V3;
    return NDE_PARAMS_V2;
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

    uint32_t version = choose_version(saving);
    bool ok =
        PUT(saving, uint64_t, NDE_PARAMS_MAGIC) && PUT(saving, uint64_t, 0) && PUT(saving, int64_t, saving->count);
    for (int64_t i = 0; ok && i < saving->count; i++)
        ok = put_dense_record(saving, saving->arrays[i], version);
    ok = ok && PUT(saving, int64_t, n_names);
    for (int64_t i = 0; ok && i < n_names; i++)
        ok = put_name(saving, saving->names[i]);
    return ok;
}
