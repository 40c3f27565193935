/* Elements of any dtype as unsigned keys, so that sorting and searching need no kernel for each. */
#ifndef NDE_CUDA_KERNELS_ORDERING_CUH
#define NDE_CUDA_KERNELS_ORDERING_CUH

#include "cuda/jit/geometry.h"

/* How an element's bits become an unsigned key with the same order. */
typedef struct nde_ordering {
    int64_t size;
    uint64_t sign;     /* its bit, or 0 if unsigned */
    uint64_t infinity; /* its bits, or 0 for an integer */
    uint64_t flipped;  /* all bits to descend */
} nde_ordering;

#ifdef __cplusplus

#include "cuda/jit/grid.cuh"

/* Calls `use` with a pointer to unsigned elements of that size. */
template <class Use> NDE_KERNEL_FN void with_elements(uint64_t address, int64_t size, Use use)
{
    if (size == 8)
        use((uint64_t *)address);
    else if (size == 4)
        use((uint32_t *)address);
    else if (size == 2)
        use((uint16_t *)address);
    else
        use((uint8_t *)address);
}

/* A float's key lies as far from the middle as its magnitude, so the zeros share one. So do the NaNs. */
NDE_KERNEL_FN uint64_t key_of(uint64_t bits, const nde_ordering &ordering)
{
    const uint64_t magnitude = bits & ~ordering.sign;
    const uint64_t key = !ordering.infinity              ? bits ^ ordering.sign
                         : magnitude > ordering.infinity ? ~0ULL
                         : bits & ordering.sign          ? ordering.sign - magnitude
                                                         : ordering.sign + magnitude;
    return key ^ ordering.flipped;
}

#endif
#endif
