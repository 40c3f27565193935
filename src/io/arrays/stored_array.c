#include "io/arrays/stored_array.h"

#include "base/integers.h"
#include "io/stream/file_limits.h"

#include <inttypes.h>

bool nde_file_fail_overflow(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "the shape overflows: its size in bytes does not fit int64");
}

bool nde_file_fail_rank(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "the shape has more than %d axes", NDE_MAX_NDIM);
}

bool nde_file_fail_foreign(nde_file_fault *fault, const nde_stored_array *stored)
{
    return nde_file_fail(fault, NDE_ERROR_DTYPE,
                         "unsupported dtype '%.1s%s' (%s); to load it as %s, pass convert_dtypes=True "
                         "(to nde, --convert-dtypes; in C, that option of nde_file_open)",
                         &stored->order_mark, stored->foreign->code, stored->foreign->meaning,
                         nde_dtype_name(stored->dtype));
}

int64_t nde_stored_item_bytes(const nde_stored_array *stored)
{
    return stored->foreign ? stored->foreign->item_bytes : nde_dtype_size(stored->dtype);
}

bool nde_stored_array_set_foreign(nde_stored_array *stored, nde_file_format format, const char *code, size_t size)
{
    stored->foreign = nde_find_foreign_dtype(format, code, size);
    if (stored->foreign)
        stored->dtype = stored->foreign->loaded_as;
    return stored->foreign;
}

/* An extent of 0 does not excuse the others: their product is still a stride. */
bool nde_stored_array_measure(nde_stored_array *stored, nde_file_fault *fault)
{
    const int64_t widest = nde_larger(nde_stored_item_bytes(stored), nde_dtype_size(stored->dtype));
    int64_t bytes = widest;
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
    stored->bytes = is_empty ? 0 : bytes / widest * nde_stored_item_bytes(stored);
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
