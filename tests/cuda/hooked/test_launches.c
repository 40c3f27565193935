/* What the back end asks of the driver: how many launches, compilations and waits, and what may overlap. */
#include "cuda/support/hooks.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/values.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* Enough elements for the back end to give the work a stream of its own. */
enum { LONG = 1 << 18 };

/* 6 x + 5, in six steps. */
static nde_array *chain(nde_scope *s, nde_array *x)
{
    return nde_abs(s, nde_negative(s, nde_add(s, scaled(s, plus(s, x, 1), 5), nde_maximum(s, x, nde_int(s, 0)))));
}

static int64_t launches_for(nde_scope *s, nde_array *result, int64_t *so_far)
{
    ck_assert_msg(nde_wait(s, result) == NDE_OK, "%s", nde_scope_message(s));
    int64_t before = *so_far;
    *so_far = HOOK(calls)("cuLaunchKernel");
    return *so_far - before;
}

START_TEST(a_fused_chain_is_one_launch)
{
    nde_scope *s = open_scope(NULL);
    nde_array *y = chain(s, ramp(s, 0, 1, LARGE));
    expect_ramp(s, y, 5, 6);
    ck_assert_int_eq(HOOK(calls)("cuLaunchKernel"), 1);
    close_scope(s);
}
END_TEST

START_TEST(only_zeros_with_gaps_need_a_kernel)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_INT16, 1, 2, 3, 4, 5, 6);
    nde_assign(s, part(s, x, 1, 3), nde_int(s, 0));
    expect_vector(s, x, NDE_INT16, 1, 0, 0, 4, 5, 6);
    ck_assert_int_eq(HOOK(calls)("cuLaunchKernel"), 0);
    nde_assign(s, nde_slice(s, x, 0, 3, NDE_NONE, 2), nde_int(s, 0));
    expect_vector(s, x, NDE_INT16, 1, 0, 0, 0, 5, 0);
    close_scope(s);
}
END_TEST

static const struct {
    int64_t rows, launches;
} reduction_cases[] = {{64, 1}, {1, 2}};

START_TEST(a_reduction_absorbs_its_chain)
{
    const int64_t rows = reduction_cases[_i].rows, count = 1 << 16;
    int64_t so_far = 0;
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_reshape(s, ramp(s, 2, 0, count), NDE_SHAPE(rows, -1));
    ck_assert_int_eq(launches_for(s, nde_sum(s, x, NDE_AXES(1), false), &so_far), reduction_cases[_i].launches);

    nde_array *sums = nde_sum(s, chain(s, x), NDE_AXES(1), false);

    ck_assert_int_eq(launches_for(s, sums, &so_far), reduction_cases[_i].launches);
    expect_ramp(s, nde_astype(s, sums, NDE_INT32), (int32_t)(17 * count / rows), 0);
    close_scope(s);
}
END_TEST

static nde_array *normalized(nde_scope *s, int kind, nde_array *x, nde_array *row)
{
    switch (kind) {
    case 0:
        return nde_softmax(s, x, 1);
    case 1:
        return nde_log_softmax(s, x, 0);
    case 2:
        return nde_layer_norm(s, x, row, nde_int(s, 0), 1e-5);
    case 3:
        return nde_var(s, x, NDE_AXES(1), false, 1);
    default:
        return nde_std(s, x, NDE_AXES(0), false, 0);
    }
}

START_TEST(softmax_the_norms_and_variance_are_one_launch)
{
    const nde_dtype dtype = _i % 2 ? NDE_BFLOAT16 : NDE_FLOAT32;
    int64_t so_far = 0;
    nde_scope *s = open_scope(NULL);
    nde_array *x = counting_array(s, dtype, NDE_SHAPE(100, 130)), *row = counting_array(s, dtype, NDE_SHAPE(130));
    ck_assert_int_eq(launches_for(s, normalized(s, _i / 2, nde_multiply(s, x, row), row), &so_far), 1);
    close_scope(s);
}
END_TEST

