/* Our own exports coming back, and writes to shared memory that fail. */
#include "ndarray/interop/dlpack_1.h"
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <stdlib.h>

enum { MANY = SANITIZED ? 20000 : 100000 };

/* Another library, which holds a tensor of ours and offers its own. */
typedef struct middleman {
    DLManagedTensorVersioned offered, *held;
} middleman;

static atomic_int n_middlemen;

static void end_middleman(void *argument)
{
    middleman *m = argument;
    nde_dlpack_delete(m->held);
    free(m);
    n_middlemen--;
}

static void delete_offered(DLManagedTensorVersioned *tensor)
{
    end_middleman(tensor->manager_ctx);
}

static middleman *pass_on(nde_scope *s, nde_array *x)
{
    middleman *m = malloc(sizeof *m);
    m->held = nde_to_dlpack(s, x, -1, 0);
    m->offered = *m->held;
    m->offered.manager_ctx = m;
    m->offered.deleter = delete_offered;
    n_middlemen++;
    return m;
}

enum { DIRECTLY, UNVERSIONED, THROUGH_ANOTHER, WRAPPED_AS_HELD, N_WAYS_BACK, WRAPPED = N_WAYS_BACK };

static nde_array *round_trip(nde_scope *s, nde_array *x, int way)
{
    if (way == DIRECTLY)
        return nde_from_dlpack(s, nde_to_dlpack(s, x, -1, NDE_ASYNC), -1, 0);
    if (way == UNVERSIONED)
        return nde_from_dlpack_unversioned(s, nde_to_dlpack_unversioned(s, x, -1, 0), -1, 0);
    middleman *m = pass_on(s, x);
    if (way == THROUGH_ANOTHER || test_device() != NDE_CPU)
        return nde_from_dlpack(s, &m->offered, -1, 0);
    return nde_wrap_strided(s, nde_dlpack_data(m->held), nde_dtype_of(x), nde_shape(x), nde_strides(x), nde_ndim(x),
                            way == WRAPPED ? 0 : NDE_HELD, end_middleman, m);
}

START_TEST(an_export_comes_back_as_a_view_of_its_storage)
{
    nde_scope *s = open_scope_in_mode(_i % N_MODES);
    const int64_t count = engine_modes[_i % N_MODES].count;
    nde_array *x = ramp(s, 0, 1, count);

    nde_array *back = round_trip(s, reversed(s, part(s, x, 2, count)), _i / N_MODES);

    ck_assert_int_eq(n_middlemen, 0);
    expect_ramp(s, back, (int32_t)count - 1, -1);
    nde_assign(s, back, plus(s, back, 5));
    expect_ramp(s, part(s, x, 2, count), 7, 1);
    /* Only a view shares the mark, and only memory that is no longer shared gets one. */
    ck_assert_int_eq(nde_assign(s, back, failed_take(s, count - 2, 1 << 30)), NDE_OK);
    nde_wait(s, x);
    expect_error(s, NDE_ERROR_INDEX, "take");
    close_scope(s);
}
END_TEST

static void count_release(void *count)
{
    ++*(int *)count;
}

static const struct {
    int64_t count, step;
    uint32_t flags;
} first_owners[] = {{4, 1, 0}, {4, 1, NDE_HELD}, {4, -2, NDE_HELD}, {0, 1, 0}};

START_TEST(a_chain_of_round_trips_neither_piles_up_nor_overflows_the_stack)
{
    const int way = _i / COUNT(first_owners), owner = _i % COUNT(first_owners);
    int32_t memory[16] = {0};
    int n_released = 0;
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_wrap_strided(s, memory + 8, NDE_INT32, &first_owners[owner].count, &first_owners[owner].step, 1,
                                    first_owners[owner].flags, count_release, &n_released);
    for (int i = 0; i < (owner == 0 ? MANY : 100); i++) {
        nde_array *next = round_trip(s, x, way);
        nde_drop(s, x);
        x = next;
    }

    ck_assert(way == WRAPPED || (way >= THROUGH_ANOTHER && nde_size(x) == 0) ? n_middlemen >= 100 : n_middlemen <= 1);
    nde_assign(s, x, nde_int(s, 3));
    ck_assert(nde_size(x) == 0 || (memory[8] == 3 && n_released == 0));
    close_scope(s);
    ck_assert(n_middlemen == 0 && n_released == 1);
}
END_TEST

