/* Where host memory for elements and working space comes from: the caller's allocator, or else the heap for small
 * blocks and huge pages for large ones. */
#include "base/alloc.h"
#include "cpu/runtime/cpu.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, LEAST_MAPPED = 1 << 20, HEADER = 2 * NDE_CACHE_LINE };

/* Arrays that all began on a huge page would fight over the same cache sets, so each starts a little later. */
enum { N_STAGGERS = 16, STAGGER = 17 * 4 * NDE_CACHE_LINE };

typedef struct host_buffer {
    nde_buffer buffer;
    void *mapping; /* NULL if the elements follow this header */
    size_t mapped_bytes;
} host_buffer;

_Static_assert(sizeof(host_buffer) <= HEADER, "the elements would overlap the header");

static bool map_pages(host_buffer *host, size_t capacity)
{
    static _Atomic size_t n_mapped;
    size_t stagger = n_mapped++ % N_STAGGERS * STAGGER;
    host->mapped_bytes = HUGE_PAGE + stagger + capacity;
    host->mapping = mmap(NULL, host->mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host->mapping == MAP_FAILED)
        return false;
    char *start = (char *)host->mapping + (0 - (uintptr_t)host->mapping) % HUGE_PAGE;
    madvise(start, (stagger + capacity) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    host->buffer.data = start + stagger;
    host->buffer.is_zeroed = true;
    return true;
}

static host_buffer *obtain(nde_cpu *cpu, int64_t capacity)
{
    bool mapped = capacity >= LEAST_MAPPED && !cpu->allocate;
    size_t bytes = HEADER + (mapped ? 0 : (size_t)capacity);
    host_buffer *host = cpu->allocate ? cpu->allocate(cpu->allocator_context, bytes, NDE_CACHE_LINE)
                                      : nde_malloc_aligned(NDE_CACHE_LINE, bytes);
    if (!host)
        return NULL;
    *host = (host_buffer){.buffer = {.data = (char *)host + HEADER, .backend = &cpu->backend, .capacity = capacity}};
    if (!mapped || map_pages(host, (size_t)capacity))
        return host;
    nde_free(host);
    return NULL;
}

nde_buffer *nde_cpu_allocate(nde_backend *backend, int64_t capacity, nde_error *error)
{
    int64_t bytes = nde_saturating_sum(HEADER, capacity);
    if (!nde_budget_spend(&backend->budget, bytes, error))
        return NULL;
    host_buffer *host = obtain((nde_cpu *)backend, capacity);
    if (host)
        return &host->buffer;
    nde_budget_refund(&backend->budget, bytes);
    nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %" PRId64 " bytes", capacity);
    return NULL;
}

void nde_cpu_free(nde_backend *backend, nde_buffer *buffer)
{
    const nde_cpu *cpu = (nde_cpu *)backend;
    host_buffer *host = (host_buffer *)buffer;
    int64_t bytes = HEADER + buffer->capacity;
    if (host->mapping)
        munmap(host->mapping, host->mapped_bytes);
    if (cpu->deallocate)
        cpu->deallocate(cpu->allocator_context, host, (size_t)bytes);
    else
        nde_free(host);
    nde_budget_refund(&backend->budget, bytes);
}

nde_buffer *nde_cpu_buffer_of_small(void *data)
{
    return (nde_buffer *)((char *)data - HEADER);
}
