#include "backend/primitives/index.h"

#include <inttypes.h>

nde_status nde_index_error(nde_error *error, const nde_indexing *indexing, uint64_t index)
{
    if (indexing->complaint)
        return nde_error_set(error, indexing->status, "%s, at position %" PRIu64, indexing->complaint, index - 1);
    bool negative = indexing->shows_sign && (int64_t)index < 0;
    return nde_error_set(error, NDE_ERROR_INDEX, "index %s%" PRIu64 " is out of range for axis %d of extent %" PRId64,
                         negative ? "-" : "", negative ? 0 - index : index, indexing->axis, indexing->extent);
}
