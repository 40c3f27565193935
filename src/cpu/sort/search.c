/* The search primitive: binary searches in step, with no branch on an element, so that their loads overlap. */
#include "backend/primitives/sort.h"
#include "cpu/runtime/cpu.h"

#include <math.h>

enum { IN_STEP = 64 };

/* NaN is last in the table, and never before a number, so plain comparisons serve unless it is sought. */
#define BEFORE(element, sought) ((element) < (sought))
#define NOT_AFTER(element, sought) ((element) <= (sought))

#define SEARCH(name, T, passes)                                                                                        \
    static void name(int64_t *restrict places, const void *restrict x, int64_t count, const void *restrict sorted,     \
                     int64_t extent)                                                                                   \
    {                                                                                                                  \
        const T *table = sorted, *sought = x;                                                                          \
        for (int64_t i = 0; i < count; i++)                                                                            \
            places[i] = 0;                                                                                             \
        for (int64_t step; extent > 0; extent -= step) {                                                               \
            step = (extent + 1) / 2;                                                                                   \
            const T *probes = table + step - 1;                                                                        \
            _Pragma("GCC unroll 2") for (int64_t i = 0; i < count; i++) places[i] +=                                   \
                step & -(int64_t)passes(probes[places[i]], sought[i]);                                                 \
        }                                                                                                              \
    }
#define SEARCHES(constant, name, T, compute, unused) SEARCH(before_##name, T, BEFORE) SEARCH(after_##name, T, NOT_AFTER)
#define ENTRY(constant, name, T, compute, unused) [constant] = {before_##name, after_##name},

NDE_FOR_NUMBERS(SEARCHES, )

static void (*const searches[NDE_N_DTYPES][2])(int64_t *, const void *, int64_t, const void *,
                                               int64_t) = {NDE_FOR_NUMBERS(ENTRY, )};

static int64_t place_of_nan(const nde_call *call)
{
    const nde_dtype dtype = call->operands[0].dtype;
    const nde_scalar largest =
        dtype == NDE_FLOAT32 ? (nde_scalar){.float32 = INFINITY} : (nde_scalar){.float64 = INFINITY};
    int64_t place = nde_searching_of(call)->extent;
    if (!nde_searching_of(call)->after_equals)
        searches[dtype][true](&place, &largest, 1, nde_view_data(&call->operands[1]), nde_searching_of(call)->extent);
    return place;
}

static void search_groups(void *context, int64_t first, int64_t end)
{
    const nde_call *call = context;
    const nde_dtype dtype = nde_loop_dtype(call->operands[0].dtype);
    const int64_t nan_place = nde_is_float(dtype) ? place_of_nan(call) : 0;
    for (int64_t at = first * IN_STEP; at < end * IN_STEP; at += IN_STEP) {
        const int64_t count = nde_lesser(IN_STEP, call->shape[0] - at);
        const char *x = nde_view_data(&call->operands[0]) + at * nde_itemsize(dtype);
        int64_t *places = (int64_t *)nde_view_data(&call->out) + at;
        searches[dtype][nde_searching_of(call)->after_equals](places, x, count, nde_view_data(&call->operands[1]),
                                                              nde_searching_of(call)->extent);
        for (int64_t i = 0; i < count && nde_is_float(dtype); i++)
            if (dtype == NDE_FLOAT32 ? isnan(((const float *)x)[i]) : isnan(((const double *)x)[i]))
                places[i] = nan_place;
    }
}

nde_status nde_cpu_search(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { COST_OF_A_PROBE = 4 };
    (void)work;
    (void)error;
    const int64_t probes = 64 - __builtin_clzll((uint64_t)nde_searching_of(call)->extent | 1);
    nde_cpu_share((const nde_cpu *)backend, nde_pieces(call->shape[0], IN_STEP), IN_STEP * probes * COST_OF_A_PROBE,
                  search_groups, (void *)call);
    return NDE_OK;
}
