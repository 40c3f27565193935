/* Launching one of our kernels over panels: a block of threads for each. */
#ifndef NDE_CUDA_RUNTIME_LAUNCH_H
#define NDE_CUDA_RUNTIME_LAUNCH_H

#include "backend/layout.h"
#include "cuda/jit/geometry.h"
#include "cuda/runtime/cuda.h"
#include "cuda/runtime/modules.h"

typedef struct nde_launch {
    nde_key key;
    const nde_module *module;
    nde_launch_numbers numbers;
    uint64_t starts[NDE_MAX_VIEWS];
    uint8_t item_sizes[NDE_MAX_VIEWS]; /* 0 for a counter */
    uint64_t constants[NDE_MAX_CONSTANTS];
} nde_launch;

/* Fills in the key, the views' starts and the constants. */
void nde_launch_init(nde_launch *launch, const nde_kernel_family *family, const nde_call *call);

/* Without the lock, since it may compile. `ndim` is the most axes that its blocks will have. */
bool nde_launch_find_module(nde_launch *launch, nde_cuda *cuda, int32_t ndim, nde_error *error);

/* Finds the module for `blocks`, and then does nde_cuda_begin. */
int nde_launch_begin(nde_launch *launch, nde_cuda *cuda, const nde_call *call, const nde_layout *blocks, nde_uses *uses,
                     nde_error *error);

/* With the lock. `blocks` ends with the blocks of `rows` and of `cols`, whose sizes are in the numbers. */
bool nde_launch_kernel(nde_launch *launch, int kernel, nde_cu_stream stream, const nde_layout *blocks,
                       const nde_axis *rows, const nde_axis *cols, nde_error *error);

/* Begins, launches and ends, for a primitive that is one launch. */
nde_status nde_launch_call(nde_launch *launch, nde_cuda *cuda, const nde_call *call, const nde_layout *blocks,
                           const nde_axis *rows, const nde_axis *cols, nde_error *error);

/* Whether a view begins where a vector may, in each row or column that packs lie in. `across` leads from one of those
 * to the next. */
bool nde_launch_is_aligned(const nde_launch *launch, int view, const nde_layout *others, const nde_axis *across);

/* The threads of a row take a line's packs in turn. Where vectors would be misaligned, they take its elements in turn,
 * so that a warp still uses whole sectors of memory. */
static inline void nde_share_line(nde_launch_numbers *numbers, int64_t width, int64_t shift, bool interleaves)
{
    numbers->pack_shift = interleaves ? shift : 0;
    numbers->thread_step = interleaves ? 1 : width;
    numbers->col_step = width << shift;
}

/* The widest rows of threads that leave few of them idle at the end of a row of `packs`. */
int64_t nde_choose_row_shift(int64_t packs, int64_t rows);

/* The least shift that takes 1 to `count` or more, but no more than `most`. */
static inline int64_t nde_shift_covering(int64_t count, int64_t most)
{
    return count <= 1 ? 0 : nde_lesser(64 - __builtin_clzll((uint64_t)count - 1), most);
}

#endif
