/* Device and pinned memory, and the checks on every access to them. */
#ifndef STANDIN_MEMORY_H
#define STANDIN_MEMORY_H

#include "timeline.h"

/* As every float type this repeats into a NaN, and as an integer into a large number. */
#define GARBAGE UINT64_C(0x7ff57ff57ff57ff5)

enum { PINNED = -1 };

/* Bits, so that they can form a set. */
typedef enum { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_ATOMIC = 4 } access_kind;

typedef struct allocation {
    uintptr_t base;
    size_t size;
    int device;        /* or PINNED */
    CUcontext owner;   /* pinned memory ends with its context */
    struct pool *pool; /* for device memory */
    stamp created;
    vector_clock *freed; /* from the call that frees it */
    int protection;

    /* Private to allocations.c. */
    uint64_t serial;
    uintptr_t mapping;
    size_t mapping_size;
    bool filled;
    struct allocation *next_open, *next_released;
    struct past_access *accesses;
    size_t access_count, access_capacity;
} allocation;

/* allocations.c */

/* NULL if the host has no room. */
allocation *map_allocation(int device, size_t size);
/* The allocation, perhaps freed, whose pages or guard pages hold the address; or NULL. */
allocation *find_allocation(uintptr_t address);
/* The allocation that holds the whole range, or else a fault in the name of `user`. */
allocation *require_allocation(const char *user, uintptr_t address, size_t size);
/* The allocation that starts at the address and may be freed, or else a fault. */
allocation *require_freeable(uintptr_t address, bool pinned);
/* Every access, past or future, must come before `clock`. */
void mark_freed(allocation *a, const vector_clock *clock);
/* Gives the pages back. The addresses stay reserved for a while, so that stale pointers are recognised. */
void release_allocation(allocation *a);

/* Checks and records an access by the running operation, and makes it possible until close_allocations. */
void open_range(const operation *op, allocation *a, uintptr_t address, size_t size, access_kind kind);
/* The same for kernels, which count as using all of an allocation and may not reach another device. */
allocation *open_for_kernel(const operation *op, uintptr_t address, size_t size, access_kind kind);
void close_allocations(void);

void fill_with_garbage(void *memory, size_t size);

/* pools.c */

void trim_pools_to_thresholds(void);
/* Whether a device can reach device memory directly. */
bool is_open_to(const allocation *a, int device);

#endif
