/* Runs each row of rows/ in every way that must give the same answer, and with each input spoilt in turn. */
#include "ops/rows/rows.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/reference_elementwise.h"
#include "support/reference_setups.h"

#include <stdio.h>
#include <string.h>

typedef struct trial {
    const row *row;
    written_call call;
    bool writes;
    nde_status status;
    bool later;
    const char *message;
    tolerance within;
    operand want[MAX_OPERANDS];
    int32_t n_want;
    char name[256]; /* the call, and the way in which it is being made */
} trial;

static void parse_want(trial *t, const char *want)
{
    static const char *const statuses[] = {
        "", "ARGUMENT: ", "SHAPE: ", "DTYPE: ", "INDEX: ", "READ_ONLY: ", "MEMORY: ", [NDE_ERROR_LINALG] = "LINALG: "};
    t->later = strncmp(want, "later ", strlen("later ")) == 0;
    want += t->later ? strlen("later ") : 0;
    for (nde_status status = NDE_ERROR_ARGUMENT; status < COUNT(statuses); status++)
        if (statuses[status] && strncmp(want, statuses[status], strlen(statuses[status])) == 0) {
            t->status = status;
            t->message = want + strlen(statuses[status]);
            return;
        }
    t->within.ulps = *want == '~' ? 4 : 0;
    t->n_want = parse_operands(want + (*want == '~'), t->want);
}

static void make_inputs(nde_scope *s, const trial *t, int layout, nde_array **inputs)
{
    for (int32_t i = 0; i < t->call.n_inputs; i++) {
        const operand *x = &t->call.inputs[i];
        inputs[i] = operand_array(s, x);
        if (layout != ROW_MAJOR && !x->weak && x->values.size > 0)
            inputs[i] = with_layout(s, inputs[i], layout);
    }
    if (nde_scope_status(s) != NDE_OK)
        ck_abort_msg("%s: the inputs: %s", t->row->call, nde_scope_message(s));
}

/* The target of a write counts as its output. */
static int32_t make_call(nde_scope *s, trial *t, bool by_name, nde_array **inputs, nde_array **outputs, const char *way)
{
    const written_call *c = &t->call;
    snprintf(t->name, sizeof t->name, "%s, %s, %s", t->row->call, by_name ? "by name" : "typed", way);
    int32_t count =
        by_name ? nde_invoke(s, c->name, inputs, c->n_inputs, c->attributes, c->n_attributes, outputs, MAX_OPERANDS)
                : call_typed(s, c, inputs, outputs);
    if (!t->writes || count != 0)
        return count;
    outputs[0] = inputs[0];
    return 1;
}

static void expect_refused(nde_scope *s, const trial *t, int32_t count, nde_status status, const char *text)
{
    if (count >= 0)
        ck_abort_msg("%s: was not refused", t->name);
    expect_named_refusal(s, t->name, NULL, status, text);
}

static void expect_marked(nde_scope *s, const trial *t, nde_array *a, nde_status status, const char *text)
{
    nde_wait(s, a);
    expect_named_refusal(s, t->name, NULL, status, text);
    nde_clear_failure(s, a);
}

static void expect_input_kept(nde_scope *s, const trial *t, nde_array **inputs, int32_t i)
{
    if (!t->call.inputs[i].weak)
        expect_values(s, inputs[i], &t->call.inputs[i].values, EXACTLY, "%s: input %d afterwards", t->name, i);
}

static void expect_outcome(nde_scope *s, trial *t, bool by_name, int layout, const char *way)
{
    nde_array *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    make_inputs(s, t, layout, inputs);

    int32_t count = make_call(s, t, by_name, inputs, outputs, way);

    if (t->status != NDE_OK && !t->later)
        expect_refused(s, t, count, t->status, t->message);
    else if (count != (t->later ? 1 : t->n_want))
        ck_abort_msg("%s: %d outputs: %s", t->name, count, nde_scope_message(s));
    if (t->later)
        expect_marked(s, t, outputs[0], t->status, t->message);
    for (int32_t i = 0; i < t->n_want; i++)
        expect_values(s, outputs[i], &t->want[i].values, t->within, "%s: output %d", t->name, i);
    for (int32_t i = t->writes && t->status == NDE_OK; i < t->call.n_inputs; i++)
        expect_input_kept(s, t, inputs, i);
}

