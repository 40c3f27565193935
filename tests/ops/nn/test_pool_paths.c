/* The CPU's pooling kernel beside the formula, which float64 takes. */
#include "cpu/kernels.h"

#include <math.h>

static int64_t between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

/* Small whole numbers, so that there are ties and sums are exact, and sometimes a few that are not finite. */
static nde_array *random_image(nde_scope *s, uint64_t *state, const int64_t *shape, int32_t ndim)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < ndim; axis++)
        size *= shape[axis];
    float *items = new_items(size, sizeof(float));
    for (int64_t i = 0; i < size; i++)
        items[i] = (float)between(state, -40, 9);
    for (int64_t i = between(state, -3, 3); i > 0; i--)
        items[between(state, 0, size - 1)] = (float[]){NAN, INFINITY, -INFINITY}[i - 1];
    nde_array *x = nde_from_host(s, items, size, NDE_FLOAT32, shape, ndim);
    free(items);
    return x;
}

static void expect_formula(nde_scope *s, const char *name, nde_array *x, const nde_attribute *attributes, int32_t count,
                           int round)
{
    nde_array *wide = nde_astype(s, x, NDE_FLOAT64), *got = NULL, *formula = NULL;
    nde_invoke(s, name, &x, 1, attributes, count, &got, 1);
    nde_invoke(s, name, &wide, 1, attributes, count, &formula, 1);
    double *ours = read_items(s, nde_astype(s, got, NDE_FLOAT64));
    double *want = read_items(s, nde_astype(s, formula, NDE_FLOAT64));
    for (int64_t i = 0, size = nde_size(formula); i < size; i++)
        if (!(ours[i] == want[i] || fabs(ours[i] - want[i]) < 4e-6 || (isnan(ours[i]) && isnan(want[i]))))
            ck_abort_msg("%s, round %d: [%d] is %.9g, not %.9g", name, round, (int)i, ours[i], want[i]);
    free(ours);
    free(want);
}

static nde_attribute listed(const char *name, const int64_t *items, int32_t count)
{
    return (nde_attribute){name, NDE_ATTRIBUTE_INTS, .integers = items, .count = count};
}

START_TEST(the_kernel_gives_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = 16;
    for (int round = 0; s && round < 150; round++) {
        const int32_t n = (int32_t)between(&state, 1, 3);
        const bool is_global = round % 5 == 0;
        int64_t shape[5] = {between(&state, 1, 2), between(&state, 1, 3)}, kernel[3], stride[3], dilation[3], pads[6];
        for (int64_t i = 0; i < n; i++) {
            kernel[i] = between(&state, 1, is_global ? 40 / (n * n) + 2 : 4);
            stride[i] = between(&state, 1, 3);
            dilation[i] = is_global || between(&state, 0, 2) ? 1 : 2;
            pads[2 * i] = is_global ? 0 : between(&state, 0, kernel[i] - 1);
            pads[2 * i + 1] = is_global ? 0 : between(&state, 0, kernel[i] - 1);
            shape[2 + i] = kernel[i] * dilation[i] + (is_global ? 0 : between(&state, 0, i == n - 1 ? 36 : 24 / n));
        }
        nde_array *x = random_image(s, &state, shape, 2 + n);
        nde_attribute attributes[] = {listed("kernel", kernel, n),
                                      listed("stride", stride, n),
                                      listed("padding", pads, 2 * n),
                                      {"ceil_mode", NDE_ATTRIBUTE_BOOL, .integer = between(&state, 0, 1)},
                                      listed("dilation", dilation, n)};
        expect_formula(s, "max_pool", x, attributes, COUNT(attributes), round);
        expect_formula(s, "max_pool_indices", x, attributes, COUNT(attributes), round);
        attributes[4] = (nde_attribute){"count_include_pad", NDE_ATTRIBUTE_BOOL, .integer = between(&state, 0, 1)};
        expect_formula(s, "avg_pool", x, attributes, COUNT(attributes), round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, the_kernel_gives_what_the_formula_does, 0, N_SETUPS);
}
