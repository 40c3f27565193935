#include "cpu/sort/quicksort.h"

#include "cpu/sort/keys.h"

static void sift_down(const nde_keys *keys, int64_t at, int64_t count, int64_t key)
{
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count &&
                 nde_load_key(keys->data, child + 1, keys->wide) > nde_load_key(keys->data, child, keys->wide);
        int64_t larger = nde_load_key(keys->data, child, keys->wide);
        if (larger <= key)
            break;
        nde_store_key(keys->data, at, keys->wide, larger);
    }
    nde_store_key(keys->data, at, keys->wide, key);
}

void nde_heapsort_keys(const nde_keys *keys)
{
    for (int64_t at = keys->count / 2; at-- > 0;)
        sift_down(keys, at, keys->count, nde_load_key(keys->data, at, keys->wide));
    for (int64_t end = keys->count - 1; end > 0; end--) {
        int64_t key = nde_load_key(keys->data, end, keys->wide);
        nde_store_key(keys->data, end, keys->wide, nde_load_key(keys->data, 0, keys->wide));
        sift_down(keys, 0, end, key);
    }
}

static inline int64_t median(int64_t a, int64_t b, int64_t c)
{
    return nde_clamp(c, nde_lesser(a, b), nde_larger(a, b));
}

static inline int64_t median_at(const nde_keys *keys, int64_t first, int64_t step)
{
    return median(nde_load_key(keys->data, first, keys->wide), nde_load_key(keys->data, first + step, keys->wide),
                  nde_load_key(keys->data, first + 2 * step, keys->wide));
}

static int64_t choose_pivot(const nde_loops *loops, const nde_keys *keys)
{
    enum { SAMPLES = 64, WORTH_SAMPLING = 4096 };
    if (keys->count < WORTH_SAMPLING) {
        int64_t step = keys->count / 9, first = step / 2;
        return median(median_at(keys, first, step), median_at(keys, first + 3 * step, step),
                      median_at(keys, first + 6 * step, step));
    }
    /* Unevenly spaced, or periodic keys could all look alike. */
    int64_t samples[SAMPLES], step = keys->count / SAMPLES;
    uint64_t state = (uint64_t)keys->count;
    for (int i = 0; i < SAMPLES; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        uint64_t within = (state >> 32) * (uint32_t)step >> 32;
        samples[i] = nde_load_key(keys->data, i * step + (int64_t)within, keys->wide);
    }
    nde_sort_keys(loops, &(nde_keys){(char *)samples, SAMPLES, SAMPLES / 2 + 1, keys->low, keys->high, true});
    return samples[SAMPLES / 2];
}

static bool is_settled(const nde_keys *keys)
{
    return keys->wanted <= 0 || keys->count < 2 || keys->low == keys->high;
}

/* Leaves the lesser keys in `keys`. A pivot at the lower bound parts its equals from the rest, which settles them. */
static inline void split(const nde_loops *loops, nde_keys *keys, nde_keys *others)
{
    int64_t pivot = nde_larger(choose_pivot(loops, keys), keys->low + 1);
    int64_t n_less = NDE_LOOPS(loops, nde_sort_loops)->of[keys->wide].partition(keys->data, keys->count, pivot);
    *others = (nde_keys){keys->data + n_less * nde_key_size(keys->wide),
                         keys->count - n_less,
                         keys->wanted - n_less,
                         pivot,
                         keys->high,
                         keys->wide};
    keys->count = n_less;
    keys->high = pivot - 1;
}

static void sort_within(const nde_loops *loops, nde_keys *keys, int splits_left)
{
    const nde_sorter *sorter = &NDE_LOOPS(loops, nde_sort_loops)->of[keys->wide];
    for (nde_keys others; !is_settled(keys); *keys = others) {
        if (sorter->leaf(keys->data, keys->count, keys->low, keys->high))
            return;
        if (splits_left-- == 0) {
            nde_heapsort_keys(keys);
            return;
        }
        split(loops, keys, &others);
        sort_within(loops, keys, splits_left);
    }
}

static bool is_ascending(const nde_loops *loops, const nde_keys *keys)
{
    return NDE_LOOPS(loops, nde_key_loops)->find_descent[keys->wide](keys->data, keys->count - 1) == keys->count - 1;
}

void nde_sort_keys(const nde_loops *loops, const nde_keys *keys)
{
    const nde_sorter *sorter = &NDE_LOOPS(loops, nde_sort_loops)->of[keys->wide];
    if (!sorter->leaf(keys->data, keys->count, keys->low, keys->high) && !is_ascending(loops, keys)) {
        nde_keys rest = *keys;
        sort_within(loops, &rest, 2 * (64 - __builtin_clzll((uint64_t)keys->count)));
    }
}

enum { MOST_PARTS = 32 };

typedef struct team {
    const nde_loops *loops;
    int64_t small; /* a part of this size is not worth splitting for the threads' sake */
    int count;
    nde_keys parts[MOST_PARTS];
} team;

static void split_part(void *context, int64_t i)
{
    team *t = context;
    t->parts[t->count + i] = (nde_keys){0};
    if (t->parts[i].count > t->small)
        split(t->loops, &t->parts[i], &t->parts[t->count + i]);
}

static void sort_part(void *context, int64_t i)
{
    const team *t = context;
    nde_sort_keys(t->loops, &t->parts[i]);
}

/* Drops the settled parts and puts the largest first, so that the threads finish together. */
static void line_up(team *t, int count)
{
    t->count = 0;
    for (int next = 0; next < count; next++) {
        nde_keys part = t->parts[next];
        if (is_settled(&part))
            continue;
        int at = t->count++;
        for (; at > 0 && t->parts[at - 1].count < part.count; at--)
            t->parts[at] = t->parts[at - 1];
        t->parts[at] = part;
    }
}

void nde_sort_keys_together(const nde_cpu *cpu, const nde_keys *keys)
{
    enum { MOST_ROUNDS = 8, PARTS_A_THREAD = 4 };
    if (is_settled(keys) || is_ascending(cpu->loops, keys))
        return;
    team t = {cpu->loops, keys->count / ((int64_t)cpu->threads * PARTS_A_THREAD), 1, {*keys}};
    t.small = nde_larger(t.small, nde_larger(cpu->grain, NDE_LARGEST_LEAF));
    for (int round = 0; round < MOST_ROUNDS && t.count && t.count <= MOST_PARTS / 2 && t.parts[0].count > t.small;
         round++) {
        nde_cpu_each_in_order(cpu, t.count, split_part, &t);
        line_up(&t, 2 * t.count);
    }
    nde_cpu_each_in_order(cpu, t.count, sort_part, &t);
}
