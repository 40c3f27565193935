/* What only a GPU has: its listing, staged copies, deep kernels, TF32 and a context that must survive. */
#include "cuda/jit/key.h"
#include "cuda/runtime/cuda.h"
#include "cuda/support/child.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

START_TEST(devices_are_listed_with_name_and_memory)
{
    nde_scope *s = nde_scope_open(NULL);
    int32_t count = nde_device_count(s, NDE_CUDA);
    ck_assert_int_ge(count, 1);
    for (int32_t id = 0; id < count; id++) {
        nde_device_info info = {.size = sizeof info};
        ck_assert_msg(nde_get_device_info(s, NDE_CUDA, id, &info) == NDE_OK, "%s", nde_scope_message(s));
        ck_assert_uint_gt(strlen(info.name), 0);
        ck_assert_int_ge(info.memory_bytes, 1 << 30);
        ck_assert_int_ge(info.compute_capability, 70);
        ck_assert_int_ge(info.driver_version, 12000);
    }
    char complaint[64];
    snprintf(complaint, sizeof complaint, "there is no CUDA device %d; the driver finds %d", count, count);
    nde_get_device_info(s, NDE_CUDA, count, &(nde_device_info){.size = sizeof(nde_device_info)});
    expect_error(s, NDE_ERROR_DEVICE, complaint);
    nde_scope_set_device(s, NDE_CUDA, count);
    expect_error(s, NDE_ERROR_DEVICE, complaint);
    close_scope(s);
}
END_TEST

START_TEST(nothing_moves_between_the_host_and_a_gpu_unasked)
{
    nde_scope *s = open_scope(NULL);
    nde_array *here = ramp(s, 0, 1, SMALL), *there = cpu_ramp(s, 1, 1, SMALL);
    expect_refusal(s, nde_add(s, here, there), NDE_ERROR_DEVICE, "cuda:0 and cpu");
    nde_assign(s, here, there);
    expect_error(s, NDE_ERROR_DEVICE, "cuda:0");
    expect_ramp(s, here, 0, 1);
    close_scope(s);
}
END_TEST

/* The last has more pieces than there will ever be blocks. */
static const int64_t copied_bytes[] = {NDE_SMALL_STAGING, NDE_SMALL_STAGING + 4, NDE_LARGE_STAGING,
                                       NDE_LARGE_STAGING + 4, 11 * NDE_LARGE_STAGING + 2 * NDE_SMALL_STAGING};

START_TEST(copies_span_staging_blocks)
{
    const int64_t count = copied_bytes[_i] / (int64_t)sizeof(int32_t);
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 5, 3, count);
    expect_ramp(s, x, 5, 3);
    write_ramp(s, part(s, x, 1, count), 6, 1);
    expect_ramp(s, nde_to_device(s, x, NDE_CPU, 0), 5, 1);
    expect_ramp(s, part(s, nde_to_device(s, cpu_ramp(s, 9, -1, count), NDE_CUDA, 0), 1, count), 8, -1);
    close_scope(s);
}
END_TEST

/* No two of its axes merge, and there are more than a shallow kernel has room for. */
enum { RANK = NDE_SHALLOW_RANK + 6, DEEP_SIZE = 1 << RANK };

static nde_array *with_axes_reversed(nde_scope *s, nde_array *x)
{
    int64_t shape[RANK], axes[RANK];
    for (int axis = 0; axis < RANK; axis++) {
        shape[axis] = 2;
        axes[axis] = RANK - 1 - axis;
    }
    return nde_permute_dims(s, nde_reshape(s, x, shape, RANK), axes, RANK);
}

static nde_array *deep_map(nde_scope *s, nde_array *x)
{
    return plus(s, x, 1);
}

static nde_array *deep_sum(nde_scope *s, nde_array *x)
{
    return nde_sum(s, x, NDE_AXES(1, 4, -2), false);
}

static nde_array *deep_argmax(nde_scope *s, nde_array *x)
{
    return nde_argmax(s, x, NDE_AXES(0, 2, 3, 7), false);
}

static nde_array *deep_take(nde_scope *s, nde_array *x)
{
    return nde_take(s, x, vector_of(s, NDE_INT64, 1, 0, -1), 3);
}

static nde_array *deep_product(nde_scope *s, nde_array *x)
{
    return nde_matmul(s, x, x);
}

static nde_array *deep_scatter(nde_scope *s, nde_array *x)
{
    nde_array *target = nde_copy(s, x);
    nde_put_along_axis(s, target, nde_remainder(s, x, nde_int(s, 2)), x, 3);
    return target;
}

static nde_array *(*const deep_operations[])(nde_scope *, nde_array *) = {deep_map,  deep_sum,     deep_argmax,
                                                                          deep_take, deep_product, deep_scatter};

