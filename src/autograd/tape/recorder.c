/* What becomes of an operator's call while its scope is recording. */
#include "autograd/tape/recorder.h"

#include "autograd/tape/edges.h"
#include "autograd/tape/treatment.h"
#include "autograd/tape/values.h"
#include "ops/core/apply.h"

#include <ndengine/ndengine.h>

static int32_t count_results(const nde_application *call)
{
    return nde_lists_outputs(call->op) ? call->n_outputs : !call->op->writes_first_input;
}

static void run(nde_application *call, nde_array **results)
{
    nde_array *const *inputs = call->inputs;
    if (nde_scope_is_ok(call->scope))
        nde_run_unrecorded(call, results);
    call->inputs = inputs;
}

/* So that the operators that it is made of are recorded. */
static void run_openly(nde_application *call, nde_array **results)
{
    call->scope->recorder = &nde_tape_recorder;
    run(call, results);
    call->scope->recorder = NULL;
}

static bool is_view_of_input(const nde_application *call, const nde_array *result)
{
    for (int32_t i = 0; result->storage && i < call->n_inputs; i++)
        if (call->inputs[i]->storage == result->storage && call->inputs[i]->dtype == result->dtype)
            return true;
    return false;
}

static bool is_new_float(const nde_application *call, const nde_array *result)
{
    return nde_is_float(result->dtype) && !nde_is_weak(result) && !is_view_of_input(call, result);
}

/* A formula for 16-bit floats computes its result again, in float32. */
static unsigned reads_of(const nde_application *call, const nde_treatment *treatment)
{
    const unsigned reads = treatment->reads;
    const bool is_widened = nde_is_half(call->dtype) && (reads & NDE_READS_RESULTS) && treatment->rule &&
                            treatment->rule->flow != NDE_FLOW_SELECTIVE;
    return is_widened || (reads && call->has_sparse) ? NDE_READS_ALL : reads;
}

static bool is_read(const nde_application *call, unsigned reads, int32_t input, int32_t n_tracked)
{
    const nde_array *x = call->inputs[input];
    return !nde_is_float(x->dtype) || (reads & NDE_READS_INPUTS) || (input < 2 && (reads & NDE_READS_FIRST << input)) ||
           ((reads & NDE_READS_OTHERS) && n_tracked > nde_has_tape(x));
}

/* With its inputs, and room for results of that many axes in all. */
static nde_tape_node *new_call_node(const nde_application *call, const nde_treatment *treatment, int32_t n_tracked,
                                    int32_t n_results, int64_t n_axes)
{
    nde_scope *s = call->scope;
    for (int32_t i = 0; i < call->n_inputs; i++)
        n_axes += call->inputs[i]->ndim;
    const size_t attributes_size =
        treatment->rule && call->op->attributes ? nde_copy_attributes(NULL, call->op, call->attributes) : 0;
    nde_tape_node *node =
        nde_tape_node_new(s, treatment->kind == NDE_FLAT ? NDE_TAPE_FLAT : NDE_TAPE_OPERATOR, call->n_inputs, n_results,
                          call->n_inputs + n_results, n_axes, attributes_size);
    if (!node)
        return NULL;
    node->op = call->op;
    node->rule = treatment->rule;
    if (attributes_size)
        nde_copy_attributes(node->details, call->op, call->attributes);
    const unsigned reads = reads_of(call, treatment);
    for (int32_t i = 0; i < call->n_inputs; i++)
        nde_link_value(nde_keep_value(s, node, i, call->inputs[i], node->rule && is_read(call, reads, i, n_tracked)),
                       nde_edge_of(s, call->inputs[i]));
    return node;
}

static bool has_stale_input(const nde_tape_node *node, nde_array *const *inputs)
{
    for (int32_t i = 0; i < node->n_inputs; i++)
        if (nde_has_moved(&node->values[i], inputs[i]))
            return true;
    return false;
}

/* Another thread wrote an input between its saving and the call, which runs again on what the tape has. */
static void run_on_saved(nde_application *call, const nde_tape_node *node, nde_array **results)
{
    nde_scope *s = call->scope;
    nde_array *const *given = call->inputs;
    nde_array **inputs = nde_inputs_with(s, given, call->n_inputs, call->n_inputs, NULL);
    while (nde_scope_is_ok(s) && has_stale_input(node, inputs)) {
        for (int32_t i = 0; i < call->n_inputs; i++)
            inputs[i] = node->values[i].saved ? nde_kept_array(s, &node->values[i]) : given[i];
        call->inputs = inputs;
        run(call, results);
    }
    call->inputs = given;
    nde_free((void *)inputs);
}

static bool has_new_float(const nde_application *call, nde_array *const *results, int32_t count)
{
    for (int32_t i = 0; i < count && nde_scope_is_ok(call->scope); i++)
        if (is_new_float(call, results[i]))
            return true;
    return false;
}

/* A call that keeps no floats runs first, since it may well give a view and need no node. */
static void record_call(nde_application *call, const nde_treatment *treatment, int32_t n_tracked, nde_array **results)
{
    nde_scope *s = call->scope;
    const int32_t count = count_results(call);
    const unsigned reads = reads_of(call, treatment);
    if (!reads) {
        run(call, results);
        if (!has_new_float(call, results, count))
            return;
    }
    nde_tape_node *node =
        new_call_node(call, treatment, n_tracked, count, count == 1 ? call->ndim : (int64_t)count * NDE_MAX_NDIM);
    if (reads)
        run(call, results);
    if (node && reads && has_stale_input(node, call->inputs))
        run_on_saved(call, node, results);
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++) {
        const bool is_float = nde_is_float(results[i]->dtype);
        nde_keep_value(s, node, call->n_inputs + i, results[i],
                       node->rule && (!is_float || (reads & NDE_READS_RESULTS)));
        if (is_new_float(call, results[i]))
            results[i] = nde_tracked_as(s, results[i], (nde_edge){node, i});
    }
    nde_tape_release(node);
}