static void use_every_kernel(nde_scope *s, int64_t rows, int64_t cols, int64_t term, int64_t factor)
{
    nde_array *x = nde_reshape(s, ramp(s, 0, 0, rows * cols), NDE_SHAPE(rows, cols));
    nde_array *y = scaled(s, plus(s, x, term), factor);
    expect_ramp(s, y, (int32_t)(term * factor), 0);
    for (int64_t axis = 0; axis < 2; axis++)
        expect_ramp(s, nde_max(s, y, NDE_AXES(axis), false), (int32_t)(term * factor), 0);
    expect_ramp(s, nde_take(s, y, vector_of(s, NDE_INT64, rows - 1), 0), (int32_t)(term * factor), 0);
    expect_ramp(s, nde_matmul(s, nde_slice(s, x, 0, 0, 1, 1), nde_matrix_transpose(s, y)), 0, 0);
}

START_TEST(new_extents_and_scalars_compile_nothing)
{
    nde_scope *s = open_scope(NULL);
    use_every_kernel(s, 100, 101, 2, 3);
    int64_t compiled = HOOK(calls)("cuModuleLoadData");
    ck_assert_int_gt(compiled, 0);

    use_every_kernel(s, 2, 20011, 7, 7);
    use_every_kernel(s, 9001, 3, 0, 1);
    nde_scope *other_engine = open_scope_with(NULL);
    use_every_kernel(other_engine, 128, 128, -5, 9);

    ck_assert_int_eq(HOOK(calls)("cuModuleLoadData"), compiled);
    close_scope(other_engine);
    close_scope(s);
}
END_TEST

/* While the devices are held, any wait for them would last for ever. */
START_TEST(no_thread_waits_for_the_gpu_between_operators)
{
    enum { ROUNDS = 50 };
    nde_scope *s = open_scope(NULL);
    HOOK(hold)(true);
    nde_array *x = ramp(s, 0, 1, SMALL), *one = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(1, 1));
    for (int i = 0; i < ROUNDS; i++) {
        nde_array *next = plus(s, x, 1);
        nde_drop(s, x);
        x = next;
        one = nde_matmul(s, one, nde_max(s, one, NDE_ALL_AXES, true));
    }
    ck_assert_int_ge(HOOK(calls)("cuLaunchKernel"), 2 * ROUNDS);
    ck_assert_int_eq(HOOK(calls)("cublasGemmEx_64"), ROUNDS);
    ck_assert_int_eq(HOOK(calls)("cuEventSynchronize") + HOOK(calls)("cuStreamSynchronize"), 0);
    HOOK(hold)(false);
    expect_ramp(s, x, ROUNDS, 1);
    close_scope(s);
}
END_TEST

START_TEST(no_launch_waits_to_hear_of_a_gathers_indices)
{
    enum { ROUNDS = 100, LAUNCHES_A_ROUND = 5 };
    nde_scope *s = open_scope(NULL);
    nde_array *table = ramp(s, 1, 1, LARGE), *x = ramp(s, 0, 1, SMALL);
    x = nde_astype(s, x, NDE_INT64), table = nde_astype(s, table, NDE_INT64);
    nde_wait_all(s);
    const int64_t before = HOOK(calls)("cuLaunchKernel");
    HOOK(hold)(true);
    for (int i = 0; i < ROUNDS; i++) {
        x = nde_take(s, table, x, 0);
        nde_assign(s, x, plus(s, x, 1));
        x = nde_concat(s, (nde_array *[]){part(s, x, 0, 1), part(s, x, 1, SMALL)}, 2, 0);
    }
    ck_assert_int_eq(HOOK(calls)("cuLaunchKernel") - before, ROUNDS * LAUNCHES_A_ROUND);
    ck_assert_int_eq(HOOK(calls)("cuMemcpyDtoHAsync_v2"), 0);
    HOOK(hold)(false);
    expect_ramp(s, nde_astype(s, x, NDE_INT32), 2 * ROUNDS, 1);
    close_scope(s);
}
END_TEST

static void make_ready(nde_scope *s, nde_array **arrays, int count)
{
    for (int i = 0; i < count; i++)
        arrays[i] = ramp(s, i, 1, LONG);
    nde_wait_all(s);
}

START_TEST(kernels_overlap_only_if_independent)
{
    const bool independent = _i;
    nde_scope *s = open_scope(NULL);
    nde_array *a[4];
    make_ready(s, a, COUNT(a));

    HOOK(hold)(true);
    nde_assign(s, a[1], plus(s, a[0], 10));
    nde_assign(s, a[3], plus(s, a[independent ? 2 : 1], 10));
    HOOK(hold)(false);

    expect_ramp(s, a[3], independent ? 12 : 20, 1);
    ck_assert_int_eq(HOOK(count)(STANDIN_KERNEL_KERNEL_OVERLAPS), independent);
    ck_assert_int_eq(HOOK(count)(STANDIN_STREAMS_WITH_KERNELS), 1 + independent);
    close_scope(s);
}
END_TEST