START_TEST(ranks_above_the_shallow_limit_agree_with_the_cpu)
{
    nde_scope *s = open_scope(NULL), *on_cpu = nde_scope_open(NULL);
    values x = random_whole_values(1, NDE_INT32, -999, 999, NDE_SHAPE(DEEP_SIZE));
    values want = read_values(on_cpu, deep_operations[_i](on_cpu, with_axes_reversed(on_cpu, to_array(on_cpu, &x))));
    expect_values(s, deep_operations[_i](s, with_axes_reversed(s, to_array(s, &x))), &want, EXACTLY, "case %d", _i);
    free_values(&x);
    free_values(&want);
    close_scope(on_cpu);
    close_scope(s);
}
END_TEST

/* An access this far out would be an illegal address, which ends CUDA for the process. */
START_TEST(the_context_survives_a_wild_index)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE);
    nde_wait(s, plus(s, nde_take(s, x, vector_of(s, NDE_INT64, 0, 1LL << 44, -(1LL << 45)), 0), 1));
    expect_error(s, NDE_ERROR_INDEX, "index 17592186044416 is out of range");
    expect_ramp(s, nde_take(s, x, reversed(s, x), 0), LARGE - 1, -1);
    close_scope(s);
}
END_TEST

static const struct {
    bool allowed;
    const char *variable;
    bool rounds;
} tf32_cases[] = {{false, "", false}, {true, "", true}, {false, "on", true}, {true, "off", false}};

/* Large enough that cuBLAS takes to the tensor cores where it may. */
START_TEST(tf32_is_off_unless_asked_for)
{
    enum { SIDE = 256 };
    const double beyond_tf32 = 1 + 0x1p-12;
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.allow_tf32 = tf32_cases[_i].allowed;
    setenv("NDE_TF32", tf32_cases[_i].variable, 1);
    nde_scope *s = open_scope_with(&config);
    unsetenv("NDE_TF32");
    nde_device_info info = {.size = sizeof info};
    nde_get_device_info(s, NDE_CUDA, 0, &info);

    nde_array *product = nde_matmul(s, nde_full(s, nde_float(s, beyond_tf32), NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE)),
                                    nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE)));

    bool rounds = tf32_cases[_i].rounds && info.compute_capability >= 80;
    expect_scalar(s, nde_max(s, product, NDE_ALL_AXES, false), NDE_FLOAT32, rounds ? SIDE : SIDE * beyond_tf32);
    close_scope(s);
}
END_TEST

static nde_scope *inherited_scope;
static nde_array *inherited_array;

static bool blames_the_fork(nde_scope *s)
{
    fprintf(stderr, "[%s]", nde_scope_message(s));
    return nde_scope_status(s) == NDE_ERROR_DEVICE && strstr(nde_scope_message(s), "forked");
}

static bool old_and_new_engines_refuse(void)
{
    nde_scope *s = nde_scope_open(NULL);
    bool has_none = nde_device_count(s, NDE_CUDA) == 0;
    nde_get_device_info(s, NDE_CUDA, 0, &(nde_device_info){.size = sizeof(nde_device_info)});
    is_ramp(inherited_scope, plus(inherited_scope, inherited_array, 1), 1, 1);
    return has_none && blames_the_fork(s) && blames_the_fork(inherited_scope);
}

/* The engine is synchronous, since a child has none of its parent's workers. */
START_TEST(a_forked_child_gets_an_error)
{
    nde_scope *s = inherited_scope = open_scope_in_mode(0);
    inherited_array = ramp(s, 0, 1, SMALL);
    expect_ramp(s, plus(s, inherited_array, 1), 1, 1);

    child_outcome child = run_in_child(old_and_new_engines_refuse);

    ck_assert_msg(child.succeeded, "signal %d: %s", child.signal, child.errors);
    expect_ramp(s, plus(s, inherited_array, 2), 2, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    /* First, while no other test's thread can hold a lock across the fork. */
    tcase_add_test(tc, a_forked_child_gets_an_error);
    tcase_add_test(tc, devices_are_listed_with_name_and_memory);
    tcase_add_test(tc, nothing_moves_between_the_host_and_a_gpu_unasked);
    tcase_add_loop_test(tc, copies_span_staging_blocks, 0, COUNT(copied_bytes));
    tcase_add_loop_test(tc, ranks_above_the_shallow_limit_agree_with_the_cpu, 0, COUNT(deep_operations));
    tcase_add_test(tc, the_context_survives_a_wild_index);
    tcase_add_loop_test(tc, tf32_is_off_unless_asked_for, 0, COUNT(tf32_cases));
}
