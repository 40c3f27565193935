/* Steps that have loops of their own must give the bits of scalar.h, as other devices do. */
#include "backend/dtype.h"
#include "backend/scalar.h"
#include "cpu/kernels.h"

enum { N = 1100 };

#define EXPECT_INTEGER_STEPS(constant, dtype, T, compute, unused)                                                      \
    static void expect_steps_of_##dtype(nde_scope *s, int64_t number)                                                  \
    {                                                                                                                  \
        const T by = (T)number, top = (T)(UINT64_C(1) << (8 * sizeof(T) - 1));                                         \
        T x[N], others[N], want[7][N];                                                                                 \
        uint64_t state = (uint64_t)number;                                                                             \
        for (int i = 0; i < N; i++) {                                                                                  \
            uint64_t bits = next_random(&state), near = bits % 5 - 2;                                                  \
            uint64_t multiple = (uint64_t)nde_multiply_##compute(nde_floor_divide_##compute((T)bits, by), by);         \
            x[i] = (T)(i % 4 == 0 ? bits : near + (i % 4 == 1 ? multiple : i % 4 == 2 ? (uint64_t)top : 0));           \
            others[i] = (T)(i % 73 - 3);                                                                               \
            want[0][i] = (T)nde_floor_divide_##compute(x[i], by);                                                      \
            want[1][i] = (T)nde_remainder_##compute(x[i], by);                                                         \
            want[2][i] = (T)nde_shift_left_##compute(x[i], by);                                                        \
            want[3][i] = (T)nde_shift_right_##compute(x[i], by);                                                       \
            want[4][i] = (T)nde_shift_left_##compute(x[i], others[i]);                                                 \
            want[5][i] = (T)nde_shift_right_##compute(x[i], others[i]);                                                \
            want[6][i] = (T)nde_abs_##compute(x[i]);                                                                   \
        }                                                                                                              \
        nde_array *a = nde_from_host(s, x, N, constant, NDE_SHAPE(N)), *b = nde_int(s, (int64_t)by);                   \
        nde_array *c = nde_from_host(s, others, N, constant, NDE_SHAPE(N));                                            \
        nde_array *got[] = {nde_floor_divide(s, a, b),                                                                 \
                            nde_remainder(s, a, b),                                                                    \
                            nde_bitwise_left_shift(s, a, b),                                                           \
                            nde_bitwise_right_shift(s, a, b),                                                          \
                            nde_bitwise_left_shift(s, a, c),                                                           \
                            nde_bitwise_right_shift(s, a, c),                                                          \
                            nde_abs(s, a)};                                                                            \
        for (int i = 0; i < COUNT(got); i++)                                                                           \
            if (!has_bits(s, got[i], want[i], N))                                                                      \
                ck_abort_msg("step %d of " #dtype " by %lld", i, (long long)by);                                       \
        nde_scope_reset(s);                                                                                            \
    }
#define CALL(constant, dtype, T, compute, unused)                                                                      \
    if ((constant) != NDE_UINT64 || numbers[i] >= 0)                                                                   \
        expect_steps_of_##dtype(s, numbers[i]);

NDE_FOR_INTEGERS(EXPECT_INTEGER_STEPS, )

START_TEST(division_and_shifts_by_constants)
{
    static const int64_t numbers[] = {-7,
                                      -1,
                                      0,
                                      1,
                                      2,
                                      3,
                                      7,
                                      8,
                                      15,
                                      31,
                                      32,
                                      63,
                                      64,
                                      127,
                                      129,
                                      641,
                                      32767,
                                      32769,
                                      65536,
                                      INT32_MAX,
                                      INT64_C(0x80000001),
                                      INT64_C(0x123456789abcd),
                                      INT64_MAX};
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    for (int i = 0; i < COUNT(numbers); i++) {
        NDE_FOR_INTEGERS(CALL, )
    }
    close_scope(s);
}
END_TEST

#define EXPECT_CASTS(constant, dtype, T, compute, unused)                                                              \
    {                                                                                                                  \
        T from_floats[N], from_doubles[N];                                                                             \
        for (int i = 0; i < N; i++) {                                                                                  \
            from_floats[i] = nde_##dtype##_from_f32(floats[i]);                                                        \
            from_doubles[i] = nde_##dtype##_from_f64(doubles[i]);                                                      \
        }                                                                                                              \
        ck_assert_msg(has_bits(s, nde_astype(s, narrow, constant), from_floats, N), "float32 to " #dtype);             \
        ck_assert_msg(has_bits(s, nde_astype(s, wide, constant), from_doubles, N), "float64 to " #dtype);              \
    }

START_TEST(casts_between_floats_and_integers)
{
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    float floats[N];
    double doubles[N], widened[N];
    int64_t integers[N];
    uint64_t state = 6;
    for (int i = 0; i < N; i++) {
        doubles[i] = i % 101 == 0 ? NAN : ldexp(i % 3 ? next_real(&state) : 1 - i % 2 * 2, i % 67);
        floats[i] = (float)doubles[i];
        integers[i] = (int64_t)next_random(&state) >> i % 64;
        widened[i] = (double)integers[i];
    }
    nde_array *narrow = nde_from_host(s, floats, N, NDE_FLOAT32, NDE_SHAPE(N));
    nde_array *wide = nde_from_host(s, doubles, N, NDE_FLOAT64, NDE_SHAPE(N));
    NDE_FOR_INTEGERS(EXPECT_CASTS, )
    ck_assert(
        has_bits(s, nde_astype(s, nde_from_host(s, integers, N, NDE_INT64, NDE_SHAPE(N)), NDE_FLOAT64), widened, N));
    close_scope(s);
}
END_TEST

START_TEST(a_broadcast_column_gives_the_bits_of_its_copy)
{
    nde_array *(*const steps[])(nde_scope *, nde_array *, nde_array *) = {nde_add,    nde_subtract,     nde_multiply,
                                                                          nde_divide, nde_floor_divide, nde_remainder};
    const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT32};
    const double column[] = {3, -NAN, 0, -7, 1000};
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    double row[N];
    for (int i = 0; i < N; i++)
        row[i] = i % 7 ? i * 1.7 - 300 : NAN;
    for (int i = 0; i < COUNT(steps) * COUNT(dtypes); i++) {
        const nde_dtype dtype = dtypes[i / COUNT(steps)];
        nde_array *a = nde_astype(s, nde_from_host(s, row, N, NDE_FLOAT64, NDE_SHAPE(N)), dtype);
        nde_array *b = nde_astype(s, nde_from_host(s, column, 5, NDE_FLOAT64, NDE_SHAPE(5, 1)), dtype);
        nde_array *copy = nde_copy(s, nde_broadcast_to(s, b, NDE_SHAPE(5, N)));
        void *want = read_items(s, steps[i % COUNT(steps)](s, a, copy));
        ck_assert_msg(has_bits(s, steps[i % COUNT(steps)](s, a, b), want, 5 * N), "case %d", i);
        free(want);
    }
    close_scope(s);
}
END_TEST

/* Row r has its first extreme at r, and its last element ties with that. */
START_TEST(argmax_finds_every_place_in_a_row)
{
    enum { SIDE = 77 };
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    static double x[SIDE][SIDE];
    int64_t want[SIDE];
    for (int i = 0; i < 4; i++) {
        for (int row = 0; row < SIDE; row++) {
            want[row] = row;
            for (int col = 0; col < SIDE; col++)
                x[row][col] = col != row && col != SIDE - 1 ? col % 5 : i / 2 ? NAN : 9;
        }
        nde_array *a = nde_astype(s, nde_from_host(s, x, SIDE * SIDE, NDE_FLOAT64, NDE_SHAPE(SIDE, SIDE)),
                                  i % 2 ? NDE_FLOAT32 : NDE_FLOAT64);
        ck_assert(has_bits(s, nde_argmax(s, a, NDE_AXES(1), false), want, SIDE));
        ck_assert(has_bits(s, nde_argmin(s, nde_negative(s, a), NDE_AXES(1), false), want, SIDE));
    }
    close_scope(s);
}
END_TEST

START_TEST(random_numbers)
{
    const uint64_t seed = UINT64_C(0xfedcba9876543210);
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    int64_t integers[N];
    float floats[N];
    double doubles[N];
    for (uint64_t i = 0; i < N; i++) {
        uint64_t bits = nde_philox_u64(i, seed), more = nde_philox_u64(i | UINT64_C(1) << 63, seed);
        integers[i] = (int64_t)nde_multiply_high_u64(bits, 4000000007);
        floats[i] = nde_box_muller_f32(((float)(bits >> 33) + 0.5F) * 0x1p-31F, (float)(int32_t)bits * 0x1p-32F);
        doubles[i] = nde_box_muller_f64(((double)(bits >> 1) + 0.5) * 0x1p-63, (double)(int64_t)more * 0x1p-64);
    }
    ck_assert(has_bits(s, nde_random_integers(s, seed, 0, 4000000007, NDE_INT64, NDE_SHAPE(N)), integers, N));
    ck_assert(has_bits(s, nde_random_normal(s, seed, 0, 1, NDE_FLOAT32, NDE_SHAPE(N)), floats, N));
    ck_assert(has_bits(s, nde_random_normal(s, seed, 0, 1, NDE_FLOAT64, NDE_SHAPE(N)), doubles, N));
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, division_and_shifts_by_constants, 0, N_ISAS);
    tcase_add_loop_test(tc, casts_between_floats_and_integers, 0, N_ISAS);
    tcase_add_loop_test(tc, a_broadcast_column_gives_the_bits_of_its_copy, 0, N_ISAS);
    tcase_add_loop_test(tc, argmax_finds_every_place_in_a_row, 0, N_ISAS);
    tcase_add_loop_test(tc, random_numbers, 0, N_ISAS);
}
