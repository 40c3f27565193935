/* Running one kernel. Only one runs at a time, under the lock, so its state is global. */
#ifndef STANDIN_KERNEL_H
#define STANDIN_KERNEL_H

#include "kernel_runtime.h"
#include "memory.h"

/* Defined by STANDIN_ENTRY in prelude.hpp. */
typedef struct kernel_entry {
    void (*run)(const void *argument);
    size_t argument_size, max_threads;
    char *image_begin, *shared_begin, *shared_end;
} kernel_entry;

/* The payload of a kernel's operation. */
typedef struct {
    const kernel_entry *entry;
    kernel_dimensions grid, block;
    _Alignas(16) unsigned char argument[];
} launch;

/* threads.c */

extern const operation *running_kernel;

/* Where the running thread stands among the barriers. Time advances at each of them. */
typedef struct {
    uint32_t thread;
    uint64_t now, last_block_barrier, last_warp_barrier[MAX_BLOCK_THREADS / WARP_SIZE];
} barrier_clock;
extern barrier_clock barriers;

void run_kernel(const operation *op);

/* kernel_memory.c */

void begin_kernel_memory(const kernel_entry *entry);
void poison_shared_memory(void);
/* For the few accesses that the compiler does not instrument. */
void open_after_page_fault(uintptr_t address);

/* fibers.c */

typedef struct fiber fiber;

/* All fibers' stacks lie in this range. */
extern uintptr_t fiber_stacks __attribute__((visibility("hidden")));
enum { FIBER_SLOT_SIZE = 320 << 10, FIBER_STACKS_SIZE = MAX_BLOCK_THREADS * FIBER_SLOT_SIZE };

/* Stands for the calling thread's own stack. */
fiber *host_fiber(void);
/* A fiber that will start in `body`, which must not return. */
fiber *take_fiber(void (*body)(void));
/* The running fiber may give itself back just before it switches away for good. */
void give_back_fiber(fiber *f);
void switch_fiber(fiber *from, fiber *to);

#endif
