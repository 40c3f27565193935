/* Traces, read back with an independent JSON parser. */
#include "host.h"
#include "support/temp_file.h"

#include <jansson.h>

static json_t *load(const temp_file *file)
{
    json_error_t error;
    json_t *trace = json_load_file(file->path, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(trace, "line %d: %s", error.line, error.text);
    remove_temp_file(file);
    return trace;
}

static json_t *saved(nde_scope *s)
{
    temp_file file = temp_file_of("", 0);
    ck_assert_msg(nde_trace_save(s, file.path) == NDE_OK, "%s", nde_scope_message(s));
    return load(&file);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "no %s", key);
    return json_number_value(json_object_get(object, key));
}

static json_t *find_task(const json_t *trace, const char *name)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (strcmp(text_of(event, "name"), name) == 0 && strcmp(text_of(event, "cat"), "task") == 0)
            return event;
    }
    return NULL;
}

START_TEST(a_task_shows_its_fused_operators_shapes_and_bytes)
{
    nde_scope *s = open_scope_in_mode(3);
    nde_array *x = nde_reshape(s, ramp(s, 0, 1, 20000), NDE_SHAPE(200, 100)), *row = ramp(s, 0, 1, 100);
    nde_trace_start(s);
    nde_wait(s, nde_sum(s, plus(s, nde_multiply(s, x, row), 1), NDE_AXES(1), false));
    nde_wait(s, nde_negative(s, row));
    nde_trace_stop(s);
    nde_wait(s, nde_abs(s, row));

    json_t *trace = saved(s), *fused = find_task(trace, "multiply+add+sum"), *facts = json_object_get(fused, "args");

    ck_assert(fused && find_task(trace, "negative") && !find_task(trace, "abs") && !find_task(trace, "from_host"));
    ck_assert_str_eq(text_of(facts, "shape"), "(200, 100)");
    ck_assert_str_eq(text_of(facts, "dtype"), "int64");
    ck_assert_str_eq(text_of(facts, "device"), test_device() == NDE_CPU ? "cpu" : "cuda:0");
    ck_assert_int_eq(json_is_integer(json_object_get(facts, "stream")), test_device() == NDE_CUDA);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(facts, "operands"), 1)), "int32 (1, 100)");
    ck_assert_double_eq(number_of(facts, "bytes"), 20000 * 4 + 100 * 4 + 200 * 8);
    json_decref(trace);
    close_scope(s);
}
END_TEST

static nde_status note_thread(nde_task *task, void *id)
{
    (void)task;
    *(long *)id = current_thread_id();
    usleep(3000);
    return NDE_OK;
}

START_TEST(a_task_shows_its_thread_and_its_times)
{
    nde_scope *s = open_scope_in_mode(2);
    nde_array *x = cpu_ramp(s, 0, 1, SMALL);
    gate g = {0};
    long worker = 0;
    hold_as_writer(s, &g, x);
    counter_await(&g.entered, 1);
    nde_trace_start(s);
    nde_push(s, note_thread, &worker, NULL, NULL, 0, &x, 1);
    nde_array *y = nde_negative(s, x);
    usleep(2000);
    gate_open(&g);
    nde_wait(s, y);

    json_t *trace = saved(s), *task = find_task(trace, "task"), *after = find_task(trace, "negative");

    ck_assert_double_eq(number_of(task, "tid"), (double)worker);
    ck_assert_double_ge(number_of(task, "dur"), 3000);
    ck_assert_double_ge(number_of(json_object_get(task, "args"), "queued_us"), 2000);
    ck_assert_double_ge(number_of(json_object_get(after, "args"), "queued_us"), 5000);
    ck_assert_double_ge(number_of(after, "ts"), number_of(task, "ts") + number_of(task, "dur"));
    json_decref(trace);
    close_scope(s);
}
END_TEST

START_TEST(the_summary_adds_up_by_operator)
{
    nde_scope *s = open_scope_in_mode(2 * _i);
    nde_array *x = ramp(s, 0, 1, 10);
    char table[512], start[8];
    nde_trace_start(s);
    nde_wait(s, nde_negative(s, x));
    nde_trace_start(s);
    for (int i = 0; i < 3; i++)
        nde_wait(s, nde_add(s, x, x));

    int64_t length = nde_trace_summary(s, table, sizeof table);

    char calls[16], bytes[16], name[16];
    ck_assert_int_eq(sscanf(strchr(table, '\n'), "%15s %*s %*s %15s %15s %1s", calls, bytes, name, start), 3);
    ck_assert(strcmp(calls, "3") == 0 && strcmp(bytes, "240") == 0 && strcmp(name, "add") == 0);
    ck_assert_int_eq(length, strlen(table));
    ck_assert_int_eq(nde_trace_summary(s, NULL, 0), length);
    ck_assert(nde_trace_summary(s, start, sizeof start) == length && strlen(start) == sizeof start - 1);
    close_scope(s);
}
END_TEST

START_TEST(mistakes_are_named)
{
    nde_scope *s = open_scope_in_mode(2);
    ck_assert_int_eq(nde_trace_summary(s, NULL, 0), -1);
    expect_error(s, NDE_ERROR_NOT_FOUND, "trace_summary: no trace");
    nde_trace_start(s);
    nde_trace_summary(s, NULL, 5);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    nde_trace_save(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    nde_trace_save(s, BUILD_DIR "/missing/trace.json");
    expect_error(s, NDE_ERROR_IO, "missing/trace.json: No such");
    json_decref(saved(s));
    close_scope(s);

    nde_engine *engine;
    char message[512];
    setenv("NDE_TRACE", BUILD_DIR "/missing/trace.json", 1);
    ck_assert_int_eq(nde_engine_create(NULL, &engine, message, sizeof message), NDE_ERROR_IO);
    ck_assert_ptr_nonnull(strstr(message, "NDE_TRACE"));
}
END_TEST

START_TEST(the_variable_gives_a_file_at_exit_or_when_the_engine_ends)
{
    temp_file file = temp_file_of("", 0);
    pid_t child = fork_with_alarm();
    if (child == 0) {
        static nde_scope *volatile s;
        setenv("NDE_TRACE", file.path, 1);
        s = nde_scope_open(NULL);
        REQUIRE(is_ramp(s, plus(s, cpu_ramp(s, 0, 1, SMALL), 1), 1, 1));
        if (_i == 0)
            exit(0);
        _exit(nde_scope_close(s) || nde_shutdown(NULL, 0));
    }
    ck_assert_int_eq(status_of(child), 0);
    json_t *trace = load(&file);
    ck_assert(find_task(trace, "add") && find_task(trace, "read"));
    json_decref(trace);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    setenv("CK_FORK", "yes", 1);
    tcase_add_test(tc, a_task_shows_its_fused_operators_shapes_and_bytes);
    tcase_add_test(tc, a_task_shows_its_thread_and_its_times);
    tcase_add_loop_test(tc, the_summary_adds_up_by_operator, 0, 2);
    tcase_add_test(tc, mistakes_are_named);
    tcase_add_loop_test(tc, the_variable_gives_a_file_at_exit_or_when_the_engine_ends, 0, 2);
}
