#include "ndarray/engine.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "cpu/cpu.h"
#include "cuda/backend.h"
#include "ndarray/config.h"
#include "ndarray/import.h"

#include <stdio.h>

static void init_device(nde_device *device, nde_backend *backend, const nde_engine_config *config)
{
    enum { CACHE_SHARE_OF_MEMORY = 16 };
    device->backend = backend;
    device->type = backend->type->device;
    device->id = backend->device_id;
    atomic_init(&device->next, NULL);
    device->shared = (nde_shared_memory){0};
    nde_variable_init(&device->shared.alias_order, 0);
    nde_list_init(&device->shared.read_shares);
    nde_list_init(&device->shared.departed);
    int64_t asked = config->max_cached_bytes;
    nde_cache_init(&device->cache, backend, asked ? nde_larger(asked, 0) : backend->memory / CACHE_SHARE_OF_MEMORY);
}

static nde_engine *create(const nde_engine_config *asked, nde_error *error)
{
    nde_engine_config config;
    if (nde_config_resolve(&config, asked, error) != NDE_OK)
        return NULL;
    nde_engine *engine = nde_malloc(sizeof *engine);
    nde_scheduler *scheduler =
        nde_scheduler_create(config.synchronous ? 0 : config.threads, config.max_queued_tasks, config.max_queued_bytes);
    nde_backend *cpu = engine && scheduler ? nde_cpu_create(scheduler, &config) : NULL;
    if (!cpu) {
        if (scheduler)
            nde_scheduler_destroy(scheduler);
        nde_free(engine);
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for an engine");
        return NULL;
    }
    *engine = (nde_engine){
        .references = 1, .config = config, .scheduler = scheduler, .opening_device = PTHREAD_MUTEX_INITIALIZER};
    nde_list_init(&engine->unconsumed_recipes);
    init_device(&engine->cpu, cpu, &config);
    return engine;
}

nde_status nde_engine_create(const nde_engine_config *config, nde_engine **engine, char *message, size_t capacity)
{
    nde_error error;
    nde_error_clear(&error);
    if (engine)
        *engine = create(config, &error);
    else
        nde_error_set(&error, NDE_ERROR_ARGUMENT, "the pointer for the engine is NULL");
    if (error.status != NDE_OK)
        nde_error_name(&error, "engine_create");
    if (message && capacity)
        (void)snprintf(message, capacity, "%s", error.message);
    return error.status;
}

void nde_engine_release(nde_engine *engine)
{
    if (!engine || !nde_unref(&engine->references))
        return;
    for (nde_device *device = &engine->cpu, *next; device; device = next) {
        next = device->next;
        nde_cache_empty(&device->cache);
        device->backend->type->destroy(device->backend);
        if (device != &engine->cpu)
            nde_free(device);
    }
    nde_scheduler_destroy(engine->scheduler);
    nde_free(engine);
}

void nde_engine_free_work(nde_engine *engine, nde_work *work)
{
    nde_ledger_release(work->ledger);
    nde_free(work);
    nde_release_stranded_imports(engine);
    nde_engine_release(engine);
}

/* It lives until the process ends, so that no order of destruction at exit can go wrong. */
nde_engine *nde_default_engine(nde_error *error)
{
    static nde_engine *_Atomic shared;
    nde_engine *engine = atomic_load(&shared);
    if (!engine) {
        nde_engine *made = create(NULL, error);
        if (!made)
            return NULL;
        if (atomic_compare_exchange_strong(&shared, &engine, made))
            engine = made;
        else
            nde_engine_release(made);
    }
    nde_ref(&engine->references);
    return engine;
}

static nde_device *find_gpu(nde_engine *engine, int32_t id)
{
    nde_device *device = engine->cpu.next;
    while (device && device->id != id)
        device = device->next;
    return device;
}

static nde_device *add_gpu(nde_engine *engine, int32_t id, nde_error *error)
{
    nde_device *device = nde_malloc(sizeof *device);
    if (!device) {
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a device");
        return NULL;
    }
    nde_backend *backend = nde_cuda_create(engine->scheduler, id, engine->config.allow_tf32, error);
    if (!backend) {
        nde_free(device);
        return NULL;
    }
    init_device(device, backend, &engine->config);
    device->next = engine->cpu.next;
    engine->cpu.next = device;
    return device;
}

static nde_device *open_gpu(nde_engine *engine, int32_t id, nde_error *error)
{
    nde_device *device = find_gpu(engine, id);
    if (device)
        return device;
    pthread_mutex_lock(&engine->opening_device);
    device = find_gpu(engine, id);
    if (!device)
        device = add_gpu(engine, id, error);
    pthread_mutex_unlock(&engine->opening_device);
    return device;
}

nde_device *nde_engine_device(nde_engine *engine, nde_device_type type, int32_t id, nde_error *error)
{
    if (type == NDE_CPU && id == 0)
        return &engine->cpu;
    if (type == NDE_CUDA)
        return open_gpu(engine, id, error);
    if (type == NDE_CPU)
        nde_error_set(error, NDE_ERROR_DEVICE, "there is no CPU device %d, only 0", id);
    else
        nde_error_set(error, NDE_ERROR_DEVICE, "device type %d is neither NDE_CPU nor NDE_CUDA", type);
    return NULL;
}

const char *nde_spell_device(nde_device_text *out, const nde_device *device)
{
    if (device->type == NDE_CPU)
        return "cpu";
    (void)snprintf(out->text, sizeof out->text, "cuda:%d", device->id);
    return out->text;
}
