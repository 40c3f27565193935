/* From floats to levels. */
#include "cpu/kernels.h"
#include "ops/quantized/quantized.h"
#include "support/notation.h"

#include <math.h>

static const struct {
    const char *x, *scale, *zero, *want;
} by_hand[] = {
    {"f32[1 3 5 -1 -3 1000 -1000 inf -inf nan]", "f32<>[2]", "u8<>[7]", "u8[7 9 9 7 5 255 0 255 0 0]"},
    {"f32[1 3 5 -1 -3 1000 -1000 inf -inf nan]", "f32<>[2]", "i8<>[-3]", "i8[-3 -1 -1 -3 -5 127 -128 127 -128 -128]"},
    {"f32[[1 3] [nan 900]]", "f32[1 2]", "u8[1 2]", "u8[[2 4] [0 255]]"},
    {"f32[2.5 1e9 -1e9]", "f32<>[1]", "i16<>[1]", "i16[3 32767 -32768]"},
    {"f32[2.5 1e10 -1e10]", "f32<>[1]", "i32<>[16777217]", "i32[16777219 2147483647 -2147483648]"},
    {"f16[2.5 60000]", "f16<>[1]", "u16<>[3]", "u16[5 60003]"},
    {"f32<0 2>[]", "f32<>[1]", "u8<>[3]", "u8<0 2>[]"},
};

START_TEST(rounds_to_even_and_saturates)
{
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(by_hand); i++)
        expect_named_written(
            s, by_hand[i].want,
            nde_quantize(s, written(s, by_hand[i].x), written(s, by_hand[i].scale), written(s, by_hand[i].zero)),
            by_hand[i].want);
    nde_array *x = written(s, "f32[1 2]");
    expect_refusal(s, nde_quantize(s, x, x, x), NDE_ERROR_DTYPE, "an integer of up to 32 bits");
    expect_refusal(s, nde_quantize(s, x, x, written(s, "u8[1 2 3]")), NDE_ERROR_SHAPE, "does not broadcast");
    close_scope(s);
}
END_TEST

static const struct {
    const char *x, *levels, *scale, *zero;
} ranges[] = {
    {"f32[-10 3 500]", "u8[0 7 255]", "f32<>[2]", "u8<>[5]"}, {"f32[51 127.5]", "u8[102 255]", "f32<>[0.5]", "u8<>[0]"},
    {"f32[-255 -5]", "u8[0 250]", "f32<>[1]", "u8<>[255]"},   {"f32[0 0]", "u8[0 0]", "f32<>[1]", "u8<>[0]"},
    {"f32[1 nan]", "u8[0 0]", "f32<>[nan]", "u8<>[0]"},       {"f32[1 inf]", "u8[0 0]", "f32<>[inf]", "u8<>[0]"},
    {"f32<0>[]", "u8<0>[]", "f32<>[1]", "u8<>[0]"},
};

START_TEST(spans_the_data_and_zero)
{
    nde_scope *s = open_scope(NULL);
    nde_array *scale, *zero;
    for (int i = 0; i < COUNT(ranges); i++) {
        expect_named_written(s, ranges[i].x, nde_quantize_dynamically(s, written(s, ranges[i].x), &scale, &zero),
                             ranges[i].levels);
        expect_named_written(s, ranges[i].x, scale, ranges[i].scale);
        expect_named_written(s, ranges[i].x, zero, ranges[i].zero);
    }
    expect_refusal(s, nde_quantize_dynamically(s, written(s, "f64[1]"), &scale, &zero), NDE_ERROR_DTYPE, "float32");
    close_scope(s);
}
END_TEST

/* A scale for each element takes the formula. */
START_TEST(the_kernel_gives_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = 3;
    for (int64_t count = 2; s && count < 5000; count += 1 + count / 8, nde_scope_reset(s)) {
        float *items = new_items(count, sizeof(float)), low = 0, high = 0;
        for (int64_t i = 0; i < count; i++) {
            items[i] = (float)next_real(&state) * (i == count - 1 && count % 2 ? 9.0F : 1);
            low = fminf(low, items[i]);
            high = fmaxf(high, items[i]);
        }
        nde_array *x = nde_from_host(s, items, count, NDE_FLOAT32, &count, 1), *scale, *zero;
        nde_array *levels = nde_quantize_dynamically(s, x, &scale, &zero);
        const float step = (high - low) / 255;
        ck_assert(has_bits(s, scale, &step, 1) && has_bits(s, zero, &(uint8_t){(uint8_t)rintf(-low / step)}, 1));
        for (int i = 0; i < 2; i++) {
            void *want = read_items(s, nde_quantize(s, x, nde_broadcast_to(s, scale, &count, 1), zero));
            ck_assert_msg(has_bits(s, levels, want, count), "%d elements", (int)count);
            free(want);
            zero = written(s, "i8<>[-20]");
            levels = nde_quantize(s, x, scale, zero);
        }
        items[next_random(&state) % (uint64_t)count] = NAN;
        nde_quantize_dynamically(s, nde_from_host(s, items, count, NDE_FLOAT32, &count, 1), &scale, &zero);
        expect_written(s, scale, "f32<>[nan]");
        free(items);
    }
    if (s)
        close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, rounds_to_even_and_saturates);
    tcase_add_test(tc, spans_the_data_and_zero);
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, the_kernel_gives_what_the_formula_does, 0, N_SETUPS);
}
