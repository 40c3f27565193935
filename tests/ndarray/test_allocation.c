/* Counts and refuses the library's system allocations: mk/tests.mk links this program with --wrap. */
#include "ops/rows/rows.h"
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

/* Check allocates too, so nothing may be asserted between watch and stop_watching. */
static atomic_bool watching;
static atomic_long allocations, first_refused, last_refused;

static void watch(long first, long last)
{
    atomic_store(&allocations, 0);
    atomic_store(&first_refused, first);
    atomic_store(&last_refused, last);
    atomic_store(&watching, true);
}

static long stop_watching(void)
{
    atomic_store(&watching, false);
    return atomic_load(&allocations);
}

static bool refuse(void)
{
    if (!atomic_load(&watching))
        return false;
    long nth = atomic_fetch_add(&allocations, 1) + 1;
    if (nth < atomic_load(&first_refused) || nth > atomic_load(&last_refused))
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names. */
#define WRAP(type, name, parameters, arguments, failure)                                                               \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        return refuse() ? failure : __real_##name arguments;                                                           \
    }

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
WRAP(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size), ENOMEM)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), MAP_FAILED)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static nde_array *add_arrays(nde_scope *s, nde_array *x)
{
    return nde_add(s, x, x);
}

static nde_array *chain_with_scalars(nde_scope *s, nde_array *x)
{
    return nde_tanh(s, plus(s, scaled(s, x, 2), 1));
}

static nde_array *sum_an_axis(nde_scope *s, nde_array *x)
{
    return nde_sum(s, nde_reshape(s, x, NDE_SHAPE(4, 4)), NDE_AXES(0), false);
}

static nde_array *assign_to_a_view(nde_scope *s, nde_array *x)
{
    nde_assign(s, part(s, x, 0, 8), nde_int(s, 3));
    return x;
}

static nde_array *take_by_itself(nde_scope *s, nde_array *x)
{
    return nde_take(s, x, x, 0);
}

static nde_array *(*const small_operators[])(nde_scope *, nde_array *) = {
    add_arrays, chain_with_scalars, sum_an_axis, assign_to_a_view, take_by_itself,
};

static long allocations_in_rounds(nde_scope *s, int which, nde_array *x, int rounds)
{
    double out[16];
    watch(0, 0);
    for (int i = 0; i < rounds; i++) {
        nde_array *result = small_operators[which](s, x);
        nde_read(s, result, out, nde_size(result), nde_dtype_of(result));
        nde_scope_reset(s);
    }
    return stop_watching();
}

START_TEST(a_warm_small_operator_makes_no_system_allocation)
{
    nde_engine_config config = {.size = sizeof config, .synchronous = _i % 2};
    nde_scope *s = open_scope_with(&config);
    nde_array *x = nde_retain(ramp(s, 0, 1, 16));

    allocations_in_rounds(s, _i / 2, x, 3);

    ck_assert_int_eq(allocations_in_rounds(s, _i / 2, x, 1000), 0);
    nde_release(x);
    close_scope(s);
}
END_TEST

START_TEST(a_reset_never_allocates)
{
    nde_scope *s = open_scope_in_mode(_i);
    int rounds = THREAD_SANITIZED ? 60 : 300;
    watch(0, 0);
    for (int i = 0; i < rounds; i++) {
        nde_array *x = ramp(s, 0, 1, engine_modes[_i].count + i);
        nde_max(s, plus(s, reversed(s, x), 1), NDE_ALL_AXES, false);
    }
    nde_wait_all(s);
    ck_assert_int_gt(stop_watching(), rounds); /* The wrappers do see the library. */

    watch(0, 0);
    nde_scope_reset(s);

    ck_assert_int_eq(stop_watching(), 0);
    close_scope(s);
}
END_TEST

