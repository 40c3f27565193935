/* A band of rows times a strip, for a processor that adds four products of bytes to a 32-bit lane. That never
 * saturates, so the strip's methods do not matter. The includer defines:
 *
 *     ADD_QUADS(sums, levels, weights)    on nde_quads: unsigned levels, and signed weights */
#ifndef NDE_CPU_QUANTIZED_WIDE_BAND_H
#define NDE_CPU_QUANTIZED_WIDE_BAND_H

#include "cpu/quantized/loops.h"
#include "cpu/simd/isa.h"

#include <string.h>

typedef uint32_t nde_quads __attribute__((vector_size(NDE_QUAD * NDE_LEVEL_COLS), aligned(1), may_alias));

#define EACH_ROW(i, end) _Pragma("GCC unroll 16") for (int i = 0; i < (end); i++)

NDE_INLINE void multiply_wide_rows(const nde_level_band *band, int rows)
{
    enum { TILES = NDE_LEVEL_BAND_ROWS / NDE_LEVEL_TILE_ROWS };
    const int64_t stride = band->x_stride;
    const nde_quads *w = (const nde_quads *)band->w, *end = w + band->quads;
    nde_quads sums[NDE_LEVEL_BAND_ROWS];
    const uint8_t *x[TILES];
    EACH_ROW(row, rows) sums[row] = *(const nde_quads *)band->starts;
    EACH_ROW(tile, rows / NDE_LEVEL_TILE_ROWS) x[tile] = band->x + stride * tile * NDE_LEVEL_TILE_ROWS;
    NDE_ROLLED for (; w < end; w++)
    {
        nde_fetch(w, NDE_FETCH_AHEAD);
        const nde_quads weights = *w;
        EACH_ROW(row, rows)
        {
            uint32_t four;
            memcpy(&four, x[row / NDE_LEVEL_TILE_ROWS] + row % NDE_LEVEL_TILE_ROWS * stride, sizeof four);
            ADD_QUADS(sums[row], (nde_quads){0} + four, weights);
        }
        EACH_ROW(tile, rows / NDE_LEVEL_TILE_ROWS) x[tile] += NDE_QUAD;
    }
    EACH_ROW(row, rows)((nde_quads *)band->sums)[row] = sums[row];
}

static void multiply_wide_band(const nde_level_band *band)
{
    EACH_ROW(i, NDE_LEVEL_BAND_ROWS / NDE_LEVEL_TILE_ROWS)
    if ((band->rows - 1) / NDE_LEVEL_TILE_ROWS == i)
        multiply_wide_rows(band, (i + 1) * NDE_LEVEL_TILE_ROWS);
}

#endif
