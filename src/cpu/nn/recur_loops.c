/* The steps of recurrent layers. Each gate has its own short loop, whose turns overlap; in one long loop they would
 * wait for each other. */
#include "cpu/nn/recur.h"
#include "cpu/simd/exponential.h"

#define EACH(i, end) _Pragma("GCC unroll 4") for (int64_t i = 0; i < (end); i++)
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

/* Short rows keep restarting the processor's own fetching, so the next four are fetched in the order that they lie. */
static void times_rows(float *sums, const float *hidden, const float *rows, int64_t count, int64_t size)
{
    enum { ROWS = 4 };
    for (const float *end = sums + count; sums < end; sums += ROWS, rows += ROWS * size) {
        vector_f32 parts[ROWS] = {0};
        for (int64_t i = 0; i < size; i += NDE_WHOLE_ROW) {
            EACH(line, ROWS) nde_fetch(rows, (ROWS * (size + i) + line * NDE_WHOLE_ROW) * (int64_t)sizeof(float));
            EACH(v, NDE_WHOLE_ROW / LANES_f32)
            EACH(row, ROWS)
            parts[row] = multiply_add_f32(load_f32(rows + row * size + i + v * LANES_f32),
                                          load_f32(hidden + i + v * LANES_f32), parts[row]);
        }
#ifdef __AVX2__
        const __m256 pairs = _mm256_hadd_ps(_mm256_hadd_ps(parts[0], parts[1]), _mm256_hadd_ps(parts[2], parts[3]));
        _mm_storeu_ps(sums, _mm256_castps256_ps128(pairs) + _mm256_extractf128_ps(pairs, 1));
#else
        EACH(row, ROWS) sums[row] = (parts[row][0] + parts[row][1]) + (parts[row][2] + parts[row][3]);
#endif
    }
}

const nde_recur_loops NDE_FOR_THIS_ISA(nde_recur_loops) = {lstm, gru, times_rows};
