/* One save, as each format's writer sees it. The arrays have been checked and waited for. */
#ifndef NDE_IO_ARRAYS_SAVING_H
#define NDE_IO_ARRAYS_SAVING_H

#include "io/arrays/sparse_parts.h"
#include "io/stream/output.h"
#include "io/stream/progress.h"

enum { NDE_PIECE_BYTES = 2 << 20 };

typedef struct nde_saving {
    nde_scope *scope;
    int64_t n_callers_handles;
    nde_array *const *arrays;
    const char *const *names;
    int64_t count;
    bool has_names; /* or else `names` are only numbers */
    nde_save_options options;
    nde_sparse_parts *parts; /* for each array, if any is sparse; the scope holds them */

    nde_output output;
    char *piece; /* NDE_PIECE_BYTES, or the size of all the arrays if that is less */
    nde_progress progress;
    nde_file_fault fault;
} nde_saving;

int64_t nde_bytes_of(const nde_array *a);

bool nde_saving_put(nde_saving *saving, const void *data, int64_t size);

/* Row-major, whatever the array's strides and device. */
bool nde_saving_put_elements(nde_saving *saving, nde_array *a);

/* The same elements, for a writer that pulls them. All but the first two fields start as 0. */
typedef struct nde_pieces_of {
    nde_saving *saving;
    nde_array *array;
    nde_array *snapshot; /* in the scope, until the end has been met */
    int64_t done;        /* elements */
} nde_pieces_of;

/* A piece lasts until the next. Its size is 0 at the end. */
bool nde_next_piece(nde_pieces_of *pieces, const char **data, int64_t *size);

#endif
