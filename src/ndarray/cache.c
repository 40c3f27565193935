#include "ndarray/cache.h"

#include "base/alloc.h"
#include "base/integers.h"

#include <inttypes.h>

enum { SMALLEST = 64 };

static int class_of(int64_t bytes, int64_t *capacity)
{
    uint64_t last = (uint64_t)nde_larger(bytes, SMALLEST) - 1;
    int shift = 63 - __builtin_clzll(last) - __builtin_ctz(NDE_CLASSES_AN_OCTAVE);
    *capacity = (int64_t)((last >> shift) + 1) << shift;
    return shift * NDE_CLASSES_AN_OCTAVE + (int)((last >> shift) % NDE_CLASSES_AN_OCTAVE);
}

static void expose(const nde_buffer *buffer, int64_t bytes)
{
    if (buffer->backend->type->device == NDE_CPU) {
        NDE_POISON(buffer->data, (size_t)buffer->capacity);
        NDE_UNPOISON(buffer->data, (size_t)bytes);
    }
}

/* A GPU's trim would wait, and its pool reuses what is freed anyway. */
static void make_room(void *keeper)
{
    nde_cache *cache = keeper;
    nde_cache_empty(cache);
    if (!cache->backend->type->uses_streams && cache->backend->type->trim)
        cache->backend->type->trim(cache->backend);
}

void nde_cache_init(nde_cache *cache, nde_backend *backend, int64_t limit)
{
    *cache = (nde_cache){.backend = backend, .limit = limit};
    backend->make_room = make_room;
    backend->keeper = cache;
    nde_list_init(&cache->by_age);
    for (int i = 0; i < NDE_N_CLASSES; i++)
        nde_list_init(&cache->by_class[i]);
}

static void withdraw(nde_cache *cache, nde_buffer *buffer)
{
    nde_list_remove(&buffer->age_link);
    nde_list_remove(&buffer->class_link);
    cache->cached_bytes -= buffer->capacity;
}

/* Frees the oldest buffers until `bytes` are left. Takes the lock as held, and lets go of it. */
static void shrink_and_unlock(nde_cache *cache, int64_t bytes)
{
    nde_link evicted;
    nde_list_init(&evicted);
    while (cache->cached_bytes > bytes) {
        nde_buffer *oldest = NDE_CONTAINER(cache->by_age.next, nde_buffer, age_link);
        withdraw(cache, oldest);
        nde_list_append(&evicted, &oldest->age_link);
    }
    nde_latch_unlock(&cache->latch);
    while (!nde_list_is_empty(&evicted)) {
        nde_buffer *buffer = NDE_CONTAINER(evicted.next, nde_buffer, age_link);
        nde_list_remove(&buffer->age_link);
        expose(buffer, buffer->capacity);
        cache->backend->type->free(cache->backend, buffer);
    }
}

void nde_cache_empty(nde_cache *cache)
{
    nde_latch_lock(&cache->latch);
    shrink_and_unlock(cache, 0);
}

nde_status nde_cache_check_size(const nde_cache *cache, int64_t bytes, nde_error *error)
{
    if (bytes <= cache->backend->max_bytes)
        return NDE_OK;
    return nde_error_set(error, NDE_ERROR_MEMORY,
                         "out of memory: %" PRId64 " bytes are more than the device's %" PRId64, bytes,
                         cache->backend->max_bytes);
}

__attribute__((noinline)) static nde_buffer *allocate(nde_cache *cache, int64_t capacity, nde_error *error)
{
    nde_backend *backend = cache->backend;
    nde_error first_try;
    nde_buffer *buffer = backend->type->allocate(backend, capacity, &first_try);
    if (buffer)
        return buffer;
    make_room(cache);
    return backend->type->allocate(backend, capacity, error);
}

nde_buffer *nde_cache_take(nde_cache *cache, int64_t bytes, nde_error *error)
{
    if (nde_cache_check_size(cache, bytes, error) != NDE_OK)
        return NULL;
    int64_t capacity;
    nde_link *freed = &cache->by_class[class_of(bytes, &capacity)];
    nde_buffer *buffer;

    nde_latch_lock(&cache->latch);
    if (!nde_list_is_empty(freed)) {
        /* The newest is the likeliest to be in the processor's cache still. */
        buffer = NDE_CONTAINER(freed->prev, nde_buffer, class_link);
        withdraw(cache, buffer);
    } else {
        nde_latch_unlock(&cache->latch);
        buffer = allocate(cache, capacity, error);
        if (!buffer)
            return NULL;
        nde_latch_lock(&cache->latch);
    }
    cache->live_bytes += bytes;
    cache->peak_live_bytes = nde_larger(cache->peak_live_bytes, cache->live_bytes);
    nde_latch_unlock(&cache->latch);

    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    buffer->bytes = bytes;
    expose(buffer, bytes);
    return buffer;
}

void nde_cache_release(nde_cache *cache, nde_buffer *buffer)
{
    if (!buffer || !nde_unref_unlisted(&buffer->references))
        return;
    int64_t capacity;
    nde_link *freed = &cache->by_class[class_of(buffer->bytes, &capacity)];
    buffer->is_zeroed = false;
    expose(buffer, 0);

    nde_latch_lock(&cache->latch);
    cache->live_bytes -= buffer->bytes;
    cache->cached_bytes += capacity;
    nde_list_append(freed, &buffer->class_link);
    /* One that could never fit goes first, and alone. */
    nde_list_append(capacity > cache->limit ? cache->by_age.next : &cache->by_age, &buffer->age_link);
    if (cache->cached_bytes > cache->limit)
        shrink_and_unlock(cache, cache->limit);
    else
        nde_latch_unlock(&cache->latch);
}

void nde_cache_stats(nde_cache *cache, nde_memory_stats *stats)
{
    nde_latch_lock(&cache->latch);
    stats->live_bytes = cache->live_bytes;
    stats->peak_live_bytes = cache->peak_live_bytes;
    stats->cached_bytes = cache->cached_bytes;
    nde_latch_unlock(&cache->latch);
}

void nde_cache_reset_peak(nde_cache *cache)
{
    nde_latch_lock(&cache->latch);
    cache->peak_live_bytes = cache->live_bytes;
    nde_latch_unlock(&cache->latch);
}
