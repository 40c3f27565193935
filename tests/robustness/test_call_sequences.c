/* Seeded sequences of calls, good and bad. NDE_TEST_SEED and NDE_TEST_CALLS choose others, and NDE_TEST_VERBOSE prints
 * each call. A sequence has a seed of its own, which a failure names. */
#include "robustness/faults.h"
#include "robustness/fuzz.h"
#include "support/engines.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEQUENCE_CALLS = 500, LARGEST_BLOCK = 8 << 20, LONGEST_SECONDS = 100 };

static void (*const topics[])(fuzzer *f) = {call_on_arrays, call_on_memory, call_on_objects, call_on_values,
                                            call_on_files};
static int64_t turns_in_topic[COUNT(topics)], n_turns;
static int64_t n_calls, n_successes;

static int64_t setting(const char *name, int64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : usual;
}

static void tidy(fuzzer *f)
{
    nde_scope_clear_error(f->own);
    nde_scope_clear_error(f->foreign);
    nde_scope_reset(f->own);
    nde_scope_reset(f->foreign);
    while (f->n_scratch > 0)
        free(f->scratch[--f->n_scratch]);
}

static void begin(fuzzer *f, int64_t seed)
{
    /* For the harness to report if the process dies. */
    char name[40];
    snprintf(name, sizeof name, "NDE_TEST_SEED=%lld", (long long)seed);
    _mark_point(name, 0);
    alarm(LONGEST_SECONDS);
    track_resources(true);
    *f = (fuzzer){.dice = {(uint64_t)seed}};
    nde_engine_config config = {sizeof config, .threads = 2, .synchronous = seed % 2, .grain = seed % 4 ? 0 : 2};
    nde_engine *engines[2];
    for (int i = 0; i < 2; i++)
        nde_engine_create(&config, &engines[i], NULL, 0);
    f->own = nde_scope_open(engines[0]);
    f->foreign = nde_scope_open(engines[1]);
    for (int i = 0; i < 2; i++)
        nde_engine_release(engines[i]);
}

/* After all that, the engine must still work, and then end without a trace. */
static void end(fuzzer *f)
{
    int64_t sum = 0;
    NDE_READ(f->own, nde_sum(f->own, nde_arange(f->own, 0, 10, 1, NDE_INT64), NDE_ALL_AXES, false), &sum, 1);
    require(f, sum == 45, "the engine no longer works");
    for (int i = 0; i < POOL_SIZE; i++)
        nde_release(f->pool[i]);
    for (int i = 0; i < FEW; i++) {
        nde_sequences_release(f->batches[i]);
        nde_graph_release(f->graphs[i]);
    }
    nde_scope_close(f->own);
    nde_scope_close(f->foreign);
    require(f, await_no_resources() == 0, "something has leaked");
    track_resources(false);
    require(f, f->callbacks == 0, "a callback did not run exactly once");
    alarm(0);
    if (f->complaint)
        ck_abort_msg("%s: %s", f->call, f->complaint);
}

static void note(fuzzer *f)
{
    const bool ok = nde_scope_status(f->s) == NDE_OK;
    n_calls++;
    n_successes += ok;
    require(f, ok || strstr(nde_scope_message(f->s), ": ") || strstr(nde_scope_message(f->s), "out of memory"),
            "an error has no proper message");
    if (f->complaint || getenv("NDE_TEST_VERBOSE"))
        fprintf(stderr, "%s -> %s\n", f->call, ok ? "ok" : nde_scope_message(f->s));
}

/* ---- Any call with any arguments ---- */

static void count_turns(fuzzer *f)
{
    for (int i = 0; i < COUNT(topics) && turns_in_topic[i] == 0; i++) {
        fuzzer idle = {.turn = -2, .own = f->own, .foreign = f->foreign};
        topics[i](&idle);
        n_turns += turns_in_topic[i] = -2 - idle.turn;
        tidy(&idle);
    }
}