START_TEST(other_dtypes_and_the_gaps_of_an_import_are_not_views)
{
    int32_t memory[8] = {0};
    int n_released = 0;
    nde_scope *s = open_scope(NULL);
    nde_array *even = nde_wrap_strided(s, memory, NDE_INT32, (const int64_t[]){4}, NDE_SHAPE(2), NDE_HELD,
                                       count_release, &n_released);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, even, -1, 0);

    nde_array *odd = nde_wrap_strided(s, memory + 1, NDE_INT32, (const int64_t[]){3}, NDE_SHAPE(2), NDE_HELD,
                                      count_release, &n_released);
    nde_array *floats = nde_wrap_strided(s, memory, NDE_FLOAT32, (const int64_t[]){4}, NDE_SHAPE(2), NDE_HELD,
                                         count_release, &n_released);

    nde_assign(s, odd, nde_int(s, 7));
    nde_assign(s, floats, nde_float(s, 1));
    ck_assert(n_released == 0 && memory[1] == 7 && memory[2] == 0x3f800000);
    nde_dlpack_delete(tensor);
    close_scope(s);
    ck_assert_int_eq(n_released, 3);
}
END_TEST

static nde_status give_up(nde_task *task, void *payload)
{
    (void)payload;
    return nde_task_fail(task, NDE_ERROR_INDEX, "gave up");
}

static nde_status write_badly(nde_scope *s, nde_array *x, int how)
{
    nde_array *beyond = nde_full(s, nde_int(s, nde_size(x)), NDE_INT64, NDE_SHAPE(1));
    switch (how) {
    case 0:
        return nde_setitem(s, x, (nde_index[]){NDE_BY(beyond)}, 1, nde_int(s, 1));
    case 1:
        return nde_scatter_add(s, x, beyond, nde_int(s, 1), 0);
    case 2:
        return nde_update(s, x, nde_add, failed_take(s, nde_size(x), 1 << 30));
    default:
        return nde_device_of(x) == NDE_CPU ? nde_push(s, give_up, NULL, NULL, NULL, 0, &x, 1)
                                           : nde_put(s, x, beyond, nde_int(s, 1), 0);
    }
}

START_TEST(a_failed_write_to_shared_memory_is_the_calls_error_and_later_ones_land)
{
    nde_scope *s = open_scope_in_mode(_i % N_MODES);
    nde_array *x = ramp(s, 0, 1, engine_modes[_i % N_MODES].count);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, -1, 0);

    ck_assert_int_eq(write_badly(s, x, _i / N_MODES), NDE_ERROR_INDEX);

    nde_scope_clear_error(s);
    ck_assert_int_eq(nde_update(s, x, nde_add, nde_int(s, 100)), NDE_OK);
    ck_assert(test_device() != NDE_CPU || ((const int32_t *)nde_dlpack_data(tensor))[1] == 101);
    expect_ramp(s, x, 100, 1);
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
    nde_dlpack_delete(tensor);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, an_export_comes_back_as_a_view_of_its_storage, 0, N_WAYS_BACK * N_MODES);
    tcase_add_loop_test(tc, a_failed_write_to_shared_memory_is_the_calls_error_and_later_ones_land, 0, 4 * N_MODES);
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, a_chain_of_round_trips_neither_piles_up_nor_overflows_the_stack, 0,
                        (N_WAYS_BACK + 1) * COUNT(first_owners));
    tcase_add_test(tc, other_dtypes_and_the_gaps_of_an_import_are_not_views);
}
