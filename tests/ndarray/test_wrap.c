/* Arrays on the caller's memory: what each side sees, when, and when the memory goes back. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/ramp.h"
#include "support/values.h"

#include <stdlib.h>
#include <string.h>

static nde_scope *on_cpu(nde_scope *s)
{
    nde_scope_set_device(s, NDE_CPU, 0);
    return s;
}

static void count_release(void *context)
{
    counter_raise(context);
}

static int32_t *counting_memory(int64_t count)
{
    int32_t *memory = malloc((size_t)count * sizeof *memory);
    for (int32_t i = 0; i < count; i++)
        memory[i] = i;
    return memory;
}

static void expect_memory(const void *memory, int64_t count, int32_t first, int32_t step)
{
    for (int32_t i = 0; i < count; i++) {
        int32_t got;
        memcpy(&got, (const char *)memory + i * sizeof got, sizeof got);
        if (got != first + i * step)
            ck_abort_msg("[%d] is %d, not %d", i, got, first + i * step);
    }
}

static nde_array *wrap(nde_scope *s, void *memory, int64_t count, uint32_t flags)
{
    return nde_wrap(s, memory, count, NDE_INT32, &count, 1, flags, NULL, NULL);
}

START_TEST(calls_finish_before_they_return)
{
    const int64_t count = engine_modes[_i].count;
    nde_scope *s = on_cpu(open_scope_in_mode(_i));
    int32_t *memory = counting_memory(count);
    counter released = {0};
    nde_array *x = nde_wrap(s, memory, count, NDE_INT32, &count, 1, 0, count_release, &released);

    nde_array *doubled = scaled(s, x, 2);
    nde_assign(s, x, plus(s, x, 1));
    expect_memory(memory, count, 1, 1);
    push_increment(s, x);
    expect_memory(memory, count, 2, 1);
    write_ramp(s, x, 5, 3);
    expect_memory(memory, count, 5, 3);
    nde_assign(s, x, reversed(s, x));
    expect_memory(memory, count, (int32_t)(3 * count + 2), -3);

    memset(memory, 0, (size_t)count * sizeof *memory);
    expect_ramp(s, doubled, 0, 2);
    expect_ramp(s, x, 0, 0);
    ck_assert_int_eq(counter_value(&released), 0);
    close_scope(s);
    ck_assert_int_eq(counter_value(&released), 1);
    free(memory);
}
END_TEST

typedef struct assignment {
    nde_scope *scope;
    nde_array *dst, *src;
} assignment;

static void assign(void *argument)
{
    const assignment *a = argument;
    nde_assign(a->scope, a->dst, a->src);
}

START_TEST(a_write_waits_for_its_input)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    int32_t memory[SMALL] = {0};
    static gate g;
    side_thread writer;
    nde_array *source = cpu_ramp(s, 1, 1, SMALL);
    hold_as_writer(s, &g, source);
    assignment a = {s, wrap(s, memory, SMALL, 0), source};
    side_thread_start(&writer, assign, &a);
    ck_assert(side_thread_blocks(&writer));
    gate_open(&g);
    side_thread_join(&writer);
    expect_memory(memory, SMALL, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(asynchronous_memory_is_settled_by_a_wait)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    int32_t *memory = counting_memory(LARGE);
    static gate gates[2];
    nde_array *x = nde_wrap(s, memory, LARGE, NDE_INT32, NDE_SHAPE(LARGE), NDE_ASYNC, free, memory);
    hold_as_writer(s, &gates[_i], x);
    nde_array *before = scaled(s, x, 2);
    nde_assign(s, x, plus(s, x, 1));
    /* A fusion that another has absorbed, which a wait would otherwise leave alone. */
    nde_array *after = scaled(s, x, 3), *sum = plus(s, after, 1);
    expect_memory(memory, LARGE, 0, 1);
    gate_open(&gates[_i]);

    ck_assert_int_eq(_i ? nde_wait_all(s) : nde_wait(s, x), NDE_OK);
    expect_memory(memory, LARGE, 1, 1);
    memset(memory, 0, LARGE * sizeof *memory);
    expect_ramp(s, before, 0, 2);
    expect_ramp(s, after, 3, 3);
    expect_ramp(s, sum, 4, 3);
    close_scope(s);
}
END_TEST

