/* The bits that a GPU must not change: a NaN's sign, and random numbers. */
#include "cuda/support/twins.h"

#include <math.h>
#include <string.h>

static const struct {
    nde_dtype dtype;
    uint64_t nan, one;
} floats[] = {{NDE_FLOAT16, 0x7e01, 0x3c00},
              {NDE_BFLOAT16, 0x7fc1, 0x3f80},
              {NDE_FLOAT32, 0x7fc00001, 0x3f800000},
              {NDE_FLOAT64, 0x7ff8000000000001, 0x3ff0000000000000}};

/* Those bits, and then the same with the sign set. */
static nde_array *both_signs(nde_scope *s, nde_dtype dtype, uint64_t bits)
{
    const size_t size = (size_t)nde_itemsize(dtype);
    unsigned char bytes[2 * sizeof bits];
    memcpy(bytes, &bits, size);
    memcpy(bytes + size, &bits, size);
    bytes[2 * size - 1] |= 0x80;
    return nde_from_host(s, bytes, 2, dtype, NDE_SHAPE(2));
}

static void expect_signs(nde_scope *s, const char *name, nde_array *a, nde_dtype dtype, bool first, bool second)
{
    const size_t size = (size_t)nde_itemsize(dtype);
    unsigned char bytes[2 * sizeof(uint64_t)];
    ck_assert_msg(nde_read(s, a, bytes, 2, dtype) == NDE_OK, "%s", nde_scope_message(s));
    ck_assert_msg(bytes[size - 1] >> 7 == first && bytes[2 * size - 1] >> 7 == second, "%s of %s", name,
                  nde_dtype_name(dtype));
}

START_TEST(a_nan_has_the_sign_that_it_is_given)
{
    const nde_dtype dtype = floats[_i].dtype, other = floats[(_i + 1) % COUNT(floats)].dtype;
    nde_scope *s = open_scope(NULL);
    nde_array *nans = both_signs(s, dtype, floats[_i].nan), *ones = both_signs(s, dtype, floats[_i].one);
    nde_array *negated = nde_negative(s, nans);

    expect_vector(s, nde_signbit(s, nans), NDE_BOOL, 0, 1);
    expect_vector(s, negated, dtype, NAN, NAN);
    expect_signs(s, "negative", negated, dtype, true, false);
    expect_signs(s, "abs", nde_abs(s, nans), dtype, false, false);
    expect_vector(s, nde_copysign(s, ones, negated), dtype, -1, 1);
    expect_signs(s, "copysign", nde_copysign(s, negated, ones), dtype, false, true);
    expect_signs(s, "a cast", nde_astype(s, nans, other), other, false, true);
    close_scope(s);
}
END_TEST

static nde_array *draw(nde_scope *s, int kind)
{
    enum { SEED = 7, DRAWS = 1001 };
    switch (kind) {
    case 0:
        return nde_random_uniform(s, SEED, -0.3, 7.1, NDE_FLOAT32, NDE_SHAPE(DRAWS));
    case 1:
        return nde_random_normal(s, SEED, 0.3, 1.7, NDE_FLOAT32, NDE_SHAPE(DRAWS));
    case 2:
        return nde_random_normal(s, SEED, 0.3, 1.7, NDE_FLOAT64, NDE_SHAPE(DRAWS));
    case 3:
        return nde_random_integers(s, SEED, -5, 1LL << 40, NDE_INT64, NDE_SHAPE(DRAWS));
    default:
        return nde_random_permutation(s, SEED, DRAWS);
    }
}

START_TEST(random_numbers_are_the_cpus)
{
    twins t = open_twins();
    for (int side = 0; side < 2; side++)
        t.results[side] = draw(t.scopes[side], _i);
    expect_twins_to_agree(&t, _i);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_nan_has_the_sign_that_it_is_given, 0, COUNT(floats));
    tcase_add_loop_test(tc, random_numbers_are_the_cpus, 0, 5);
}
