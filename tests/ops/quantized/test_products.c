/* Products of levels: by hand, beside plain integer operators, and the kernel beside its formula. */
#include "cpu/kernels.h"
#include "cpu/runtime/cpu.h"
#include "ops/quantized/products.h"
#include "support/notation.h"

/* VNNI's instruction as Intel defines it, so that its kernel is checked on any machine. */
#define ADD_QUADS(sums, levels, weights)                                                                               \
    do {                                                                                                               \
        const nde_quads both[] = {levels, weights};                                                                    \
        add_quads(&(sums), both);                                                                                      \
    } while (0)

static void add_quads(void *sums, const void *both)
{
    enum { BYTES = NDE_QUAD * NDE_LEVEL_COLS };
    for (int i = 0; i < BYTES; i++)
        ((uint32_t *)sums)[i / NDE_QUAD] += (uint32_t)(((const uint8_t *)both)[i] * ((const int8_t *)both)[BYTES + i]);
}

#include "cpu/quantized/wide_band.h"

/* In the place of the library's own, which the other tests of levels run where there is VNNI. */
const nde_level_band_loop nde_wide_level_band = multiply_wide_band;

static bool uses_formula;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
bool __real_nde_suits_level_kernel(const nde_application *call);
bool __wrap_nde_suits_level_kernel(const nde_application *call);
bool __wrap_nde_suits_level_kernel(const nde_application *call)
{
    return !uses_formula && __real_nde_suits_level_kernel(call);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static nde_array *invoke(nde_scope *s, const char *text)
{
    written_call c;
    nde_array *inputs[MAX_OPERANDS], *result = NULL;
    parse_call(text, &c);
    for (int32_t i = 0; i < c.n_inputs; i++)
        inputs[i] = operand_array(s, &c.inputs[i]);
    nde_invoke(s, c.name, inputs, c.n_inputs, c.attributes, c.n_attributes, &result, 1);
    free_operands(c.inputs, c.n_inputs);
    return result;
}

static const struct {
    const char *call, *want;
} by_hand[] = {
    {"quantized_matmul(u8[[3 5]], i8[[1 -2] [4 0]], u8[1], i8[0])", "i32[[18 -4]]"},
    {"quantized_matmul(i8[-128 127], u8[[255 0] [0 255]], i8[127], u8[0 255], i32[5 6])", "i32[-65020 65031]"},
    {"quantized_matmul(u8[[255 255]], i8[[-128 127] [-128 127]], u8[0], i8[0])", "i32[[-65280 64770]]"},
    {"quantized_matmul(u8[[3 5]], i8[[1 -2] [4 0]], u8[1], i8[0], f32[0.5], f32[1 4])", "f32[[9 -8]]"},
    {"quantized_matmul(u8<2 0>[], i8<0 1>[], u8[1], i8[0], i32[7])", "i32[[7] [7]]"},
    {"quantized_conv(u8[[[3 5 7]]], i8[[[1 10]]], u8[1], i8[0], padding=(1))", "i32[[[20 42 64 6]]]"},
    {"quantized_conv(i8[[[3 5] [1 2]]], i8[[[1 10]] [[2 3]]], i8[0], i8[0 1], groups=2)", "i32[[[53] [5]]]"},
};

START_TEST(gives_sums_worked_out_by_hand)
{
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < 2 * COUNT(by_hand); i++) {
        uses_formula = i % 2;
        expect_named_written(s, by_hand[i / 2].call, invoke(s, by_hand[i / 2].call), by_hand[i / 2].want);
    }
    /* The sums 1, 3, -3, 200 and -200 are halved, and then doubled. */
    nde_quantized_operands o = {written(s, "i8[[2]]"),  written(s, "i8[[1 3 -3 100 -100]]"),
                                written(s, "i8[0]"),    written(s, "i8[0]"),
                                written(s, "f32[0.5]"), written(s, "f32[1 1 1 4 4]"),
                                written(s, "f32[2]"),   .y_zero = written(s, "i8[1]")};
    for (int i = 0; i < 2; i++) {
        uses_formula = i;
        expect_written(s, nde_quantized_matmul(s, &o, &(nde_quantized_attributes){0}), "i8[[1 3 -1 127 -128]]");
        expect_written(s, nde_quantized_matmul(s, &o, &(nde_quantized_attributes){.relu = true}), "i8[[1 3 1 127 1]]");
    }
    uses_formula = false;
    close_scope(s);
}
END_TEST

