/* Checks each load and store of the running kernel.
 *
 * Kernels are compiled with -fsanitize=thread only for the call that it puts before every access; those calls come
 * here. That gives bounds to the byte and alignments, tells reads from writes, and shows races in shared memory in any
 * thread order.
 */
#include "kernel.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_WINDOWS = 64, WIDEST_VECTOR_SHIFT = 4, WIDEST_VECTOR = 1 << WIDEST_VECTOR_SHIFT };

/* An allocation that the kernel has already been allowed to use in these ways. */
typedef struct {
    uintptr_t base;
    size_t size;
    unsigned kinds;
} window;

typedef struct {
    uint64_t time : 48, thread : 15, atomic : 1;
} shared_access;

/* The first read since a barrier is enough: a write by that same thread clashes with the later readers instead. */
typedef struct {
    shared_access last_write, first_read;
} shared_cell;

static window windows[MAX_WINDOWS];
static size_t window_count;

static uintptr_t image_begin;
static struct {
    uintptr_t base;
    size_t size;
    size_t dirty_begin, dirty_end;
    shared_cell *history; /* never cleared, since time only advances */
    int cell_shift;       /* cells start wide, and are split until every access so far has been to whole ones */
    size_t history_size;
} shared;

void begin_kernel_memory(const kernel_entry *entry)
{
    window_count = 0;
    image_begin = (uintptr_t)entry->image_begin;
    shared.base = (uintptr_t)entry->shared_begin;
    shared.size = (size_t)(entry->shared_end - entry->shared_begin);
    shared.cell_shift = WIDEST_VECTOR_SHIFT;
    shared.dirty_begin = 0;
    shared.dirty_end = shared.size;
    if (shared.history_size < shared.size) {
        shared.history = reallocate(shared.history, shared.size * sizeof *shared.history);
        memset(shared.history, 0, shared.size * sizeof *shared.history);
        shared.history_size = shared.size;
    }
}

void poison_shared_memory(void)
{
    /* The pattern is a NaN only from an even address. */
    size_t begin = shared.dirty_begin + ((shared.base + shared.dirty_begin) & 1);
    if (shared.dirty_begin < shared.dirty_end) {
        *(unsigned char *)(shared.base + shared.dirty_begin) = GARBAGE >> 56;
        fill_with_garbage((void *)(shared.base + begin), shared.dirty_end - begin);
    }
    shared.dirty_begin = shared.size;
    shared.dirty_end = 0;
}

static inline bool is_behind_barrier(shared_access past)
{
    uint32_t warp = barriers.thread / WARP_SIZE;
    return past.time < barriers.last_block_barrier ||
           (past.thread / WARP_SIZE == (int)warp && past.time < barriers.last_warp_barrier[warp]);
}

static inline void require_no_race(shared_access past, const char *past_verb, access_kind kind)
{
    if (past.thread != (int)barriers.thread && !is_behind_barrier(past) && !(past.atomic && kind == ACCESS_ATOMIC))
        fault("shared memory race", "in %s, thread %u %s what thread %u %s, with no barrier between",
              running_kernel->name, barriers.thread, kind == ACCESS_READ ? "reads" : "writes", (unsigned)past.thread,
              past_verb);
}

static void split_cells(void)
{
    shared.cell_shift--;
    for (size_t cell = (shared.size - 1) >> shared.cell_shift; cell > 0; cell--)
        shared.history[cell] = shared.history[cell / 2];
}

static void check_shared(size_t offset, size_t size, access_kind kind)
{
    if (size > shared.size - offset)
        fault("out of bounds", "%s runs off the end of shared memory", running_kernel->name);
    shared_access now = {barriers.now, barriers.thread, kind == ACCESS_ATOMIC};
    while ((offset | size) & (((size_t)1 << shared.cell_shift) - 1))
        split_cells();
    shared_cell *cell = &shared.history[offset >> shared.cell_shift];
    for (const shared_cell *end = cell + (size >> shared.cell_shift); cell < end; cell++) {
        require_no_race(cell->last_write, "wrote", kind);
        if (kind != ACCESS_READ) {
            require_no_race(cell->first_read, "read", kind);
            cell->last_write = now;
        } else if (is_behind_barrier(cell->first_read)) {
            cell->first_read = now;
        }
    }
    if (kind != ACCESS_READ && shared.dirty_begin > offset)
        shared.dirty_begin = offset;
    if (kind != ACCESS_READ && shared.dirty_end < offset + size)
        shared.dirty_end = offset + size;
}

