#include "ndarray/context/config.h"

#include "base/integers.h"
#include "base/machine.h"
#include "base/sized.h"
#include "cpu/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024, DEFAULT_QUEUED_TASKS = 2048, DEFAULT_GRAIN = 8192, QUEUE_SHARE_OF_MEMORY = 8 };

#define LARGEST_GRAIN (INT64_C(1) << 40)

static bool in_range(const char *field, int64_t value, int64_t least, int64_t most, nde_error *error)
{
    if (value >= least && value <= most)
        return true;
    nde_error_set(error, NDE_ERROR_ARGUMENT, "%s is %" PRId64 ", not from %" PRId64 " to %" PRId64, field, value, least,
                  most);
    return false;
}

static bool copy_known_fields(nde_engine_config *config, const nde_engine_config *asked, nde_error *error)
{
    if (!nde_size_is_usable(asked, sizeof *config, sizeof *config)) {
        nde_error_set(error, NDE_ERROR_ARGUMENT, "config size is %zu, not %zu: start from NDE_ENGINE_CONFIG_INIT",
                      asked->size, sizeof *config);
        return false;
    }
    *config = *asked;
    config->size = sizeof *config;
    if (!config->allocate != !config->deallocate) {
        nde_error_set(error, NDE_ERROR_ARGUMENT, "allocate and deallocate must be given together");
        return false;
    }
    return in_range("threads", config->threads, 0, MOST_THREADS, error) &&
           in_range("max_queued_tasks", config->max_queued_tasks, 0, INT64_MAX, error) &&
           in_range("max_queued_bytes", config->max_queued_bytes, 0, INT64_MAX, error) &&
           in_range("max_cached_bytes", config->max_cached_bytes, -1, INT64_MAX, error) &&
           in_range("max_memory_bytes", config->max_memory_bytes, 0, INT64_MAX, error) &&
           in_range("grain", config->grain, 0, LARGEST_GRAIN, error);
}

static bool read_threads(int32_t *threads, nde_error *error)
{
    const char *text = nde_environment("NDE_THREADS");
    if (!text)
        return true;
    long count = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);
    if (count < 1 || count > MOST_THREADS) {
        nde_error_set(error, NDE_ERROR_ARGUMENT, "NDE_THREADS: \"%s\" is not a number from 1 to %d", text,
                      MOST_THREADS);
        return false;
    }
    *threads = (int32_t)count;
    return true;
}

static bool read_memory_limit(int64_t *limit, nde_error *error)
{
    enum { MOST_DIGITS = 18 };
    const char *text = nde_environment("NDE_MAX_MEMORY");
    if (!text)
        return true;
    size_t n_digits = strspn(text, "0123456789");
    const char *suffix = text + n_digits;
    int shift = *suffix == 'K' ? 10 : *suffix == 'M' ? 20 : *suffix == 'G' ? 30 : 0;
    int64_t count = n_digits > MOST_DIGITS || suffix[shift > 0] ? 0 : strtoll(text, NULL, 10);
    if (count < 1 || count > INT64_MAX >> shift) {
        nde_error_set(error, NDE_ERROR_ARGUMENT, "NDE_MAX_MEMORY: \"%s\" is not a size such as 65536, 512M or 4G",
                      text);
        return false;
    }
    *limit = count << shift;
    return true;
}

static bool read_switch(const char *name, const char *on, const char *off, bool *setting, nde_error *error)
{
    const char *text = nde_environment(name);
    if (!text)
        return true;
    *setting = strcmp(text, on) == 0;
    if (*setting || strcmp(text, off) == 0)
        return true;
    nde_error_set(error, NDE_ERROR_ARGUMENT, "%s: \"%s\" is neither %s nor %s", name, text, on, off);
    return false;
}

nde_status nde_config_resolve(nde_engine_config *config, const nde_engine_config *asked, nde_error *error)
{
    *config = (nde_engine_config)NDE_ENGINE_CONFIG_INIT;
    if ((asked && !copy_known_fields(config, asked, error)) || !read_threads(&config->threads, error) ||
        !read_memory_limit(&config->max_memory_bytes, error) ||
        !read_switch("NDE_ENGINE", "sync", "async", &config->synchronous, error) ||
        !read_switch("NDE_BLAS_THREADS", "keep", "single", &config->keep_blas_threads, error) ||
        !read_switch("NDE_TF32", "on", "off", &config->allow_tf32, error))
        return error->status;

    const char *forced_isa = nde_environment("NDE_ISA");
    config->isa = nde_cpu_choose_isa(forced_isa ? forced_isa : config->isa, error);
    if (!config->isa)
        return nde_error_name(error, forced_isa ? "NDE_ISA" : "isa");

    if (!config->threads)
        config->threads = (int32_t)nde_lesser(nde_machine_cores(), MOST_THREADS);
    if (!config->max_queued_tasks)
        config->max_queued_tasks = DEFAULT_QUEUED_TASKS;
    /* Work that runs ahead of its turn must leave room for the oldest. */
    if (!config->max_queued_bytes)
        config->max_queued_bytes =
            nde_lesser(nde_machine_memory() / QUEUE_SHARE_OF_MEMORY,
                       config->max_memory_bytes ? nde_pieces(config->max_memory_bytes, 2) : INT64_MAX);
    if (!config->grain)
        config->grain = DEFAULT_GRAIN;
    return NDE_OK;
}
