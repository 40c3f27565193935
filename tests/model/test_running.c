/* Running a model. mk/tests.mk links this program with --wrap, to count the library's allocations. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/onnx_bytes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/types.h>

static atomic_long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define COUNTED(type, name, parameters, arguments)                                                                     \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        allocations++;                                                                                                 \
        return __real_##name arguments;                                                                                \
    }

COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *old, size_t size), (old, size))
COUNTED(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size))
COUNTED(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
        (at, size, access, flags, file, offset))
/* NOLINTEND(bugprone-reserved-identifier) */

static nde_model *load(nde_scope *s, proto file)
{
    return nde_model_from_memory(s, file.bytes, file.size, NULL);
}

/* Rows of (k, k) give rows of (12 k, 0). */
static float mean_result(nde_scope *s, nde_model *model, int64_t rows, int k)
{
    nde_array *x = nde_full(s, nde_int(s, k), NDE_FLOAT32, NDE_SHAPE(rows, 2)), *y;
    float mean = -1;
    nde_model_run(s, model, (const char *[]){"x"}, &x, 1, &y, 1);
    NDE_READ(s, nde_mean(s, y, NDE_ALL_AXES, false), &mean, 1);
    return mean;
}

START_TEST(a_run_follows_its_inputs_shapes)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_model *model = load(s, onnx_sample());
    ck_assert_float_eq(mean_result(s, model, engine_modes[_i].count, 1), 6);
    ck_assert_float_eq(mean_result(s, model, 1, 3), 18);
    close_scope(s);
}
END_TEST

START_TEST(bad_calls_leave_no_outputs)
{
    nde_scope *s = open_scope(NULL);
    nde_model *model = load(s, onnx_sample());
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(1, 2)), *two[] = {x, x}, *y = x;
    nde_model_run(s, model, (const char *[]){"x", "x"}, two, 2, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "model_run: input \"x\" is given twice");
    ck_assert_ptr_null(y);
    nde_model_run(s, model, NULL, two, 2, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "values for 2 inputs, and the model has 1");
    nde_model_run(s, model, NULL, NULL, 0, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "input \"x\" is missing: it is float32 (n, 2)");
    nde_model_run(s, model, NULL, &y, 1, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "input \"x\": an array is NULL");
    nde_model_run(s, model, NULL, (nde_array *[]){nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(1, 2))}, 1, &y, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "a symbol");
    nde_model_run(s, model, NULL, &x, 1, two, 2);
    expect_error(s, NDE_ERROR_ARGUMENT, "room for 2 outputs, and the model has 1");
    ck_assert(!two[0] && !two[1]);
    ck_assert_int_eq(nde_model_run(NULL, model, NULL, &x, 1, &y, 1), NDE_ERROR_MEMORY);
    close_scope(s);
}
END_TEST

START_TEST(a_weak_scalar_takes_its_inputs_dtype)
{
    nde_scope *s = open_scope(NULL);
    nde_model *model = load(s, onnx_model(PROTOS(onnx_input("x", NDE_SCALAR), onnx_node("Neg", "x", "y", NO_ATTRIBUTES),
                                                 onnx_outputs("y"))));
    nde_array *x = nde_int(s, 3);
    float y = 0;
    nde_model_run(s, model, NULL, &x, 1, &x, 1);
    NDE_READ(s, x, &y, 1);
    ck_assert_float_eq(y, -3);
    close_scope(s);
}
END_TEST

START_TEST(a_run_returns_before_its_input_is_ready)
{
    nde_scope *s = open_scope_with_threads(2);
    nde_scope_set_device(s, NDE_CPU, 0);
    nde_model *model = load(s, onnx_sample());
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(1, 2)), *y;
    gate g = {0};
    hold_as_writer(s, &g, x);
    nde_model_run(s, model, NULL, &x, 1, &y, 1);
    nde_assign(s, x, nde_int(s, 0));
    ck_assert_int_eq(nde_is_ready(s, y), 0);
    gate_open(&g);
    float got[2] = {0};
    NDE_READ(s, y, got, 2);
    ck_assert(got[0] == 12 && got[1] == 0);
    close_scope(s);
}
END_TEST

typedef struct runner {
    nde_engine *engine;
    nde_model *model;
    int number, n_wrong;
} runner;

static void *run_often(void *argument)
{
    runner *r = argument;
    nde_scope *s = open_scope(r->engine);
    for (int turn = 0; turn < 40; turn++) {
        if (turn == 10 + 5 * r->number)
            nde_model_parameter(s, r->model, r->number % 2 ? "three" : "w");
        r->n_wrong += mean_result(s, r->model, turn % 8 ? turn : 1 << 14, r->number) != (float)(6 * r->number);
        nde_scope_reset(s);
    }
    r->n_wrong += nde_scope_close(s) != NDE_OK;
    return NULL;
}

