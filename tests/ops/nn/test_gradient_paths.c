/* The CPU's kernels for gradients, with seeded settings, beside the formulas, which float64 takes. */
#include "cpu/kernels.h"
#include "ops/nn/attention.h"
#include "ops/nn/images.h"
#include "ops/nn/standardize.h"

#include <math.h>

static int64_t between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

static nde_array *noise(nde_scope *s, uint64_t *state, const int64_t *shape, int32_t ndim)
{
    return nde_random_uniform(s, next_random(state), -1, 1, NDE_FLOAT32, shape, ndim);
}

static nde_array *noise_like(nde_scope *s, uint64_t *state, const nde_array *like)
{
    ck_assert_msg(like, "%s", nde_scope_message(s));
    return noise(s, state, like->shape, like->ndim);
}

static void spoil(nde_scope *s, uint64_t *state, nde_array *x, double value)
{
    nde_put(s, nde_reshape(s, x, NDE_SHAPE(-1)), nde_int(s, between(state, 0, x->size - 1)), nde_float(s, value), 0);
}

/* Within 2e-5 of the largest finite result, or of 1. */
static void expect_formula(nde_scope *s, const nde_op *op, nde_array **inputs, int32_t count, const void *attributes,
                           int round)
{
    nde_array *results[2][NDE_MAX_RESULTS] = {0};
    for (int wide = 0; wide < 2; wide++) {
        for (int32_t i = 0; wide && i < count; i++)
            inputs[i] = inputs[i]->dtype == NDE_BOOL ? inputs[i] : nde_astype(s, inputs[i], NDE_FLOAT64);
        if (op->run_several)
            nde_expand(s, op, inputs, count, attributes, results[wide], NDE_MAX_RESULTS);
        else
            results[wide][0] = nde_apply_to(s, op, inputs, count, attributes);
        ck_assert_msg(results[wide][0], "round %d: %s", round, nde_scope_message(s));
    }
    for (int k = 0; k < NDE_MAX_RESULTS && results[0][k]; k++) {
        ck_assert(results[0][k]->dtype == NDE_FLOAT32 && results[0][k]->size == results[1][k]->size);
        float *got = read_items(s, results[0][k]);
        double *want = read_items(s, results[1][k]), largest = 1;
        for (int64_t i = 0; i < results[1][k]->size; i++)
            largest = isfinite(want[i]) ? fmax(largest, fabs(want[i])) : largest;
        for (int64_t i = 0; i < results[1][k]->size; i++)
            if (!(got[i] == want[i] || fabs(got[i] - want[i]) < 2e-5 * largest || (isnan(got[i]) && isnan(want[i]))))
                ck_abort_msg("%s, round %d: [%d] of result %d is %.9g, not %.9g", op->name, round, (int)i, k, got[i],
                             want[i]);
        free(got);
        free(want);
    }
}

static void try_convolution(nde_scope *s, uint64_t *state, int round)
{
    enum { PLAIN, POINTWISE, DEPTHWISE, WINOGRAD };
    const int kind = round % 4;
    const bool is_wide = round % 24 >= 20, is_free = kind == PLAIN || kind == DEPTHWISE;
    const int32_t n = kind == WINOGRAD ? 2 : (int32_t)between(state, 1, 3);
    const int64_t groups = kind == DEPTHWISE ? between(state, 2, 19) : kind == PLAIN ? between(state, 1, 2) : 1;
    const int64_t least = kind == DEPTHWISE ? 1 : is_wide ? 129 : kind == WINOGRAD ? 16 : 1;
    const int64_t most = kind == DEPTHWISE ? 1 : least + 24;
    int64_t x_shape[5] = {between(state, 1, 3)}, w_shape[5], stride[3], dilation[3], pads[6];
    w_shape[0] = groups * between(state, least, most);
    x_shape[1] = groups * (w_shape[1] = between(state, is_wide && kind == PLAIN ? 1 : least, most));
    for (int i = 0; i < n; i++) {
        const int64_t room = is_wide ? 2 : n == 2 && i == 1 && round % 8 >= 4 ? 70 : (int64_t[]){300, 20, 3}[n - 1];
        w_shape[2 + i] = is_free ? between(state, 1, n == 3 ? 2 : 4) : kind == WINOGRAD ? 3 : 1;
        stride[i] = is_free ? between(state, 1, 3) : 1;
        dilation[i] = is_free ? between(state, 1, 2) : 1;
        for (int side = 0; side < 2; side++)
            pads[2 * i + side] = kind == POINTWISE ? 0 : between(state, 0, 2);
        x_shape[2 + i] = w_shape[2 + i] * dilation[i] + between(state, 0, room) + (kind == WINOGRAD ? 4 : 0);
    }
    const nde_conv_attributes settings = {stride, n, pads, 2 * n, dilation, n, .groups = groups};
    nde_array *x = noise(s, state, x_shape, 2 + n), *w = noise(s, state, w_shape, 2 + n);
    nde_array *upstream = noise_like(s, state, nde_apply(s, &nde_conv_op, (nde_array *[]){x, w}, &settings));
    if (round % 5 == 3)
        spoil(s, state, x, INFINITY);
    expect_formula(s, &nde_conv_weight_adjoint_op, (nde_array *[]){x, w, upstream}, 3, &settings, round);
    expect_formula(s, &nde_conv_input_adjoint_op, (nde_array *[]){x, w, upstream}, 3, &settings, round);
}

