/* The CPU's kernels for layers, with seeded settings and epilogues, beside the formulas, which float64 takes. */
#ifndef NDE_TESTS_OPS_NN_TRIALS_H
#define NDE_TESTS_OPS_NN_TRIALS_H

#include "cpu/kernels.h"
#include "ops/nn/layers.h"

#include <math.h>

static int64_t between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

static nde_array *noise(nde_scope *s, uint64_t *state, const int64_t *shape, int32_t ndim)
{
    const int64_t size = nde_extent_over(shape, ndim, UINT64_MAX);
    float *items = new_items(size, sizeof(float));
    for (int64_t i = 0; i < size; i++)
        items[i] = (float)next_real(state);
    nde_array *x = nde_from_host(s, items, size, NDE_FLOAT32, shape, ndim);
    free(items);
    return x;
}

static nde_array *wide(nde_scope *s, nde_array *x)
{
    return x ? nde_astype(s, x, NDE_FLOAT64) : NULL;
}

static void expect_formula(nde_scope *s, nde_array *got, nde_array *formula, int round)
{
    double *ours = read_items(s, wide(s, got)), *want = read_items(s, formula);
    ck_assert_int_eq(nde_size(got), nde_size(formula));
    for (int64_t i = 0; i < nde_size(got); i++)
        if (!(fabs(ours[i] - want[i]) < 2e-3 || (isnan(ours[i]) && isnan(want[i]))))
            ck_abort_msg("round %d: [%d] is %.9g, not %.9g", round, (int)i, ours[i], want[i]);
    free(ours);
    free(want);
}

/* Gives what the sequel makes of y, by plain operators. A residual may broadcast, or begin with a NaN. */
static nde_array *choose_sequel(nde_scope *s, uint64_t *state, nde_sequel *sequel, nde_array *y)
{
    ck_assert_msg(y, "%s", nde_scope_message(s));
    *sequel = (nde_sequel){.clips = between(state, 0, 1), .bounds = {-0.5F, between(state, 0, 1) ? 2 : INFINITY}};
    if (between(state, 0, 2) == 0)
        sequel->bounds = (nde_bounds){0, 1, true};
    if (between(state, 0, 2) == 0)
        *sequel = (nde_sequel){.curve = (nde_curve)between(state, NDE_SILU, NDE_GELU_TANH)};
    const int64_t kind = sequel->curve && between(state, 0, 3) ? 0 : between(state, 0, 3),
                  skipped = kind == 1 ? y->ndim - 1 : 0;
    if (kind > 0) {
        sequel->residual = noise(s, state, y->shape + skipped, y->ndim - (int32_t)skipped);
        if (kind == 2)
            nde_assign(s, nde_slice(s, sequel->residual, -1, 0, 1, 1), nde_float(s, NAN));
        y = nde_add(s, y, sequel->residual);
    }
    if (sequel->curve)
        return nde_run_sequel(s, y, &(nde_sequel){.curve = sequel->curve});
    if (sequel->clips && sequel->bounds.gates)
        return nde_hard_swish(s, y);
    return sequel->clips ? nde_clip(s, y, nde_float(s, sequel->bounds.low), nde_float(s, sequel->bounds.high)) : y;
}

static void try_convolution(nde_scope *s, uint64_t *state, int round)
{
    enum { PLAIN, POINTWISE, DEPTHWISE, WINOGRAD };
    const int kind = round % 4;
    const int32_t n = kind == WINOGRAD ? 2 : (int32_t)between(state, 1, 3);
    const int64_t groups = kind == DEPTHWISE ? between(state, 3, 19) : kind == PLAIN ? between(state, 1, 2) : 1;
    const int64_t least = kind == WINOGRAD ? 16 : 1, most = (int64_t[]){20, 420, 1, 70}[kind];
    int64_t x_shape[5] = {between(state, 1, 2)}, w_shape[5], stride[3], dilation[3], pads[6];
    w_shape[0] = groups * between(state, least, round % 12 == PLAIN ? 100 : nde_lesser(most, 30));
    x_shape[1] = groups * (w_shape[1] = between(state, least, most));
    for (int i = 0; i < n; i++) {
        const bool is_free = kind == PLAIN || kind == DEPTHWISE;
        w_shape[2 + i] = is_free ? between(state, 1, 4) : kind == WINOGRAD ? 3 : 1;
        stride[i] = is_free ? between(state, 1, 3) : 1;
        dilation[i] = is_free ? between(state, 1, 2) : 1;
        for (int side = 0; side < 2; side++)
            pads[2 * i + side] = kind == POINTWISE ? 0 : between(state, 0, 2);
        x_shape[2 + i] = w_shape[2 + i] * dilation[i] + between(state, 0,
                                                                round % 12 == POINTWISE ? 0
                                                                : n == 2 && i == 1 && round % 8 == PLAIN
                                                                    ? 90
                                                                    : (int64_t[]){150, 13, 4}[n - 1]);
    }
    nde_array *x = noise(s, state, x_shape, 2 + n), *w = noise(s, state, w_shape, 2 + n);
    nde_array *bias = between(state, 0, 1) ? noise(s, state, w_shape, 1) : NULL;
    nde_sequel sequel;
    nde_array *want =
        choose_sequel(s, state, &sequel, nde_conv(s, wide(s, x), w, bias, stride, n, pads, 2 * n, dilation, n, groups));
    const nde_conv_attributes settings = {stride, n, pads, 2 * n, dilation, n, .groups = groups};
    expect_formula(s, nde_conv_then(s, x, w, bias, &settings, &sequel), want, round);
}

