#include "ndarray/context/context.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "cpu/backend.h"
#include "cuda/runtime/backend.h"
#include "ndarray/context/config.h"
#include "ndarray/context/process.h"
#include "ndarray/context/tracing.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/release.h"

#include <stdio.h>

static void init_device(nde_engine *engine, nde_device *device, nde_backend *backend)
{
    const nde_engine_config *config = &engine->config;
    device->engine = engine;
    device->backend = backend;
    device->type = backend->type->device;
    device->id = backend->device_id;
    atomic_init(&device->next, NULL);
    device->shared = (nde_shared_memory){0};
    nde_variable_init(&device->shared.alias_order, 0);
    nde_list_init(&device->shared.read_shares);
    nde_list_init(&device->shared.departed);
    backend->budget.limit = config->max_memory_bytes;
    nde_cache_init(&device->cache, backend, nde_cache_limit(backend->memory, config->max_cached_bytes));
    device->cache.lends = backend->type->device == NDE_CPU && !config->max_memory_bytes && !config->allocate;
}

static void release_allocator(const nde_engine_config *config)
{
    if (config->release_allocator)
        config->release_allocator(config->allocator_context);
}

static nde_engine *assemble(const nde_engine_config *config, nde_error *error)
{
    nde_engine *engine = nde_malloc(sizeof *engine);
    nde_scheduler *scheduler = nde_scheduler_create(config->synchronous ? 0 : config->threads, config->max_queued_tasks,
                                                    config->max_queued_bytes);
    nde_backend *cpu = engine && scheduler ? nde_cpu_create(scheduler, config) : NULL;
    if (!cpu) {
        if (scheduler)
            nde_scheduler_destroy(scheduler);
        nde_free(engine);
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for an engine");
        return NULL;
    }
    *engine = (nde_engine){
        .references = 1, .config = *config, .scheduler = scheduler, .opening_device = PTHREAD_MUTEX_INITIALIZER};
    nde_list_init(&engine->unconsumed_fusions);
    engine->keeps_to_limit = config->max_memory_bytes && !config->synchronous;
    nde_list_init(&engine->pins.fusions);
    nde_variable_init(&engine->pins.overdue, 0);
    nde_variable_init(&engine->memory_order, 0);
    nde_list_init(&engine->callouts);
    nde_list_init(&engine->in_process);
    init_device(engine, &engine->cpu, cpu);
    return engine;
}

nde_engine *nde_engine_new(const nde_engine_config *asked, nde_error *error)
{
    nde_engine_config config;
    nde_engine *engine = nde_config_resolve(&config, asked, error) == NDE_OK ? assemble(&config, error) : NULL;
    if (!engine) {
        release_allocator(&config);
        return NULL;
    }
    if (nde_tracing_begin(engine, error)) {
        if (nde_process_enrol(engine))
            return engine;
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for the handlers of fork and exit");
    }
    nde_engine_release(engine);
    return NULL;
}

nde_status nde_engine_create(const nde_engine_config *config, nde_engine **engine, char *message, size_t capacity)
{
    nde_error error;
    nde_error_clear(&error);
    if (engine) {
        *engine = nde_engine_new(config, &error);
    } else {
        nde_engine_config read;
        nde_config_resolve(&read, config, &error);
        release_allocator(&read);
        nde_error_set(&error, NDE_ERROR_ARGUMENT, "the pointer for the engine is NULL");
    }
    if (error.status != NDE_OK)
        nde_error_name(&error, "engine_create");
    if (message && capacity)
        (void)snprintf(message, capacity, "%s", error.message);
    return error.status;
}

__attribute__((noinline)) static void destroy(nde_engine *engine)
{
    nde_process_withdraw(engine);
    for (nde_device *device = &engine->cpu, *next; device; device = next) {
        next = device->next;
        nde_cache_empty(&device->cache);
        device->backend->type->destroy(device->backend);
        if (device != &engine->cpu)
            nde_free(device);
    }
    nde_scheduler_destroy(engine->scheduler);
    nde_tracing_end(engine);
    nde_spares_free(&engine->spare_jobs);
    nde_spares_free(&(nde_spares){.first = engine->spare_storages.first});
    release_allocator(&engine->config);
    nde_free(engine);
}

void nde_engine_release(nde_engine *engine)
{
    if (engine && nde_unref(&engine->references))
        destroy(engine);
}

void nde_engine_release_locked(nde_engine *engine)
{
    nde_scheduler *scheduler = engine->scheduler;
    if (!nde_unref(&engine->references))
        return;
    nde_scheduler_unlock_briefly(scheduler);
    destroy(engine);
    nde_scheduler_lock_briefly(scheduler);
}

static void release_stranded_imports(void *engine)
{
    nde_release_stranded_imports(engine);
}

static void let_go_after_work(nde_engine *engine)
{
    if (nde_has_stranded_imports(engine))
        nde_call_out(engine, release_stranded_imports, engine);
    nde_engine_release_locked(engine);
}

void nde_engine_free_task(nde_engine *engine, nde_work *work, void (*free_payload)(void *), void *payload)
{
    nde_ledger_release(work->ledger);
    nde_free(work);
    if (free_payload)
        nde_call_out(engine, free_payload, payload);
    let_go_after_work(engine);
}

void nde_engine_recycle_job(nde_engine *engine, nde_work *work, size_t size)
{
    nde_ledger_release(work->ledger);
    nde_spares_give_up_to(&engine->spare_jobs, work, size, NDE_MAX_ENGINE_SPARES);
    let_go_after_work(engine);
}

void nde_engine_free_work(nde_engine *engine, nde_work *work)
{
    nde_engine_free_task(engine, work, NULL, NULL);
}

void nde_engine_drain(nde_engine *engine)
{
    nde_scheduler_lock(engine->scheduler);
    nde_scheduler_wait_all(engine->scheduler, NULL);
    nde_scheduler_unlock(engine->scheduler);
    nde_release_stranded_imports(engine);
}

nde_buffer *nde_device_take_buffer(nde_device *device, int64_t bytes, nde_error *error)
{
    if (!nde_engine_is_rationed(device->engine))
        return nde_cache_take(&device->cache, bytes, error);
    if (device->engine->keeps_to_limit)
        nde_ration_await_turn(device->engine, bytes);
    nde_error first_try;
    nde_buffer *buffer = nde_cache_take(&device->cache, bytes, &first_try);
    if (buffer)
        return buffer;
    nde_engine_drain(device->engine);
    return nde_cache_take(&device->cache, bytes, error);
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
    init_device(engine, device, backend);
    /* The lock keeps the list still during a fork. */
    nde_scheduler_lock(engine->scheduler);
    device->next = engine->cpu.next;
    engine->cpu.next = device;
    nde_scheduler_unlock(engine->scheduler);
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
