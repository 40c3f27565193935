/* Freed blocks of one size, kept for one thread to use again. A NULL list keeps nothing. */
#ifndef NDE_BASE_SPARES_H
#define NDE_BASE_SPARES_H

#include "base/alloc.h"

#include <stdatomic.h>

enum { NDE_MAX_SPARES = 256 };

typedef struct nde_spares {
    void *first;
    int count;
} nde_spares;

static inline void *nde_spares_take(nde_spares *spares, size_t size)
{
    if (!spares || !spares->first)
        return nde_malloc(size);
    void *block = spares->first;
    spares->first = *(void **)block;
    spares->count--;
    NDE_UNPOISON(block, size);
    return block;
}

static inline void nde_spares_give_up_to(nde_spares *spares, void *block, size_t size, int most)
{
    if (!spares || spares->count >= most) {
        nde_free(block);
        return;
    }
    *(void **)block = spares->first;
    spares->first = block;
    spares->count++;
    NDE_POISON((char *)block + sizeof(void *), size - sizeof(void *));
}

static inline void nde_spares_give(nde_spares *spares, void *block, size_t size)
{
    nde_spares_give_up_to(spares, block, size, NDE_MAX_SPARES);
}

static inline void nde_spares_free(nde_spares *spares)
{
    while (spares->first)
        nde_free(nde_spares_take(spares, 0));
}

/* Blocks that any thread may return. They are only ever taken all at once, so the list needs no lock. */
typedef struct nde_returned_spares {
    void *_Atomic first;
    atomic_int count; /* about */
} nde_returned_spares;

static inline void nde_spares_return(nde_returned_spares *returned, void *block, size_t size, int most)
{
    if (atomic_load_explicit(&returned->count, memory_order_relaxed) >= most) {
        nde_free(block);
        return;
    }
    atomic_fetch_add_explicit(&returned->count, 1, memory_order_relaxed);
    NDE_POISON((char *)block + sizeof(void *), size - sizeof(void *));
    void *first = atomic_load_explicit(&returned->first, memory_order_relaxed);
    do
        *(void **)block = first;
    while (!atomic_compare_exchange_weak_explicit(&returned->first, &first, block, memory_order_release,
                                                  memory_order_relaxed));
}

/* Does nothing unless `spares` is empty. */
static inline void nde_spares_refill(nde_spares *spares, nde_returned_spares *returned)
{
    if (spares->first || !atomic_load_explicit(&returned->first, memory_order_relaxed))
        return;
    spares->count = atomic_exchange_explicit(&returned->count, 0, memory_order_relaxed);
    spares->first = atomic_exchange_explicit(&returned->first, NULL, memory_order_acquire);
}

#endif
