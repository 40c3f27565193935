/* Running graphs. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/notation.h"
#include "support/ramp.h"

static nde_array *run(nde_scope *s, nde_array *y, nde_array *x, nde_array *value)
{
    nde_array *result;
    nde_graph_run(s, nde_graph_create(s, &y, 1), &x, &value, 1, &result, 1);
    return result;
}

START_TEST(reductions_and_alias_are_row_major)
{
    static const struct {
        nde_array *(*reduce)(nde_scope *, nde_array *, const int64_t *, int32_t, bool);
        const char *of_columns, *of_rows, *of_all;
    } cases[] = {
        {nde_sum, "f32[5 7 9]", "f32[6 15]", "f32<>[21]"},
        {nde_max, "f32[4 5 6]", "f32[3 6]", "f32<>[6]"},
        {nde_min, "f32[1 2 3]", "f32[1 4]", "f32<>[1]"},
        {nde_prod, "f32[4 10 18]", "f32[6 120]", "f32<>[720]"},
        {nde_mean, "f32[2.5 3.5 4.5]", "f32[2 5]", "f32<>[3.5]"},
        {nde_argmax, "i64[1 1 1]", "i64[2 2]", "i64<>[5]"},
        {nde_logsumexp, "f32[4.04858735 5.04858735 6.04858735]", "f32[3.40760596 6.40760596]", "f32<>[6.45619332]"},
    };
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 3)), *value = written(s, "f32[[1 2 3] [4 5 6]]");
    for (int i = 0; i < COUNT(cases); i++) {
        nde_array *outputs[] = {cases[i].reduce(s, x, NDE_AXES(0), false), cases[i].reduce(s, x, NDE_AXES(1), false),
                                cases[i].reduce(s, nde_alias(s, x), NDE_AXES(0, 1), false),
                                cases[i].reduce(s, x, NDE_ALL_AXES, false)};
        const char *texts[] = {cases[i].of_columns, cases[i].of_rows, cases[i].of_all, cases[i].of_all};
        for (int j = 0; j < COUNT(outputs); j++) {
            operand want[MAX_OPERANDS];
            parse_operands(texts[j], want);
            tolerance within = {cases[i].reduce == nde_logsumexp ? 4 : 0, false};
            expect_values(s, run(s, outputs[j], x, value), &want[0].values, within, "%s", texts[j]);
            free_operands(want, 1);
        }
    }
    expect_written(s, run(s, nde_alias(s, x), x, value), "f32[[1 2 3] [4 5 6]]");
    close_scope(s);
}
END_TEST

START_TEST(one_graph_serves_any_batch_size_and_sparse_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2));
    nde_array *y = nde_matmul(s, x, nde_parameter(s, "w", written(s, "f32[[1] [10]]")));
    expect_written(s, run(s, y, x, written(s, "f32[[1 2] [3 4] [5 6]]")), "f32[[21] [43] [65]]");
    expect_written(s, run(s, y, x, written(s, "f32[[1 2]]")), "f32[[21]]");
    expect_written(s, run(s, y, x, written(s, "f32<0 2>[]")), "f32<0 1>[]");
    expect_written(s, run(s, y, x, nde_one_hot(s, written(s, "i64[1 0]"), 2, NDE_FLOAT32)), "f32[[10] [1]]");

    nde_array *outer = nde_input(s, "outer", NDE_FLOAT32, NDE_SHAPE(1, 2));
    nde_array *composed = run(s, y, x, nde_add(s, outer, outer));
    ck_assert(nde_is_symbol(composed) && nde_size(composed) == 1);
    expect_written(s, run(s, composed, outer, written(s, "f32[[1 2]]")), "f32[[42]]");
    close_scope(s);
}
END_TEST

START_TEST(a_weak_value_joins_the_other_arrays_on_their_device)
{
    nde_scope *s = open_scope(NULL);
    nde_array *there = written(s, "f32[1 2]"), *rate = nde_input(s, "rate", NDE_FLOAT32, NDE_SCALAR);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(2)), *y = nde_multiply(s, rate, x), *result;
    nde_scope_set_device(s, NDE_CPU, 0);

    nde_graph_run(s, nde_graph_create(s, &y, 1), (nde_array *[]){rate, x}, (nde_array *[]){nde_int(s, 3), there}, 2,
                  &result, 1);
    expect_written(s, result, "f32[3 6]");
    expect_written(s, run(s, nde_multiply(s, rate, nde_parameter(s, "w", there)), rate, nde_float(s, 0.5)),
                   "f32[0.5 1]");
    ck_assert_int_eq(nde_device_of(run(s, rate, rate, nde_float(s, 0.5))), NDE_CPU);
    close_scope(s);
}
END_TEST

START_TEST(a_missing_repeated_or_mistyped_input_is_named)
{
    nde_scope *s = open_scope(NULL);
    nde_array *left = nde_input(s, "left", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN));
    nde_array *right = nde_input(s, "right", NDE_FLOAT32, NDE_SHAPE(2)), *y = nde_subtract(s, left, right), *result;
    nde_array *spare = nde_input(s, "spare", NDE_FLOAT32, NDE_SHAPE(2));
    nde_array *a = written(s, "f32[5 7]"), *b = written(s, "f32[1 2]");
    nde_graph *graph = nde_graph_create(s, &y, 1);
    const struct {
        nde_array *inputs[3], *values[3];
        int32_t count;
        nde_status status;
        const char *text;
    } cases[] = {
        {{right, left}, {b, a}, 2, NDE_OK, ""},
        {{left}, {a}, 1, NDE_ERROR_ARGUMENT, "right"},
        {{left, right, left}, {a, b, a}, 3, NDE_ERROR_ARGUMENT, "left"},
        {{left, right}, {a, NULL}, 2, NDE_ERROR_ARGUMENT, "NULL"},
        {{left, right}, {a, written(s, "f64[1 2]")}, 2, NDE_ERROR_DTYPE, "right"},
        {{left, right}, {a, written(s, "f32[1]")}, 2, NDE_ERROR_SHAPE, "right"},
        {{left, right}, {written(s, "f32[[1 2]]"), b}, 2, NDE_ERROR_SHAPE, "left"},
        {{left, right}, {written(s, "f32[1 2 3]"), b}, 2, NDE_ERROR_SHAPE, "subtract"},
    };
    for (int i = 0; i < 2 * COUNT(cases); i++) {
        nde_array *const *inputs = cases[i / 2].inputs, *const *given = cases[i / 2].values;
        const char *names[] = {nde_node_name(inputs[0]), nde_node_name(inputs[1]), nde_node_name(inputs[2])};
        result = a;
        if (i % 2)
            nde_graph_run_named(s, graph, names, given, cases[i / 2].count, &result, 1);
        else
            nde_graph_run(s, graph, inputs, given, cases[i / 2].count, &result, 1);
        if (cases[i / 2].status == NDE_OK)
            expect_written(s, result, "f32[4 5]");
        else
            expect_refusal(s, result, cases[i / 2].status, cases[i / 2].text);
    }
    nde_graph_run(s, graph, (nde_array *[]){left, spare, right}, (nde_array *[]){a, a, b}, 3, &result, 1);
    expect_written(s, result, "f32[4 5]");
    nde_graph_run_named(s, graph, (const char *[]){"left", "rihgt"}, cases[0].values, 2, &result, 1);
    expect_refusal(s, result, NDE_ERROR_NOT_FOUND, "rihgt");
    nde_graph_run(s, graph, cases[0].inputs, cases[0].values, 2, &result, 0);
    expect_error(s, NDE_ERROR_ARGUMENT, "output");
    close_scope(s);
}
END_TEST

START_TEST(outputs_alias_nothing)
{
    nde_scope *s = open_scope_in_mode(_i);
    int64_t n = engine_modes[_i].count;
    nde_array *weights = ramp(s, 0, 1, n), *beside = ramp(s, 0, 1, n), *value = ramp(s, 0, 1, n);
    nde_array *w = nde_parameter(s, "w", weights), *x = nde_input(s, "x", NDE_INT32, &n, 1),
              *sum = nde_add(s, x, beside);
    nde_array *outputs[] = {w,
                            nde_named(s, "named", w),
                            nde_reshape(s, w, NDE_SHAPE(-1)),
                            nde_broadcast_to(s, w, &n, 1),
                            x,
                            nde_stop_gradient(s, x),
                            sum,
                            sum,
                            nde_alias(s, sum)};
    nde_array *got[COUNT(outputs)], *again[COUNT(outputs)];
    nde_graph *graph = nde_graph_create(s, outputs, COUNT(outputs));

    nde_graph_run(s, graph, &x, &value, 1, got, COUNT(outputs));
    write_ramp(s, nde_value(s, w), 5, 1);
    write_ramp(s, beside, 7, 1);
    nde_graph_run(s, graph, &x, &value, 1, again, COUNT(outputs));

    for (int i = 0; i < COUNT(outputs); i++) {
        expect_ramp(s, got[i], 0, i < 6 ? 1 : 2);
        write_ramp(s, got[i], -1, 0);
    }
    expect_ramp(s, weights, 5, 1);
    expect_ramp(s, value, 0, 1);
    expect_ramp(s, again[0], 5, 1);
    expect_ramp(s, again[6], 7, 2);
    close_scope(s);
}
END_TEST

START_TEST(a_sparse_output_does_not_alias_a_parameter)
{
    nde_scope *s = open_scope(NULL);
    nde_array *value = nde_to_sparse(s, written(s, "f32[[0 2]]")), *got;
    nde_array *y = nde_matrix_transpose(s, nde_parameter(s, "w", value));
    nde_graph_run(s, nde_graph_create(s, &y, 1), NULL, NULL, 0, &got, 1);
    nde_assign(s, nde_sparse_values(s, got), nde_int(s, 9));
    expect_written(s, nde_to_dense(s, got), "f32[[0] [9]]");
    expect_written(s, nde_to_dense(s, value), "f32[[0 2]]");
    close_scope(s);
}
END_TEST

START_TEST(a_run_returns_before_its_input_is_ready)
{
    nde_scope *s = open_scope_with_threads(2);
    gate g = {0};
    nde_array *x = nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN));
    nde_array *y = nde_subtract(s, scaled(s, x, 2), nde_min(s, plus(s, x, 3), NDE_ALL_AXES, false));

    nde_array *result = run(s, y, x, gated_ramp(s, &g, LARGE));
    gate_open(&g);

    expect_ramp(s, result, -3, 2);
    nde_wait(s, run(s, y, x, failed_take(s, 4, 77)));
    expect_error(s, NDE_ERROR_INDEX, "77");
    close_scope(s);
}
END_TEST

START_TEST(a_run_is_fused)
{
    nde_scope *s = open_scope_with_threads(2);
    nde_array *x = nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN)), *value = ramp(s, 0, 1, 10 * LARGE);
    nde_array *y = nde_min(s, plus(s, nde_named(s, "twice", scaled(s, plus(s, x, 1), 2)), 3), NDE_ALL_AXES, false);
    int64_t baseline = start_measuring_memory(s);

    expect_scalar(s, run(s, y, x, value), NDE_INT32, 5);

    ck_assert_int_lt(peak_bytes_above(s, baseline), nde_size(value));
    close_scope(s);
}
END_TEST

/* A synchronous engine stores every result, so only letting go keeps the peak down. */
START_TEST(each_intermediate_is_freed_after_its_last_use)
{
    enum { STEPS = 40, BYTES = LARGE * sizeof(int32_t) };
    nde_scope *s = open_scope_with(&(nde_engine_config){.size = sizeof(nde_engine_config), .synchronous = true});
    nde_array *x = nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN)), *y = x, *value = ramp(s, 0, 1, LARGE);
    for (int i = 0; i < STEPS; i++)
        y = nde_subtract(s, nde_add(s, y, y), plus(s, y, -1));
    int64_t baseline = start_measuring_memory(s);

    nde_array *result = run(s, y, x, value);

    ck_assert_int_le(peak_bytes_above(s, baseline), 4 * BYTES);
    expect_ramp(s, result, STEPS, 1);
    ck_assert_int_eq(start_measuring_memory(s) - baseline, BYTES);
    close_scope(s);
}
END_TEST

