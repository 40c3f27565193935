#include "ndarray/context/cache.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "base/thread.h"
#include "ndarray/context/sweeper.h"

#include <inttypes.h>
#include <string.h>

enum { SMALLEST = 64, ALWAYS_KEPT = 8 << 20, MOST_ALLOWANCE_OVER_PEAK = 3 };

/* How many sweeps a buffer outlasts, when nothing at all is freed meanwhile and when something is. */
enum { IDLE_SWEEPS = 2, BUSY_SWEEPS = 10 };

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
    enum { NAP_NANOSECONDS = 20000 };
    nde_cache *cache = keeper;
    nde_cache_empty(cache);
    while (cache->n_evicting)
        nde_nap(NAP_NANOSECONDS);
    if (!cache->backend->type->uses_streams && cache->backend->type->trim)
        cache->backend->type->trim(cache->backend);
}

void nde_cache_init(nde_cache *cache, nde_backend *backend, int64_t limit)
{
    *cache = (nde_cache){.backend = backend, .limit = limit, .watermark = nde_lesser(limit, ALWAYS_KEPT)};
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

static nde_buffer *aged_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_buffer, age_link);
}

/* Frees the oldest buffers until `bytes` are left. Takes the lock as held, and lets go of it. */
static void shrink_and_unlock(nde_cache *cache, int64_t bytes)
{
    nde_link evicted;
    nde_list_init(&evicted);
    while (cache->cached_bytes > bytes) {
        nde_buffer *oldest = aged_at(cache->by_age.next);
        int64_t capacity;
        cache->was_evicted[class_of(oldest->capacity, &capacity)] = true;
        withdraw(cache, oldest);
        nde_list_append(&evicted, &oldest->age_link);
    }
    const bool evicts = !nde_list_is_empty(&evicted);
    cache->n_evicting += evicts;
    nde_latch_unlock(&cache->latch);
    while (!nde_list_is_empty(&evicted)) {
        nde_buffer *buffer = aged_at(evicted.next);
        nde_list_remove(&buffer->age_link);
        expose(buffer, buffer->capacity);
        cache->backend->type->free(cache->backend, buffer);
    }
    cache->n_evicting -= evicts;
}

/* With the lock. */
static void forget_history(nde_cache *cache)
{
    cache->recent_peak = cache->allowance = 0;
    memset(cache->was_evicted, 0, sizeof cache->was_evicted);
}

bool nde_cache_sweep(nde_cache *cache)
{
    const nde_link *by_age = &cache->by_age;
    nde_latch_lock(&cache->latch);
    const uint32_t now = ++cache->sweeps;
    const bool is_watched = cache->watermark > ALWAYS_KEPT;
    const bool is_idle = nde_list_is_empty(by_age) || now - aged_at(by_age->prev)->freed_at > IDLE_SWEEPS;
    int64_t kept = cache->cached_bytes;
    for (const nde_link *link = by_age->next;
         kept > ALWAYS_KEPT && (is_idle || now - aged_at(link)->freed_at > BUSY_SWEEPS); link = link->next)
        kept -= aged_at(link)->capacity;
    const bool has_shrunk = kept < cache->cached_bytes, goes_on = is_watched && kept > ALWAYS_KEPT;
    if (!goes_on)
        cache->watermark = nde_lesser(cache->limit, ALWAYS_KEPT);
    shrink_and_unlock(cache, kept);
    if (!has_shrunk || goes_on)
        return goes_on;

    nde_latch_lock(&cache->latch);
    forget_history(cache);
    nde_latch_unlock(&cache->latch);
    if (!cache->backend->type->uses_streams && cache->backend->type->trim)
        cache->backend->type->trim(cache->backend);
    return false;
}

