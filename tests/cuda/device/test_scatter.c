/* Scatters against the CPU's, with runs of one index that end on each side of the kernels' boundaries. */
#include "backend/primitives/index.h"
#include "cuda/jit/geometry.h"
#include "cuda/support/twins.h"

enum { LONG = NDE_LONG_RUN };

/* The values have a shape of three axes. On `varies`, a bit for each, the indices differ too. */
static const struct scatter_case {
    int64_t shape[3], extent;
    int32_t along, varies;
    nde_dtype dtype;
    nde_combination combination;
} scatters[] = {
    {{1, 1, 1}, 1, 1, 7, NDE_FLOAT32, NDE_ADD_TO},        {{1, 6 * LONG, 1}, 3, 1, 7, NDE_FLOAT32, NDE_ADD_TO},
    {{1, 3 * LONG, 1}, 1, 1, 7, NDE_FLOAT32, NDE_ADD_TO}, {{1, LONG + 1, 3}, 1, 1, 2, NDE_FLOAT64, NDE_ADD_TO},
    {{2, 4 * LONG, 1}, 2, 1, 3, NDE_INT8, NDE_ADD_TO},    {{3, 50, 70}, 20, 1, 2, NDE_FLOAT32, NDE_ADD_TO},
    {{40, 3, 5}, 9, 0, 7, NDE_FLOAT32, NDE_ADD_TO},       {{3, 5, 40}, 9, 2, 5, NDE_FLOAT32, NDE_KEEP_LARGER},
    {{3, 5, 40}, 9, 2, 2, NDE_FLOAT32, NDE_ADD_TO},       {{1, 3 * LONG, 2}, 700, 1, 2, NDE_FLOAT16, NDE_REPLACE},
    {{4, 30, 5}, 11, 1, 6, NDE_INT64, NDE_REPLACE},       {{2, 600, 3}, 5, 1, 3, NDE_INT64, NDE_ADD_TO},
    {{300, 2, 1}, 200, 0, 1, NDE_INT32, NDE_KEEP_LARGER}, {{1, 300, 1}, 200, 1, 2, NDE_BOOL, NDE_KEEP_LARGER},
};

typedef struct inputs {
    values target, scattered, indices;
} inputs;

/* The floats have fractions, so that any other order of adding would show. */
static inputs make_inputs(const struct scatter_case *c)
{
    int64_t target_shape[3], index_shape[3];
    for (int axis = 0; axis < 3; axis++) {
        target_shape[axis] = axis == c->along ? c->extent : c->shape[axis];
        index_shape[axis] = c->varies >> axis & 1 ? c->shape[axis] : 1;
    }
    return (inputs){random_values(1, c->dtype, -99, 99, target_shape, 3),
                    random_values(2, c->dtype, -99, 99, c->shape, 3),
                    random_whole_values(3, NDE_INT64, -c->extent, c->extent - 1, index_shape, 3)};
}

static void free_inputs(inputs *in)
{
    free_values(&in->target);
    free_values(&in->scattered);
    free_values(&in->indices);
}

/* The indices are seen backwards, so the first in memory is the last in order. */
static nde_array *scatter(nde_scope *s, const struct scatter_case *c, const inputs *in)
{
    nde_array *target = to_array(s, &in->target), *scattered = to_array(s, &in->scattered);
    nde_array *indices = nde_slice(s, to_array(s, &in->indices), c->along, NDE_NONE, NDE_NONE, -1);
    ck_assert_msg(indices, "%s", nde_scope_message(s));
    nde_job job;
    nde_job_begin(&job, s, "scatter", target->storage->device, &nde_scatter_primitive, c->shape, 3);
    nde_job_set_target(&job, target);
    job.keeps_contents = true;
    job.clears_mark = false;
    job.call.out.strides[c->along] = 0;
    add_whole_operand(&job, scattered);
    add_whole_operand(&job, indices);
    NDE_SET_PARAMETERS(&job.call, nde_indexing, .extent = c->extent, .stride = target->strides[c->along],
                       .along = c->along, .axis = c->along, .combination = c->combination, .shows_sign = true);
    nde_job_submit(&job);
    return target;
}

START_TEST(scatters_agree)
{
    twins t = open_twins();
    inputs in = make_inputs(&scatters[_i]);
    for (int side = 0; side < 2; side++)
        t.results[side] = scatter(t.scopes[side], &scatters[_i], &in);
    expect_twins_to_agree(&t, _i);
    free_inputs(&in);
}
END_TEST

static const int spoiled[] = {1, 9, 11, 13};

START_TEST(a_bad_index_stops_every_write)
{
    const struct scatter_case *c = &scatters[spoiled[_i]];
    nde_scope *s = open_scope(NULL);
    inputs in = make_inputs(c);
    in.indices.at[5] = -(1LL << 44);
    in.indices.at[in.indices.size - 1] = c->extent;

    nde_array *target = scatter(s, c, &in);
    nde_wait(s, target);

    expect_error(s, NDE_ERROR_INDEX, "index -17592186044416 is out of range");
    nde_clear_failure(s, target);
    expect_values(s, target, &in.target, EXACTLY, "case %d", _i);
    free_inputs(&in);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, scatters_agree, 0, COUNT(scatters));
    tcase_add_loop_test(tc, a_bad_index_stops_every_write, 0, COUNT(spoiled));
}