START_TEST(asynchronous_memory_fuses)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    int32_t *memory = counting_memory(LARGE);
    nde_array *x = nde_wrap(s, memory, LARGE, NDE_INT32, NDE_SHAPE(LARGE), NDE_ASYNC, free, memory);
    int64_t baseline = start_measuring_memory(s);
    expect_scalar(s, nde_max(s, plus(s, scaled(s, x, 2), 1), NDE_ALL_AXES, false), NDE_INT32, 2 * LARGE - 1);
    ck_assert_int_lt(peak_bytes_above(s, baseline), LARGE);
    close_scope(s);
}
END_TEST

static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;

static void release_under_lock(void *context)
{
    pthread_mutex_lock(&owners_lock);
    pthread_mutex_unlock(&owners_lock);
    counter_raise(context);
}

/* As a Python deleter needs the GIL, which a waiting caller may hold. */
START_TEST(a_release_may_need_a_waiters_lock)
{
    static int32_t memory[2][SMALL];
    static counter released;
    static gate g;
    nde_scope *s = on_cpu(open_scope_with_threads(1));
    nde_array *total = cpu_ramp(s, 1, 1, SMALL);
    hold_as_writer(s, &g, total);
    for (int i = 0; i < 2; i++) {
        nde_array *x =
            nde_wrap(s, memory[i], SMALL, NDE_INT32, NDE_SHAPE(SMALL), NDE_ASYNC, release_under_lock, &released);
        total = nde_add(s, total, x);
        nde_drop(s, x);
    }
    push_increment(s, total);

    pthread_mutex_lock(&owners_lock);
    gate_open(&g);
    expect_ramp(s, total, 2, 1);
    close_scope(s);
    ck_assert_int_eq(counter_value(&released), 0);
    pthread_mutex_unlock(&owners_lock);
    counter_await(&released, 2);
}
END_TEST

START_TEST(a_refusal_still_releases)
{
    nde_scope *s = open_scope(NULL);
    int32_t memory[6];
    counter n = {0};
#define WRAP(...) nde_wrap(__VA_ARGS__, count_release, &n)
    expect_refusal(s, WRAP(s, memory, 5, NDE_INT32, NDE_SHAPE(2, 3), 0), NDE_ERROR_SHAPE, "5 elements");
    expect_refusal(s, WRAP(s, memory, 6, 99, NDE_SHAPE(6), 0), NDE_ERROR_DTYPE, "99");
    expect_refusal(s, WRAP(s, NULL, 6, NDE_INT32, NDE_SHAPE(6), 0), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, WRAP(s, memory, 6, NDE_INT32, NULL, 1, 0), NDE_ERROR_ARGUMENT, "shape");
    expect_refusal(s, WRAP(s, memory, 6, NDE_INT32, NDE_SHAPE(-6), 0), NDE_ERROR_SHAPE, "negative");
    expect_refusal(s, WRAP(s, memory, 6, NDE_INT32, NDE_SHAPE(6), NDE_EXPORT_COPY), NDE_ERROR_ARGUMENT, "flag 0x4");
    ck_assert_ptr_null(WRAP(NULL, memory, 6, NDE_INT32, NDE_SHAPE(6), 0));
    nde_copy(s, NULL);
    expect_refusal(s, WRAP(s, memory, 6, NDE_INT32, NDE_SHAPE(6), 0), NDE_ERROR_ARGUMENT, "copy");
    const int64_t far[] = {INT64_MAX / 2, INT64_MIN, -(INT64_C(1) << 58)};
    for (int i = 0; i < COUNT(far); i++)
        expect_refusal(s, nde_wrap_strided(s, memory, NDE_INT32, (int64_t[]){2}, &far[i], 1, 0, count_release, &n),
                       NDE_ERROR_SHAPE, "address space");
    close_scope(s);
    ck_assert_int_eq(counter_value(&n), 11);
}
END_TEST

START_TEST(read_only_memory_is_never_written)
{
    static const int32_t constants[] = {4, 5};
    nde_scope *s = open_scope(NULL);
    nde_array *x = wrap(s, (void *)constants, 2, NDE_READ_ONLY);
    nde_assign(s, reversed(s, x), nde_int(s, 0));
    expect_error(s, NDE_ERROR_READ_ONLY, "read-only");
    nde_clear_failure(s, x);
    expect_vector(s, plus(s, x, 1), NDE_INT32, 5, 6);
    close_scope(s);
}
END_TEST

