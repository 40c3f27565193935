/* A merge sort of items: keys with their positions. No two are equal, so it is stable. Each thread finds by bisection
 * where its share of a merge begins, and merges that share alone. Only the first `kept` of a run are ever stored. */
#ifndef NDE_CUDA_KERNELS_SORT_CUH
#define NDE_CUDA_KERNELS_SORT_CUH

#include "cuda/kernels/ordering.cuh"

/* Odd, so that neighbouring threads use different banks of shared memory. */
enum { NDE_SORT_ITEMS = 9, NDE_SORT_TILE = NDE_SORT_ITEMS * NDE_BLOCK_THREADS };

/* A row is sorted in tiles, each by 2^shift threads, and then its runs are merged in pairs. */
typedef struct nde_sort_numbers {
    int64_t first_block, shift;
    int64_t rows, length, kept, tiles, run;
    nde_ordering ordering;
    uint64_t elements;
    uint64_t from, to;          /* items; the last pass has no `to` */
    uint64_t values, positions; /* the results; either may be 0 */
} nde_sort_numbers;

#ifdef __cplusplus

template <class Word> struct alignas(2 * sizeof(Word)) item {
    Word position, key;

    NDE_METHOD bool precedes(const item &other) const
    {
        if constexpr (sizeof(Word) == 4)
            return ((uint64_t)key << 32 | position) < ((uint64_t)other.key << 32 | other.position);
        else
            return (key < other.key) | ((key == other.key) & (position < other.position));
    }

    /* Comes after every real one. */
    static NDE_METHOD item padding()
    {
        return {(Word)~0ULL, (Word)~0ULL};
    }
};

