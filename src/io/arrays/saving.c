#include "io/arrays/saving.h"

#include "base/integers.h"
#include "ndarray/exec/fusion.h"

#include <ndengine/ndengine.h>
#include <string.h>

int64_t nde_bytes_of(const nde_array *a)
{
    return nde_size(a) * nde_dtype_size(nde_dtype_of(a));
}

bool nde_saving_put(nde_saving *saving, const void *data, int64_t size)
{
    return nde_output_write(&saving->output, data, size, &saving->fault);
}

/* A view of up to `most` elements from row-major position `first`, where an earlier such view ended.
 * It has one index of each outer axis, then a run along one, and all of the inner ones. */
static nde_array *view_from(nde_scope *s, nde_array *a, int64_t first, int64_t most)
{
    int64_t inner = nde_size(a);
    for (int32_t axis = 0; a && inner > most; axis++) {
        int64_t extent = nde_shape(a)[axis];
        inner /= extent;
        int64_t start = first / inner % extent;
        a = nde_slice(s, a, axis, start, nde_lesser(start + nde_larger(most / inner, 1), extent), 1);
    }
    return a;
}

/* The same elements as they are now, without a copy, so that another thread's write cannot fall between two pieces.
 * Shared memory must stay in place, and cannot be held so. */
static nde_array *snapshot_of(nde_scope *s, nde_array *a)
{
    nde_storage *source = a->storage;
    nde_array *snapshot = nde_array_view(s, "save", a, a->shape, a->ndim);
    nde_storage *heir = snapshot ? nde_storage_create(NULL, s->engine, source->device, source->var.bytes) : NULL;
    if (!heir)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
    memcpy(snapshot->strides, a->strides, (size_t)a->ndim * sizeof(int64_t));

    nde_scheduler_lock(s->engine->scheduler);
    bool is_shared = source->share, is_held = nde_storage_bequeath(heir, source, s->ledger);
    nde_scheduler_unlock(s->engine->scheduler);
    snapshot->storage = is_held ? heir : source;
    nde_storage_release(is_held ? source : heir, NULL);
    return is_held || is_shared ? snapshot : nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
}

bool nde_next_piece(nde_pieces_of *pieces, const char **data, int64_t *size)
{
    nde_saving *saving = pieces->saving;
    nde_scope *s = saving->scope;
    *data = saving->piece;
    *size = 0;
    if (pieces->done == nde_size(pieces->array)) {
        if (pieces->snapshot)
            nde_drop(s, pieces->snapshot);
        pieces->snapshot = NULL;
        return true;
    }
    if (pieces->done == 0 && nde_bytes_of(pieces->array) > NDE_PIECE_BYTES)
        pieces->snapshot = snapshot_of(s, pieces->array);

    nde_array *whole = pieces->snapshot ? pieces->snapshot : pieces->array;
    nde_dtype dtype = nde_dtype_of(whole);
    int64_t mark = s->n_handles;
    nde_array *view = view_from(s, whole, pieces->done, NDE_PIECE_BYTES / nde_dtype_size(dtype));
    int64_t count = nde_size(view);
    nde_read(s, view, saving->piece, count, dtype);
    nde_scope_keep_only(s, mark, NULL);
    if (!nde_scope_is_ok(s))
        return nde_file_fail_as_scope(&saving->fault, s);
    pieces->done += count;
    *size = count * nde_dtype_size(dtype);
    return nde_progress_advance(&saving->progress, *size, &saving->fault);
}

bool nde_saving_put_elements(nde_saving *saving, nde_array *a)
{
    nde_pieces_of pieces = {.saving = saving, .array = a};
    const char *data;
    int64_t size;
    do {
        if (!nde_next_piece(&pieces, &data, &size) || !nde_saving_put(saving, data, size))
            return false;
    } while (size > 0);
    return true;
}