static void try_linear(nde_scope *s, uint64_t *state, int round)
{
    const int64_t rows = (int64_t[]){1, 3, 7, 50}[round % 4], out = between(state, 1, 90), in = between(state, 1, 450);
    const int32_t bits = (int32_t[]){-1, 0, 8, 4}[round / 4 % 4];
    nde_array *x = noise(s, state, NDE_SHAPE(rows, in)), *bias = between(state, 0, 1) ? noise(s, state, &out, 1) : NULL;
    nde_array *w = nde_astype(s, noise(s, state, NDE_SHAPE(out, in)),
                              (nde_dtype[]){NDE_FLOAT32, NDE_FLOAT16, NDE_BFLOAT16}[round % 3]);
    /* Whole 127ths, of which each block has a 1, come through the rounding of x. */
    x = nde_divide(s, nde_round(s, nde_multiply(s, x, nde_int(s, 127))), nde_int(s, 127));
    nde_assign(s, nde_slice(s, x, 1, 0, NDE_NONE, NDE_BLOCK_WEIGHTS), nde_int(s, 1));
    nde_array *packed = bits < 0 ? w : nde_pack(s, w, bits);
    nde_sequel sequel;
    nde_array *want =
        choose_sequel(s, state, &sequel, nde_linear(s, wide(s, x), bits > 0 ? nde_unpack(s, packed) : w, bias));
    expect_formula(s, nde_linear_then(s, x, packed, bias, &sequel), want, round);
}

static void try_attention(nde_scope *s, uint64_t *state, int round)
{
    const int64_t heads = between(state, 1, 2), depth = between(state, 1, 40), keys = between(state, 1, 280);
    const int64_t queries = between(state, 1, round % 16 == 15 ? 300 : round % 2 ? 60 : 3) + (round == 47 ? 512 : 0);
    nde_array *q = noise(s, state, NDE_SHAPE(heads * between(state, 1, 2), queries, depth));
    nde_array *k = noise(s, state, NDE_SHAPE(heads, keys, depth)),
              *v = noise(s, state, NDE_SHAPE(heads, keys, between(state, 1, 40)));
    v = round % 4 == 3 ? nde_slice(s, v, -1, 0, 1 + v->shape[2] / 4, 1) : v;
    nde_array *mask = round % 3 ? noise(s, state, NDE_SHAPE(between(state, 0, 1) ? queries : 1, keys)) : NULL;
    mask = round % 3 == 1 ? nde_greater(s, mask, nde_int(s, 0)) : mask;
    const bool causal = between(state, 0, 1);
    expect_formula(s, nde_attention(s, q, k, v, mask, causal, NAN),
                   nde_attention(s, wide(s, q), k, v, mask, causal, NAN), round);
}

static void try_matmul(nde_scope *s, uint64_t *state, int round)
{
    const int64_t m = between(state, 1, 40), n = round % 3 ? between(state, 1, 150) : 8 * between(state, 1, 9),
                  k = between(state, 1, round % 5 ? 40 : 450);
    nde_array *a =
        round & 1 ? nde_matrix_transpose(s, noise(s, state, NDE_SHAPE(k, m))) : noise(s, state, NDE_SHAPE(m, k));
    nde_array *b =
        round & 2 ? nde_matrix_transpose(s, noise(s, state, NDE_SHAPE(n, k))) : noise(s, state, NDE_SHAPE(k, n));
    nde_array *terms = nde_multiply(s, nde_expand_dims(s, wide(s, a), NDE_AXES(2)), b);
    expect_formula(s, nde_matmul(s, a, b), nde_sum(s, terms, NDE_AXES(1), false), round);
}

enum { N_LAYERS = 4 };

static void try_layer(nde_scope *s, int layer, uint64_t seed)
{
    static void (*const trials[N_LAYERS])(nde_scope *, uint64_t *, int) = {try_convolution, try_linear, try_attention,
                                                                           try_matmul};
    for (int round = 0; round < 48; round++) {
        trials[layer](s, &seed, round);
        nde_scope_reset(s);
    }
}

#endif