/* How many of the first `merged` items of a merge come from `a`. */
template <class Item, class Count>
NDE_KERNEL_FN Count split_merge(const Item *a, Count a_count, const Item *b, Count b_count, Count merged)
{
    Count low = merged > b_count ? merged - b_count : 0, high = lesser(merged, a_count);
    while (low < high) {
        const Count middle = low + (high - low) / 2;
        const Item from_a = a[middle], from_b = b[merged - 1 - middle];
        if (from_a.precedes(from_b))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The items of a merge from `first` on. The second run follows the first. */
template <class Item>
NDE_KERNEL_FN void merge_share(Item (&mine)[NDE_SORT_ITEMS], const Item *runs, int a_count, int b_count, int first)
{
    const int end = a_count + b_count;
    int a = split_merge(runs, a_count, runs + a_count, b_count, first), b = a_count + first - a;
    Item from_a = Item::padding(), from_b = from_a;
    if (a < a_count)
        from_a = runs[a];
    if (b < end)
        from_b = runs[b];
#pragma unroll
    for (int i = 0; i < NDE_SORT_ITEMS; i++) {
        const bool takes_a = from_a.precedes(from_b);
        const int at = takes_a ? ++a : ++b;
        Item next = Item::padding();
        if (at < (takes_a ? a_count : end))
            next = runs[at];
        if (takes_a) {
            mine[i] = from_a;
            from_a = next;
        } else {
            mine[i] = from_b;
            from_b = next;
        }
    }
}

template <class Item> NDE_KERNEL_FN void sort_share(Item (&mine)[NDE_SORT_ITEMS])
{
#pragma unroll
    for (int round = 0; round < NDE_SORT_ITEMS; round++) {
#pragma unroll
        for (int i = round % 2; i + 1 < NDE_SORT_ITEMS; i += 2) {
            if (mine[i + 1].precedes(mine[i])) {
                const Item moved = mine[i];
                mine[i] = mine[i + 1];
                mine[i + 1] = moved;
            }
        }
    }
}

template <class Item> NDE_KERNEL_FN void store_share(Item *to, const Item (&mine)[NDE_SORT_ITEMS])
{
#pragma unroll
    for (int i = 0; i < NDE_SORT_ITEMS; i++)
        to[i] = mine[i];
}

/* `sharing` threads write `count` items to a row, from `first` on: for the next pass, or else as results.
 * Values come from the elements, since a key has lost a zero's sign and a NaN's payload. */
template <class Item>
NDE_KERNEL_FN void write_items(const nde_sort_numbers &numbers, const Item *items, int count, int64_t row,
                               int64_t first, int part, int sharing)
{
    const int64_t row_start = row * numbers.length, result = row * numbers.kept + first;
    if (numbers.to) {
        for (int i = part; i < count; i += sharing)
            ((Item *)numbers.to)[row_start + first + i] = items[i];
        return;
    }
    for (int i = part; numbers.positions && i < count; i += sharing)
        ((int64_t *)numbers.positions)[result + i] = items[i].position;
    if (numbers.values)
        with_elements(numbers.elements, numbers.ordering.size, [&](auto *elements) {
            for (int i = part; i < count; i += sharing)
                ((decltype(elements))numbers.values)[result + i] = elements[row_start + items[i].position];
        });
}

template <class P> NDE_KERNEL_FN void sort_tiles(const nde_sort_numbers &numbers)
{
    typedef typename P::out_type Word;
    __shared__ item<Word> shared[NDE_SORT_TILE];
    const int shift = (int)numbers.shift, sharing = 1 << shift, thread = threadIdx.x, part = thread & (sharing - 1);
    const int64_t tile = ((numbers.first_block + blockIdx.x) * NDE_BLOCK_THREADS + thread) >> shift;
    const int64_t row = tile / numbers.tiles, first = (tile - row * numbers.tiles) * NDE_SORT_TILE;
    const int count = row < numbers.rows ? (int)lesser<int64_t>(numbers.length - first, NDE_SORT_TILE) : 0;

    item<Word> mine[NDE_SORT_ITEMS];
    if (count) {
        uint64_t bits[NDE_SORT_ITEMS];
        with_elements(numbers.elements, numbers.ordering.size, [&](auto *elements) {
#pragma unroll
            for (int i = 0; i < NDE_SORT_ITEMS; i++)
                bits[i] = elements[row * numbers.length + first + lesser(part + i * sharing, count - 1)];
        });
#pragma unroll
        for (int i = 0; i < NDE_SORT_ITEMS; i++) {
            const int at = part + i * sharing;
            mine[i] = item<Word>::padding();
            if (at < count)
                mine[i] = {(Word)(first + at), (Word)key_of(bits[i], numbers.ordering)};
        }
        sort_share(mine);
    }
    for (int threads_a_run = 1;; threads_a_run *= 2) {
        if (count)
            store_share(shared + thread * NDE_SORT_ITEMS, mine);
        __syncthreads();
        if (threads_a_run == sharing)
            break;
        const int within = thread & (2 * threads_a_run - 1), run = threads_a_run * NDE_SORT_ITEMS;
        if (count)
            merge_share(mine, shared + (thread - within) * NDE_SORT_ITEMS, run, run, within * NDE_SORT_ITEMS);
        __syncthreads();
    }
    write_items(numbers, shared + (thread - part) * NDE_SORT_ITEMS, (int)lesser<int64_t>(count, numbers.kept), row,
                first, part, sharing);
}

/* A block makes one tile of the merge of two runs. */
template <class P> NDE_KERNEL_FN void sort_merge(const nde_sort_numbers &numbers)
{
    typedef item<typename P::out_type> Item;
    __shared__ Item shared[NDE_SORT_TILE];
    __shared__ int64_t splits[2];
    const int thread = threadIdx.x;
    const int64_t tile = numbers.first_block + blockIdx.x, row = tile / numbers.tiles;
    const int64_t first = (tile - row * numbers.tiles) * NDE_SORT_TILE, merged = first % (2 * numbers.run);
    const int64_t left = numbers.length - (first - merged), longest = lesser(numbers.run, numbers.kept);
    const int64_t a_count = lesser(left, longest),
                  b_count = left > numbers.run ? lesser(left - numbers.run, longest) : 0;
    const int64_t wanted = lesser(a_count + b_count, numbers.kept) - merged;
    if (wanted <= 0)
        return;
    const int count = (int)lesser<int64_t>(wanted, NDE_SORT_TILE);
    const Item *a = (const Item *)numbers.from + row * numbers.length + (first - merged), *b = a + numbers.run;

    if (thread < 2)
        splits[thread] = split_merge(a, a_count, b, b_count, merged + thread * count);
    __syncthreads();
    const int from_a = (int)(splits[1] - splits[0]);
    a += splits[0];
    b += merged - splits[0];
    Item mine[NDE_SORT_ITEMS];
#pragma unroll
    for (int i = 0; i < NDE_SORT_ITEMS; i++) {
        const int at = lesser(thread + i * NDE_BLOCK_THREADS, count - 1);
        mine[i] = *(at < from_a ? a + at : b + (at - from_a));
    }
#pragma unroll
    for (int i = 0; i < NDE_SORT_ITEMS; i++)
        shared[thread + i * NDE_BLOCK_THREADS] = mine[i];
    __syncthreads();
    merge_share(mine, shared, from_a, count - from_a, lesser(thread * NDE_SORT_ITEMS, count));
    __syncthreads();
    store_share(shared + thread * NDE_SORT_ITEMS, mine);
    __syncthreads();
    write_items(numbers, shared, count, row, first, thread, NDE_BLOCK_THREADS);
}

#endif
#endif
