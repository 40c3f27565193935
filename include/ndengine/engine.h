/* Engines, their settings, and waiting for their work. */
#ifndef NDENGINE_ENGINE_H
#define NDENGINE_ENGINE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start from NDE_ENGINE_CONFIG_INIT. A field left at 0 takes its default.
 * An environment variable that is set and not empty overrides its field. */
typedef struct nde_engine_config {
    size_t size;

    /* Threads that compute at once, 1 to 1024 (NDE_THREADS).
     * Default: the cores that affinity and the cgroup's quota allow. */
    int32_t threads;

    /* Every call finishes on the calling thread, unfused (NDE_ENGINE=sync or async). */
    bool synchronous;

    /* If the program links OpenBLAS, a large matmul is one call on its threads, and is not split among the engine's
     * (NDE_BLAS_THREADS=keep or single). Neither way changes a setting of OpenBLAS or OpenMP. */
    bool keep_blas_threads;

    /* float32 matmul on a GPU may round its inputs to TF32's 10 bits, for speed (NDE_TF32=on or off). */
    bool allow_tf32;

    /* The instruction set of the CPU loops: "baseline" or "avx2" (NDE_ISA).
     * Default: the best that the processor has. */
    const char *isa;

    /* A call that queues work then blocks while more tasks than this are queued. Default: 2048. */
    int64_t max_queued_tasks;

    /* The same for the bytes of the arrays that queued tasks use, each counted once.
     * Default: an eighth of the machine's memory, or half of max_memory_bytes if that is less. */
    int64_t max_queued_bytes;

    /* Freed buffers kept for reuse, for each device; -1 keeps none.
     * Default: a sixteenth of the device's memory. Within that, only what was lately used is kept. */
    int64_t max_cached_bytes;

    /* Element-wise results with at least this many elements are fused, and work is
     * queued and split among threads at multiples of it. Results never depend on
     * it. At most 2^40. Default: 8192. */
    int64_t grain;

    /* The most memory that the engine holds on each device (NDE_MAX_MEMORY, in bytes or with K, M or G).
     * Default: no limit.
     *
     * What counts is what `allocate` is or would be asked for: the buffers of arrays, live or
     * cached and rounded up by at most an eighth, and the CPU kernels' working space. On a GPU,
     * only the buffers. At the limit the cache is emptied and the queue drains, callers' tasks
     * included, before anything fails with NDE_ERROR_MEMORY. Near the limit, work takes its
     * memory in the order of the calls, so what fits in a synchronous engine fits in any. */
    int64_t max_memory_bytes;

    /* Both or neither: the source of host memory for arrays' elements and kernels' working space.
     * Handles, scopes, queued work and other records still come from malloc, as does what other
     * libraries allocate. Wrapped, imported and mapped memory stays its owner's.
     *
     * `allocate` gives a block at a multiple of `alignment`, a power of two, or NULL, which is
     * treated like reaching the limit. `deallocate` is told the same `bytes`. They are called on
     * any thread, several at once, and maybe under the engine's locks, so they must not call
     * this library, fork, or wait for a thread that does either. */
    void *(*allocate)(void *context, size_t bytes, size_t alignment);
    void (*deallocate)(void *context, void *block, size_t bytes);
    void *allocator_context;

    /* May be NULL. Called once, on any thread, after the last `deallocate`: an engine can outlive its
     * last release. Also called if nde_engine_create fails, unless `size` was wrong. */
    void (*release_allocator)(void *context);
} nde_engine_config;

/* clang-format off */
#define NDE_ENGINE_CONFIG_INIT {sizeof(nde_engine_config), 0, false, false, false, NULL, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL}
/* clang-format on */

/* Makes an engine with its own threads, queue and cache. `config` may be NULL.
 *
 * On failure *engine is NULL, and `message` (which may be NULL) receives up to
 * `capacity` bytes that name the bad field or variable.
 */
nde_status nde_engine_create(const nde_engine_config *config, nde_engine **engine, char *message, size_t capacity);

/* Gives up the creator's reference and never waits. Scopes, arrays and queued
 * work keep the engine alive. Accepts NULL. */
void nde_engine_release(nde_engine *engine);

/* Waits for all queued work, then ends the default engine, joins the library's threads and frees all
 * that it holds. After NDE_OK the library may be unloaded, or used again. A program that only
 * exits need not call it.
 *
 * No other thread may be calling the library. If an engine, scope, array or export is still held, it
 * gives NDE_ERROR_ARGUMENT and ends nothing. Inside a task it gives NDE_ERROR_UNSUPPORTED.
 * `message` is as for nde_engine_create.
 */
nde_status nde_shutdown(char *message, size_t capacity);

/* Fills in the settings that the scope's engine runs with. Set config->size first. */
nde_status nde_get_engine_config(nde_scope *s, nde_engine_config *config);

/* Begins computing `a`, and does not wait for it. */
nde_status nde_start(nde_scope *s, nde_array *a);

/* Waits until the reads and writes of `a` queued so far have ended, and reports its failure mark. */
nde_status nde_wait(nde_scope *s, nde_array *a);

/* Waits for all that the engine has been given so far. Reports the earliest
 * failure of this scope's work that no read or wait has reported yet. */
nde_status nde_wait_all(nde_scope *s);

/* The same two with a time limit, which may be 0 or INFINITY. They give 1 once the work has ended, 0 if the time ran
 * out first, and -1 with an error in the scope. Running out of time is no error, and the work goes on. A wait
 * may overrun by the 10 ms or so of a short piece of work that it has taken on. */
int32_t nde_wait_for(nde_scope *s, nde_array *a, double seconds);
int32_t nde_wait_all_for(nde_scope *s, double seconds);

/* Begins computing `a`, and gives 1 if nde_wait would now return at once, or else 0; -1 with an error in the scope.
 * An array that has failed is ready, and its failure is left for a read or a wait to report. */
int32_t nde_is_ready(nde_scope *s, nde_array *a);

/* Reports a failure as nde_wait_all does, but starts nothing, and waits only as far as the last of this scope's work
 * that checks data or is a task. For a program that is ending, and needs no more results. */
nde_status nde_find_failure(nde_scope *s);

/* While a call of this scope waits for an array, for all work or for room in the queue, it calls interrupts(context)
 * about every 20 ms, on the calling thread and outside every lock. If that gives true, the call fails with
 * NDE_ERROR_INTERRUPTED, and what has been queued goes on. The function may use any other scope. NULL removes it.
 *
 * An operator is not left half-way if it writes shared memory, or reads memory that was wrapped without NDE_HELD. */
nde_status nde_set_interrupt(nde_scope *s, bool (*interrupts)(void *context), void *context);

/* Removes the failure mark from a's storage, in queue order. The storage keeps
 * what it held; elements that were never written read as zero. */
nde_status nde_clear_failure(nde_scope *s, nde_array *a);

#ifdef __cplusplus
}
#endif

#endif