void nde_cache_note_fork(nde_cache *cache)
{
    cache->n_evicting = 0;
    cache->watermark = nde_lesser(cache->limit, ALWAYS_KEPT);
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

/* Takes the lock as held, and lets go of it. */
static nde_buffer *allocate(nde_cache *cache, int64_t capacity, nde_error *error)
{
    const int64_t live = nde_saturating_sum(cache->live_bytes, capacity);
    cache->recent_peak = nde_larger(cache->recent_peak, live);
    if (cache->was_evicted[class_of(capacity, &capacity)])
        cache->allowance = nde_lesser(cache->allowance + capacity, MOST_ALLOWANCE_OVER_PEAK * cache->recent_peak);
    shrink_and_unlock(cache, cache->recent_peak - live + cache->allowance + ALWAYS_KEPT);

    nde_backend *backend = cache->backend;
    nde_error first_try;
    nde_buffer *buffer = backend->type->allocate(backend, capacity, &first_try);
    if (buffer)
        return buffer;
    make_room(cache);
    return backend->type->allocate(backend, capacity, error);
}

/* The likeliest to be in the processor's cache still. */
static nde_buffer *newest_of(const nde_link *freed)
{
    return NDE_CONTAINER(freed->prev, nde_buffer, class_link);
}

/* A size that has been evicted before would now make the cache outgrow the peak. A larger buffer that lies idle serves
 * instead. Arrays that stay would pile up the excess, so it is bounded. */
static nde_buffer *borrow(nde_cache *cache, int size_class, int64_t capacity)
{
    enum { LEAST_BORROWED = 1 << 20, MOST_EXCESS = 64 << 20, MOST_CLASSES_ABOVE = 2 * NDE_CLASSES_AN_OCTAVE };
    if (capacity < LEAST_BORROWED || !cache->was_evicted[size_class] || !cache->lends)
        return NULL;
    for (int i = size_class + 1; i <= size_class + MOST_CLASSES_ABOVE && i < NDE_N_CLASSES; i++) {
        nde_buffer *buffer = nde_list_is_empty(&cache->by_class[i]) ? NULL : newest_of(&cache->by_class[i]);
        if (buffer && buffer->capacity - capacity <= MOST_EXCESS - cache->lent_excess) {
            cache->lent_excess += buffer->capacity - capacity;
            withdraw(cache, buffer);
            return buffer;
        }
    }
    return NULL;
}

/* With the lock, which is let go of meanwhile, and is not held after a failure. */
__attribute__((noinline)) static nde_buffer *borrow_or_allocate(nde_cache *cache, int64_t capacity, nde_error *error)
{
    const int size_class = class_of(capacity, &capacity);
    nde_buffer *buffer = borrow(cache, size_class, capacity);
    if (buffer)
        return buffer;
    buffer = allocate(cache, capacity, error);
    if (buffer)
        nde_latch_lock(&cache->latch);
    return buffer;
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
        buffer = newest_of(freed);
        withdraw(cache, buffer);
    } else {
        buffer = borrow_or_allocate(cache, capacity, error);
        if (!buffer)
            return NULL;
    }
    cache->live_bytes += bytes;
    cache->peak_live_bytes = nde_larger(cache->peak_live_bytes, cache->live_bytes);
    nde_latch_unlock(&cache->latch);

    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    buffer->bytes = bytes;
    expose(buffer, bytes);
    return buffer;
}

/* Takes the lock as held, and lets go of it. */
__attribute__((noinline)) static void pass_watermark(nde_cache *cache)
{
    const bool asks_for_sweeps = cache->watermark < cache->limit;
    cache->watermark = cache->limit;
    shrink_and_unlock(cache, cache->limit);
    if (asks_for_sweeps && !nde_sweeper_summon()) {
        nde_latch_lock(&cache->latch);
        cache->watermark = ALWAYS_KEPT;
        nde_latch_unlock(&cache->latch);
    }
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
    if (__builtin_expect(buffer->capacity != capacity, false)) {
        cache->lent_excess -= buffer->capacity - capacity;
        freed = &cache->by_class[class_of(buffer->capacity, &capacity)];
    }
    cache->cached_bytes += capacity;
    buffer->freed_at = cache->sweeps;
    nde_list_append(freed, &buffer->class_link);
    /* One that could never fit goes first, and alone. */
    nde_list_append(capacity > cache->limit ? cache->by_age.next : &cache->by_age, &buffer->age_link);
    if (cache->cached_bytes > cache->watermark)
        pass_watermark(cache);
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
