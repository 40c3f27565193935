#include "cpu/backend.h"

#include "base/alloc.h"
#include "base/machine.h"
#include "cpu/gemm/blas_guard.h"
#include "cpu/runtime/cpu.h"

#include <ndengine/engine.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx2(void)
{
    unsigned a, b, c, d;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &a, &b, &c, &d) &&
           (c & bit_F16C);
}
#endif

/* clang-format off */
#define LOOPS_OF(isa) {#isa, &nde_step_loops_##isa, &nde_cast_loops_##isa, &nde_move_loops_##isa, \
                       &nde_fold_loops_##isa, &nde_product_loops_##isa, &nde_dot_loops_##isa, &nde_key_loops_##isa, \
                       &nde_sort_loops_##isa, &nde_scan_loops_##isa, &nde_pick_loops_##isa, \
                       &nde_sparse_loops_##isa, &nde_norm_loops_##isa, &nde_constant_loops_##isa, \
                       &nde_pair_loops_##isa, &nde_variance_loops_##isa}
/* clang-format on */

/* Best first. */
static const struct {
    nde_loops loops;
    bool (*is_present)(void);
} isas[] = {
#ifdef __x86_64__
    {LOOPS_OF(avx2), has_avx2},
#endif
    {LOOPS_OF(baseline), NULL},
};

static const nde_loops *find_loops(const char *name)
{
    for (size_t i = 0; i < sizeof isas / sizeof isas[0]; i++)
        if ((!name || strcmp(name, isas[i].loops.isa) == 0) && (!isas[i].is_present || isas[i].is_present()))
            return &isas[i].loops;
    return NULL;
}

static bool has_widest_vectors(const nde_loops *loops)
{
#ifdef __x86_64__
    return loops == find_loops("avx2") && !__builtin_cpu_supports("avx512f");
#else
    (void)loops;
    return false;
#endif
}

const char *nde_cpu_choose_isa(const char *name, nde_error *error)
{
    const nde_loops *loops = find_loops(name);
    if (loops)
        return loops->isa;
    nde_error_set(error, NDE_ERROR_ARGUMENT, "\"%s\" is not an instruction set of this processor; use %s", name,
                  find_loops("avx2") ? "baseline or avx2" : "baseline");
    return NULL;
}

typedef struct shared_items {
    void (*body)(void *context, int64_t first, int64_t end);
    void *context;
    int64_t count, n_chunks;
} shared_items;

/* Threads take chunks from both ends. Those shrink towards the middle, so that the threads finish together. */
static int64_t first_item(const shared_items *items, int64_t chunk)
{
    const int64_t n = items->n_chunks, from_middle = 2 * chunk - n, spare = items->count - n;
    const int64_t part = n * n + from_middle * nde_magnitude(from_middle), whole = 2 * n * n;
    return chunk + spare / whole * part + spare % whole * part / whole;
}

static void run_chunk(void *context, int64_t chunk)
{
    const shared_items *items = context;
    items->body(items->context, first_item(items, chunk), first_item(items, chunk + 1));
}

void nde_cpu_share(const nde_cpu *cpu, int64_t count, int64_t item_cost,
                   void (*body)(void *context, int64_t first, int64_t end), void *context)
{
    /* With many chunks, a slow or late thread costs little. But each has a set-up, so more than a few must be ample. */
    enum { FEWEST_A_THREAD = 3, MOST_A_THREAD = 32, AMPLE = 8, MOST = 1 << 14 };
    const int64_t cost = nde_saturating_product(count, item_cost), least = nde_cpu_chunk_cost(cpu);
    if (count <= 1 || cpu->threads == 1 || !nde_cpu_is_worth_sharing(cpu, cost)) {
        body(context, 0, count);
        return;
    }
    const int64_t each = nde_clamp(cost / cpu->threads / (AMPLE * least), FEWEST_A_THREAD, MOST_A_THREAD);
    const int64_t n_chunks = nde_lesser(nde_lesser(each * cpu->threads, MOST), nde_lesser(count, cost / cpu->grain));
    nde_scheduler_parallel(cpu->backend.scheduler, n_chunks, run_chunk,
                           &(shared_items){body, context, count, n_chunks});
}

