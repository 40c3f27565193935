/* The CPU's kernels for recurrence and resampling beside the formulas, which float64 takes. */
#include "cpu/kernels.h"

#include <math.h>

static int64_t between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

static nde_array *random_array(nde_scope *s, uint64_t *state, double scale, const int64_t *shape, int32_t ndim)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < ndim; axis++)
        size *= shape[axis];
    float *items = new_items(size, sizeof(float));
    for (int64_t i = 0; i < size; i++)
        items[i] = (float)(next_real(state) * scale);
    nde_array *x = nde_from_host(s, items, size, NDE_FLOAT32, shape, ndim);
    free(items);
    return x;
}

static void expect_near(nde_scope *s, nde_array *got, nde_array *formula, int round)
{
    double *ours = read_items(s, nde_astype(s, got, NDE_FLOAT64)), *want = read_items(s, formula);
    ck_assert_int_eq(nde_size(got), nde_size(formula));
    for (int64_t i = 0, size = nde_size(formula); i < size; i++)
        if (!(ours[i] == want[i] || fabs(ours[i] - want[i]) < 4e-6 || (isnan(ours[i]) && isnan(want[i]))))
            ck_abort_msg("round %d: [%d] is %.9g, not %.9g", round, (int)i, ours[i], want[i]);
    free(ours);
    free(want);
}

START_TEST(recurrence_gives_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = 17;
    for (int round = 0; s && round < 60; round++) {
        const bool is_lstm = round % 2;
        const int64_t steps = between(&state, 1, 6),
                      batch = round % 10 < 2 ? 1 : between(&state, 1, round % 10 < 8 ? 9 : 30);
        const int64_t size = round % 10 < 3 ? 16 * between(&state, 1, 5) : between(&state, 1, 70);
        const int64_t gates = (3 + is_lstm) * size;
        nde_array *x = random_array(s, &state, 2, NDE_SHAPE(steps, batch, 3));
        const nde_recurrent_layer layer = {
            random_array(s, &state, 1, NDE_SHAPE(gates, 3)), random_array(s, &state, 0.3, NDE_SHAPE(gates, size)),
            round % 5 ? random_array(s, &state, 1, &gates, 1) : NULL,
            round % 7 ? random_array(s, &state, 1, &gates, 1) : NULL, round % 3 ? NDE_FORWARD : NDE_REVERSE};
        nde_array *lengths =
            round % 4 < 2 ? nde_astype(s, random_array(s, &state, (double)steps + 2, &batch, 1), NDE_INT32) : NULL;
        nde_recurrent_state ours = {random_array(s, &state, 1, NDE_SHAPE(batch, size)),
                                    round % 11 ? random_array(s, &state, 1, NDE_SHAPE(batch, size)) : NULL};
        nde_recurrent_state wide = ours;
        expect_near(s, (is_lstm ? nde_lstm : nde_gru)(s, x, &layer, lengths, &ours),
                    (is_lstm ? nde_lstm : nde_gru)(s, nde_astype(s, x, NDE_FLOAT64), &layer, lengths, &wide), round);
        expect_near(s, ours.hidden, wide.hidden, round);
        if (is_lstm)
            expect_near(s, ours.cell, wide.cell, round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

START_TEST(resampling_gives_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = 18;
    for (int round = 0; s && round < 120; round++) {
        const int64_t shape[] = {1, between(&state, 1, 3), between(&state, 1, 40), between(&state, 1, 40)};
        const int64_t sizes[] = {round % 7 ? between(&state, 1, 30) : shape[2], between(&state, 1, 60)};
        nde_array *x = random_array(s, &state, 1, shape, 4);
        if (round % 5 == 0)
            nde_put(s, nde_reshape(s, x, NDE_SHAPE(-1)), nde_int(s, between(&state, 0, nde_size(x) - 1)),
                    nde_float(s, NAN), 0);
        nde_array *wide = nde_astype(s, x, NDE_FLOAT64);
        nde_resize_options options = NDE_RESIZE_OPTIONS_INIT;
        options.mode = round % 3;
        options.coordinates = (nde_coordinates)between(&state, 0, NDE_COORDINATES_HALF_PIXEL_SYMMETRIC);
        options.antialias = options.mode != NDE_RESIZE_NEAREST && between(&state, 0, 1);
        expect_near(s, nde_resize(s, x, NDE_AXES(2, 3), sizes, 2, NULL, 0, &options),
                    nde_resize(s, wide, NDE_AXES(2, 3), sizes, 2, NULL, 0, &options), round);
        expect_near(s, nde_adaptive_avg_pool(s, x, sizes, 2), nde_adaptive_avg_pool(s, wide, sizes, 2), round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, recurrence_gives_what_the_formula_does, 0, N_SETUPS);
    tcase_add_loop_test(tc, resampling_gives_what_the_formula_does, 0, N_SETUPS);
}
