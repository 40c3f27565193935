/* The two halves of a quicksort of keys: the partition, and the sort of a leaf. */
#include "cpu/simd/isa.h"
#include "cpu/sort/keys.h"

/* An insertion sort with no branch on a key. */
NDE_INLINE void sort_few(void *keys, int64_t count, bool wide)
{
    for (int64_t next = 1; next < count; next++) {
        int64_t carried = nde_load_key(keys, next, wide);
        for (int64_t i = next; i > 0; i--) {
            int64_t key = nde_load_key(keys, i - 1, wide);
            nde_store_key(keys, i, wide, key > carried ? key : carried);
            carried = key > carried ? carried : key;
        }
        nde_store_key(keys, 0, wide, carried);
    }
}

#ifdef __AVX2__
#include "cpu/simd/compaction.h"
#include "cpu/sort/networks.h"

#define NETWORK(name, rows, form)                                                                                      \
    static void name##_##rows(int32_t *keys, int lanes)                                                                \
    {                                                                                                                  \
        run_network(keys, lanes, rows, form);                                                                          \
    }
#define NETWORKS(name, form)                                                                                           \
    NETWORK(name, 2, form) NETWORK(name, 4, form) NETWORK(name, 8, form) NETWORK(name, 16, form)

NETWORKS(int32, AS_INT32)
NETWORKS(int64, AS_INT64)
NETWORKS(float64, AS_FLOAT64)
NETWORK(int32, 32, AS_INT32)
NETWORK(float64, 32, AS_FLOAT64)

static void (*const networks[][5])(int32_t *, int) = {
    [AS_INT32] = {int32_2, int32_4, int32_8, int32_16, int32_32},
    [AS_INT64] = {int64_2, int64_4, int64_8, int64_16},
    [AS_FLOAT64] = {float64_2, float64_4, float64_8, float64_16, float64_32},
};

static int network_for(int64_t lanes)
{
    return 28 - __builtin_clz((unsigned)(lanes - 1) | 8);
}

static bool leaf_32(void *keys, int64_t count, NDE_UNUSED int64_t low, NDE_UNUSED int64_t high)
{
    if (count < 8)
        sort_few(keys, count, false);
    else if (count <= 8 * MOST_ROWS)
        networks[AS_INT32][network_for(count)](keys, (int)count);
    return count <= 8 * MOST_ROWS;
}

static bool leaf_64(void *keys, int64_t count, int64_t low, int64_t high)
{
    const key_form form = low >= -INFINITY_BITS && high <= INFINITY_BITS ? AS_FLOAT64 : AS_INT64;
    const int64_t most = form == AS_FLOAT64 ? 4 * MOST_ROWS : 2 * MOST_ROWS;
    if (count < 4)
        sort_few(keys, count, true);
    else if (count <= most)
        networks[form][network_for(2 * count)](keys, 2 * (int)count);
    return count <= most;
}

/* Where the next lesser keys begin, and where the next others end. */
typedef struct ends {
    int32_t *left, *right;
} ends;

NDE_INLINE __m256i load(const int32_t *lanes)
{
    return _mm256_loadu_si256((const __m256i *)lanes);
}

/* Writes the whole vector at both ends, and keeps at each what belongs there. Its first lanes may be skipped. */
NDE_INLINE void deal(ends *to, __m256i v, __m256i pivot, int skipped, bool wide)
{
    __m256i is_less = wide ? _mm256_cmpgt_epi64(pivot, v) : _mm256_cmpgt_epi32(pivot, v);
    uint64_t mask = (unsigned)_mm256_movemask_ps((__m256)is_less) >> skipped << skipped;
    int64_t n_less = __builtin_popcountll(mask);
    v = _mm256_permutevar8x32_epi32(v, _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&set_lanes_first[mask])));
    _mm256_storeu_si256((__m256i *)to->left, v);
    _mm256_storeu_si256((__m256i *)(to->right - 8), v);
    to->left += n_less;
    to->right += n_less + skipped - 8;
}

/* A batch from each end is set aside to make room. The next always comes from the end that has less of it. */
NDE_INLINE int64_t partition(void *keys, int64_t count, int64_t pivot, bool wide)
{
    enum { BATCH = 8, LANES = 8 * BATCH };
    const __m256i pivots = wide ? _mm256_set1_epi64x(pivot) : _mm256_set1_epi32((int32_t)pivot);
    ends to = {keys, (int32_t *)keys + (count << wide)}, unread = {to.left + LANES, to.right - LANES};
    __m256i aside[3 * BATCH], v[BATCH];
    for (int i = 0; i < BATCH; i++)
        aside[i] = load(to.left + 8 * i), aside[BATCH + i] = load(unread.right + 8 * i);

    while (unread.right - unread.left >= LANES) {
        int64_t from_left = -(int64_t)(unread.left - to.left <= LANES);
        const int32_t *batch = unread.left + ((unread.right - LANES - unread.left) & ~from_left);
        unread.left += LANES & from_left;
        unread.right -= LANES & ~from_left;
        for (int i = 0; i < BATCH; i++)
            v[i] = load(batch + 8 * i);
        for (int i = 0; i < BATCH; i++)
            deal(&to, v[i], pivots, 0, wide);
    }

    const int rest = (int)(unread.right - unread.left);
    for (int i = 0; i < BATCH; i++)
        aside[2 * BATCH + i] = load(unread.left + 8 * i);
    deal(&to, load(unread.right - 8), pivots, 8 - rest % 8, wide);
#pragma GCC unroll 1
    for (int i = 0; i < 2 * BATCH + rest / 8; i++)
        deal(&to, aside[i], pivots, 0, wide);
    return (to.left - (int32_t *)keys) >> wide;
}

#else

enum { LEAF = 12 };

static bool leaf_32(void *keys, int64_t count, NDE_UNUSED int64_t low, NDE_UNUSED int64_t high)
{
    sort_few(keys, count <= LEAF ? count : 0, false);
    return count <= LEAF;
}

static bool leaf_64(void *keys, int64_t count, NDE_UNUSED int64_t low, NDE_UNUSED int64_t high)
{
    sort_few(keys, count <= LEAF ? count : 0, true);
    return count <= LEAF;
}

NDE_INLINE int64_t partition(void *keys, int64_t count, int64_t pivot, bool wide)
{
    int64_t n_less = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t key = nde_load_key(keys, i, wide);
        nde_store_key(keys, i, wide, nde_load_key(keys, n_less, wide));
        nde_store_key(keys, n_less, wide, key);
        n_less += key < pivot;
    }
    return n_less;
}
#endif

static int64_t partition_32(void *keys, int64_t count, int64_t pivot)
{
    return partition(keys, count, pivot, false);
}

static int64_t partition_64(void *keys, int64_t count, int64_t pivot)
{
    return partition(keys, count, pivot, true);
}

const nde_sort_loops NDE_FOR_THIS_ISA(nde_sort_loops) = {
    .of = {{leaf_32, partition_32}, {leaf_64, partition_64}},
};
