/* Asking an engine about its settings, its memory and the devices. */
#include "cuda/runtime/backend.h"
#include "ndarray/context/scope.h"

#include <stdio.h>

/* A struct that the caller passes to be filled in begins with its size. */
static bool can_fill(nde_scope *s, const char *call, const size_t *size, size_t needed)
{
    if (!size)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the struct is NULL", call);
    else if (*size < needed)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the struct's size is %zu, not %zu", call, *size, needed);
    return size && nde_scope_is_ok(s);
}

nde_status nde_get_engine_config(nde_scope *s, nde_engine_config *config)
{
    if (can_fill(s, "get_engine_config", config ? &config->size : NULL, sizeof *config)) {
        *config = s->engine->config;
        if (!config->max_cached_bytes)
            config->max_cached_bytes = s->device->cache.limit;
    }
    return nde_scope_status(s);
}

nde_status nde_get_memory_stats(nde_scope *s, nde_memory_stats *stats)
{
    if (can_fill(s, "get_memory_stats", stats ? &stats->size : NULL, sizeof *stats))
        nde_cache_stats(&s->device->cache, stats);
    return nde_scope_status(s);
}

nde_status nde_reset_peak_memory(nde_scope *s)
{
    if (nde_scope_is_ok(s))
        nde_cache_reset_peak(&s->device->cache);
    return nde_scope_status(s);
}

nde_status nde_empty_cache(nde_scope *s)
{
    if (!nde_scope_enter(s, "empty_cache"))
        return nde_scope_status(s);
    nde_backend *backend = s->device->backend;
    nde_cache_empty(&s->device->cache);
    if (backend->type->trim)
        backend->type->trim(backend);
    return NDE_OK;
}

int32_t nde_device_count(nde_scope *s, nde_device_type device)
{
    if (!nde_scope_is_ok(s))
        return -1;
    if (device == NDE_CUDA)
        return nde_cuda_count();
    if (nde_engine_device(s->engine, device, 0, &s->error))
        return 1;
    nde_scope_blame(s, "device_count");
    return -1;
}

nde_status nde_get_device_info(nde_scope *s, nde_device_type device, int32_t device_id, nde_device_info *info)
{
    if (!can_fill(s, "get_device_info", info ? &info->size : NULL, sizeof *info))
        return nde_scope_status(s);
    if (device == NDE_CUDA) {
        nde_cuda_describe(device_id, info, &s->error);
    } else if (nde_engine_device(s->engine, device, device_id, &s->error)) {
        *info = (nde_device_info){.size = info->size, .memory_bytes = s->engine->cpu.backend->memory};
        (void)snprintf(info->name, sizeof info->name, "CPU (%s)", s->engine->config.isa);
    }
    if (!nde_scope_is_ok(s))
        nde_scope_blame(s, "get_device_info");
    return s->error.status;
}
