#include "io/arrays/mapping.h"

#include "base/alloc.h"
#include "base/refcount.h"
#include "io/arrays/elements.h"
#include "ndarray/context/scope.h"

#include <ndengine/ndengine.h>
#include <sys/mman.h>

struct nde_mapping {
    nde_refcount references;
    char *start;
    size_t bytes;
};

nde_mapping *nde_mapping_create(const nde_input_file *file, nde_file_fault *fault)
{
    nde_mapping *mapping = nde_malloc(sizeof *mapping);
    if (!mapping) {
        nde_file_fail_memory(fault);
        return NULL;
    }
    *mapping = (nde_mapping){.references = 1, .bytes = (size_t)file->bytes};
    mapping->start = mmap(NULL, mapping->bytes, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (mapping->start != MAP_FAILED)
        return mapping;
    nde_file_fail_system(fault, "map it");
    nde_free(mapping);
    return NULL;
}

void nde_mapping_release(nde_mapping *mapping)
{
    if (!mapping || !nde_unref(&mapping->references))
        return;
    munmap(mapping->start, mapping->bytes);
    nde_free(mapping);
}

bool nde_can_map(const nde_scope *s, const nde_stored_array *stored)
{
    return s->device->type == NDE_CPU && !stored->swapped && !nde_needs_decoding(stored);
}

static void release_for_array(void *mapping)
{
    nde_mapping_release(mapping);
}

nde_array *nde_map_elements(nde_scope *s, nde_mapping *mapping, const nde_stored_array *stored, nde_file_fault *fault)
{
    int64_t shape[NDE_MAX_NDIM];
    nde_shape_as_stored(stored, shape);
    nde_ref(&mapping->references);
    nde_array *a = nde_wrap(s, mapping->start + stored->offset, stored->bytes / nde_dtype_size(stored->dtype),
                            stored->dtype, shape, stored->ndim, NDE_READ_ONLY | NDE_ASYNC, release_for_array, mapping);
    return nde_view_as_meant(s, stored, a, fault);
}
