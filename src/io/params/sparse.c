/* Loading the sparse records of a .params file. */
#include "io/arrays/elements.h"
#include "io/params/params.h"

#include <ndengine/creation.h>

static nde_array *starts_of_one_empty_row(nde_scope *s, nde_file_fault *fault)
{
    nde_array *starts = nde_zeros(s, NDE_INT64, NDE_SHAPE(2));
    if (!starts)
        nde_file_fail_as_scope(fault, s);
    return starts;
}

nde_array *nde_params_load_sparse(nde_scope *s, const nde_source *source, const nde_entry *entry,
                                  nde_progress *progress, nde_file_fault *fault)
{
    const nde_stored_sparse *stored = entry->sparse;
    /* MXNet leaves out the row starts of a matrix of zeros, so the file's size does not bound its rows. */
    const bool lacks_starts =
        stored->layout == NDE_CSR && stored->parts[NDE_STARTS].bytes == 0 && stored->parts[NDE_VALUES].bytes == 0;
    nde_sparse_parts parts = {stored->layout, .row_axes = lacks_starts ? 0 : 1};
    for (int part = 0; part < nde_count_parts(parts.layout); part++) {
        parts.at[part] = part == NDE_STARTS && lacks_starts
                             ? starts_of_one_empty_row(s, fault)
                             : nde_read_elements(s, source, &stored->parts[part], progress, fault);
        if (!parts.at[part])
            return NULL;
    }
    return nde_from_parts(s, &parts, entry->stored.shape, entry->stored.ndim, fault);
}
