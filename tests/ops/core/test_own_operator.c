/* An operator that the library has never heard of, with its own primitive, attributes and gradient, and two results. */
#include "autograd/rules/rule.h"
#include "io/graph/json.h"
#include "ops/core/symbol.h"
#include "support/engines.h"
#include "support/harness.h"
#include "support/notation.h"

#include <math.h>

/* Two multiples of a float32 array. An order of "reversed" swaps the factors. */
typedef struct multiples_attributes {
    const char *order;
    const double *factors;
    int32_t n_factors;
} multiples_attributes;

typedef struct scaling {
    float factors[2];
} scaling;

static _Atomic int n_kernel_runs;

static nde_status scale_on_cpu(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const float *x = (const float *)nde_view_data(&call->operands[0]);
    float *results[] = {(float *)nde_view_data(&call->out), (float *)call->further[0]->data};
    for (int k = 0; k < 2; k++)
        for (int64_t i = 0; i < call->shape[0]; i++)
            results[k][i] = x[i] * NDE_PARAMETERS(call, scaling)->factors[k];
    n_kernel_runs++;
    return NDE_OK;
}

static const nde_primitive scaling_primitive = {.name = "scaling", .cpu = scale_on_cpu, .element_cost = 2};

static double factor_of(const nde_application *call, int result)
{
    const multiples_attributes *given = call->attributes;
    return given->factors[strcmp(given->order, "reversed") == 0 ? 1 - result : result];
}

static void infer_second(nde_application *call, int32_t result)
{
    (void)call, (void)result;
}

static void run_multiples(const nde_application *call, nde_array **results)
{
    nde_array *x = nde_packed(call, call->inputs[0], NDE_FLOAT32);
    const bool has_kernel = nde_has_kernel(call, &scaling_primitive);
    for (int k = 0; k < 2; k++)
        results[k] = has_kernel ? nde_new_result(call)
                                : nde_multiply(call->scope, x, nde_float(call->scope, factor_of(call, k)));
    if (!has_kernel || !nde_scope_is_ok(call->scope))
        return;
    nde_job job;
    nde_begin_job(&job, call, &scaling_primitive, &x->size, 1);
    NDE_SET_PARAMETERS(&job.call, scaling, {(float)factor_of(call, 0), (float)factor_of(call, 1)});
    nde_job_add_packed(&job, x);
    nde_job_set_packed_result(&job, results[0]);
    nde_job_add_result(&job, results[1]);
    nde_job_submit(&job);
}

static const nde_op multiples_op = {
    NDE_OPERATOR("multiples", 1, "x", "Two multiples of x."),
    NDE_TAKES(multiples_attributes, NDE_OPTIONAL(multiples_attributes, order, "order", STRING, .string = "given"),
              NDE_REQUIRED(multiples_attributes, factors, "factors", FLOATS)),
    .n_outputs = 2,
    .infer = nde_infer_same,
    .infer_result = infer_second,
    .run_several = run_multiples};

static int n_rule_calls;

static nde_array *multiples_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *sum = nde_zeros_like(s, b->x, NDE_DEFAULT_DTYPE);
    for (int k = 0; k < 2; k++)
        if (b->upstreams[k])
            sum = nde_add(s, sum, nde_multiply(s, b->upstreams[k], nde_float(s, factor_of(b->call, k))));
    n_rule_calls++;
    return sum;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
const nde_gradient_rule *__real_nde_gradient_rule_of(const nde_op *op);
const nde_gradient_rule *__wrap_nde_gradient_rule_of(const nde_op *op);

const nde_gradient_rule *__wrap_nde_gradient_rule_of(const nde_op *op)
{
    static const nde_gradient_rule rule = {"multiples", multiples_gradient, NDE_FLOW_UNKNOWN};
    return op == &multiples_op ? &rule : __real_nde_gradient_rule_of(op);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Thrice and twice x. The attributes are spoilt afterwards, since the call must have copied them. */
static void multiples(nde_scope *s, nde_array *x, nde_array **results)
{
    static char order[sizeof "reversed"];
    static double factors[2];
    strcpy(order, "reversed");
    factors[0] = 2, factors[1] = 3;
    const nde_attribute given[] = {{"order", NDE_ATTRIBUTE_STRING, .string = order},
                                   {"factors", NDE_ATTRIBUTE_FLOATS, 2, .reals = factors}};
    ck_assert_int_eq(nde_invoke_operator(s, &multiples_op, &x, 1, given, 2, results, 2), 2);
    order[0] = '\0';
    factors[0] = factors[1] = NAN;
}

START_TEST(one_job_gives_both_results)
{
    nde_scope *s = open_scope_in_mode(_i);
    const int64_t count = 40 * engine_modes[_i].count;
    nde_array *results[2];
    n_kernel_runs = 0;
    multiples(s, nde_ones(s, NDE_FLOAT32, &count, 1), results);
    float totals[2];
    for (int k = 1; k >= 0; k--)
        NDE_READ(s, nde_sum(s, results[k], NDE_ALL_AXES, false), &totals[k], 1);
    ck_assert(totals[0] == 3.0F * (float)count && totals[1] == 2.0F * (float)count);
    ck_assert_int_eq(n_kernel_runs, test_device() == NDE_CPU);
    close_scope(s);
}
END_TEST

START_TEST(a_graph_runs_the_call_once)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN)), *value = written(s, "f32[1 -2]");
    nde_array *symbols[3], *got[3];
    multiples(s, x, symbols);
    symbols[2] = nde_add(s, symbols[0], symbols[1]);
    n_kernel_runs = 0;
    nde_graph_run(s, nde_graph_create(s, symbols, 3), &x, &value, 1, got, 3);
    expect_written(s, got[0], "f32[3 -6]");
    expect_written(s, got[1], "f32[2 -4]");
    expect_written(s, got[2], "f32[5 -10]");
    ck_assert_int_eq(n_kernel_runs, test_device() == NDE_CPU);
    close_scope(s);
}
END_TEST