static void call_anything(fuzzer *f)
{
    dice *d = &f->dice;
    f->s = one_in(d, 100) ? NULL : one_in(d, 50) ? f->foreign : f->own;
    if (one_in(d, 100))
        nde_negative(f->s, NULL);
    if (one_in(d, 20))
        fail_periodically(one_in(d, 2) ? FAULT_ALLOCATION : FAULT_HANDLE, 1 + roll(d, 12));
    int topic = 0;
    for (f->turn = roll(d, 2 * n_turns); topic < COUNT(topics) && f->turn >= turns_in_topic[topic]; topic++)
        f->turn -= turns_in_topic[topic];
    (topic < COUNT(topics) ? topics[topic] : call_operator)(f);
    stop_failing();
    note(f);
}

static void call_at_random(fuzzer *f)
{
    count_turns(f);
    for (int i = 0; i < 3 * POOL_SIZE; i++, tidy(f))
        keep(f, new_handle(f));
    for (int i = 0; i < SEQUENCE_CALLS && !f->complaint; i++, tidy(f)) {
        call_anything(f);
        tidy(f);
        if (one_in(&f->dice, 2))
            keep(f, new_handle(f));
    }
}

/* ---- Graphs of random operators, beside the same calls on arrays ---- */

enum { N_LEAVES = 6, MOST_NODES = 40 };

typedef struct twins {
    nde_array *symbols[MOST_NODES], *values[MOST_NODES];
    nde_array *inputs[N_LEAVES], *given[N_LEAVES];
    int32_t count, n_inputs;
    bool has_segments; /* whose lengths may not match their steps, which only a gradient may notice */
} twins;

static bool shape_suits(const nde_array *symbol, const nde_array *value)
{
    bool suits = nde_dtype_of(symbol) == nde_dtype_of(value) && nde_ndim(symbol) == nde_ndim(value);
    for (int32_t axis = 0; suits && axis < nde_ndim(value); axis++)
        suits = nde_shape(symbol)[axis] == NDE_OPEN || nde_shape(symbol)[axis] == nde_shape(value)[axis];
    return suits;
}

static bool are_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    bool equal = false;
    a = nde_to_dense(s, a);
    b = nde_to_dense(s, b);
    nde_array *same = nde_logical_or(s, nde_equal(s, a, b), nde_logical_and(s, nde_isnan(s, a), nde_isnan(s, b)));
    NDE_READ(s, nde_all(s, same, NDE_ALL_AXES, false), &equal, 1);
    return equal && shape_suits(a, b);
}

static void add_leaf(fuzzer *f, twins *t)
{
    nde_scope *s = f->s;
    nde_array *value = plain_array(f, s, 5), *symbol = nde_parameter(s, "w", value);
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < nde_ndim(value); axis++)
        shape[axis] = one_in(&f->dice, 2) ? NDE_OPEN : nde_shape(value)[axis];
    if (nde_wait(s, value) != NDE_OK)
        return;
    if (one_in(&f->dice, 2)) {
        symbol =
            (nde_is_sparse(value) ? nde_sparse_input : nde_input)(s, "x", nde_dtype_of(value), shape, nde_ndim(value));
        t->inputs[t->n_inputs] = symbol;
        t->given[t->n_inputs++] = value;
    }
    t->symbols[t->count] = symbol;
    t->values[t->count++] = value;
}

static void add_node(fuzzer *f, twins *t)
{
    nde_scope *s = f->s;
    const operator_call c = any_operator_call(f);
    nde_array *symbols[MOST_ARGUMENTS], *values[MOST_ARGUMENTS], *recorded[MOST_ARGUMENTS], *made[MOST_ARGUMENTS];
    for (int32_t i = 0; i < c.n_inputs; i++) {
        const int64_t k = roll(&f->dice, t->count);
        symbols[i] = t->symbols[k];
        values[i] = t->values[k];
        if (i > 0 && one_in(&f->dice, 8))
            symbols[i] = values[i] = nde_int(s, roll(&f->dice, 3));
    }
    f->call = nde_operator_name(c.op);
    int32_t count =
        nde_invoke_operator(s, c.op, symbols, c.n_inputs, c.attributes, c.n_attributes, recorded, MOST_ARGUMENTS);
    note(f);
    if (count < 1 || nde_is_symbol(recorded[0]) != 1 ||
        nde_invoke_operator(s, c.op, values, c.n_inputs, c.attributes, c.n_attributes, made, MOST_ARGUMENTS) != count)
        return;
    const int64_t k = roll(&f->dice, count);
    require(f, shape_suits(recorded[k], made[k]), "a symbol's shape or dtype is not its value's");
    require(f, nde_is_sparse(recorded[k]) == nde_is_sparse(made[k]),
            "a symbol is sparse and its value not, or the reverse");
    t->has_segments |= strstr(f->call, "segment_") != NULL;
    if (is_small(made[k]) && nde_wait(s, made[k]) == NDE_OK && strcmp(f->call, "random_seed") != 0) {
        t->symbols[t->count] = recorded[k];
        t->values[t->count++] = made[k];
    }
}