static const struct {
    const char *call;
    nde_status status;
    const char *text;
} refusals[] = {
    {"quantized_matmul(i16[[1]], i8[[1]], i16[0], i8[0])", NDE_ERROR_DTYPE, "x is int16"},
    {"quantized_matmul(u8[[1]], i8[[1]], i8[0], i8[0])", NDE_ERROR_DTYPE, "x_zero is int8"},
    {"quantized_matmul(u8[[1]], i8[[1]], u8[0], i8[0], f32[1])", NDE_ERROR_DTYPE, "bias is float32"},
    {"quantized_matmul(u8[[1]], i8[[1]], u8[0], i8[0], relu=true)", NDE_ERROR_ARGUMENT, "relu needs"},
    {"quantized_matmul(u8[[1 2]], i8[[1]], u8[0], i8[0])", NDE_ERROR_SHAPE, "cannot be multiplied"},
    {"quantized_matmul(u8[[1]], i8[[1 2 3]], u8[0], i8[0 0])", NDE_ERROR_SHAPE, "w_zero has shape (2"},
    {"quantized_matmul(u8[[1]], i8[[[1]]], u8[0], i8[0], packed_shape=(1 1))", NDE_ERROR_SHAPE, "pack_quantized"},
    {"quantized_conv(u8[[[1 2]]], i8[[[1] [1]]], u8[0], i8[0])", NDE_ERROR_SHAPE, "do not suit"},
    {"quantized_conv(u8[[[1 2]]], i8[[[1]]], u8[0], i8[0], groups=0)", NDE_ERROR_SHAPE, "do not suit"},
    {"quantized_conv(u8[[[1]]], i8[[[1 2]]], u8[0], i8[0])", NDE_ERROR_SHAPE, "larger than"},
    {"pack_quantized(f32[[1]])", NDE_ERROR_DTYPE, "not int8 or uint8"},
    {"pack_quantized(i8[[[1]]], groups=2)", NDE_ERROR_SHAPE, "cannot be packed"},
};

START_TEST(refuses_what_does_not_suit)
{
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(refusals); i++)
        expect_named_refusal(s, refusals[i].call, invoke(s, refusals[i].call), refusals[i].status, refusals[i].text);
    close_scope(s);
}
END_TEST

/* ---- Seeded cases ---- */

static int64_t between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

static nde_array *whole_numbers(nde_scope *s, uint64_t *state, nde_dtype dtype, int64_t low, int64_t high,
                                const int64_t *shape, int32_t ndim)
{
    values v = random_whole_values(next_random(state), dtype, low, high, shape, ndim);
    nde_array *x = to_array(s, &v);
    free_values(&v);
    return x;
}

/* Within `reach` of the dtype's middle. */
static nde_array *levels(nde_scope *s, uint64_t *state, nde_dtype dtype, int64_t reach, const int64_t *shape,
                         int32_t ndim)
{
    const int64_t middle = dtype == NDE_UINT8 ? 128 : 0;
    return whole_numbers(s, state, dtype, middle - reach, middle + nde_lesser(reach, 127), shape, ndim);
}

static nde_dtype some_byte(uint64_t *state)
{
    return between(state, 0, 1) ? NDE_INT8 : NDE_UINT8;
}

static void expect_same(nde_scope *s, nde_array *got, nde_array *want, const char *what, int round)
{
    values v = read_values(s, want);
    expect_values(s, got, &v, (tolerance){0, true}, "%s, round %d", what, round);
    free_values(&v);
}

static nde_array *less(nde_scope *s, nde_array *x, nde_array *zero)
{
    return nde_subtract(s, nde_astype(s, x, NDE_FLOAT64), nde_astype(s, zero, NDE_FLOAT64));
}

/* Weights of these sizes take each of the kernel's methods, and mixtures of them. */
static nde_quantized_operands random_operands(nde_scope *s, uint64_t *state, nde_integers x, nde_integers w)
{
    static const int64_t reaches[] = {32, 45, 64, 68, 128};
    const nde_dtype x_dtype = some_byte(state), w_dtype = some_byte(state);
    nde_quantized_operands o = {.x = levels(s, state, x_dtype, 128, x.items, x.count)};
    o.x = with_layout(s, o.x, (int)between(state, 0, 1) * (x.count > 1) * (int)between(state, 0, N_LAYOUTS - 1));
    o.w = levels(s, state, w_dtype, reaches[between(state, 0, COUNT(reaches) - 1)], w.items, w.count);
    o.w = with_layout(s, o.w, (int)between(state, 0, N_LAYOUTS - 1));
    o.x_zero = levels(s, state, x_dtype, 128, NDE_SCALAR);
    return o;
}