typedef struct runner {
    side_thread thread;
    nde_graph *graph;
    int32_t first, right;
} runner;

enum { ROUNDS = 25 };

static void run_rounds(void *argument)
{
    runner *r = argument;
    nde_scope *s = nde_scope_open(NULL);
    nde_scope_set_device(s, test_device(), 0);
    for (int i = 0; i < ROUNDS; i++) {
        nde_array *value = ramp(s, r->first, 1, i % 5 ? SMALL + i : LARGE), *result;
        nde_graph_run_named(s, r->graph, (const char *[]){"x"}, &value, 1, &result, 1);
        nde_array *extended = nde_negative(s, nde_graph_output(s, r->graph, 0));
        r->right += is_ramp(s, result, 3 * r->first + 1, 3) && nde_graph_create(s, &extended, 1);
        nde_scope_reset(s);
    }
    nde_graph_release(r->graph);
    nde_scope_close(s);
}

START_TEST(several_threads_run_one_graph)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN));
    nde_array *y = plus(s, nde_multiply(s, x, nde_parameter(s, "w", ramp(s, 3, 0, 1))), 1);
    nde_graph *graph = nde_graph_create(s, &y, 1);
    runner runners[4] = {0};
    for (int i = 0; i < COUNT(runners); i++) {
        runners[i].graph = nde_graph_retain(graph);
        runners[i].first = 1000 * i;
        side_thread_start(&runners[i].thread, run_rounds, &runners[i]);
    }
    close_scope(s);
    for (int i = 0; i < COUNT(runners); i++) {
        side_thread_join(&runners[i].thread);
        ck_assert_int_eq(runners[i].right, ROUNDS);
    }
}
END_TEST

