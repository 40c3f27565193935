#include "support/engines.h"

#include "support/harness.h"

#include <stdlib.h>

const engine_mode engine_modes[N_MODES] = {
    {.synchronous = true, .count = SMALL},
    {.synchronous = true, .count = LARGE},
    {.count = SMALL},
    {.count = LARGE},
    {.grain = 4, .count = 70},
};

bool skips_turn(int64_t turn)
{
    return (THREAD_SANITIZED || getenv("NDE_TEST_THINNED")) && turn % 5 != 0;
}

nde_engine_config config_with_threads(int32_t threads)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.threads = threads;
    return config;
}

nde_engine_config config_of_mode(int mode)
{
    nde_engine_config config = config_with_threads(3);
    config.synchronous = engine_modes[mode].synchronous;
    config.grain = engine_modes[mode].grain;
    return config;
}

nde_engine *create_engine(const nde_engine_config *config)
{
    nde_engine *engine = NULL;
    char message[256] = "";
    ck_assert_msg(nde_engine_create(config, &engine, message, sizeof message) == NDE_OK, "%s", message);
    return engine;
}

nde_scope *open_scope_in_mode(int mode)
{
    nde_engine_config config = config_of_mode(mode);
    return open_scope_with(&config);
}

nde_scope *open_scope_with_threads(int32_t threads)
{
    nde_engine_config config = config_with_threads(threads);
    return open_scope_with(&config);
}

bool processor_has_avx2(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return false;
#endif
}

void ignore_scheduling_variables(void)
{
    unsetenv("NDE_THREADS");
    unsetenv("NDE_ENGINE");
}

static nde_memory_stats memory_stats(nde_scope *s)
{
    nde_memory_stats stats = {.size = sizeof stats};
    ck_assert_msg(nde_get_memory_stats(s, &stats) == NDE_OK, "%s", nde_scope_message(s));
    return stats;
}

int64_t start_measuring_memory(nde_scope *s)
{
    nde_wait_all(s);
    nde_reset_peak_memory(s);
    return memory_stats(s).peak_live_bytes;
}

int64_t peak_bytes_above(nde_scope *s, int64_t baseline)
{
    return memory_stats(s).peak_live_bytes - baseline;
}
