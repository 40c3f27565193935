/* Loading the sparse records of a .params file. */
#include "io/elements.h"
#include "io/params.h"

#include <inttypes.h>
#include <ndengine/creation.h>

/* MXNet leaves out the row starts of a matrix of zeros, so the file's size does not bound them. */
static nde_array *missing_starts(nde_scope *s, int64_t rows, int64_t most_bytes, nde_file_fault *fault)
{
    if (rows >= most_bytes / (int64_t)sizeof(int64_t)) {
        nde_file_fail(fault, NDE_ERROR_FORMAT,
                      "the starts of its %" PRId64 " empty rows would expand to over the limit of %" PRId64 " bytes",
                      rows, most_bytes);
        return NULL;
    }
    nde_array *starts = nde_zeros(s, NDE_INT64, NDE_SHAPE(rows + 1));
    if (!starts)
        nde_file_fail_as_scope(fault, s);
    return starts;
}

nde_array *nde_params_load_sparse(nde_scope *s, const nde_source *source, const nde_entry *entry,
                                  int64_t most_expanded_bytes, nde_progress *progress, nde_file_fault *fault)
{
    const nde_stored_sparse *stored = entry->sparse;
    nde_sparse_parts parts = {stored->layout, .row_axes = 1};
    for (int part = 0; part < nde_count_parts(parts.layout); part++) {
        const bool is_missing =
            part == NDE_STARTS && stored->parts[part].bytes == 0 && stored->parts[NDE_VALUES].bytes == 0;
        parts.at[part] = is_missing ? missing_starts(s, entry->stored.shape[0], most_expanded_bytes, fault)
                                    : nde_read_elements(s, source, &stored->parts[part], progress, fault);
        if (!parts.at[part])
            return NULL;
    }
    return nde_from_parts(s, &parts, entry->stored.shape, entry->stored.ndim, fault);
}