typedef struct chain {
    int64_t links, nodes, found, dot_length;
    double value, slope;
    nde_status status;
} chain;

/* Takes seconds only if no step is quadratic, and fits its stack only if none recurses. */
static void *follow_chain(void *argument)
{
    chain *c = argument;
    nde_scope *s = nde_scope_open(NULL);
    nde_scope_set_device(s, test_device(), 0);
    nde_array *x = nde_input(s, "x", NDE_FLOAT64, NDE_SCALAR), *outputs[2] = {x}, *got[2];
    for (int64_t i = 0; i < c->links; i++)
        outputs[0] = nde_add(s, outputs[0], x);
    nde_grad(s, outputs[0], &x, 1, &outputs[1]);
    nde_graph *graph = nde_graph_retain(nde_graph_create(s, outputs, 2));
    nde_scope_reset(s);

    c->nodes = nde_graph_node_count(graph);
    for (int64_t i = 0; i < c->nodes; i++)
        c->found += nde_graph_position(graph, nde_graph_node(s, graph, i)) == i;
    c->dot_length = nde_graph_to_dot(s, graph, NULL, 0);
    nde_array *value = nde_full(s, nde_float(s, 0.5), NDE_FLOAT64, NDE_SCALAR);
    nde_graph_run_named(s, graph, (const char *[]){"x"}, &value, 1, got, 2);
    nde_read(s, got[0], &c->value, 1, NDE_FLOAT64);
    nde_read(s, got[1], &c->slope, 1, NDE_FLOAT64);
    c->status = nde_scope_close(s);
    nde_graph_release(graph);
    return NULL;
}

