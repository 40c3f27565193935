/* One call is one update, whatever other threads write meanwhile. */
#include "host.h"

enum { N_THREADS = 4 };

typedef enum { UPDATE, ACCUMULATE, ADD_AT, HALVES, WITH_TASKS, ALIASES, N_KINDS } update_kind;

typedef struct adder {
    nde_engine *engine;
    nde_array *x;
    update_kind kind;
    int rounds;
    bool pushes;
    nde_status status;
} adder;

static void add_ones(void *argument)
{
    adder *a = argument;
    nde_scope *s = nde_scope_open(a->engine);
    nde_scope_set_device(s, nde_device_of(a->x), 0);
    for (int i = 0; i < a->rounds; i++, nde_scope_reset(s)) {
        if (a->pushes)
            push_increment(s, a->x);
        else if (a->kind == ACCUMULATE)
            nde_accumulate(s, a->x, nde_ones(s, NDE_INT32, nde_shape(a->x), 1));
        else if (a->kind == ADD_AT)
            nde_add_at(s, a->x, (nde_index[]){NDE_WHOLE_AXIS}, 1, nde_int(s, 1));
        else if (a->kind == HALVES)
            nde_scatter_add(s, a->x, nde_arange(s, 0, nde_size(a->x), 1, NDE_INT64), nde_int(s, 1), 0);
        else
            nde_update(s, a->x, nde_add, nde_int(s, 1));
    }
    a->status = nde_scope_close(s);
}

START_TEST(no_update_is_lost)
{
    const nde_engine_config config = config_of_mode(_i % N_MODES);
    const int64_t count = engine_modes[_i % N_MODES].count;
    const update_kind kind = _i / N_MODES;
    const int rounds = test_device() != NDE_CPU ? 4 : count == LARGE ? 40 : 500; /* float16 counts to 2048 */
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    int32_t *memory = calloc((size_t)count, sizeof *memory);
    nde_array *x = nde_zeros(s, kind == HALVES ? NDE_FLOAT16 : NDE_INT32, &count, 1);
    adder adders[N_THREADS];
    side_thread threads[N_THREADS];
    for (int i = 0; i < N_THREADS; i++) {
        if (kind == ALIASES)
            x = nde_wrap(s, memory, count, NDE_INT32, &count, 1, 0, NULL, NULL);
        adders[i] = (adder){engine, x, kind, rounds, kind == WITH_TASKS && i % 2, NDE_OK};
    }

    for (int i = 0; i < N_THREADS; i++)
        side_thread_start(&threads[i], add_ones, &adders[i]);
    for (int i = 0; i < N_THREADS; i++) {
        side_thread_join(&threads[i]);
        ck_assert_int_eq(adders[i].status, NDE_OK);
    }

    expect_ramp(s, nde_astype(s, x, NDE_INT32), N_THREADS * rounds, 0);
    close_scope(s);
    nde_engine_release(engine);
    free(memory);
}
END_TEST

static gate half_way;

static nde_array *add_and_pause(nde_scope *s, nde_array *a, nde_array *b)
{
    nde_array *sum = nde_add(s, a, b);
    wait_at_gate(NULL, &half_way);
    return sum;
}

static void update_slowly(void *x)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_update(s, x, add_and_pause, nde_int(s, 100));
    nde_scope_close(s);
}

static void overwrite(void *x)
{
    nde_scope *s = nde_scope_open(NULL);
    write_ramp(s, x, 7, 2);
    nde_scope_close(s);
}

START_TEST(an_update_holds_up_writes_but_neither_reads_nor_a_forked_child)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = cpu_ramp(s, 0, 1, SMALL);
    side_thread updater, writer;
    side_thread_start(&updater, update_slowly, x);
    counter_await(&half_way.entered, 1);

    expect_ramp(s, x, 0, 1);
    pid_t child = fork_with_alarm();
    if (child == 0)
        _exit(nde_update(s, x, nde_add, nde_int(s, 1)) != NDE_OK || !is_ramp(s, x, 1, 1));
    ck_assert_int_eq(status_of(child), 0);
    side_thread_start(&writer, overwrite, x);
    ck_assert(side_thread_blocks(&writer));
    gate_open(&half_way);
    side_thread_join(&updater);
    side_thread_join(&writer);

    expect_ramp(s, x, 7, 2);
    close_scope(s);
}
END_TEST

START_TEST(a_bad_update_changes_nothing)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = ramp(s, 0, 1, SMALL);
    nde_update(s, x, nde_add, nde_ones(s, NDE_INT32, NDE_SHAPE(1, SMALL)));
    expect_error(s, NDE_ERROR_SHAPE, "cannot change shape (6) to (1, 6)");
    nde_update(s, x, nde_divide, x);
    expect_error(s, NDE_ERROR_DTYPE, "float64");
    nde_update(s, x, NULL, x);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    nde_update(s, NULL, nde_add, x);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    expect_ramp(s, x, 0, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, no_update_is_lost, 0, (test_device() == NDE_CPU ? N_KINDS : WITH_TASKS) * N_MODES);
    tcase_add_test(tc, a_bad_update_changes_nothing);
    if (test_device() == NDE_CPU)
        tcase_add_test(tc, an_update_holds_up_writes_but_neither_reads_nor_a_forked_child);
}
