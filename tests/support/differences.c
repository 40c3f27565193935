#include "support/differences.h"

#include <stdio.h>

enum { NONE_OPEN = -1, ALL_OPEN = -2, AS_PARAMETERS = -3 };
enum { ALL_INPUTS = -1 };

static const char *const ways[] = {"fixed", "all open", "of parameters"};

static bool is_varied(const operand *x)
{
    return !x->weak && x->values.dtype == NDE_FLOAT64;
}

nde_array *symbol_for(nde_scope *s, const operand *x, int32_t position, bool open)
{
    if (x->weak)
        return operand_array(s, x);
    char name[16];
    int64_t shape[NDE_MAX_NDIM];
    snprintf(name, sizeof name, "x%d", position);
    for (int32_t axis = 0; axis < x->values.ndim; axis++)
        shape[axis] = open ? NDE_OPEN : x->values.shape[axis];
    return nde_input(s, name, x->values.dtype, shape, x->values.ndim);
}

/* Each element has a weight of its own, so that a gradient sent to the wrong place shows. */
static nde_array *loss_of(nde_scope *s, const formula *f, nde_array *const *inputs)
{
    nde_array *outputs[MAX_OPERANDS], *loss = nde_float(s, 0);
    int32_t count = f->call(s, inputs, f->context, outputs);
    for (int32_t i = 0; i < count; i++) {
        if (!is_float(nde_dtype_of(outputs[i])))
            continue;
        nde_array *y = nde_is_sparse(outputs[i]) ? nde_to_dense(s, outputs[i]) : outputs[i], *positions = NULL;
        nde_invoke(s, "positions_like", &y, 1, NULL, 0, &positions, 1);
        nde_array *weights = nde_cos(s, nde_add(s, positions, nde_float(s, 0.4 + i)));
        nde_array *terms = nde_multiply(s, y, nde_astype(s, weights, nde_dtype_of(y)));
        loss = nde_add(s, loss, nde_sum(s, terms, NDE_ALL_AXES, false));
    }
    return loss;
}

static double evaluate(nde_scope *s, const formula *f)
{
    nde_array *inputs[MAX_OPERANDS];
    for (int32_t i = 0; i < f->n_inputs; i++)
        inputs[i] = operand_array(s, &f->inputs[i]);
    double loss = 0;
    if (nde_read(s, nde_astype(s, loss_of(s, f, inputs), NDE_FLOAT64), &loss, 1, NDE_FLOAT64) != NDE_OK)
        ck_abort_msg("%s, on arrays: %s", f->name, nde_scope_message(s));
    nde_scope_reset(s);
    return loss;
}

static values differences(nde_scope *s, const formula *f, values *x)
{
    const double step = 0x1p-17;
    values slopes = zero_values(NDE_FLOAT64, x->shape, x->ndim);
    for (int64_t i = 0; i < x->size; i++) {
        number middle = x->at[i];
        x->at[i] = rounded_to(NDE_FLOAT64, middle + step);
        double above = evaluate(s, f);
        x->at[i] = rounded_to(NDE_FLOAT64, middle - step);
        slopes.at[i] = (above - evaluate(s, f)) / (2 * step);
        x->at[i] = middle;
    }
    return slopes;
}

static void expect_slopes(nde_scope *s, const char *name, nde_array *symbol, nde_array *got, const values *want,
                          nde_dtype dtype)
{
    if (nde_wait(s, got) != NDE_OK)
        ck_abort_msg("%s: %s", name, nde_scope_message(s));
    if (nde_dtype_of(symbol) != dtype || nde_dtype_of(got) != dtype)
        ck_abort_msg("%s: is %s, not %s", name, nde_dtype_name(nde_dtype_of(got)), nde_dtype_name(dtype));
    if (nde_ndim(symbol) != want->ndim || nde_ndim(got) != want->ndim)
        ck_abort_msg("%s: has rank %d, not %d", name, nde_ndim(got), want->ndim);
    for (int32_t axis = 0; axis < want->ndim; axis++) {
        int64_t recorded = nde_shape(symbol)[axis];
        if (nde_shape(got)[axis] != want->shape[axis] || (recorded != NDE_OPEN && recorded != want->shape[axis]))
            ck_abort_msg("%s: has another extent on axis %d", name, axis);
    }
    values v = read_values(s, nde_to_dense(s, got));
    for (int64_t i = 0; i < v.size; i++)
        if (!(fabsl(v.at[i] - want->at[i]) <= (dtype == NDE_FLOAT64 ? 1e-7 : 1e-4) * (1 + fabsl(want->at[i]))))
            ck_abort_msg("%s: [%d] is %.12Lg, but the differences give %.12Lg", name, (int)i, v.at[i], want->at[i]);
    free_values(&v);
}