static void open_window(uintptr_t address, size_t size, access_kind kind)
{
    const allocation *a = open_for_kernel(running_kernel, address, size, kind);
    size_t i = 0;
    while (i < window_count && windows[i].base != a->base)
        i++;
    if (i == MAX_WINDOWS)
        i = window_count = 0;
    if (i == window_count)
        windows[window_count++] = (window){a->base, a->size, 0};
    windows[i].kinds |= kind;
}

static bool is_within(uintptr_t address, const kernel_dimensions *variable)
{
    return address - (uintptr_t)variable < sizeof *variable;
}

static bool is_constant(uintptr_t address)
{
    return address - image_begin < shared.base - image_begin || is_within(address, &standin_thread_index) ||
           is_within(address, &standin_block_index) || is_within(address, &standin_block_size) ||
           is_within(address, &standin_grid_size);
}

static __attribute__((noinline)) void check_unfamiliar(uintptr_t address, size_t size, size_t alignment,
                                                       access_kind kind)
{
    const bool is_shared = address - shared.base < shared.size;
    if (!is_shared && kind == ACCESS_READ && is_constant(address))
        return;
    if (address & (alignment - 1))
        fault("misaligned", "%s uses %zu bytes at %p", running_kernel->name, size, (void *)address);
    if (is_shared)
        check_shared(address - shared.base, size, kind);
    else
        open_window(address, size, kind);
}

static inline void check(uintptr_t address, size_t size, size_t alignment, access_kind kind)
{
    if (__builtin_expect(address - fiber_stacks < FIBER_STACKS_SIZE, 1))
        return;
    for (const window *w = windows; w < windows + window_count; w++) {
        size_t offset = address - w->base;
        if (offset < w->size && size <= w->size - offset && (w->kinds & kind) && !(address & (alignment - 1)))
            return;
    }
    check_unfamiliar(address, size, alignment, kind);
}

/* The compiler leaves out structs that are passed to, or returned from, a call. A read opens memory for reading alone,
 * so a second fault there must be a write. */
void open_after_page_fault(uintptr_t address)
{
    const allocation *a = find_allocation(address);
    open_window(address, 1, a && (a->protection & PROT_READ) ? ACCESS_WRITE : ACCESS_READ);
}

void standin_atomic(uintptr_t address, size_t size)
{
    check(address, size, size, ACCESS_ATOMIC);
}

/* A struct is taken to move in the widest vectors that its size allows. */
static size_t alignment_of_struct(size_t size)
{
    return (size | WIDEST_VECTOR) & -(size | WIDEST_VECTOR);
}

void standin_read_range(uintptr_t address, size_t size)
{
    if (size > 0)
        check(address, size, alignment_of_struct(size), ACCESS_READ);
}

void standin_write_range(uintptr_t address, size_t size)
{
    if (size > 0)
        check(address, size, alignment_of_struct(size), ACCESS_WRITE);
}

void *standin_copy(void *to, const void *from, size_t size)
{
    if (size > 0) {
        check((uintptr_t)from, size, 1, ACCESS_READ);
        check((uintptr_t)to, size, 1, ACCESS_WRITE);
    }
    return memcpy(to, from, size);
}

void *standin_fill(void *to, int byte, size_t size)
{
    if (size > 0)
        check((uintptr_t)to, size, 1, ACCESS_WRITE);
    return memset(to, byte, size);
}

void standin_init(void)
{
}

#define DEFINE_CHECKS(read, write, size)                                                                               \
    void read(uintptr_t address)                                                                                       \
    {                                                                                                                  \
        check(address, size, size, ACCESS_READ);                                                                       \
    }                                                                                                                  \
    void write(uintptr_t address)                                                                                      \
    {                                                                                                                  \
        check(address, size, size, ACCESS_WRITE);                                                                      \
    }
DEFINE_CHECKS(standin_read1, standin_write1, 1)
DEFINE_CHECKS(standin_read2, standin_write2, 2)
DEFINE_CHECKS(standin_read4, standin_write4, 4)
DEFINE_CHECKS(standin_read8, standin_write8, 8)
DEFINE_CHECKS(standin_read16, standin_write16, 16)