/* The loss is the sum of the first result, of the squares of the second, or of both. */
START_TEST(the_rule_is_asked_once_for_all_results)
{
    static const char *const want[] = {"f32[3 3]", "f32[8 -16]", "f32[11 -13]"};
    nde_scope *s = open_scope(NULL);
    nde_array *w = nde_parameter(s, "w", written(s, "f32[1 -2]")), *results[2], *slope, *got;
    multiples(s, w, results);
    nde_array *squares = nde_square(s, results[1]);
    nde_array *terms = _i == 0 ? results[0] : _i == 1 ? squares : nde_add(s, results[0], squares);
    n_rule_calls = 0;
    nde_grad(s, nde_sum(s, terms, NDE_ALL_AXES, false), &w, 1, &slope);
    nde_graph_run(s, nde_graph_create(s, &slope, 1), NULL, NULL, 0, &got, 1);
    expect_written(s, got, want[_i]);
    ck_assert_int_eq(n_rule_calls, 1);
    close_scope(s);
}
END_TEST

START_TEST(strings_and_floats_have_a_form_in_files)
{
    static const char *const want[] = {"\"reversed\"", "[\"0x4000000000000000\",\"0x4008000000000000\"]"};
    nde_scope *s = open_scope(NULL);
    nde_array *symbols[2];
    nde_attribute kept;
    multiples(s, nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(2)), symbols);
    nde_node_attribute(s, symbols[0], _i, &kept);
    json_t *json = nde_json_of_attribute(&kept);
    char text[64] = "";
    json_dumpb(json, text, sizeof text - 1, JSON_COMPACT | JSON_ENCODE_ANY);
    ck_assert_str_eq(text, want[_i]);

    nde_attribute read = {.name = kept.name, .type = kept.type};
    int64_t room[2];
    ck_assert(nde_json_to_attribute(json, &read, room));
    ck_assert_int_eq(nde_attribute_bytes(&read), nde_attribute_bytes(&kept));
    ck_assert_mem_eq(read.string, kept.string, nde_attribute_bytes(&kept));
    ck_assert(!nde_json_to_attribute(json_true(), &read, room));
    json_decref(json);
    close_scope(s);
}
END_TEST

START_TEST(bad_strings_and_lists_are_refused)
{
    static const nde_attribute bad[] = {{"order", NDE_ATTRIBUTE_STRING, .string = NULL},
                                        {"order", NDE_ATTRIBUTE_STRING, .string = "\xff"},
                                        {"factors", NDE_ATTRIBUTE_FLOATS, 2, .reals = NULL}};
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[1]"), *results[2];
    nde_invoke_operator(s, &multiples_op, &x, 1, &bad[_i], 1, results, 2);
    expect_error(s, NDE_ERROR_ARGUMENT, bad[_i].name);
    close_scope(s);
}
END_TEST

/* A misspelt name would silently give zeros. */
START_TEST(every_gradient_rule_names_an_operator)
{
    for (const nde_gradient_rule *const *table = nde_rule_tables; *table; table++)
        for (const nde_gradient_rule *rule = *table; rule->name; rule++)
            ck_assert_msg(nde_operator_find(rule->name) && nde_gradient_rule_of(nde_operator_find(rule->name)) == rule,
                          "%s", rule->name);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, one_job_gives_both_results, 0, N_MODES);
    tcase_add_test(tc, a_graph_runs_the_call_once);
    tcase_add_loop_test(tc, the_rule_is_asked_once_for_all_results, 0, 3);
    tcase_add_loop_test(tc, strings_and_floats_have_a_form_in_files, 0, 2);
    tcase_add_loop_test(tc, bad_strings_and_lists_are_refused, 0, 3);
    tcase_add_test(tc, every_gradient_rule_names_an_operator);
}