START_TEST(starting_an_engine_without_memory_is_an_error)
{
    nde_engine_config config = config_of_mode(_i);
    for (long nth = 1;; nth++) {
        nde_engine *engine = NULL;
        char message[128] = "";

        watch(nth, nth);
        nde_status status = nde_engine_create(&config, &engine, message, sizeof message);
        nde_scope *s = engine ? nde_scope_open(engine) : NULL;
        bool refused = stop_watching() >= nth;

        ck_assert_msg(engine ? status == NDE_OK : status == NDE_ERROR_MEMORY && message[0], "%d: %s", status, message);
        if (s)
            expect_ramp(s, plus(s, ramp(s, 0, 1, LARGE), 1), 1, 1);
        nde_scope_close(s);
        nde_engine_release(engine);
        if (!refused) {
            ck_assert(s && nth > 1);
            return;
        }
    }
}
END_TEST

/* Made before memory runs out. `target` starts as zeros, and the workload writes it. */
typedef struct workload {
    nde_array *x, *fusion, *target, *old_target;
    counter payloads_freed;
    int32_t result;
} workload;

static nde_status increment_target(nde_task *task, void *payload)
{
    workload *w = payload;
    int32_t *elements = nde_task_data(task, w->target);
    for (int64_t i = 0; i < nde_size(w->target); i++)
        elements[i]++;
    return NDE_OK;
}

static void free_workload(void *payload)
{
    workload *w = payload;
    counter_raise(&w->payloads_freed);
}

static void run_workload(nde_scope *s, workload *w)
{
    int64_t n = nde_size(w->x);
    int32_t positions[] = {1, 2, 3, 4};
    nde_array *indices = NDE_FROM_HOST(s, positions, 4, NDE_SHAPE(4));
    nde_array *chain = plus(s, plus(s, w->fusion, 1), -1);
    for (int i = 0; i < 70; i++) /* enough handles to outgrow the scope's list */
        nde_int(s, i);

    nde_assign(s, w->target, nde_add(s, reversed(s, w->target), chain));      /* 1, 2, ... */
    nde_push(s, increment_target, w, free_workload, &w->x, 1, &w->target, 1); /* 2, 3, ... */
    nde_array *square = nde_reshape(s, nde_take(s, w->target, indices, 0), NDE_SHAPE(2, 2));
    nde_array *real = nde_astype(s, square, NDE_FLOAT16);
    nde_array *terms[] = {
        nde_max(s, nde_matmul(s, square, square), NDE_ALL_AXES, false),                         /* 56 */
        nde_min(s, nde_matmul(s, real, real), NDE_ALL_AXES, false),                             /* 29 */
        nde_var(s, nde_remainder(s, scaled(s, w->x, 2), nde_int(s, 4)), NDE_AXES(0), false, 0), /* 1 */
        plus(s, nde_argmax(s, nde_add(s, w->x, nde_ones(s, NDE_INT32, NDE_SHAPE(n))), NDE_ALL_AXES, false),
             -n), /* -1 */
    };
    nde_array *total = nde_zeros(s, NDE_INT32, NDE_SCALAR);
    for (int i = 0; i < COUNT(terms); i++)
        total = nde_add(s, total, nde_astype(s, terms[i], NDE_INT32));
    NDE_READ(s, total, &w->result, 1);
}

enum { WORKLOAD_RESULT = 56 + 29 + 1 - 1 };

/* Returns whether the workload got as far as allocation `first`. */
static bool survives_refusal(int mode, long first, long last)
{
    int64_t n = engine_modes[mode].count;
    nde_scope *s = open_scope_in_mode(mode);
    workload w = {.x = ramp(s, 0, 1, n), .target = ramp(s, 0, 0, n), .result = -1};
    nde_wait_all(s);
    w.fusion = plus(s, w.x, 1);
    w.old_target = plus(s, w.target, 7);

    watch(first, last);
    run_workload(s, &w);
    bool refused = stop_watching() >= first;

    nde_status status = nde_scope_status(s);
    ck_assert_msg(status == NDE_OK ? w.result == WORKLOAD_RESULT
                                   : refused && status == NDE_ERROR_MEMORY && w.result == -1 && *nde_scope_message(s),
                  "allocation %ld: result %d, status %d: %s", first, w.result, status, nde_scope_message(s));
    nde_scope_clear_error(s);
    counter_await(&w.payloads_freed, 1);

    ck_assert_msg(is_ramp(s, w.x, 0, 1), "allocation %ld: an input changed: %s", first, nde_scope_message(s));
    nde_clear_failure(s, w.target);
    ck_assert_msg(is_ramp(s, w.target, 0, 0) || is_ramp(s, w.target, 1, 0) || is_ramp(s, w.target, 1, 1) ||
                      is_ramp(s, w.target, 2, 1),
                  "allocation %ld: the target is half written: %s", first, nde_scope_message(s));
    /* A fusion is work still to do, which may have been launched and refused. */
    ck_assert_msg(is_ramp(s, w.old_target, 7, 0) || nde_scope_status(s) == NDE_ERROR_MEMORY,
                  "allocation %ld: a fusion saw a later write", first);
    nde_scope_clear_error(s);
    expect_ramp(s, scaled(s, w.x, 3), 0, 3);
    close_scope(s);
    ck_assert_int_eq(counter_value(&w.payloads_freed), 1);
    return refused;
}