START_TEST(a_long_chain_needs_little_stack)
{
    /* The emulated GPU compiles on the calling thread, and ThreadSanitizer keeps its own state there. */
    bool is_short = test_device() != NDE_CPU || THREAD_SANITIZED;
    chain c = {.links = is_short ? 2000 : 200000};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, is_short ? 4 << 20 : 256 << 10), 0);

    ck_assert_int_eq(pthread_create(&thread, &attributes, follow_chain, &c), 0);
    pthread_join(thread, NULL);

    pthread_attr_destroy(&attributes);
    ck_assert_int_eq(c.status, NDE_OK);
    ck_assert(c.nodes > c.links && c.found == c.nodes && c.dot_length > c.nodes);
    ck_assert(c.value == 0.5 * (double)(c.links + 1) && c.slope == (double)(c.links + 1));
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_test(tc, reductions_and_alias_are_row_major);
    tcase_add_test(tc, one_graph_serves_any_batch_size_and_sparse_values);
    tcase_add_test(tc, a_weak_value_joins_the_other_arrays_on_their_device);
    tcase_add_test(tc, a_missing_repeated_or_mistyped_input_is_named);
    tcase_add_loop_test(tc, outputs_alias_nothing, 0, N_MODES);
    tcase_add_test(tc, a_sparse_output_does_not_alias_a_parameter);
    tcase_add_test(tc, a_run_returns_before_its_input_is_ready);
    tcase_add_test(tc, a_run_is_fused);
    tcase_add_test(tc, each_intermediate_is_freed_after_its_last_use);
    tcase_add_test(tc, several_threads_run_one_graph);
    tcase_add_test(tc, a_long_chain_needs_little_stack);
}
