/* Each row of ops/rows/, and each element-wise operator, recorded on symbols and then run. */
#include "ops/rows/rows.h"
#include "support/differences.h"
#include "support/engines.h"
#include "support/reference_elementwise.h"

#include <stdio.h>
#include <string.h>

typedef struct recording {
    nde_array *symbols[MAX_OPERANDS], *arrays[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    int32_t n_symbols, n_outputs;
} recording;

static void record(nde_scope *s, const written_call *c, bool open, recording *r)
{
    nde_array *inputs[MAX_OPERANDS];
    r->n_symbols = 0;
    for (int32_t i = 0; i < c->n_inputs; i++) {
        inputs[i] = symbol_for(s, &c->inputs[i], i, open);
        if (!c->inputs[i].weak) {
            r->symbols[r->n_symbols] = inputs[i];
            r->arrays[r->n_symbols++] = operand_array(s, &c->inputs[i]);
        }
    }
    r->n_outputs = call_typed(s, c, inputs, r->outputs);
}

static void run(nde_scope *s, const recording *r, nde_array **got)
{
    nde_graph *graph = nde_graph_create(s, r->outputs, r->n_outputs);
    nde_graph_run(s, graph, r->symbols, r->arrays, r->n_symbols, got, r->n_outputs);
}

static bool has_array(const written_call *c, nde_dtype dtype, int32_t from)
{
    for (int32_t i = from; i < c->n_inputs; i++)
        if (!c->inputs[i].weak && (dtype == NO_DTYPE || c->inputs[i].values.dtype == dtype))
            return true;
    return false;
}

static bool is_named(const written_call *c, const char *prefix)
{
    return strncmp(c->name, prefix, strlen(prefix)) == 0;
}

static bool data_decide_shape(const written_call *c)
{
    return is_named(c, "unique") || is_named(c, "nonzero") || is_named(c, "argwhere") || is_named(c, "segment_pad") ||
           (is_named(c, "repeat") && has_array(c, NO_DTYPE, 1)) ||
           (is_named(c, "getitem") && has_array(c, NDE_BOOL, 1));
}

/* An extent decides the number of outputs or of nodes, or a rank. */
static bool needs_extents(const row *r, const written_call *c)
{
    return is_named(c, "unstack") || (is_named(c, "squeeze") && strstr(r->call, "all")) ||
           (is_named(c, "diff") && strstr(r->call, "n=9223372036854775807"));
}

static void expect_described(const char *name, const nde_array *symbol, const values *want, bool may_be_open)
{
    if (nde_is_symbol(symbol) != 1 || nde_dtype_of(symbol) != want->dtype || nde_ndim(symbol) != want->ndim)
        ck_abort_msg("%s: is no symbol of the result's dtype and rank", name);
    for (int32_t axis = 0; axis < want->ndim; axis++) {
        int64_t extent = nde_shape(symbol)[axis];
        if (extent != want->shape[axis] && !(may_be_open && extent == NDE_OPEN))
            ck_abort_msg("%s: axis %d is recorded as %d", name, axis, (int)extent);
    }
}

static void expect_same_outputs(nde_scope *s, const char *name, const written_call *c, bool open,
                                const char *written_want)
{
    operand want[MAX_OPERANDS];
    bool is_close = *written_want == '~';
    int32_t n_want = parse_operands(written_want + is_close, want);
    recording r;
    nde_array *got[MAX_OPERANDS];
    record(s, c, open, &r);
    if (r.n_outputs != n_want)
        ck_abort_msg("%s: %d outputs: %s", name, r.n_outputs, nde_scope_message(s));
    run(s, &r, got);
    for (int32_t i = 0; i < n_want; i++) {
        expect_described(name, r.outputs[i], &want[i].values, open || data_decide_shape(c));
        expect_values(s, got[i], &want[i].values, (tolerance){is_close ? 4 : 0, false}, "%s: output %d", name, i);
        if (nde_is_read_only(got[i]))
            ck_abort_msg("%s: output %d is read-only", name, i);
    }
    free_operands(want, n_want);
}

static nde_status status_on_arrays(nde_scope *s, const written_call *c)
{
    nde_array *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    for (int32_t i = 0; i < c->n_inputs; i++)
        inputs[i] = operand_array(s, &c->inputs[i]);
    if (call_typed(s, c, inputs, outputs) > 0)
        nde_wait(s, outputs[0]);
    nde_status status = nde_scope_status(s);
    nde_scope_clear_error(s);
    return status;
}

/* What shapes and dtypes alone show is refused as it is recorded, and the rest by the run. */
static void expect_same_error(nde_scope *s, const char *name, const written_call *c, bool open, const char *want)
{
    nde_status status = status_on_arrays(s, c);
    recording r;
    nde_array *got[MAX_OPERANDS];
    record(s, c, open, &r);
    if (r.n_outputs > 0) {
        bool may_wait = open || data_decide_shape(c) || strstr(want, "later") || status == NDE_ERROR_MEMORY;
        if (!may_wait)
            ck_abort_msg("%s: was recorded", name);
        run(s, &r, got);
        nde_wait(s, got[0]);
    }
    expect_named_refusal(s, name, NULL, status, "");
}

static void check_row(nde_scope *s, const row *r, bool open)
{
    written_call c;
    parse_call(r->call, &c);
    char name[256];
    snprintf(name, sizeof name, "%s, with %s extents", r->call, open ? "open" : "fixed");
    bool is_refused = strchr(r->want, ':'), writes = nde_operator_output_count(nde_operator_find(c.name)) == 0;
    recording unused;

    if (!has_array(&c, NO_DTYPE, 0) || (is_refused && (writes || (open && needs_extents(r, &c))))) {
        /* Nothing is recorded, or there are two errors to choose from. */
    } else if (writes || (open && needs_extents(r, &c))) {
        record(s, &c, open, &unused);
        if (nde_scope_status(s) == NDE_OK)
            ck_abort_msg("%s: was not refused", name);
        nde_scope_clear_error(s);
    } else if (is_refused) {
        expect_same_error(s, name, &c, open, r->want);
    } else {
        expect_same_outputs(s, name, &c, open, r->want);
    }
    free_operands(c.inputs, c.n_inputs);
}

/* A run calls the same operators on every device, and each kernel costs a compile on the emulated GPU. */
enum { ROWS_A_TEST = SANITIZED ? 128 : 4, ROWS_APART_ON_GPU = 23 };

START_TEST(gives_what_the_row_says)
{
    nde_scope *s = open_scope(NULL);
    for (int i = _i * ROWS_A_TEST; i < (_i + 1) * ROWS_A_TEST && row_at(i); i++)
        for (int open = 0; open < 2 && (test_device() == NDE_CPU || i % ROWS_APART_ON_GPU == 0); open++)
            check_row(s, row_at(i), open);
    close_scope(s);
}
END_TEST

static void check_elementwise(nde_scope *s, const elementwise_op *op, nde_dtype dtype, bool open)
{
    operand a = {random_values(1, dtype, 1, 3, NDE_SHAPE(2, 1)), false};
    operand b = {random_values(2, dtype, 1, 3, NDE_SHAPE(3)), false};
    nde_array *symbols[] = {symbol_for(s, &a, 0, open), symbol_for(s, &b, 1, open)}, *got;
    nde_array *arrays[] = {operand_array(s, &a), operand_array(s, &b)};

    nde_array *y = call_elementwise(s, op, symbols[0], symbols[1]);

    if (elementwise_dtype(op, dtype, dtype) == NO_DTYPE) {
        expect_named_refusal(s, op->name, y, NDE_ERROR_DTYPE, op->name);
    } else {
        values want = read_values(s, call_elementwise(s, op, arrays[0], arrays[1]));
        nde_graph_run(s, nde_graph_create(s, &y, 1), symbols, arrays, 2, &got, 1);
        expect_described(op->name, y, &want, open);
        expect_values(s, got, &want, EXACTLY, "%s of %s", op->name, nde_dtype_name(dtype));
        free_values(&want);
    }
    free_operands(&a, 1);
    free_operands(&b, 1);
}

START_TEST(elementwise_operators_give_the_imperative_result)
{
    static const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_FLOAT16, NDE_INT32, NDE_BOOL};
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < N_ELEMENTWISE_OPS; i++)
        for (int j = 0; j < COUNT(dtypes); j++)
            check_elementwise(s, &elementwise_ops[i], dtypes[j], _i);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_what_the_row_says, 0, (row_count() + ROWS_A_TEST - 1) / ROWS_A_TEST);
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, elementwise_operators_give_the_imperative_result, 0, 2);
}