START_TEST(gaps_stay_the_owners)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    char *bytes = malloc(5 * sizeof(int32_t) + _i), *memory = bytes + _i;
    memcpy(memory, (int32_t[]){1, -7, 2, -7, 3}, 5 * sizeof(int32_t));
    nde_array *x = nde_wrap_strided(s, memory + 4 * sizeof(int32_t), NDE_INT32, (int64_t[]){3}, (int64_t[]){-2}, 1, 0,
                                    free, bytes);

    nde_assign(s, x, failed_take(s, 3, 9));
    nde_wait(s, x);
    expect_error(s, NDE_ERROR_INDEX, "9");
    ck_assert_mem_eq(memory, ((int32_t[]){1, -7, 2, -7, 3}), 5 * sizeof(int32_t));

    nde_assign(s, x, nde_int(s, 0));
    ck_assert_mem_eq(memory, ((int32_t[]){0, -7, 0, -7, 0}), 5 * sizeof(int32_t));
    expect_vector(s, x, NDE_INT32, 0, 0, 0);
    write_ramp(s, x, 1, 1);
    ck_assert_mem_eq(memory, ((int32_t[]){3, -7, 2, -7, 1}), 5 * sizeof(int32_t));
    close_scope(s);
}
END_TEST

START_TEST(unaligned_memory_is_read_and_written)
{
    const int64_t count = engine_modes[_i / 2].count;
    nde_scope *s = on_cpu(open_scope_in_mode(_i / 2));
    char *bytes = calloc(1, (size_t)count * sizeof(int32_t) + 1);
    nde_array *x = nde_wrap(s, bytes + 1, count, NDE_INT32, &count, 1, _i % 2 ? NDE_ASYNC : 0, free, bytes);
    write_ramp(s, x, 0, 1);
    nde_assign(s, x, nde_add(s, x, x));
    nde_wait(s, x);
    expect_memory(bytes + 1, count, 0, 2);
    expect_ramp(s, reversed(s, part(s, x, 1, 4)), 6, -2);
    expect_scalar(s, nde_sum(s, x, NDE_ALL_AXES, false), NDE_INT64, count * (count - 1));
    expect_vector(s, nde_take(s, reversed(s, x), vector_of(s, NDE_INT64, -1, -3), 0), NDE_INT32, 0, 4);
    nde_array *square = nde_reshape(s, part(s, x, 1, 5), NDE_SHAPE(2, 2));
    expect_array(s, nde_matmul(s, square, square), NDE_INT32, NUMBERS(28, 40, 60, 88), NDE_SHAPE(2, 2));
    expect_ramp(s, nde_to_device(s, x, test_device(), 0), 0, 2);
    close_scope(s);
}
END_TEST

/* A scatter reads its output too, and reaches past its strides. */
START_TEST(a_scatter_keeps_to_its_elements)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    _Alignas(int32_t) char bytes[5 * sizeof(int32_t) + 1];
    char *memory = memcpy(bytes + _i, (int32_t[]){1, -7, 2, -7, 3}, 5 * sizeof(int32_t));
    nde_array *x = nde_wrap_strided(s, memory, NDE_INT32, (int64_t[]){3}, (int64_t[]){2}, 1, 0, NULL, NULL);
    nde_array *same = nde_wrap_strided(s, memory, NDE_INT32, (int64_t[]){3}, (int64_t[]){2}, 1, 0, NULL, NULL);

    nde_scatter_add(s, x, vector_of(s, NDE_INT64, 2, 2, 0), same, 0);
    ck_assert_mem_eq(memory, ((int32_t[]){4, -7, 2, -7, 6}), 5 * sizeof(int32_t));
    expect_vector(s, nde_sort(s, x, 0, false), NDE_INT32, 2, 4, 6);

    nde_put(s, x, vector_of(s, NDE_INT64, 0, 3), nde_int(s, 9), 0);
    ck_assert_mem_eq(memory, ((int32_t[]){4, -7, 2, -7, 6}), 5 * sizeof(int32_t));
    nde_wait(s, x);
    expect_error(s, NDE_ERROR_INDEX, "3");
    close_scope(s);
}
END_TEST

START_TEST(any_nonzero_byte_is_true)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    uint8_t bytes[] = {0, 2, 255, 1}, got[4];
    nde_array *x = nde_wrap(s, bytes, 4, NDE_BOOL, NDE_SHAPE(4), 0, NULL, NULL);
    nde_array *same[] = {x, nde_take(s, x, vector_of(s, NDE_INT64, 0, 1, 2, 3), 0), nde_equal(s, x, nde_bool(s, true)),
                         nde_to_device(s, x, test_device(), 0)};
    for (int i = 0; i < COUNT(same); i++) {
        nde_read(s, same[i], got, 4, NDE_BOOL);
        ck_assert_mem_eq(got, ((uint8_t[]){0, 1, 1, 1}), 4);
    }
    expect_scalar(s, nde_sum(s, x, NDE_ALL_AXES, false), NDE_INT64, 3);
    expect_array(s, nde_argwhere(s, x), NDE_INT64, NUMBERS(1, 2, 3), NDE_SHAPE(3, 1));
    nde_assign(s, part(s, x, 0, 1), part(s, x, 2, 3));
    ck_assert_mem_eq(bytes, ((uint8_t[]){1, 2, 255, 1}), 4);
    close_scope(s);
}
END_TEST

