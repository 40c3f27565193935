#include "cpu/sort/argsort.h"

#include "cpu/sort/keys.h"
#include "cpu/sort/quicksort.h"

nde_packing nde_choose_packing(int64_t low, int64_t high, int position_bits)
{
    int key_bits = 64 - __builtin_clzll(((uint64_t)high - (uint64_t)low) | 1);
    int spare = __builtin_ctzll(NDE_WORD_LIMIT) - position_bits;
    return (nde_packing){low, key_bits > spare ? key_bits - spare : 0, position_bits};
}

static inline int64_t key_at(const nde_sort_row *row, int64_t position)
{
    return nde_key_of_element(row->x, position, row->dtype) ^ row->flip;
}

/* Sorts words that are in the order of their positions, by the keys that they have in the row. */
static void sort_afresh(const nde_sort_row *row, int64_t *words, int64_t count)
{
    const int64_t mask = (INT64_C(1) << row->position_bits) - 1;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        int64_t key = key_at(row, words[i] & mask);
        low = nde_lesser(low, key);
        high = nde_larger(high, key);
    }
    if (low == high)
        return;
    const nde_packing packing = nde_choose_packing(low, high, row->position_bits);
    for (int64_t i = 0; i < count; i++)
        words[i] = nde_pack_key(&packing, key_at(row, words[i] & mask), words[i] & mask);
    nde_sort_keys(row->loops, &(nde_keys){(char *)words, count, count, 0, NDE_WORD_LIMIT, true});
    if (packing.lost_bits)
        nde_break_ties(row, words, count);
}

void nde_break_ties(const nde_sort_row *row, int64_t *words, int64_t count)
{
    for (int64_t first = 0, end; first < count; first = end) {
        first += NDE_LOOPS(row->loops, nde_key_loops)->find_tie(words + first, count - first - 1, row->position_bits);
        for (end = first + 1; end < count && (words[end] ^ words[first]) >> row->position_bits == 0;)
            end++;
        if (end - first > 1)
            sort_afresh(row, words + first, end - first);
    }
}

/* ---- A few from many ----
 * The row is dealt into groups. The `kept` least of the groups' least keys bound the answer, and a second pass
 * collects what is within that bound: seldom half as much again as is needed. */

enum { TILE = 1024, LEAST_GROUPS = 16 };

static int64_t groups_for(int64_t kept)
{
    return INT64_C(2) << (63 - __builtin_clzll((uint64_t)nde_larger(2 * kept, LEAST_GROUPS) - 1));
}

static int64_t most_candidates(int64_t kept)
{
    return 2 * groups_for(kept) + TILE;
}

int64_t nde_find_first_bytes(int64_t count, int64_t kept)
{
    return count / 4 < groups_for(kept)
               ? 0
               : (TILE + most_candidates(kept) + nde_pieces(count, TILE)) * (int64_t)sizeof(int64_t);
}

static nde_key_range encode_tile(const nde_sort_row *row, char *tile, int64_t first, int64_t count)
{
    return NDE_LOOPS(row->loops, nde_key_loops)
        ->of[row->dtype]
        .encode[false](tile, row->x + first * nde_itemsize(row->dtype), count, row->flip);
}

/* Notes the least key of each tile in `lows`. */
static int64_t find_bound(const nde_sort_row *row, int64_t kept, char *tile, char *least, int64_t *lows, bool wide)
{
    const int64_t groups = groups_for(kept), size = nde_key_size(wide);
    nde_key_range range = encode_tile(row, least, 0, groups);
    for (int64_t first = 0; first < row->count; first += TILE) {
        int64_t count = nde_lesser(TILE, row->count - first);
        lows[first / TILE] = encode_tile(row, tile, first, count).low;
        range.low = nde_lesser(range.low, lows[first / TILE]);
        for (int64_t at = 0; at < count; at += groups)
            NDE_LOOPS(row->loops, nde_key_loops)
                ->lower[wide](least + (first & (groups - 1)) * size, tile + at * size, nde_lesser(groups, count - at));
    }
    nde_sort_keys(row->loops, &(nde_keys){least, groups, kept, range.low, range.high, wide});
    return nde_load_key(least, kept - 1, wide);
}

const int64_t *nde_find_first(const nde_sort_row *row, int64_t kept, void *room)
{
    const nde_key_loops *loops = NDE_LOOPS(row->loops, nde_key_loops);
    const bool wide = nde_itemsize(row->dtype) == 8;
    char *tile = room;
    int64_t *found = (int64_t *)room + TILE, n_found = 0;
    const int64_t most = most_candidates(kept), *lows = found + most;
    const int64_t bound = find_bound(row, kept, tile, (char *)found, found + most, wide);

    for (int64_t first = 0; first < row->count; first += TILE) {
        int64_t count = nde_lesser(TILE, row->count - first), low = lows[first / TILE];
        if (low <= bound && row->count > TILE)
            encode_tile(row, tile, first, count);
        /* Once there are enough, a later key that only equals the bound loses to all of them. */
        for (int64_t at = 0; n_found < kept ? low <= bound : low < bound; at++) {
            at += loops->find_at_most[wide](tile + at * nde_key_size(wide), count - at, bound - (n_found >= kept));
            if (at == count)
                break;
            if (n_found == most)
                return NULL;
            found[n_found++] = first + at;
        }
    }
    if (n_found < kept) /* only if another owner of the memory is writing to it */
        return NULL;
    sort_afresh(row, found, n_found);
    loops->unpack(found, found, kept, row->position_bits);
    return found;
}
