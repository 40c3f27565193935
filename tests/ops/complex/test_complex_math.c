/* Complex functions against the C library's long double ones, which have the special cases of the array API. */
#include "ops/complex/literals.h"
#include "support/engines.h"
#include "support/harness.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef long double complex wide;

static wide expm1_of(wide z)
{
    const long double sine = sinl(cimagl(z) / 2);
    return CMPLXL(fabsl(creall(z)) < 1 ? expm1l(creall(z)) * cosl(cimagl(z)) - 2 * sine * sine : creall(cexpl(z)) - 1,
                  cimagl(cexpl(z)));
}

static wide log1p_of(wide z)
{
    const long double x = creall(z), y = cimagl(z);
    const wide plain = clogl(CMPLXL(1 + x, y));
    return cabsl(z) < 0.25L ? CMPLXL(log1pl(2 * x + x * x + y * y) / 2, cimagl(plain)) : plain;
}

static wide log2_of(wide z)
{
    return CMPLXL(creall(clogl(z)) / logl(2), cimagl(clogl(z)) / logl(2));
}

static wide log10_of(wide z)
{
    return CMPLXL(creall(clogl(z)) / logl(10), cimagl(clogl(z)) / logl(10));
}

/* The standard makes the imaginary part +0 at +infinity + yi for y > 0, where C has the sign of sin(2y). */
static wide tanh_of(wide z)
{
    return isinf(creall(z)) ? CMPLXL(copysignl(1, creall(z)), copysignl(0, cimagl(z))) : ctanhl(z);
}

static wide tan_of(wide z)
{
    const wide turned = tanh_of(CMPLXL(cimagl(z), creall(z)));
    return CMPLXL(cimagl(turned), creall(turned));
}

static wide sign_of(wide z)
{
    return z == 0 ? 0 : z / cabsl(z);
}

static wide abs_of(wide z)
{
    return cabsl(z);
}

static wide reciprocal_of(wide z)
{
    return 1 / z;
}

enum {
    CANCELS = 1,     /* a part is accurate only beside the whole number */
    FINITE_ONLY = 2, /* the standard leaves infinities and the signs of zeros open */
    PERIODIC = 4,    /* it leaves signs open where an angle is infinite */
};

static const struct function {
    const char *name;
    wide (*reference)(wide);
    int traits;
} functions[] = {
    {"sqrt", csqrtl, 0},
    {"exp", cexpl, PERIODIC},
    {"expm1", expm1_of, CANCELS | PERIODIC},
    {"log", clogl, CANCELS},
    {"log1p", log1p_of, CANCELS},
    {"log2", log2_of, CANCELS},
    {"log10", log10_of, CANCELS},
    {"sin", csinl, PERIODIC},
    {"cos", ccosl, PERIODIC},
    {"tan", tan_of, PERIODIC},
    {"sinh", csinhl, PERIODIC},
    {"cosh", ccoshl, PERIODIC},
    {"tanh", tanh_of, PERIODIC},
    {"asin", casinl, 0},
    {"acos", cacosl, 0},
    {"atan", catanl, 0},
    {"asinh", casinhl, 0},
    {"acosh", cacoshl, 0},
    {"atanh", catanhl, 0},
    {"abs", abs_of, 0},
    {"sign", sign_of, FINITE_ONLY},
    {"reciprocal", reciprocal_of, CANCELS | FINITE_ONLY},
};

typedef struct format {
    nde_dtype dtype;
    double epsilon, least, smallest_normal, max;
} format;

static const format formats[] = {{NDE_COMPLEX64, FLT_EPSILON, FLT_TRUE_MIN, FLT_MIN, FLT_MAX},
                                 {NDE_COMPLEX128, DBL_EPSILON, DBL_TRUE_MIN, DBL_MIN, DBL_MAX}};

static double rounded(long double x, const format *f)
{
    return f->dtype == NDE_COMPLEX64 ? (float)x : (double)x;
}

enum { N_SIZES = 24, N_EDGES = 2 * N_SIZES, N_GRID = N_EDGES * N_EDGES, N_POINTS = N_GRID + 2000, MOST_ULPS = 8 };

static double random_part(unsigned *seed, const format *f, bool is_wild)
{
    const double unit = 2.0 * rand_r(seed) / RAND_MAX - 1;
    return is_wild ? unit * pow(f->max, 2.0 * rand_r(seed) / RAND_MAX - 1) : 3 * unit;
}

/* Every pair of sizes at which a formula changes or could overflow, and then random numbers. */
static void make_points(double complex *points, const format *f, unsigned seed)
{
    const double top = log(f->max), root = sqrt(f->max);
    const double sizes[N_SIZES] = {0,
                                   f->least,
                                   1000 * f->least,
                                   f->smallest_normal,
                                   1 / root,
                                   f->epsilon,
                                   1e-3,
                                   0.49,
                                   0.6,
                                   0.8,
                                   1 - f->epsilon,
                                   1,
                                   1 + f->epsilon,
                                   M_PI_2,
                                   12,
                                   23,
                                   top / 2,
                                   top + 0.3,
                                   1.5 * top,
                                   4 / f->epsilon,
                                   2 * root,
                                   f->max,
                                   INFINITY,
                                   NAN};
    for (int i = 0; i < N_POINTS; i++) {
        const int row = i / N_EDGES, col = i % N_EDGES;
        const double re = i < N_GRID ? sizes[row / 2] * (row % 2 ? -1 : 1) : random_part(&seed, f, i % 4 == 0);
        const double im = i < N_GRID ? sizes[col / 2] * (col % 2 ? -1 : 1) : random_part(&seed, f, i % 3 == 0);
        points[i] = CMPLX(rounded(re, f), rounded(im, f));
    }
}