/* Rounded values make ties, of which the first must win. */
static void try_pooling(nde_scope *s, uint64_t *state, int round)
{
    const bool is_max = round % 3;
    const int32_t n = round % 2 ? 2 : (int32_t)between(state, 1, 3);
    int64_t shape[5] = {between(state, 1, 2), between(state, 1, 11)}, kernel[3], stride[3], dilation[3], pads[3];
    for (int i = 0; i < n; i++) {
        kernel[i] = round % 2 ? 2 + round / 2 % 2 : between(state, 1, 4);
        stride[i] = between(state, 1, 3);
        dilation[i] = is_max ? between(state, 1, 2) : 1;
        pads[i] = between(state, 0, kernel[i] / 2);
        shape[2 + i] = kernel[i] * dilation[i] + between(state, 0, 9);
    }
    const nde_pool_attributes settings = {{kernel, n},
                                          {stride, n},
                                          {pads, n},
                                          {dilation, n},
                                          .ceil_mode = between(state, 0, 1),
                                          .count_include_pad = between(state, 0, 1)};
    nde_array *x = nde_round(s, nde_multiply(s, noise(s, state, shape, 2 + n), nde_int(s, 3)));
    x = round % 5 ? x : nde_log(s, x);
    nde_array *y = nde_apply(s, is_max ? &nde_max_pool_indices_op : &nde_avg_pool_op, &x, &settings);
    expect_formula(s, is_max ? &nde_max_pool_adjoint_op : &nde_avg_pool_adjoint_op,
                   (nde_array *[]){x, noise_like(s, state, y)}, 2, &settings, round);
}

static void try_norms(nde_scope *s, uint64_t *state, int round)
{
    const int64_t shape[] = {between(state, 1, 4), between(state, 1, 9), between(state, 3, 70)};
    const nde_standardize_attributes settings = {1e-3, round % 2};
    nde_array *x = nde_add(s, noise(s, state, shape, 3), nde_int(s, round % 4 ? 0 : 10000));
    nde_array *upstream = noise(s, state, shape, 3), *weight = noise(s, state, shape + 1, round % 3 > 0);
    if (round % 7 == 1)
        spoil(s, state, x, NAN);
    expect_formula(s, &nde_layer_norm_adjoint_op, (nde_array *[]){x, upstream}, 2, &settings, round);
    expect_formula(s, &nde_normalize_batch_adjoint_op, (nde_array *[]){x, upstream, weight}, 3, &settings, round);
    if (round % 4)
        expect_formula(s, &nde_normalize_batch_op, (nde_array *[]){x, weight, weight}, 3, &settings, round);
}

static void try_attention(nde_scope *s, uint64_t *state, int round)
{
    const int64_t batch = between(state, 1, 2), shared = between(state, 1, 2), heads = shared * between(state, 1, 2);
    const int64_t depth = between(state, 1, 36), value_depth = between(state, 1, 36), keys = between(state, 1, 70);
    const int64_t queries = between(state, 1, round % 4 ? 20 : 110);
    nde_array *q = nde_moveaxis(s, noise(s, state, NDE_SHAPE(batch, queries, heads, depth)), NDE_AXES(1), NDE_AXES(2));
    nde_array *mask = noise(s, state, NDE_SHAPE(between(state, 0, 1) ? queries : 1, keys));
    nde_array *inputs[] = {q, noise(s, state, NDE_SHAPE(batch, shared, keys, depth)),
                           noise(s, state, NDE_SHAPE(batch, shared, keys, value_depth)),
                           noise(s, state, NDE_SHAPE(batch, heads, queries, value_depth)),
                           round % 3 == 1 ? nde_greater(s, mask, nde_float(s, 0.5)) : mask};
    expect_formula(s, &nde_attention_adjoint_op, inputs, round % 3 ? 5 : 4,
                   &(nde_attention_attributes){round % 5 ? NAN : 0.7, .causal = between(state, 0, 1)}, round);
}

static void (*const trials[])(nde_scope *, uint64_t *, int) = {try_convolution, try_pooling, try_norms, try_attention};

START_TEST(the_kernels_give_what_the_formulas_do)
{
    nde_scope *s = open_setup(_i % N_SETUPS);
    uint64_t state = (uint64_t)_i;
    for (int round = 0; s && round < 24; round++) {
        trials[_i / N_SETUPS](s, &state, round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, the_kernels_give_what_the_formulas_do, 0, COUNT(trials) * N_SETUPS);
}