START_TEST(running_out_of_memory_anywhere_gives_the_result_or_an_error)
{
    bool for_good = _i % 2;
    long nth = 1;

    while (survives_refusal(_i / 2, nth, for_good ? LONG_MAX : nth)) {
        nth++;
        while (skips_turn(nth + _i))
            nth++;
    }

    ck_assert_int_gt(nth, 10);
}
END_TEST

static void count_release(void *context)
{
    counter_raise(context);
}

/* Unaligned memory, exported and imported again, so that it needs temporaries and has an alias. */
static bool sharing_survives_refusal(int mode, long nth)
{
    static int32_t memory[LARGE + 1];
    const int64_t n = engine_modes[mode].count;
    counter released = {0};
    nde_scope *s = open_scope_in_mode(mode);
    nde_array *source = ramp(s, 0, 1, n), *before = plus(s, source, 1);

    watch(nth, nth);
    nde_dlpack_delete(nde_to_dlpack(s, source, -1, 0));
    nde_array *x = nde_wrap(s, (char *)memory + 1, n, NDE_INT32, &n, 1, NDE_ASYNC, count_release, &released);
    nde_assign(s, x, source);
    nde_array *mirror = nde_from_dlpack(s, nde_to_dlpack(s, reversed(s, x), -1, NDE_ASYNC), -1, NDE_ASYNC);
    nde_assign(s, x, mirror);
    nde_wait_all(s);
    bool refused = stop_watching() >= nth;

    ck_assert_msg(is_ramp(s, mirror, 0, 1) || (refused && nde_scope_status(s) == NDE_ERROR_MEMORY),
                  "allocation %ld: %s", nth, nde_scope_message(s));
    nde_scope_clear_error(s);
    expect_ramp(s, source, 0, 1);
    ck_assert(is_ramp(s, before, 1, 1) || nde_scope_status(s) == NDE_ERROR_MEMORY);
    nde_scope_close(s);
    counter_await(&released, 1);
    return refused;
}

START_TEST(running_out_of_memory_while_sharing_loses_nothing)
{
    long nth = 1;
    while (sharing_survives_refusal(_i, nth))
        nth++;
    ck_assert_int_gt(nth, 10);
}
END_TEST

/* Returns whether the call got as far as allocation `nth`. A write must then be whole, or not made at all. */
static bool row_survives_refusal(int mode, const row *r, const written_call *c, const operand *want, long nth)
{
    nde_scope *s = open_scope_in_mode(mode);
    nde_array *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    for (int32_t i = 0; i < c->n_inputs; i++)
        inputs[i] = operand_array(s, &c->inputs[i]);
    nde_wait_all(s);

    watch(nth, nth);
    int32_t count = call_typed(s, c, inputs, outputs);
    for (int32_t i = 0; i < count; i++)
        nde_wait(s, outputs[i]);
    if (count == 0)
        nde_wait(s, inputs[0]);
    bool refused = stop_watching() >= nth, failed = nde_scope_status(s) != NDE_OK;

    if (failed && (!refused || nde_scope_status(s) != NDE_ERROR_MEMORY))
        ck_abort_msg("%s, allocation %ld: %s", r->call, nth, nde_scope_message(s));
    nde_scope_clear_error(s);
    for (int32_t i = 0; !failed && i < count + (count == 0); i++)
        expect_values(s, count ? outputs[i] : inputs[0], &want[i].values, (tolerance){4, false}, "%s, allocation %ld",
                      r->call, nth);
    if (failed && c->n_inputs > 0 && !c->inputs[0].weak) {
        nde_clear_failure(s, inputs[0]);
        expect_values(s, inputs[0], &c->inputs[0].values, EXACTLY, "%s, allocation %ld: input", r->call, nth);
    }
    close_scope(s);
    return refused;
}