static nde_array *array_of_points(nde_scope *s, const double complex *points, const format *f)
{
    return nde_astype(s, NDE_FROM_HOST(s, points, N_POINTS, NDE_SHAPE(N_POINTS)), f->dtype);
}

static bool is_finite(wide z)
{
    return isfinite(creall(z)) && isfinite(cimagl(z));
}

static bool part_agrees(double got, long double want, long double size, const format *f, bool checks_sign)
{
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (checks_sign && !signbit(got) != !signbit(want))
        return false;
    if (isinf(rounded(want, f)) && isinf(got))
        return !isfinite(want) || !signbit(got) == !signbit(want);
    return isfinite(want) && fabsl(got - want) <= MOST_ULPS * (size * f->epsilon + f->least);
}

static bool agrees(double complex got, wide want, const format *f, bool cancels, bool checks_signs)
{
    const long double whole = cancels && is_finite(want) ? cabsl(want) : 0;
    return part_agrees(creal(got), creall(want), fmaxl(whole, fabsl(creall(want))), f, checks_signs && !cancels) &&
           part_agrees(cimag(got), cimagl(want), fmaxl(whole, fabsl(cimagl(want))), f, checks_signs);
}

START_TEST(agrees_with_the_c_library)
{
    const struct function *function = &functions[_i / 2];
    const format *f = &formats[_i % 2];
    static double complex points[N_POINTS], got[N_POINTS];
    make_points(points, f, 1);
    nde_scope *s = open_scope(NULL);
    nde_array *z = array_of_points(s, points, f), *result;

    nde_invoke(s, function->name, &z, 1, NULL, 0, &result, 1);
    NDE_READ(s, nde_astype(s, result, NDE_COMPLEX128), got, N_POINTS);

    close_scope(s);
    for (int i = 0; i < N_POINTS; i++) {
        const wide x = points[i], want = function->reference(x);
        if ((function->traits & FINITE_ONLY) && (!is_finite(x) || !is_finite(want)))
            continue;
        const bool checks_signs = !(function->traits & FINITE_ONLY) && !isnan(creall(x)) && !isnan(cimagl(x)) &&
                                  (is_finite(x) || !(function->traits & PERIODIC));
        if (!agrees(got[i], want, f, function->traits & CANCELS, checks_signs))
            ck_abort_msg("%s(%.17Lg, %.17Lg) is (%.17g, %.17g), not (%.17Lg, %.17Lg)", function->name, creall(x),
                         cimagl(x), creal(got[i]), cimag(got[i]), creall(want), cimagl(want));
    }
}
END_TEST

START_TEST(divides_without_needless_overflow)
{
    const format *f = &formats[_i];
    static double complex a[N_POINTS], b[N_POINTS], got[N_POINTS];
    make_points(a, f, 2);
    nde_scope *s = open_scope(NULL);
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < N_POINTS; i++)
            b[i] = a[(i * (round ? 7 : 1) + 389 * round) % N_POINTS];
        nde_array *quotients = nde_divide(s, array_of_points(s, a, f), array_of_points(s, b, f));
        NDE_READ(s, nde_astype(s, quotients, NDE_COMPLEX128), got, N_POINTS);
        for (int i = 0; i < N_POINTS; i++) {
            const wide want = (wide)a[i] / b[i];
            if (is_finite(a[i]) && is_finite(b[i]) && cabsl(want) < f->max / 2 && !agrees(got[i], want, f, true, false))
                ck_abort_msg("(%g, %g) / (%g, %g) is (%.17g, %.17g), not (%.17Lg, %.17Lg)", creal(a[i]), cimag(a[i]),
                             creal(b[i]), cimag(b[i]), creal(got[i]), cimag(got[i]), creall(want), cimagl(want));
        }
    }
    close_scope(s);
}
END_TEST

/* Each function takes a deferred input of a different length, and so meets the limit on a program's steps. */
static void run_chains(nde_scope *s, const struct function *function, float complex *results, int count)
{
    nde_array *z = nde_make_complex(s, nde_linspace(s, -1, 1, count, true, NDE_FLOAT32), nde_float(s, 0.25));
    nde_array *sum = nde_int(s, 0), *stored = z;
    nde_wait(s, stored);
    for (int length = 0; length < 6; length++) {
        nde_array *result;
        z = stored;
        for (int i = 0; i < length; i++)
            z = nde_multiply(s, z, nde_complex(s, 0.9, 0.1 * i));
        nde_invoke(s, function->name, &z, 1, NULL, 0, &result, 1);
        sum = nde_add(s, sum, nde_where(s, z, nde_divide(s, result, z), result));
    }
    NDE_READ(s, sum, results, count);
    close_scope(s);
}

START_TEST(fusing_changes_no_bit)
{
    enum { SIZE = DEFAULT_GRAIN + 5 };
    static float complex fused[SIZE], one_by_one[SIZE];
    if (test_device() != NDE_CPU && _i > 0)
        return;

    run_chains(open_scope(NULL), &functions[_i], fused, SIZE);
    run_chains(open_scope_in_mode(0), &functions[_i], one_by_one, SIZE);

    ck_assert_mem_eq(fused, one_by_one, sizeof fused);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, agrees_with_the_c_library, 0, 2 * COUNT(functions));
    tcase_add_loop_test(tc, divides_without_needless_overflow, 0, COUNT(formats));
    tcase_add_loop_test(tc, fusing_changes_no_bit, 0, COUNT(functions));
}
