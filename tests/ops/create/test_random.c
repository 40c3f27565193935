/* Random arrays, against a Philox that is itself checked against its authors' known answers. */
#include "support/reference_setups.h"
#include "support/values.h"

#include <string.h>

static void philox(uint32_t x[4], uint32_t key0, uint32_t key1)
{
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t p = UINT64_C(0xD2511F53) * x[0], q = UINT64_C(0xCD9E8D57) * x[2];
        const uint32_t next[4] = {(uint32_t)(q >> 32) ^ x[1] ^ (key0 + round * 0x9E3779B9U), (uint32_t)q,
                                  (uint32_t)(p >> 32) ^ x[3] ^ (key1 + round * 0xBB67AE85U), (uint32_t)p};
        memcpy(x, next, sizeof next);
    }
}

/* From Random123's kat_vectors. */
static const struct known_answer {
    uint32_t counter[4], key[2], want[4];
} known_answers[] = {
    {{0}, {0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
    {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
    {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
     {0xa4093822, 0x299f31d0},
     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
};

START_TEST(the_reference_gives_the_known_answers)
{
    struct known_answer c = known_answers[_i];
    philox(c.counter, c.key[0], c.key[1]);
    ck_assert_mem_eq(c.counter, c.want, sizeof c.want);
}
END_TEST

#define SEED UINT64_C(0xfedcba9876543210)
enum { DRAWS = 20000 };

/* Each element's 64 bits, as a fraction. */
static values fractions(void)
{
    values v = zero_values(NDE_FLOAT64, NDE_SHAPE(4, DRAWS / 4));
    for (uint32_t i = 0; i < DRAWS; i++) {
        uint32_t x[4] = {i / 2};
        philox(x, (uint32_t)SEED, (uint32_t)(SEED >> 32));
        v.at[i] = x[i % 2 ? 3 : 1] * 0x1p-32L + x[i % 2 ? 2 : 0] * 0x1p-64L;
    }
    return v;
}

START_TEST(uniform_floats_are_the_leading_bits)
{
    static const struct {
        nde_dtype dtype;
        number scale;
    } formats[] = {{NDE_FLOAT64, 0x1p53L}, {NDE_FLOAT32, 0x1p24L}};
    nde_scope *s = open_scope_of_kind(_i);
    for (int f = 0; f < COUNT(formats); f++) {
        values want = fractions();
        want.dtype = formats[f].dtype;
        for (int i = 0; i < DRAWS; i++)
            want.at[i] = floorl(want.at[i] * formats[f].scale) / formats[f].scale;
        expect_values(s, nde_random_uniform(s, SEED, 0, 1, want.dtype, want.shape, 2), &want, EXACTLY, "uniform");
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

static const struct range {
    int64_t low, high;
    nde_dtype dtype;
} ranges[] = {{-3, 4, NDE_INT32}, {0, 256, NDE_UINT8}, {0, 2, NDE_BOOL}, {INT64_MIN, 0, NDE_INT64}};

START_TEST(integers_are_the_bits_scaled_to_the_range)
{
    const struct range *r = &ranges[_i];
    nde_scope *s = open_scope(NULL);
    values want = fractions();
    want.dtype = r->dtype;
    for (int i = 0; i < DRAWS; i++) {
        unsigned __int128 bits = (uint64_t)(want.at[i] * 0x1p64L);
        want.at[i] = r->low + (number)(uint64_t)(bits * ((uint64_t)r->high - (uint64_t)r->low) >> 64);
    }
    expect_values(s, nde_random_integers(s, SEED, r->low, r->high, r->dtype, want.shape, 2), &want, EXACTLY, "%s",
                  nde_dtype_name(r->dtype));
    free_values(&want);
    close_scope(s);
}
END_TEST

static const nde_dtype floats[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_FLOAT16, NDE_BFLOAT16};

/* The 16-bit floats often round up to `high`. */
START_TEST(uniform_stays_in_its_range_and_fills_it)
{
    nde_scope *s = open_scope(NULL);
    const number bounds[][2] = {{2, 3}, {-1024, 0}};
    for (int b = 0; b < COUNT(bounds); b++) {
        number low = bounds[b][0], high = bounds[b][1], mean = 0;
        values v = read_values(s, nde_random_uniform(s, 1, (double)low, (double)high, floats[_i], NDE_SHAPE(DRAWS)));
        for (int i = 0; i < DRAWS; i++) {
            if (!(low <= v.at[i] && v.at[i] < high))
                ck_abort_msg("%s: [%d] is %Lg", nde_dtype_name(floats[_i]), i, v.at[i]);
            mean += (v.at[i] - low) / (high - low) / DRAWS;
        }
        ck_assert_ldouble_eq_tol(mean, 0.5, 0.02);
        free_values(&v);
    }
    close_scope(s);
}
END_TEST

/* Each count may be 4 standard deviations off. The cuts are exact in every dtype. */
START_TEST(normal_follows_its_distribution)
{
    nde_scope *s = open_scope(NULL);
    values v = read_values(s, nde_random_normal(s, SEED, 1, 2, floats[_i], NDE_SHAPE(DRAWS)));
    for (int halves = -6; halves <= 6; halves++) {
        number cut = 1 + halves, chance = erfcl(-0.5L * halves / sqrtl(2)) / 2, below = 0;
        for (int i = 0; i < DRAWS; i++)
            below += v.at[i] < cut ? 1 : v.at[i] == cut ? 0.5L : 0;
        ck_assert_ldouble_eq_tol(below, chance * DRAWS, 4 * sqrtl(DRAWS * chance * (1 - chance)));
    }
    free_values(&v);
    close_scope(s);
}
END_TEST

START_TEST(normal_depends_on_the_seed_and_the_position_alone)
{
    nde_scope *cpu = nde_scope_open(NULL), *s = open_scope_of_kind(_i);
    for (int f = 0; f < 2; f++) {
        values want = read_values(cpu, nde_random_normal(cpu, SEED, 0, 1, floats[f], NDE_SHAPE(999)));
        nde_array *longer =
            nde_reshape(s, nde_random_normal(s, SEED, 0, 1, floats[f], NDE_SHAPE(3001, 3)), NDE_SHAPE(-1));
        expect_values(s, nde_slice(s, longer, 0, 0, 999, 1), &want, EXACTLY, "%s", engine_kind_name(_i));
        nde_array *other = nde_random_normal(s, SEED + 1, 0, 1, floats[f], NDE_SHAPE(999));
        expect_scalar(s, nde_any(s, nde_equal(s, other, to_array(s, &want)), NDE_ALL_AXES, false), NDE_BOOL, 0);
        free_values(&want);
    }
    close_scope(cpu);
    close_scope(s);
}
END_TEST

START_TEST(a_permutation_orders_the_positions_by_their_bits)
{
    nde_scope *s = open_scope_of_kind(_i);
    values keys = fractions(), got = read_values(s, nde_random_permutation(s, SEED, DRAWS));
    ck_assert(got.dtype == NDE_INT64 && got.size == DRAWS);
    for (int i = 0; i < DRAWS; i++)
        keys.at[i] -= keys.at[i] >= 0.5L; /* as signed integers */
    /* Strictly rising keys leave no room for a repeat. */
    for (int i = 0; i < DRAWS; i++)
        if (got.at[i] < 0 || got.at[i] >= DRAWS || (i > 0 && keys.at[(int)got.at[i - 1]] >= keys.at[(int)got.at[i]]))
            ck_abort_msg("[%d] is %Lg", i, got.at[i]);
    free_values(&keys);
    free_values(&got);
    close_scope(s);
}
END_TEST

START_TEST(integers_through_a_bound_include_it)
{
    enum { N = 200 };
    nde_scope *s = open_scope(NULL);
    nde_array *top =
        nde_random_integers_through(s, 1, (int64_t)(UINT64_MAX - 1), (int64_t)UINT64_MAX, NDE_UINT64, NDE_SHAPE(N));
    uint64_t drawn[N], n_highest = 0;
    ck_assert_int_eq(nde_read(s, top, drawn, N, NDE_UINT64), NDE_OK);
    for (int i = 0; i < N; i++) {
        ck_assert(drawn[i] >= UINT64_MAX - 1);
        n_highest += drawn[i] == UINT64_MAX;
    }
    ck_assert(n_highest > N / 4 && n_highest < 3 * N / 4);
    expect_refusal(s, nde_random_integers_through(s, 1, 0, 256, NDE_UINT8, NDE_SHAPE(N)), NDE_ERROR_DTYPE, "256");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, integers_through_a_bound_include_it);
    tcase_add_loop_test(tc, the_reference_gives_the_known_answers, 0, COUNT(known_answers));
    tcase_add_loop_test(tc, uniform_floats_are_the_leading_bits, 0, engine_kinds());
    tcase_add_loop_test(tc, integers_are_the_bits_scaled_to_the_range, 0, COUNT(ranges));
    tcase_add_loop_test(tc, uniform_stays_in_its_range_and_fills_it, 0, COUNT(floats));
    tcase_add_loop_test(tc, normal_follows_its_distribution, 0, COUNT(floats));
    tcase_add_loop_test(tc, normal_depends_on_the_seed_and_the_position_alone, 0, engine_kinds());
    tcase_add_loop_test(tc, a_permutation_orders_the_positions_by_their_bits, 0, engine_kinds());
}
