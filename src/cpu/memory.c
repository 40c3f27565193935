/* Host buffers: small ones from the heap, large ones mapped onto huge pages. */
#include "base/alloc.h"
#include "cpu/internal.h"

#include <inttypes.h>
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

nde_buffer *nde_cpu_allocate(nde_backend *backend, int64_t capacity, nde_error *error)
{
    bool mapped = capacity >= LEAST_MAPPED;
    host_buffer *host = nde_malloc_aligned(NDE_CACHE_LINE, HEADER + (mapped ? 0 : (size_t)capacity));
    if (host) {
        *host = (host_buffer){.buffer = {.data = (char *)host + HEADER, .backend = backend, .capacity = capacity}};
        if (!mapped || map_pages(host, (size_t)capacity))
            return &host->buffer;
    }
    nde_free(host);
    /* The cache tries once more. */
    nde_cpu_trim(backend);
    nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for %" PRId64 " bytes", capacity);
    return NULL;
}

void nde_cpu_free(nde_backend *backend, nde_buffer *buffer)
{
    (void)backend;
    host_buffer *host = (host_buffer *)buffer;
    if (host->mapping)
        munmap(host->mapping, host->mapped_bytes);
    nde_free(host);
}

void *nde_cpu_take_scratch(nde_cpu *cpu)
{
    nde_latch_lock(&cpu->scratch_latch);
    void *block = cpu->spare_scratch;
    if (block)
        cpu->spare_scratch = *(void **)block;
    nde_latch_unlock(&cpu->scratch_latch);
    return block ? block : nde_malloc_aligned(NDE_CACHE_LINE, NDE_SCRATCH_BYTES);
}

void nde_cpu_give_scratch(nde_cpu *cpu, void *block)
{
    if (!block)
        return;
    nde_latch_lock(&cpu->scratch_latch);
    *(void **)block = cpu->spare_scratch;
    cpu->spare_scratch = block;
    nde_latch_unlock(&cpu->scratch_latch);
}

void nde_cpu_free_scratch(nde_cpu *cpu)
{
    while (cpu->spare_scratch)
        nde_free(nde_cpu_take_scratch(cpu));
}

static void shrink_spare_rooms(nde_cpu *cpu, int64_t bytes)
{
    for (;;) {
        nde_buffer *oldest = NULL;
        nde_latch_lock(&cpu->scratch_latch);
        if (cpu->spare_bytes > bytes) {
            oldest = NDE_CONTAINER(cpu->spare_rooms.next, nde_buffer, age_link);
            nde_list_remove(&oldest->age_link);
            cpu->spare_bytes -= oldest->capacity;
        }
        nde_latch_unlock(&cpu->scratch_latch);
        if (!oldest)
            return;
        nde_cpu_free(&cpu->backend, oldest);
    }
}

void nde_cpu_trim(nde_backend *backend)
{
    shrink_spare_rooms((nde_cpu *)backend, 0);
}

bool nde_cpu_take_room(nde_cpu *cpu, nde_room *room, int64_t bytes)
{
    *room = (nde_room){0};
    if (bytes <= NDE_SCRATCH_BYTES) {
        room->data = nde_cpu_take_scratch(cpu);
        return room->data;
    }
    nde_latch_lock(&cpu->scratch_latch);
    for (nde_link *link = cpu->spare_rooms.prev; link != &cpu->spare_rooms; link = link->prev) {
        nde_buffer *spare = NDE_CONTAINER(link, nde_buffer, age_link);
        if (spare->capacity >= bytes) {
            nde_list_remove(link);
            cpu->spare_bytes -= spare->capacity;
            room->buffer = spare;
            break;
        }
    }
    nde_latch_unlock(&cpu->scratch_latch);
    if (!room->buffer) {
        nde_error ignored;
        nde_cpu_trim(&cpu->backend);
        room->buffer = nde_cpu_allocate(&cpu->backend, bytes, &ignored);
    }
    room->data = room->buffer ? room->buffer->data : NULL;
    return room->data;
}

void nde_cpu_give_room(nde_cpu *cpu, const nde_room *room)
{
    if (!room->buffer) {
        nde_cpu_give_scratch(cpu, room->data);
        return;
    }
    nde_latch_lock(&cpu->scratch_latch);
    nde_list_append(&cpu->spare_rooms, &room->buffer->age_link);
    cpu->spare_bytes += room->buffer->capacity;
    nde_latch_unlock(&cpu->scratch_latch);
    shrink_spare_rooms(cpu, cpu->max_spare_bytes);
}

nde_status nde_cpu_lacked_room(nde_error *error)
{
    return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for working space");
}
