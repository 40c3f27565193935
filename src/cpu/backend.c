#include "cpu/backend.h"

#include "base/alloc.h"
#include "base/machine.h"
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

/* Best first. */
static const struct {
    nde_loops loops;
    bool (*is_present)(void);
} isas[] = {
#ifdef __x86_64__
    {{"avx2", true, &nde_cast_loops_avx2, &nde_move_loops_avx2}, has_avx2},
#endif
    {{"baseline", false, &nde_cast_loops_baseline, &nde_move_loops_baseline}, NULL},
};

static const nde_loops *find_loops(const char *name)
{
    for (size_t i = 0; i < sizeof isas / sizeof isas[0]; i++)
        if ((!name || strcmp(name, isas[i].loops.isa) == 0) && (!isas[i].is_present || isas[i].is_present()))
            return &isas[i].loops;
    return NULL;
}

static bool has_wide_tiles(const nde_loops *loops)
{
#ifdef __x86_64__
    return loops == find_loops("avx2") && __builtin_cpu_supports("avx512f");
#else
    (void)loops;
    return false;
#endif
}

static bool has_byte_dots(const nde_loops *loops)
{
#ifdef __x86_64__
    return has_wide_tiles(loops) && __builtin_cpu_supports("avx512vnni");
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

void nde_cpu_note_exit(void)
{
    nde_cpu_is_exiting = true;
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
        .has_wide_tiles = has_wide_tiles(find_loops(config->isa)),
        .has_byte_dots = has_byte_dots(find_loops(config->isa)),
        .keep_blas_threads = config->keep_blas_threads,
        .allocate = config->allocate,
        .deallocate = config->deallocate,
        .allocator_context = config->allocator_context,
    };
    nde_list_init(&cpu->spare_rooms);
    return &cpu->backend;
}