/* Without the mark, an element is what the call would have given, or was never written. */
static void expect_nothing_stale(nde_scope *s, const trial *t, nde_array *output, const values *want)
{
    values got = read_values(s, output);
    for (int64_t i = 0; i < got.size; i++)
        if (got.at[i] != 0 && got.at[i] != want->at[i])
            ck_abort_msg("%s: [%d] is %Lg once the mark is cleared", t->name, (int)i, got.at[i]);
    free_values(&got);
}

static void expect_failure_passed_on(nde_scope *s, trial *t, int32_t which)
{
    nde_array *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    make_inputs(s, t, ROW_MAJOR, inputs);
    nde_array *failed = nde_reshape(s, failed_take(s, 1, 9999), NDE_SCALAR);
    nde_assign(s, inputs[which], nde_astype(s, failed, nde_dtype_of(inputs[which])));

    int32_t count = make_call(s, t, false, inputs, outputs, "with a failed input");

    if (count < 0) /* it had to wait for the input */
        expect_refused(s, t, count, NDE_ERROR_INDEX, "9999");
    /* Views share a mark, and each of these has one input of its own. */
    bool paired = strcmp(t->call.name, "meshgrid") == 0 || strcmp(t->call.name, "broadcast_arrays") == 0;
    for (int32_t i = 0; i < count; i++)
        if (nde_size(outputs[i]) > 0 && (!paired || i == which)) {
            nde_wait(s, outputs[i]);
            expect_named_refusal(s, t->name, NULL, NDE_ERROR_INDEX, "9999");
        }
    for (int32_t i = 0; i < count; i++)
        nde_clear_failure(s, outputs[i]);
    if (t->writes)
        expect_input_kept(s, t, inputs, 0);
    else
        for (int32_t i = 0; i < count; i++)
            expect_nothing_stale(s, t, outputs[i], &t->want[i].values);
}

static void expect_misuse_refused(nde_scope *s, trial *t, bool by_name)
{
    nde_array *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    for (int32_t i = 0; i < t->call.n_inputs; i++) {
        make_inputs(s, t, ROW_MAJOR, inputs);
        inputs[i] = NULL;
        expect_refused(s, t, make_call(s, t, by_name, inputs, outputs, "with NULL"), NDE_ERROR_ARGUMENT, t->call.name);
    }

    make_inputs(s, t, ROW_MAJOR, inputs);
    if (make_call(NULL, t, by_name, inputs, outputs, "without a scope") >= 0)
        ck_abort_msg("%s: was not refused", t->name);
    nde_negative(s, NULL);
    expect_refused(s, t, make_call(s, t, by_name, inputs, outputs, "after an error"), NDE_ERROR_ARGUMENT, "negative");
    if (!t->writes)
        return;
    inputs[0] = nde_as_read_only(s, inputs[0]);
    expect_refused(s, t, make_call(s, t, by_name, inputs, outputs, "read-only"), NDE_ERROR_READ_ONLY, t->call.name);
    expect_input_kept(s, t, inputs, 0);
}

static bool reads_input(const trial *t, int32_t i)
{
    const operand *x = &t->call.inputs[i];
    /* Most of those take only the shape of some input. */
    if (t->call.by_name_only)
        return false;
    return !x->weak && x->values.size > 0 && (i > 0 || !(t->writes || strstr(t->call.name, "_like")));
}