static nde_array *evaluate(fuzzer *f, const twins *t, nde_array *symbol)
{
    nde_array *value;
    nde_graph_run(f->s, nde_graph_create(f->s, &symbol, 1), t->inputs, t->given, t->n_inputs, &value, 1);
    return value;
}

/* What can be computed can be differentiated, also twice. */
static void check_gradient(fuzzer *f, const twins *t, nde_array *y, int order)
{
    nde_scope *s = f->s;
    const int64_t k = roll(&f->dice, t->count);
    if (!nde_isdtype(nde_dtype_of(y), NDE_FLOATS) || !nde_isdtype(nde_dtype_of(t->symbols[k]), NDE_FLOATS))
        return;
    nde_array *gradient;
    nde_grad(s, nde_sum(s, y, NDE_ALL_AXES, false), &t->symbols[k], 1, &gradient);
    nde_array *value = evaluate(f, t, gradient);
    if (nde_wait(s, value) != NDE_OK) {
        require(f, t->has_segments || strstr(nde_scope_message(s), "through complex"), "a gradient fails");
        return;
    }
    require(f, shape_suits(value, t->values[k]) && shape_suits(gradient, value),
            "a gradient has another shape or dtype");
    if (order == 1)
        check_gradient(f, t, gradient, 2);
}

static void record_at_random(fuzzer *f)
{
    f->s = f->own;
    for (int64_t last = n_calls + SEQUENCE_CALLS; n_calls < last && !f->complaint; tidy(f)) {
        twins t = {0};
        for (; t.count < N_LEAVES; nde_scope_clear_error(f->s))
            add_leaf(f, &t);
        for (int i = N_LEAVES; i < MOST_NODES && !f->complaint; i++, nde_scope_clear_error(f->s)) {
            const int32_t k = t.count;
            add_node(f, &t);
            if (k < t.count) {
                require(f, are_equal(f->s, evaluate(f, &t, t.symbols[k]), t.values[k]), "a graph gives another value");
                for (int tries = 0; tries < 3 && nde_scope_status(f->s) == NDE_OK; tries++)
                    check_gradient(f, &t, t.symbols[k], 1);
            }
            if (f->complaint)
                note(f);
            while (f->n_scratch > 0)
                free(f->scratch[--f->n_scratch]);
        }
    }
}

START_TEST(random_calls_give_results_or_errors)
{
    static const struct {
        const char *name;
        void (*run)(fuzzer *f);
        int percent;
    } kinds[] = {{"any calls", call_at_random, 90}, {"recorded operators", record_at_random, 10}};
    const int64_t first = setting("NDE_TEST_SEED", 0);
    const int64_t wanted = setting("NDE_TEST_CALLS", THREAD_SANITIZED ? 10000 : 50000) * kinds[_i].percent / 100;
    /* The first product and the first message of the system make what lasts as long as the process. */
    nde_scope *s = nde_scope_open(NULL);
    nde_array *ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(50, 50));
    nde_wait(s, nde_matmul(s, ones, ones));
    nde_load_npy(s, "");
    nde_scope_close(s);

    limit_block_size(LARGEST_BLOCK);
    n_calls = n_successes = 0;
    for (int64_t seed = first; n_calls <= wanted; seed++) {
        static fuzzer f;
        begin(&f, seed);
        kinds[_i].run(&f);
        end(&f);
    }
    limit_block_size(0);
    printf("%s, from seed %lld: %lld, of which %lld succeeded\n", kinds[_i].name, (long long)first, (long long)n_calls,
           (long long)n_successes);
    ck_assert(n_successes > n_calls / 10 && n_successes < n_calls);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_set_timeout(tc, 0);
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, random_calls_give_results_or_errors, 0, 2);
}