static nde_array *weight_zeros(nde_scope *s, uint64_t *state, nde_dtype dtype, nde_integers columns)
{
    const int64_t reach = 128 * between(state, 0, 1);
    return levels(s, state, dtype, reach, columns.items, between(state, 0, 1) ? columns.count : 0);
}

typedef nde_array *product(nde_scope *, const nde_quantized_operands *, const nde_quantized_attributes *);

/* The sums must be `sums`. Then the kernel and the formula must agree on some epilogue, with packed weights or not. */
static void expect_product(nde_scope *s, uint64_t *state, product *multiply, nde_quantized_operands o,
                           nde_quantized_attributes a, nde_array *sums, nde_integers columns, int round)
{
    if (test_device() == NDE_CPU && between(state, 0, 1)) {
        a.packed_shape = o.w->shape;
        a.n_packed_shape = o.w->ndim;
        o.w = nde_pack_quantized(s, o.w, a.groups);
    }
    expect_same(s, multiply(s, &o, &a), nde_astype(s, sums, NDE_INT32), "sums", round);
    const int64_t kind = between(state, 0, 3), bias = between(state, 0, kind ? 2 : 1);
    if (bias)
        o.bias = whole_numbers(s, state, bias == 1 ? NDE_INT32 : NDE_FLOAT32, -90, 90, columns.items, columns.count);
    if (kind > 0) {
        o.x_scale = written(s, "f32<>[0.003]");
        o.w_scale = whole_numbers(s, state, NDE_FLOAT32, 1, 3, columns.items, round % 2 ? columns.count : 0);
    }
    if (kind > 1) {
        o.y_scale = written(s, "f32<>[1.7]");
        o.y_zero = levels(s, state, some_byte(state), 128, NDE_SCALAR);
        a.relu = kind == 3;
    }
    nde_array *by_kernel = multiply(s, &o, &a);
    uses_formula = true;
    expect_same(s, by_kernel, multiply(s, &o, &a), "epilogue", round);
    uses_formula = false;
}

/* Each setup has the kernel without VNNI, and one more has that with it. */
static nde_scope *open_for(int setup)
{
    nde_scope *s = test_device() == NDE_CPU ? open_setup(setup < N_SETUPS ? setup : 1) : open_scope(NULL);
    if (s)
        ((nde_cpu *)s->engine->cpu.backend)->has_byte_dots = setup == N_SETUPS;
    return s;
}

#define ROUNDS (test_device() == NDE_CPU ? 120 : 3)

START_TEST(matmul_is_exact)
{
    nde_scope *s = open_for(_i);
    uint64_t state = 17 + (uint64_t)_i;
    for (int round = 0; s && round < ROUNDS; round++, nde_scope_reset(s)) {
        const int64_t m = between(&state, 1, round % 8 ? 11 : 130), k = between(&state, 1, round % 7 ? 40 : 600),
                      n = between(&state, 1, 70), batch = between(&state, 1, 3);
        const int32_t w_ndim = round % 3 ? 2 : 3, x_ndim = (int32_t)between(&state, w_ndim - 1, 3);
        const int64_t x[] = {between(&state, 0, 2) ? batch : 1, m, k}, w[] = {between(&state, 0, 2) ? batch : 1, k, n};
        const nde_integers columns =
            w_ndim == 3 && round % 2 ? (nde_integers){(int64_t[]){w[0], 1, n}, 3} : (nde_integers){&n, 1};
        nde_quantized_operands o =
            random_operands(s, &state, (nde_integers){x + 3 - x_ndim, x_ndim}, (nde_integers){w + 3 - w_ndim, w_ndim});
        o.w_zero = weight_zeros(s, &state, o.w->dtype, columns);
        expect_product(s, &state, nde_quantized_matmul, o, (nde_quantized_attributes){0},
                       nde_matmul(s, less(s, o.x, o.x_zero), less(s, o.w, o.w_zero)), columns, round);
    }
    if (s)
        close_scope(s);
}
END_TEST