/* If it did, this would never end. */
START_TEST(a_wait_for_one_stream_holds_up_no_other)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a[4];
    make_ready(s, a, COUNT(a));
    nde_assign(s, a[1], plus(s, a[0], 10));
    HOOK(hold_newest_kernel)();
    nde_assign(s, a[3], plus(s, a[2], 10));
    const int64_t waits = HOOK(calls)("cuEventSynchronize");
    nde_array *slow = nde_to_device(s, a[1], NDE_CPU, 0);
    while (HOOK(calls)("cuEventSynchronize") == waits)
        sched_yield();

    expect_ramp(s, nde_to_device(s, a[3], NDE_CPU, 0), 12, 1);
    HOOK(hold)(false);
    expect_ramp(s, slow, 10, 1);
    close_scope(s);
}
END_TEST

START_TEST(copies_between_gpus_go_directly)
{
    nde_scope *s = open_scope(NULL);
    expect_ramp(s, nde_to_device(s, nde_to_device(s, ramp(s, 0, 1, LARGE), NDE_CUDA, 1), NDE_CUDA, 0), 0, 1);
    ck_assert_int_eq(HOOK(calls)("cuMemcpyPeerAsync"), 2);
    ck_assert_int_eq(HOOK(count)(STANDIN_STAGED_PEER_COPIES), 0);
    close_scope(s);
}
END_TEST

START_TEST(the_pool_keeps_memory_across_waits_and_gives_it_up_when_idle)
{
    enum { MIB = 1 << 20 };
    setenv("NDE_STANDIN_MEMORY", "64M", 1);
    nde_scope *s = open_scope_with(NULL);
    nde_array *live = nde_zeros(s, NDE_INT8, NDE_SHAPE(16 * MIB));
    nde_wait(s, live);
    for (int i = 0; i < 3; i++) {
        nde_array *passing = nde_zeros(s, NDE_INT8, NDE_SHAPE(16 * MIB));
        nde_wait(s, passing);
        nde_drop(s, passing);
        nde_wait_all(s);
    }
    ck_assert_int_eq(HOOK(count)(STANDIN_RELEASES_AT_WAITS), 0);
    while (HOOK(count)(STANDIN_RESERVED_BYTES) >= 32 * MIB)
        usleep(1000);
    close_scope(s);
}
END_TEST

START_TEST(copies_overlap_kernels_through_pinned_memory)
{
    const bool uploads = _i;
    nde_scope *s = open_scope(NULL);
    nde_array *a[3];
    make_ready(s, a, COUNT(a));

    nde_assign(s, a[1], plus(s, a[0], 10));
    if (uploads)
        write_ramp(s, a[2], 2, 1);
    else
        expect_ramp(s, a[2], 2, 1);

    ck_assert_int_gt(HOOK(count)(STANDIN_KERNEL_COPY_OVERLAPS), 0);
    expect_ramp(s, nde_to_device(s, a[1], NDE_CPU, 0), 10, 1);
    ck_assert_int_eq(HOOK(count)(STANDIN_PAGEABLE_COPIES), 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    give_each_test_a_process();
    tcase_add_test(tc, a_fused_chain_is_one_launch);
    tcase_add_test(tc, only_zeros_with_gaps_need_a_kernel);
    tcase_add_loop_test(tc, a_reduction_absorbs_its_chain, 0, COUNT(reduction_cases));
    tcase_add_loop_test(tc, softmax_the_norms_and_variance_are_one_launch, 0, 10);
    tcase_add_test(tc, no_launch_waits_to_hear_of_a_gathers_indices);
    tcase_add_test(tc, a_wait_for_one_stream_holds_up_no_other);
    tcase_add_test(tc, copies_between_gpus_go_directly);
    tcase_add_test(tc, the_pool_keeps_memory_across_waits_and_gives_it_up_when_idle);
    tcase_add_test(tc, new_extents_and_scalars_compile_nothing);
    tcase_add_test(tc, no_thread_waits_for_the_gpu_between_operators);
    tcase_add_loop_test(tc, kernels_overlap_only_if_independent, 0, 2);
    tcase_add_loop_test(tc, copies_overlap_kernels_through_pinned_memory, 0, 2);
}