/* A formula that reaches past the operators, as for the parts of a sparse array, must not lose the gradient unseen. */
static void record_formula(nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    run_openly(call, results);
    for (int32_t i = 0; i < call->n_outputs; i++)
        if (!nde_scope_is_ok(s) || nde_history_of(results[i]))
            return;
    for (int32_t i = 0; i < call->n_outputs && nde_scope_is_ok(s); i++) {
        nde_tape_node *node =
            is_new_float(call, results[i]) ? new_call_node(call, &(nde_treatment){0}, 0, 1, results[i]->ndim) : NULL;
        if (node) {
            nde_keep_value(s, node, call->n_inputs, results[i], false);
            results[i] = nde_tracked_as(s, results[i], (nde_edge){node, 0});
        }
        nde_tape_release(node);
    }
}

/* A write by index is a call that gives the target's new value, and then the assignment of that. */
static void record_write(nde_application *call, const nde_treatment *treatment, int32_t n_tracked)
{
    nde_scope *s = call->scope;
    nde_array *dst = call->inputs[0], *written = treatment->kind == NDE_ASSIGNS ? call->inputs[1] : dst;
    const nde_claim claim = nde_claim_begin(dst->storage);
    const nde_edge edge = treatment->kind == NDE_ASSIGNS
                              ? nde_edge_of(s, written)
                              : (nde_edge){new_call_node(call, treatment, n_tracked, 1, dst->ndim), 0};
    if (treatment->kind != NDE_ASSIGNS && edge.node)
        nde_keep_value(s, edge.node, call->n_inputs, dst, false);
    nde_tape_node *write = nde_begin_write(s, dst, written, edge);
    run(call, NULL);
    nde_end_write(s, dst, write);
    nde_claim_end(claim);
}

static void run_paused(nde_application *call, nde_array **results)
{
    run(call, results);
    for (int32_t i = 0; i < count_results(call) && nde_scope_is_ok(call->scope); i++)
        if (nde_has_tape(results[i]) && results[i]->references == 1)
            nde_begin_history(call->scope, call->op->name, results[i]);
}

static int32_t count_tracked(const nde_application *call)
{
    int32_t count = 0;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        count += nde_has_tape(x);
        if (call->has_sparse && nde_is_object(x, NDE_SPARSE_ARRAY) && nde_has_tape(x->object->parts[0]))
            nde_refuse(call, NDE_ERROR_UNSUPPORTED, "cannot record a write to the values of a sparse array");
    }
    return count;
}

static bool passes_through_complex(const nde_application *call)
{
    bool does = !call->op->expand && nde_is_complex(call->dtype);
    for (int32_t i = 0; call->has_complex && i < call->n_inputs; i++)
        does |= nde_is_complex(call->inputs[i]->dtype) && nde_has_tape(call->inputs[i]);
    return does;
}

static void record(nde_application *call, int32_t n_tracked, nde_array **results)
{
    const nde_op *op = call->op;
    const nde_treatment treatment = nde_treatment_of(op);
    if (treatment.kind != NDE_UNRELATED && passes_through_complex(call))
        nde_refuse(call, NDE_ERROR_DTYPE, "no gradient passes through complex numbers; use stop_gradient, or pause");
    else if (treatment.kind == NDE_UNRELATED || (!nde_lists_outputs(op) && !nde_is_float(call->dtype)))
        run(call, results);
    else if (op->expand)
        record_formula(call, results);
    else if (treatment.kind == NDE_VIEWS_FIRST && call->n_inputs == op->n_inputs)
        run_openly(call, results);
    else if (op->writes_first_input)
        record_write(call, &treatment, n_tracked);
    else
        record_call(call, &treatment, n_tracked, results);
}

static void run_recorded(nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    s->recorder = NULL;
    const int32_t n_tracked = s->is_paused ? 0 : count_tracked(call);
    if (n_tracked > 0)
        record(call, n_tracked, results);
    else
        (s->is_paused ? run_paused : run)(call, results);
    s->recorder = &nde_tape_recorder;
}

static void note_overwrite(nde_scope *s, nde_array *a)
{
    if (!s->is_paused && nde_has_tape(a))
        nde_end_write(s, a, nde_begin_write(s, a, a, (nde_edge){0}));
}

const nde_recorder nde_tape_recorder = {run_recorded, note_overwrite};

nde_recording_mode nde_set_recording(nde_scope *s, nde_recording_mode mode)
{
    static _Atomic uint64_t last_number;
    if (!s)
        return NDE_NOT_RECORDING;
    const nde_recording_mode earlier = !s->recorder ? NDE_NOT_RECORDING : s->is_paused ? NDE_PAUSED : NDE_RECORDING;
    if (mode < NDE_NOT_RECORDING || mode > NDE_PAUSED) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "set_recording: %d is not a mode", mode);
        return earlier;
    }
    if (earlier == NDE_NOT_RECORDING && mode != NDE_NOT_RECORDING)
        s->recording_number = ++last_number;
    s->recorder = mode == NDE_NOT_RECORDING ? NULL : &nde_tape_recorder;
    s->is_paused = mode == NDE_PAUSED;
    nde_free_orphans();
    return earlier;
}
