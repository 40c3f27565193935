/* The gates of recurrent layers, in one pass. */
#include "cpu/nn/recur.h"
#include "cpu/simd/exponential.h"

NDE_INLINE float sum_at(const nde_cells *c, int gate, int64_t i)
{
    return c->from_input[gate][i] + c->from_hidden[gate][i];
}

static void lstm(const nde_cells *cells)
{
    const nde_cells c = *cells;
    NDE_INDEPENDENT NDE_ROLLED for (int64_t i = 0; i < c.count; i++)
    {
        const float cell =
            sigmoid_of(sum_at(&c, 1, i)) * c.cell[i] + sigmoid_of(sum_at(&c, 0, i)) * tanh_of(sum_at(&c, 2, i));
        c.hidden[i] = sigmoid_of(sum_at(&c, 3, i)) * tanh_of(cell);
        c.cell[i] = cell;
    }
}

NDE_INLINE float recalled_at(const nde_cells *c, int gate, int64_t i)
{
    return c->from_hidden[gate][i] + c->bias[gate][i];
}

static void gru(const nde_cells *cells)
{
    const nde_cells c = *cells;
    NDE_INDEPENDENT NDE_ROLLED for (int64_t i = 0; i < c.count; i++)
    {
        const float reset = sigmoid_of(c.from_input[0][i] + recalled_at(&c, 0, i));
        const float update = sigmoid_of(c.from_input[1][i] + recalled_at(&c, 1, i));
        const float candidate = tanh_of(c.from_input[2][i] + reset * recalled_at(&c, 2, i));
        c.hidden[i] = candidate + update * (c.last_hidden[i] - candidate);
    }
}

const nde_recur_loops NDE_FOR_THIS_ISA(nde_recur_loops) = {lstm, gru};
