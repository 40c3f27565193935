/* The gates of recurrent layers. Each function has its own short loop, whose turns overlap; in one long loop they would
 * wait for each other. */
#include "cpu/nn/recur.h"
#include "cpu/simd/exponential.h"

#define EACH_UNIT(i) NDE_INDEPENDENT NDE_ROLLED for (int64_t i = 0; i < c.count; i++)

NDE_ONE_COPY static void open_gate(float *restrict sums, const float *restrict from_input, int64_t count)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i++) sums[i] = sigmoid_of(sums[i] + from_input[i]);
}

NDE_ONE_COPY static void squash(float *restrict sums, const float *restrict from_input, int64_t count)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i++) sums[i] = tanh_of(sums[i] + from_input[i]);
}

static void lstm(const nde_cells *cells)
{
    enum { INPUT, FORGET, CANDIDATE, OUTPUT };
    const nde_cells c = *cells;
    float *const *gates = c.from_hidden;
    for (int gate = INPUT; gate <= OUTPUT; gate++)
        (gate == CANDIDATE ? squash : open_gate)(gates[gate], c.from_input[gate], c.count);
    EACH_UNIT(i)
    {
        c.cell[i] = gates[FORGET][i] * c.cell[i] + gates[INPUT][i] * gates[CANDIDATE][i];
        c.hidden[i] = gates[OUTPUT][i] * tanh_of(c.cell[i]);
    }
}

static void gru(const nde_cells *cells)
{
    enum { RESET, UPDATE, CANDIDATE };
    const nde_cells c = *cells;
    float *const *gates = c.from_hidden;
    for (int gate = RESET; gate <= UPDATE; gate++) {
        EACH_UNIT(i) gates[gate][i] += c.bias[gate][i];
        open_gate(gates[gate], c.from_input[gate], c.count);
    }
    EACH_UNIT(i) gates[CANDIDATE][i] = gates[RESET][i] * (gates[CANDIDATE][i] + c.bias[CANDIDATE][i]);
    squash(gates[CANDIDATE], c.from_input[CANDIDATE], c.count);
    EACH_UNIT(i) c.hidden[i] = gates[CANDIDATE][i] + gates[UPDATE][i] * (c.last_hidden[i] - gates[CANDIDATE][i]);
}

const nde_recur_loops NDE_FOR_THIS_ISA(nde_recur_loops) = {lstm, gru};
