/* A counting sort of positions, for a row with few possible keys. */
#include "cpu/sort/argsort.h"

#include <string.h>

enum { TILE = 512, MOST_PIECES = NDE_SCRATCH_BYTES / NDE_MOST_COUNTED_KEYS / sizeof(int64_t) };

typedef struct tally {
    const nde_sort_row *row;
    int64_t low, piece;
    int64_t (*places)[NDE_MOST_COUNTED_KEYS]; /* for each piece */
    int64_t *positions;                       /* NULL while counting */
} tally;

static void visit_piece(void *context, int64_t piece)
{
    const tally *t = context;
    const nde_sort_row *row = t->row;
    const int64_t end = nde_lesser((piece + 1) * t->piece, row->count), low = t->low;
    int64_t keys[TILE], *places = t->places[piece], *positions = t->positions;
    for (int64_t first = piece * t->piece; first < end; first += TILE) {
        const int64_t count = nde_lesser(TILE, end - first);
        NDE_LOOPS(row->loops, nde_key_loops)
            ->of[row->dtype]
            .encode[true](keys, row->x + first * nde_itemsize(row->dtype), count, row->flip);
        for (int64_t i = 0; i < count; i++) {
            /* The mask matters only if another owner of the memory is writing to it. */
            int64_t place = places[((uint64_t)keys[i] - (uint64_t)low) % NDE_MOST_COUNTED_KEYS]++;
            if (positions && place < row->count) {
                nde_fetch(positions + place, 2 * NDE_CACHE_LINE);
                positions[place] = first + i;
            }
        }
    }
}

bool nde_count_positions(nde_cpu *cpu, const nde_sort_row *row, int64_t low, int threads, int64_t *positions)
{
    const int64_t n_pieces = nde_lesser(threads, MOST_PIECES);
    tally t = {row, low, nde_pieces(row->count, n_pieces), nde_cpu_take_scratch(cpu), NULL};
    if (!t.places)
        return false;
    memset(t.places, 0, (size_t)n_pieces * sizeof *t.places);
    nde_cpu_each(cpu, n_pieces, visit_piece, &t);
    for (int64_t key = 0, next = 0; key < NDE_MOST_COUNTED_KEYS; key++) {
        for (int64_t piece = 0; piece < n_pieces; piece++) {
            int64_t count = t.places[piece][key];
            t.places[piece][key] = next;
            next += count;
        }
    }
    t.positions = positions;
    nde_cpu_each(cpu, n_pieces, visit_piece, &t);
    nde_cpu_give_scratch(cpu, t.places);
    return true;
}
