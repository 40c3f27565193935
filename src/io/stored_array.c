#include "io/stored_array.h"

#include "io/file_limits.h"

#include <inttypes.h>

bool nde_file_fail_overflow(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "the shape overflows: its size in bytes does not fit int64");
}

bool nde_file_fail_rank(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "the shape has more than %d axes", NDE_MAX_NDIM);
}

/* An extent of 0 does not excuse the others: their product is still a stride. */
bool nde_stored_array_measure(nde_stored_array *stored, nde_file_fault *fault)
{
    int64_t bytes = nde_dtype_size(stored->dtype);
    bool is_empty = false;
    for (int32_t axis = 0; axis < stored->ndim; axis++) {
        if (stored->shape[axis] < 0)
            return nde_file_fail(fault, NDE_ERROR_FORMAT, "the shape %s has a negative extent",
                                 NDE_LIST_TEXT(stored->shape, stored->ndim));
        if (stored->shape[axis] == 0)
            is_empty = true;
        else if (__builtin_mul_overflow(bytes, stored->shape[axis], &bytes))
            return nde_file_fail_overflow(fault);
    }
    stored->bytes = is_empty ? 0 : bytes;
    return true;
}

bool nde_stored_array_check_room(const nde_stored_array *stored, int64_t file_bytes, nde_file_fault *fault)
{
    int64_t room = file_bytes - stored->offset;
    return stored->bytes <= room ||
           nde_file_fail(fault, NDE_ERROR_FORMAT,
                         "the file is too short: it has %" PRId64 " of the %" PRId64 " bytes of its elements", room,
                         stored->bytes);
}