START_TEST(every_operator_gives_its_result_or_an_error)
{
    for (int i = 0; i < row_count(); i++) {
        const row *r = row_at(i);
        if (strchr(r->want, ':') || skips_turn(i))
            continue;
        written_call c;
        operand want[MAX_OPERANDS];
        parse_call(r->call, &c);
        int32_t n_want = parse_operands(r->want + (*r->want == '~'), want);
        for (long nth = 1; row_survives_refusal(_i ? N_MODES - 1 : 0, r, &c, want, nth);)
            nth++;
        free_operands(c.inputs, c.n_inputs);
        free_operands(want, n_want);
    }
}
END_TEST

/* From host sequences, through a graph and an embedding's gradient, and back to the host. */
static bool training_survives_refusal(int mode, long nth)
{
    nde_scope *s = open_scope_in_mode(mode);
    nde_array *weights = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3, 2));
    nde_array *inputs[NDE_SEQUENCE_INPUTS], *given[NDE_SEQUENCE_INPUTS], *symbol, *gradient;
    nde_host_data words[] = {{(int32_t[]){2, 0}, 2, NDE_INT32}, {(int32_t[]){2}, 1, NDE_INT32}};
    float got[6] = {0};
    nde_host_buffer out = {got, 6, NDE_FLOAT32, 0};
    nde_wait_all(s);

    watch(nth, nth);
    nde_sequences *x = nde_sequences_input(s, "x", NDE_FLOAT32, NDE_SHAPE(3), true);
    nde_array *w = nde_parameter(s, "w", weights), *embedded = nde_matmul(s, nde_sequences_steps(s, x), w);
    nde_array *means = nde_sequences_mean(s, nde_sequences_with_steps(s, x, embedded));
    nde_grad(s, nde_sum(s, means, NDE_ALL_AXES, false), &w, 1, &symbol);
    nde_graph *graph = nde_graph_create(s, &symbol, 1);
    nde_graph_to_dot(s, graph, NULL, 0);
    nde_sequences *batch = nde_sequences_for_input(s, graph, "x", NULL, words, NULL, 2);
    nde_graph_run(s, graph, inputs, given, nde_sequences_bind(s, graph, "x", batch, inputs, given), &gradient, 1);
    nde_status status =
        nde_sequences_read_dense(s, nde_sequences_create(s, gradient, (int64_t[]){3}, NULL, 1), &out, 1);
    bool refused = stop_watching() >= nth;

    ck_assert_msg(status == NDE_OK ? got[0] == 0.5 && got[2] == 0 && got[5] == 1.5
                                   : refused && status == NDE_ERROR_MEMORY,
                  "allocation %ld: status %d: %s", nth, status, nde_scope_message(s));
    nde_scope_close(s);
    return refused;
}

START_TEST(running_out_of_memory_in_a_graph_gives_the_result_or_an_error)
{
    long nth = 1;
    while (training_survives_refusal(_i ? N_MODES - 1 : 0, nth))
        nth += THREAD_SANITIZED ? 5 : 1;
    ck_assert_int_gt(nth, 10);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, a_warm_small_operator_makes_no_system_allocation, 0, 2 * COUNT(small_operators));
    tcase_add_loop_test(tc, a_reset_never_allocates, 0, N_MODES);
    tcase_add_loop_test(tc, starting_an_engine_without_memory_is_an_error, 0, N_MODES);
    tcase_add_loop_test(tc, running_out_of_memory_anywhere_gives_the_result_or_an_error, 0, 2 * N_MODES);
    tcase_add_loop_test(tc, running_out_of_memory_while_sharing_loses_nothing, 0, N_MODES);
    tcase_add_loop_test(tc, running_out_of_memory_in_a_graph_gives_the_result_or_an_error, 0, 2);
    tcase_add_loop_test(tc, every_operator_gives_its_result_or_an_error, 0, 2);
}
