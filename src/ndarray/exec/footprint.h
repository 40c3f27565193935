/* Which bytes of a buffer some strided elements occupy. */
#ifndef NDE_NDARRAY_EXEC_FOOTPRINT_H
#define NDE_NDARRAY_EXEC_FOOTPRINT_H

#include <ndengine/types.h>

/* Runs of bytes on a grid, with no regard to the elements' order. Axes that add no byte are left out. */
typedef struct nde_footprint {
    int64_t start, span; /* the lowest byte, and how far it is to just past the highest */
    int64_t run;
    bool may_repeat; /* two runs may be the same */
    int32_t ndim;
    struct {
        int64_t extent, step;
    } axes[NDE_MAX_NDIM + 1]; /* smallest step first */
} nde_footprint;

/* `offset` and `strides` are in elements, and no extent is 0. False if the span overflows. */
bool nde_footprint_of(nde_footprint *footprint, int64_t itemsize, int64_t offset, const int64_t *shape,
                      const int64_t *strides, int32_t ndim);

static inline void nde_footprint_of_run(nde_footprint *footprint, int64_t start, int64_t bytes)
{
    footprint->start = start;
    footprint->span = footprint->run = bytes;
    footprint->may_repeat = false;
    footprint->ndim = 0;
}

#endif
