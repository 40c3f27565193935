/* The elements of an array that its text shows: all of them, or the corners of a large one. */
#ifndef NDE_PRINT_ELIDE_H
#define NDE_PRINT_ELIDE_H

#include <ndengine/types.h>

enum { NDE_MAX_UNSUMMARISED = 1000, NDE_EDGE_ITEMS = 3 };

typedef struct nde_shown {
    int32_t ndim;
    int64_t shape[NDE_MAX_NDIM];
    bool elided[NDE_MAX_NDIM]; /* the axis has only NDE_EDGE_ITEMS from each end */
    int64_t count;
    nde_dtype wide_dtype; /* float64, complex128, int64 or uint64, whichever holds the array's dtype exactly */
    void *values;         /* row-major, of wide_dtype */
} nde_shown;

/* Waits for `a`. On success the caller frees `values` with nde_free; on failure the scope holds the error. */
bool nde_read_shown(nde_scope *s, nde_array *a, nde_shown *shown);

#endif