static void expect_graph_gives(const formula *f, const values *slopes, int32_t open, nde_dtype dtype)
{
    nde_scope *s = open_scope(NULL);
    nde_array *all[MAX_OPERANDS], *symbols[MAX_OPERANDS], *arrays[MAX_OPERANDS], *varied[MAX_OPERANDS];
    int32_t n_symbols = 0, n_varied = 0;
    for (int32_t i = 0; i < f->n_inputs; i++) {
        operand x = f->inputs[i];
        x.values = cast_values(&x.values, is_varied(&x) ? dtype : x.values.dtype);
        all[i] = symbol_for(s, &x, i, open == ALL_OPEN || open == i);
        if (open == AS_PARAMETERS && is_varied(&x)) {
            all[i] = nde_parameter(s, "w", operand_array(s, &x));
        } else if (!x.weak) {
            symbols[n_symbols] = all[i];
            arrays[n_symbols++] = operand_array(s, &x);
        }
        if (is_varied(&f->inputs[i]))
            varied[n_varied++] = all[i];
        free_values(&x.values);
    }

    nde_array *grads[MAX_OPERANDS], *got[MAX_OPERANDS];
    nde_grad(s, loss_of(s, f, all), varied, n_varied, grads);
    nde_graph_run(s, nde_graph_create(s, grads, n_varied), symbols, arrays, n_symbols, got, n_varied);

    for (int32_t i = 0, at = 0; i < f->n_inputs; i++) {
        if (!is_varied(&f->inputs[i]))
            continue;
        char name[512];
        snprintf(name, sizeof name, "%s in %s, %s: the gradient of input %d", f->name, nde_dtype_name(dtype),
                 open < 0 ? ways[-open - 1] : "one input open", i);
        expect_slopes(s, name, grads[at], got[at], &slopes[i], dtype);
        at++;
    }
    close_scope(s);
}

/* The inputs are spoilt before the pass, which must see them as they were. */
static void expect_tape_gives(const formula *f, const values *slopes, nde_dtype dtype, int32_t only)
{
    nde_scope *s = open_scope(NULL);
    nde_array *inputs[MAX_OPERANDS];
    for (int32_t i = 0; i < f->n_inputs; i++) {
        operand x = f->inputs[i];
        x.values = cast_values(&x.values, is_varied(&x) ? dtype : x.values.dtype);
        inputs[i] = operand_array(s, &x);
        if (is_varied(&f->inputs[i]) && (only == ALL_INPUTS || only == i))
            nde_attach_grad(s, inputs[i], NDE_GRAD_WRITE);
        free_values(&x.values);
    }
    nde_set_recording(s, NDE_RECORDING);
    nde_array *loss = loss_of(s, f, inputs);
    nde_set_recording(s, NDE_NOT_RECORDING);
    for (int32_t i = 0; i < f->n_inputs; i++)
        if (nde_is_read_only(inputs[i]) == 0)
            nde_assign(s, inputs[i], nde_bool(s, false));
    if (nde_is_tracked(loss))
        nde_backward(s, loss);
    for (int32_t i = 0; i < f->n_inputs; i++) {
        if (nde_is_attached(inputs[i]) != 1)
            continue;
        char name[512];
        snprintf(name, sizeof name, "%s in %s, on a tape: the gradient of input %d", f->name, nde_dtype_name(dtype), i);
        nde_array *got = nde_grad_of(s, inputs[i]);
        expect_slopes(s, name, inputs[i], got ? got : nde_zeros_like(s, inputs[i], dtype), &slopes[i], dtype);
    }
    close_scope(s);
}

double expect_gradients(const formula *f)
{
    nde_scope *host = nde_scope_open(NULL);
    values slopes[MAX_OPERANDS] = {0};
    number largest = 0;
    for (int32_t i = 0; i < f->n_inputs; i++) {
        if (is_varied(&f->inputs[i]))
            slopes[i] = differences(host, f, &f->inputs[i].values);
        for (int64_t j = 0; j < slopes[i].size; j++)
            largest = fmaxl(largest, fabsl(slopes[i].at[j]));
    }
    close_scope(host);

    int32_t most_open = f->needs_fixed_extents ? NONE_OPEN : ALL_OPEN;
    expect_graph_gives(f, slopes, most_open, NDE_FLOAT64);
    expect_tape_gives(f, slopes, NDE_FLOAT64, ALL_INPUTS);
    if (test_device() == NDE_CPU) {
        expect_tape_gives(f, slopes, NDE_FLOAT32, ALL_INPUTS);
        for (int32_t i = 0; i < f->n_inputs && f->n_inputs > 1; i++)
            if (is_varied(&f->inputs[i]))
                expect_tape_gives(f, slopes, NDE_FLOAT64, i);
        expect_graph_gives(f, slopes, NONE_OPEN, NDE_FLOAT64);
        expect_graph_gives(f, slopes, AS_PARAMETERS, NDE_FLOAT64);
        expect_graph_gives(f, slopes, NONE_OPEN, NDE_FLOAT32);
        expect_graph_gives(f, slopes, most_open, NDE_FLOAT32);
        for (int32_t i = 0; i < f->n_inputs && f->n_inputs > 1 && !f->needs_fixed_extents; i++)
            if (!f->inputs[i].weak)
                expect_graph_gives(f, slopes, i, NDE_FLOAT64);
    }
    for (int32_t i = 0; i < f->n_inputs; i++)
        free_values(&slopes[i]);
    return (double)largest;
}