START_TEST(conv_is_exact)
{
    nde_scope *s = open_for(_i);
    uint64_t state = 71 + (uint64_t)_i;
    for (int round = 0; s && round < ROUNDS; round++, nde_scope_reset(s)) {
        const bool is_depthwise = round % 4 == 0;
        const int32_t n = (int32_t)between(&state, 1, 3);
        const int64_t groups = is_depthwise ? between(&state, 2, 40) : round % 4 == 1 ? 3 : 1;
        int64_t w[5] = {is_depthwise ? groups : groups * between(&state, 1, 20)}, stride[3], dilation[3], pads[6];
        w[1] = is_depthwise ? 1 : between(&state, 1, 40 / n / n);
        int64_t x[5] = {between(&state, 1, 2), w[1] * groups};
        for (int64_t i = 0; i < n; i++) {
            w[2 + i] = between(&state, 1, 3);
            stride[i] = between(&state, 1, 2);
            dilation[i] = between(&state, 0, 2) ? 1 : 2;
            pads[2 * i] = between(&state, 0, 2);
            pads[2 * i + 1] = between(&state, 0, 2);
            x[2 + i] = w[2 + i] * dilation[i] + between(&state, 0, 40 / (n * n * n));
        }
        const nde_integers columns = {w, 1};
        nde_quantized_operands o = random_operands(s, &state, (nde_integers){x, 2 + n}, (nde_integers){w, 2 + n});
        o.w_zero = weight_zeros(s, &state, o.w->dtype, columns);
        nde_array *filters = less(s, o.w, nde_reshape(s, o.w_zero, (int64_t[]){-1, 1, 1, 1, 1}, 2 + n));
        expect_product(
            s, &state, nde_quantized_conv, o,
            (nde_quantized_attributes){NULL, 0, false, stride, n, pads, 2 * n, dilation, n, .groups = groups},
            nde_conv(s, less(s, o.x, o.x_zero), filters, NULL, stride, n, pads, 2 * n, dilation, n, groups), columns,
            round);
    }
    if (s)
        close_scope(s);
}
END_TEST

/* Each matrix is one step of one column, so each is marked by itself. The weights that share 16 bits are on either side
 * of each method's limit, and x takes each pattern of 0 and 255 there. */
START_TEST(sums_never_saturate)
{
    static const int8_t edges[] = {-128, -65, -64, -33, -32, -1, 0, 1, 32, 33, 64, 65, 127};
    enum { N = COUNT(edges), MATRICES = N * N * N * N, PATTERNS = 16 };
    static const int places[] = {0, 1, 4, 5};
    nde_scope *s = open_for(_i);
    if (!s)
        return;
    int8_t(*w)[NDE_STEP_DEPTH] = new_items(MATRICES, NDE_STEP_DEPTH);
    uint8_t x[PATTERNS][NDE_STEP_DEPTH] = {{0}};
    int32_t(*want)[PATTERNS] = new_items(MATRICES, sizeof *want);
    for (int m = 0; m < MATRICES; m++)
        for (int i = 0, rest = m; i < 4; i++, rest /= N) {
            const int place = places[i] + _i % 2 * 2;
            w[m][place] = edges[rest % N];
            for (int row = 0; row < PATTERNS; row++) {
                x[row][place] = row >> i & 1 ? 255 : 0;
                want[m][row] += x[row][place] * w[m][place];
            }
        }
    const nde_quantized_operands o = {
        nde_from_host(s, x, sizeof x, NDE_UINT8, NDE_SHAPE(PATTERNS, NDE_STEP_DEPTH)),
        nde_from_host(s, w, MATRICES * sizeof *w, NDE_INT8, NDE_SHAPE(MATRICES, NDE_STEP_DEPTH, 1)),
        written(s, "u8[0]"), .w_zero = written(s, "i8[0]")};
    ck_assert(
        has_bits(s, nde_quantized_matmul(s, &o, &(nde_quantized_attributes){0}), want, (int64_t)MATRICES * PATTERNS));
    free(w);
    free(want);
    close_scope(s);
}
END_TEST

START_TEST(long_sums_wrap)
{
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    const nde_quantized_operands o = {nde_full(s, nde_int(s, 255), NDE_UINT8, NDE_SHAPE(40000)),
                                      nde_full(s, nde_int(s, 127), NDE_INT8, NDE_SHAPE(40000, 1)), written(s, "u8[0]"),
                                      .w_zero = written(s, "i8[-128]")};
    expect_vector(s, nde_quantized_matmul(s, &o, &(nde_quantized_attributes){0}), NDE_INT32, 2601000000 - 4294967296);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    const int setups = test_device() == NDE_CPU ? N_SETUPS + 1 : 1;
    tcase_add_test(tc, gives_sums_worked_out_by_hand);
    tcase_add_test(tc, refuses_what_does_not_suit);
    tcase_add_loop_test(tc, matmul_is_exact, 0, setups);
    tcase_add_loop_test(tc, conv_is_exact, 0, setups);
    if (test_device() == NDE_CPU) {
        tcase_add_loop_test(tc, sums_never_saturate, 0, setups);
        tcase_add_loop_test(tc, long_sums_wrap, 0, N_SETUPS);
    }
}
