/* Shared by the files of the CPU back end. */
#ifndef NDE_CPU_RUNTIME_CPU_H
#define NDE_CPU_RUNTIME_CPU_H

#include "backend/primitive.h"
#include "base/integers.h"
#include "base/latch.h"
#include "cpu/simd/loops.h"

typedef struct nde_cpu {
    nde_backend backend;
    const nde_loops *loops;
    int threads;
    int64_t grain;
    int64_t streaming_bytes; /* a map that moves more than this cannot keep its result in cache anyway */
    bool keep_blas_threads;
    bool has_wide_tiles; /* products use AVX-512 */
    bool has_byte_dots;  /* and those of bytes its VNNI */
    void *(*allocate)(void *context, size_t bytes, size_t alignment);
    void (*deallocate)(void *context, void *block, size_t bytes);
    void *allocator_context;

    /* Under the back end's latch. */
    void *spare_scratch;  /* each begins with the address of the next */
    nde_link spare_rooms; /* oldest first */
    int64_t spare_bytes, max_spare_bytes;
    struct nde_fft_plan *fft_plans;
    void (*drop_fft_plans)(struct nde_cpu *cpu); /* set with the first, so that only a transform links it */
} nde_cpu;

nde_buffer *nde_cpu_allocate(nde_backend *backend, int64_t capacity, nde_error *error);
void nde_cpu_free(nde_backend *backend, nde_buffer *buffer);

/* The same for a kernel's own use. If memory is short, the caches are emptied first. */
nde_buffer *nde_cpu_allocate_space(nde_cpu *cpu, int64_t bytes);

/* The buffer whose elements begin at `data`, if it is no larger than a block of scratch. */
nde_buffer *nde_cpu_buffer_of_small(void *data);

/* Working space that would be too much for a caller's stack. Blocks are kept, so a warm engine allocates none. */
enum { NDE_SCRATCH_BYTES = 96 << 10 };
void *nde_cpu_take_scratch(nde_cpu *cpu);
void nde_cpu_give_scratch(nde_cpu *cpu, void *block); /* accepts NULL */

/* Working space of any size. Large ones are kept too, within a quarter of the cache's limit, until a trim. */
typedef struct nde_room {
    char *data;
    nde_buffer *buffer; /* NULL for a block of scratch */
} nde_room;

bool nde_cpu_take_room(nde_cpu *cpu, nde_room *room, int64_t bytes);
void nde_cpu_give_room(nde_cpu *cpu, const nde_room *room); /* accepts one of zeros */
nde_status nde_cpu_lacked_room(nde_error *error);
void nde_cpu_trim(nde_backend *backend);

/* Set as the process exits, when other libraries free what they have. */
extern atomic_bool nde_cpu_is_exiting;

/* Calls body(context, first, end) on ranges that cover `count` items, on several threads if they are worth it.
 * The cost of an item is in elements of a plain add. */
void nde_cpu_share(const nde_cpu *cpu, int64_t count, int64_t item_cost,
                   void (*body)(void *context, int64_t first, int64_t end), void *context);

/* Calls body(context, i) for each i below `count`, on all the threads. */
void nde_cpu_each(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context);

/* The same, beginning them in order. The other two take their work from both ends. */
void nde_cpu_each_in_order(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context);

static inline void nde_lower_atomically(_Atomic int64_t *least, int64_t value)
{
    int64_t held = atomic_load(least);
    while (value < held && !atomic_compare_exchange_weak(least, &held, value))
        continue;
}

/* Single elements at random among more bytes than this are fetched ahead, by so many. */
enum { NDE_NEAR_BYTES = 256 << 10, NDE_ELEMENTS_AHEAD = 48 };

/* The least cost that is worth a chunk of its own. */
static inline int64_t nde_cpu_chunk_cost(const nde_cpu *cpu)
{
    return 2 * cpu->grain;
}

static inline bool nde_cpu_is_worth_sharing(const nde_cpu *cpu, int64_t cost)
{
    return cost >= 3 * nde_cpu_chunk_cost(cpu);
}

static inline nde_panel nde_panel_at(const nde_panel *panel, int64_t row, int64_t col, int64_t itemsize)
{
    return (nde_panel){panel->data + (row * panel->row_stride + col * panel->col_stride) * itemsize, panel->row_stride,
                       panel->col_stride};
}

#endif
