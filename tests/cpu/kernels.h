/* For tests of the CPU's own paths: the engines that take them, and arrays as plain bytes. */
#ifndef TESTS_CPU_KERNELS_H
#define TESTS_CPU_KERNELS_H

#include "support/reference_setups.h"

#include <stdlib.h>
#include <string.h>

/* Each instruction set on one thread, and then on three that divide even small work. */
enum { N_SETUPS = 2 * N_ISAS };

/* NULL if the instruction set is ruled out. */
static inline nde_scope *open_setup(int setup)
{
    nde_scope *s = open_scope_on_isa(isa_names[setup / 2]);
    if (!s)
        return NULL;
    nde_scope_close(s);
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.isa = isa_names[setup / 2];
    config.threads = setup % 2 ? 3 : 1;
    config.grain = setup % 2 ? 64 : 0;
    return open_scope_with(&config);
}

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* From -1 to 1. */
static inline double next_real(uint64_t *state)
{
    return (double)(int64_t)next_random(state) * 0x1p-63;
}

static inline void *new_items(int64_t count, int64_t size)
{
    void *items = calloc((size_t)count + 1, (size_t)size);
    if (!items)
        abort();
    return items;
}

static inline nde_array *stored(nde_scope *s, nde_array *x)
{
    nde_wait(s, x);
    return x;
}

static inline void *read_items(nde_scope *s, nde_array *a)
{
    void *items = new_items(nde_size(a), sizeof(uint64_t));
    ck_assert_msg(nde_read(s, a, items, nde_size(a), nde_dtype_of(a)) == NDE_OK, "%s", nde_scope_message(s));
    return items;
}

static inline bool has_bits(nde_scope *s, nde_array *a, const void *want, int64_t count)
{
    void *got = read_items(s, a);
    bool same = nde_size(a) == count && memcmp(got, want, (size_t)(count * nde_dtype_size(nde_dtype_of(a)))) == 0;
    free(got);
    return same;
}

#endif