START_TEST(threads_run_one_model_while_its_parameters_are_taken)
{
    const nde_engine_config config = config_with_threads(2);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    nde_model *model = load(s, onnx_sample());
    runner runners[4];
    pthread_t threads[COUNT(runners)];
    for (int i = 0; i < COUNT(runners); i++) {
        runners[i] = (runner){engine, model, i + 1, 0};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, &runners[i]), 0);
    }
    for (int i = 0; i < COUNT(runners); i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(runners[i].n_wrong, 0);
    }
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

/* How much is queued at once varies, so a later run may still be the first to need one more of something. */
START_TEST(a_warm_run_allocates_nothing)
{
    enum { QUIET_RUNS = 10, MOST_RUNS = 200 };
    nde_scope *s = open_scope_in_mode(_i);
    nde_scope_set_device(s, NDE_CPU, 0);
    const long before_loading = allocations;
    nde_model *model = nde_model_retain(load(s, onnx_sample()));
    int n_quiet = 0;
    for (int run = 0; run < MOST_RUNS && n_quiet < QUIET_RUNS; run++) {
        const long before = allocations;
        mean_result(s, model, 4 * engine_modes[_i].count, 1);
        nde_scope_reset(s);
        n_quiet = allocations == before ? n_quiet + 1 : 0;
    }
    ck_assert(allocations > before_loading && n_quiet == QUIET_RUNS);
    nde_model_release(model);
    close_scope(s);
}
END_TEST

/* The weights fit 16 bits, so that packing takes its longest way. */
START_TEST(any_memory_limit_gives_the_answer_or_an_error)
{
    enum { STEP = 64, MOST = 16 << 20 };
    const float w[2][16] = {{1, 2, 3}, {4, 5, 17}};
    const proto file = onnx_model(PROTOS(onnx_untyped_inputs("x"), onnx_floats("w", w[0], NDE_SHAPE(2, 16)),
                                         onnx_node("MatMul", "x,w", "y", NO_ATTRIBUTES), onnx_outputs("y")));
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    float mean = -1;
    while (mean < 0 && config.max_memory_bytes < MOST) {
        config.max_memory_bytes += STEP + config.max_memory_bytes / 16;
        nde_scope *s = open_scope_with(&config);
        nde_scope_set_device(s, NDE_CPU, 0);
        mean = mean_result(s, load(s, file), 1, 3);
        if (mean < 0)
            expect_error(s, NDE_ERROR_MEMORY, "out of memory");
        close_scope(s);
    }
    ck_assert_float_eq(mean, 6);
    ck_assert_int_gt(config.max_memory_bytes, STEP);
}
END_TEST

static bool on_third_question(void *questions)
{
    return ++*(int *)questions == 3;
}

START_TEST(an_endless_loop_is_interrupted)
{
    nde_scope *s = open_scope_in_mode(_i);
    const proto body =
        PROTOS(onnx_untyped_inputs("i,go,v"), onnx_node("Neg", "v", "u", NO_ATTRIBUTES), onnx_outputs("go,u"));
    nde_model *model = load(s, onnx_model(PROTOS(onnx_untyped_inputs("x"), onnx_outputs("y"),
                                                 onnx_node("Loop", ",,x", "y", onnx_graph_attribute("body", body)))));
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(4)), *y;
    nde_set_interrupt(s, on_third_question, &(int){0});
    nde_model_run(s, model, NULL, &x, 1, &y, 1);
    expect_error(s, NDE_ERROR_INTERRUPTED, "Loop node of \"y\"");
    close_scope(s);
}
END_TEST

static void note_node(void *names, const char *node_name, const char *operator_name, double seconds)
{
    ck_assert(seconds >= 0 && *operator_name);
    stpcpy(stpcpy(strchr(names, '\0'), node_name), " ");
}

START_TEST(a_profile_reports_each_node_that_is_left)
{
    nde_scope *s = open_scope(NULL);
    const proto file = onnx_sample();
    const nde_model_options options = {sizeof options, .disabled_passes = (const char *[]){"all"},
                                       .n_disabled_passes = 1};
    nde_model *model = nde_model_from_memory(s, file.bytes, file.size, &options);
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3, 2));
    char names[100] = "";
    nde_model_profile(s, model, NULL, &x, 1, note_node, names);
    ck_assert_str_eq(names, "turned product hidden y ");
    nde_model_profile(s, model, NULL, &x, 1, NULL, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the function is NULL");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, a_run_follows_its_inputs_shapes, 0, N_MODES);
    tcase_add_test(tc, bad_calls_leave_no_outputs);
    tcase_add_test(tc, a_weak_scalar_takes_its_inputs_dtype);
    tcase_add_test(tc, a_run_returns_before_its_input_is_ready);
    tcase_add_test(tc, threads_run_one_model_while_its_parameters_are_taken);
    tcase_add_loop_test(tc, a_warm_run_allocates_nothing, 0, N_MODES);
    tcase_add_test(tc, any_memory_limit_gives_the_answer_or_an_error);
    tcase_add_loop_test(tc, an_endless_loop_is_interrupted, 0, N_MODES);
    tcase_add_test(tc, a_profile_reports_each_node_that_is_left);
}
