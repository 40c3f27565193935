/* The bytes that a back end holds, against the engine's limit. Needs no lock. */
#ifndef NDE_BACKEND_BUDGET_H
#define NDE_BACKEND_BUDGET_H

#include "base/error.h"

#include <inttypes.h>
#include <stdatomic.h>

typedef struct nde_budget {
    int64_t limit; /* 0 for none */
    _Atomic int64_t spent;
} nde_budget;

static inline bool nde_budget_spend(nde_budget *budget, int64_t bytes, nde_error *error)
{
    int64_t spent = budget->spent;
    while (budget->limit && bytes <= budget->limit - spent)
        if (atomic_compare_exchange_weak(&budget->spent, &spent, spent + bytes))
            return true;
    if (budget->limit)
        nde_error_set(error, NDE_ERROR_MEMORY,
                      "out of memory for %" PRId64 " bytes: %" PRId64 " are in use, and max_memory_bytes is %" PRId64,
                      bytes, spent, budget->limit);
    return !budget->limit;
}

static inline void nde_budget_refund(nde_budget *budget, int64_t bytes)
{
    if (budget->limit)
        budget->spent -= bytes;
}

#endif