static void run_row(nde_scope *const *scopes, const row *r)
{
    trial t = {.row = r};
    parse_call(r->call, &t.call);
    parse_want(&t, r->want);
    t.writes = nde_operator_output_count(nde_operator_find(t.call.name)) == 0;
    bool on_cpu = test_device() == NDE_CPU;

    expect_outcome(scopes[DEFAULT_ENGINE], &t, true, ROW_MAJOR, "default engine");
    for (int kind = 0; kind < engine_kinds(); kind++)
        expect_outcome(scopes[kind], &t, false, ROW_MAJOR, engine_kind_name(kind));
    for (int layout = ROW_MAJOR + 1; layout < N_LAYOUTS; layout++)
        if (on_cpu || layout == REVERSED)
            expect_outcome(scopes[layout % 2 ? DEFAULT_ENGINE : TINY_GRAIN_ENGINE], &t, false, layout,
                           layout_names[layout]);

    if (t.status == NDE_OK) {
        for (int32_t i = 0; i < t.call.n_inputs; i++)
            for (int kind = 0; reads_input(&t, i) && kind <= (on_cpu ? TINY_GRAIN_ENGINE : DEFAULT_ENGINE); kind++)
                expect_failure_passed_on(scopes[kind], &t, i);
        expect_misuse_refused(scopes[DEFAULT_ENGINE], &t, false);
        expect_misuse_refused(scopes[DEFAULT_ENGINE], &t, true);
    }
    free_operands(t.call.inputs, t.call.n_inputs);
    free_operands(t.want, t.n_want);
}

/* A sanitized process takes longer to start than many rows to run. */
enum { ROWS_A_TEST = SANITIZED ? 32 : 1 };

START_TEST(gives_what_the_row_says)
{
    nde_scope *scopes[BASELINE_ISA_ENGINE + 1] = {NULL};
    for (int kind = 0; kind < engine_kinds(); kind++)
        scopes[kind] = open_scope_of_kind(kind);

    for (int i = _i * ROWS_A_TEST; i < (_i + 1) * ROWS_A_TEST && row_at(i); i++)
        run_row(scopes, row_at(i));

    for (int kind = 0; kind < engine_kinds(); kind++)
        close_scope(scopes[kind]);
}
END_TEST

static bool has_row(const char *name)
{
    for (int i = 0; i < N_ELEMENTWISE_OPS; i++)
        if (strcmp(elementwise_ops[i].name, name) == 0)
            return true;
    for (int i = 0; row_at(i); i++) {
        const char *call = row_at(i)->call + (row_at(i)->call[0] == '@');
        if (strncmp(call, name, strlen(name)) == 0 && call[strlen(name)] == '(')
            return true;
    }
    return false;
}

/* Operators that these tables cannot describe. To count as tested, one must be called, as nde_NAME( or "NAME",
 * by a source that matches one of the patterns. */
static const char *const tested_elsewhere[] = {
    "tests/sparse/*.c",           "tests/*/test_sparse*.c", "tests/*/test_sequence*.c",
    "tests/*/test_grad*.c",       "tests/grad*/*.c",        "tests/ops/elementwise/test_casts.c",
    "tests/graph/test_extents.c",
};

static bool is_tested_elsewhere(const char *name)
{
    bool found = false;
    for (int i = 0; i < COUNT(tested_elsewhere) && !found; i++)
        found = some_source_calls(tested_elsewhere[i], name);
    return found;
}

START_TEST(every_listed_operator_is_tested)
{
    char missing[1024] = "";
    ck_assert_int_gt(nde_operator_count(), N_ELEMENTWISE_OPS);
    for (int32_t i = 0; i < nde_operator_count(); i++) {
        const char *name = nde_operator_name(nde_operator_at(i));
        if (!has_row(name) && !has_own_tests(name) && !is_tested_elsewhere(name))
            snprintf(missing + strlen(missing), sizeof missing - strlen(missing), " %s", name);
    }
    ck_assert_msg(!*missing, "add a row in tests/ops/rows/, or a source to tested_elsewhere, for:%s", missing);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_what_the_row_says, 0, (row_count() + ROWS_A_TEST - 1) / ROWS_A_TEST);
    tcase_add_test(tc, every_listed_operator_is_tested);
}