START_TEST(overlapping_memory_is_read_before_it_is_written)
{
    const int64_t count = engine_modes[_i / 2].count;
    const uint32_t flags = _i % 2 ? NDE_ASYNC : 0;
    nde_scope *s = on_cpu(open_scope_in_mode(_i / 2));
    int32_t *memory = counting_memory(count + 1);
    nde_array *head = wrap(s, memory, count, flags), *tail = wrap(s, memory + 1, count, flags);

    nde_assign(s, tail, head);
    expect_ramp(s, tail, 0, 1);
    write_ramp(s, head, 10, 1);
    nde_array *before = part(s, plus(s, tail, 0), 0, count - 1);
    nde_assign(s, tail, scaled(s, reversed(s, head), 2));
    nde_wait(s, head);
    expect_memory(memory + 1, count, (int32_t)(2 * (count + 9)), -2);
    expect_ramp(s, before, 11, 1);

    nde_read(s, reversed(s, tail), memory, count, NDE_INT32);
    expect_memory(memory, count, 20, 2);
    nde_write(s, tail, memory, count, NDE_INT32);
    nde_wait(s, tail);
    expect_memory(memory + 1, count, 20, 2);
    close_scope(s);
    free(memory);
}
END_TEST

/* The last import overlaps two that had nothing in common, and that already have work and fusions. */
START_TEST(work_on_overlapping_memory_keeps_its_order)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    int32_t *memory = counting_memory(2 * (int64_t)LARGE);
    static gate g;
    nde_array *low = wrap(s, memory, LARGE, NDE_ASYNC), *high = wrap(s, memory + LARGE, LARGE, NDE_ASYNC);
    hold_as_writer(s, &g, low);
    push_increment(s, low);
    push_increment(s, high);
    nde_array *old_high = scaled(s, high, 2);

    nde_array *middle = wrap(s, memory + LARGE - 2, 4, NDE_ASYNC), *seen = plus(s, middle, 0);
    nde_assign(s, middle, nde_int(s, -1));
    nde_array *new_high = plus(s, part(s, high, 0, 3), 0);
    gate_open(&g);

    expect_ramp(s, seen, LARGE - 1, 1);
    expect_ramp(s, old_high, 2 * (LARGE + 1), 2);
    expect_vector(s, new_high, NDE_INT32, -1, -1, LARGE + 3);
    nde_wait_all(s);
    close_scope(s);
    free(memory);
}
END_TEST

START_TEST(neighbours_do_not_wait_for_each_other)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    static int32_t memory[] = {0, 1, 2, 3};
    static gate g;
    nde_array *low = wrap(s, memory, 2, NDE_ASYNC), *both = wrap(s, memory, 4, NDE_ASYNC);
    nde_drop(s, both);
    nde_array *high = wrap(s, memory + 2, 2, NDE_ASYNC);
    hold_as_writer(s, &g, low);
    expect_ramp(s, high, 2, 1);
    gate_open(&g);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, calls_finish_before_they_return, 0, N_MODES);
    tcase_add_test(tc, a_write_waits_for_its_input);
    tcase_add_loop_test(tc, asynchronous_memory_is_settled_by_a_wait, 0, 2);
    tcase_add_test(tc, asynchronous_memory_fuses);
    tcase_add_test(tc, a_release_may_need_a_waiters_lock);
    tcase_add_test(tc, a_refusal_still_releases);
    tcase_add_test(tc, read_only_memory_is_never_written);
    tcase_add_loop_test(tc, gaps_stay_the_owners, 0, 2);
    tcase_add_loop_test(tc, unaligned_memory_is_read_and_written, 0, 2 * N_MODES);
    tcase_add_loop_test(tc, a_scatter_keeps_to_its_elements, 0, 2);
    tcase_add_test(tc, any_nonzero_byte_is_true);
    tcase_add_loop_test(tc, overlapping_memory_is_read_before_it_is_written, 0, 2 * N_MODES);
    tcase_add_test(tc, work_on_overlapping_memory_keeps_its_order);
    tcase_add_test(tc, neighbours_do_not_wait_for_each_other);
}