void nde_cpu_each(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context)
{
    if (count > 1 && cpu->threads > 1)
        nde_scheduler_parallel(cpu->backend.scheduler, count, body, context);
    else
        for (int64_t i = 0; i < count; i++)
            body(context, i);
}

typedef struct turns {
    void (*body)(void *context, int64_t i);
    void *context;
    _Atomic int64_t next;
} turns;

static void take_next_turn(void *context, int64_t i)
{
    (void)i;
    turns *t = context;
    t->body(t->context, atomic_fetch_add_explicit(&t->next, 1, memory_order_relaxed));
}

void nde_cpu_each_in_order(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context)
{
    nde_cpu_each(cpu, count, take_next_turn, &(turns){body, context, 0});
}

static void destroy(nde_backend *backend)
{
    nde_cpu_trim(backend);
    nde_free(backend);
}

static const nde_backend_type cpu_type = {
    .device = NDE_CPU,
    .allocate = nde_cpu_allocate,
    .free = nde_cpu_free,
    .primitives = {[NDE_MAP] = nde_cpu_map,
                   [NDE_REDUCE] = nde_cpu_reduce,
                   [NDE_GATHER] = nde_cpu_gather,
                   [NDE_MATMUL] = nde_cpu_matmul,
                   [NDE_SCATTER] = nde_cpu_scatter,
                   [NDE_SCAN] = nde_cpu_scan,
                   [NDE_SORT] = nde_cpu_sort,
                   [NDE_SELECT] = nde_cpu_select,
                   [NDE_SEARCH] = nde_cpu_search,
                   [NDE_SPARSE_MATMUL] = nde_cpu_sparse_matmul,
                   [NDE_NORMALIZE] = nde_cpu_normalize,
                   [NDE_VARIANCE] = nde_cpu_variance,
                   [NDE_JOIN] = nde_cpu_join},
    .run_direct = nde_cpu_run_direct,
    .trim = nde_cpu_trim,
    .destroy = destroy,
};

/* A server's last-level cache is reported whole, but a core can count on only a part of it. */
static int64_t usable_cache(void)
{
    enum { LEAST = 4 << 20, MOST = 32 << 20 };
#ifdef _SC_LEVEL3_CACHE_SIZE
    return nde_clamp(sysconf(_SC_LEVEL3_CACHE_SIZE), LEAST, MOST);
#else
    return MOST;
#endif
}

nde_backend *nde_cpu_create(nde_scheduler *scheduler, const nde_engine_config *config)
{
    /* A finer grain than the default brings the paths for large work down to smaller sizes too. */
    enum { CACHE_BYTES_A_GRAIN = 4096 };
    nde_cpu *cpu = nde_malloc(sizeof *cpu);
    if (!cpu)
        return NULL;
    int64_t memory = nde_machine_memory();
    *cpu = (nde_cpu){
        .backend = {.type = &cpu_type,
                    .scheduler = scheduler,
                    .memory = memory,
                    .max_bytes = nde_saturating_sum(memory, nde_machine_swap())},
        .loops = find_loops(config->isa),
        .threads = config->synchronous ? 1 : config->threads,
        .grain = config->grain,
        .streaming_bytes = nde_lesser(usable_cache(), nde_saturating_product(config->grain, CACHE_BYTES_A_GRAIN)),
        .max_spare_bytes = nde_cache_limit(memory, config->max_cached_bytes) / 4,
        .matches_blas = has_widest_vectors(find_loops(config->isa)),
        .keep_blas_threads = config->keep_blas_threads && nde_blas_has_threads(),
        .allocate = config->allocate,
        .deallocate = config->deallocate,
        .allocator_context = config->allocator_context,
    };
    nde_list_init(&cpu->spare_rooms);
    return &cpu->backend;
}
