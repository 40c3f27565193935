/* Branches and loops. Their inputs stay where they are, since each node inside chooses its own device. */
#include "base/machine.h"
#include "model/nodes/operands.h"
#include "model/run/run.h"

#include <inttypes.h>

static const nde_form *form_setting(const nde_model_node *node, const char *name)
{
    return nde_setting_of(node, name)->form;
}

static bool is_true(nde_scope *s, nde_array *condition)
{
    bool value = false;
    if (!condition->storage || condition->size != 1 || condition->dtype != NDE_BOOL)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "a condition must be one bool, not %s %s",
                              nde_dtype_name(condition->dtype), NDE_SHAPE_TEXT(condition));
    return nde_read(s, condition, &value, 1, NDE_BOOL) == NDE_OK && value;
}

static nde_array *run_if(const nde_node_call *call)
{
    const char *branch = is_true(call->scope, call->inputs[0]) ? "then_branch" : "else_branch";
    nde_run_form(call->run, form_setting(call->node, branch), NULL, call->outputs);
    return call->outputs[0];
}

static const char *check_if(const nde_model_node *node)
{
    const nde_form *yes = form_setting(node, "then_branch"), *no = form_setting(node, "else_branch");
    const bool fits =
        !yes->n_inputs && !no->n_inputs && yes->n_outputs == node->n_outputs && no->n_outputs == node->n_outputs;
    return fits ? NULL : "branches whose inputs or outputs do not fit the node";
}

/* A body's outputs are the values that it carries to the next turn, and then those that are stacked. The scope holds
 * the second kind, turn after turn, from `first_kept` on. */
typedef struct loop {
    const nde_node_call *call;
    const nde_form *body;
    int32_t n_carried, n_stacked;
    nde_buffer *scratch;
    nde_array **inputs, **outputs;
    nde_array **carried; /* among the inputs; a reference to each */
    int64_t first_kept, n_turns, kept_bytes;
} loop;

static bool begin_loop(loop *l, const nde_node_call *call, int32_t first_carried, int32_t n_carried)
{
    const nde_form *body = form_setting(call->node, "body");
    *l = (loop){call, body, n_carried, body->n_outputs - n_carried, .first_kept = call->scope->n_handles};
    l->scratch = nde_take_scratch(call->scope, body->n_inputs + body->n_outputs, sizeof(nde_array *));
    if (!l->scratch)
        return false;
    l->inputs = (nde_array **)l->scratch->data;
    l->outputs = l->inputs + body->n_inputs;
    l->carried = l->inputs + first_carried;
    return true;
}

/* So that a loop which never ends fails before the machine does. */
static void count_kept(loop *l)
{
    enum { MOST_KEPT = 1 << 20, PLENTY_OF_BYTES = 1 << 28, SHARE_OF_MEMORY = 4 };
    for (int32_t i = 0; i < l->n_stacked; i++) {
        const nde_array *kept = l->outputs[l->n_carried + i];
        l->kept_bytes = nde_saturating_sum(l->kept_bytes, kept->size * nde_itemsize(kept->dtype));
    }
    if (l->n_turns * l->n_stacked > MOST_KEPT ||
        (l->kept_bytes > PLENTY_OF_BYTES && l->kept_bytes > nde_machine_memory() / SHARE_OF_MEMORY))
        nde_scope_fail(l->call->scope, NDE_ERROR_MEMORY,
                       "after %" PRId64 " turns it has kept over %d values, or a quarter of the machine's memory",
                       l->n_turns, MOST_KEPT);
}

/* Releases whatever the scope has gained since the last turn, such as the body's other inputs. */
static void take_turn(loop *l)
{
    nde_scope *s = l->call->scope;
    if (s->patience)
        nde_patience_has_run_out(s->patience);
    nde_run_form(l->call->run, l->body, l->inputs, l->outputs);
    if (!nde_scope_is_ok(s))
        return;
    for (int32_t i = 0; i < l->n_carried; i++) {
        nde_array_release(l->carried[i], s);
        l->carried[i] = nde_retain(l->outputs[i]);
    }
    nde_scope_keep_these(s, l->first_kept + l->n_turns++ * l->n_stacked, l->outputs + l->n_carried, l->n_stacked);
    count_kept(l);
}

/* Without a turn, only the file can say what the values would have been like. */
static nde_array *stack_nothing(const loop *l, int32_t position, int64_t axis)
{
    nde_scope *s = l->call->scope;
    const nde_tensor *declared = l->body->declared_outputs ? &l->body->declared_outputs[l->n_carried + position] : NULL;
    if (!declared || declared->dtype == NDE_DEFAULT_DTYPE)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED,
                              "it took no turn, and its body declares no dtype for an output");
    int64_t shape[NDE_MAX_NDIM + 1] = {0};
    for (int32_t i = 0; i < declared->ndim; i++)
        shape[i + 1] = nde_larger(declared->shape[i], 0);
    nde_array *none = nde_zeros(s, declared->dtype, shape, (int32_t)nde_larger(declared->ndim, 0) + 1);
    return declared->ndim > 0 ? nde_moveaxis(s, none, NDE_AXES(0), &axis, 1) : none;
}

static nde_array *stack_kept(const loop *l, int32_t position, int64_t axis, bool reverses)
{
    nde_scope *s = l->call->scope;
    if (l->n_turns == 0)
        return stack_nothing(l, position, axis);
    nde_buffer *scratch = nde_take_scratch(s, l->n_turns, sizeof(nde_array *));
    if (!scratch)
        return NULL;
    nde_array **kept = (nde_array **)scratch->data;
    for (int64_t turn = 0; turn < l->n_turns; turn++)
        kept[reverses ? l->n_turns - 1 - turn : turn] = s->handles[l->first_kept + turn * l->n_stacked + position];
    nde_to_one_device(l->call->run, kept, l->n_turns);
    nde_array *stacked = nde_stack(s, kept, (int32_t)l->n_turns, axis);
    nde_give_back_scratch(s, scratch);
    return stacked;
}

static int64_t item_or_zero(nde_integers list, int32_t position)
{
    return position < list.count ? list.items[position] : 0;
}

/* Gives `count` results: the carried values from `first` on, and then the stacked ones. */
static void end_loop(loop *l, int32_t first, nde_array **results, int32_t count)
{
    nde_scope *s = l->call->scope;
    const nde_integers axes = nde_ints_setting(l->call->node, "scan_output_axes");
    const nde_integers directions = nde_ints_setting(l->call->node, "scan_output_directions");
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++) {
        const int32_t stacked = first + i - l->n_carried;
        results[i] = stacked < 0
                         ? nde_scope_hold(s, l->carried[first + i])
                         : stack_kept(l, stacked, item_or_zero(axes, stacked), item_or_zero(directions, stacked));
    }
    for (int32_t i = 0; i < l->n_carried; i++)
        if (l->carried[i])
            nde_array_release(l->carried[i], s);
    nde_give_back_scratch(s, l->scratch);
}

/* Some exporters declare the count and the condition as vectors of one element. */
static nde_array *loop_scalar(const loop *l, int32_t input, const void *value, nde_dtype dtype)
{
    nde_scope *s = l->call->scope;
    s->device = &s->engine->cpu;
    return nde_from_host(s, value, 1, dtype, (const int64_t[]){1}, l->body->inputs[input]->ndim == 1);
}

enum { TRIP_COUNT, CONDITION, FIRST_CARRIED };

/* The body's condition ends the loop even where the node has none, as in onnxruntime. */
static nde_array *run_loop(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    int64_t most_turns = INT64_MAX;
    const int32_t n_values = (int32_t)nde_larger(call->n_inputs - FIRST_CARRIED, 0);
    loop l;
    if (!nde_read_one_integer(call, TRIP_COUNT, &most_turns) || !begin_loop(&l, call, CONDITION, 1 + n_values))
        return NULL;
    for (int32_t i = 0; i <= n_values; i++)
        l.carried[i] = nde_retain(nde_input_at(call, CONDITION + i));
    if (!l.carried[0])
        l.carried[0] = nde_retain(loop_scalar(&l, CONDITION, &(bool){true}, NDE_BOOL));
    while (nde_scope_is_ok(s) && l.n_turns < most_turns && is_true(s, l.carried[0])) {
        l.inputs[TRIP_COUNT] = loop_scalar(&l, TRIP_COUNT, &l.n_turns, NDE_INT64);
        take_turn(&l);
    }
    end_loop(&l, 1, call->outputs, call->node->n_outputs);
    return call->outputs[0];
}

static bool has_inputs_from(const nde_model_node *node, int32_t first)
{
    for (int32_t i = first; i < node->n_inputs; i++)
        if (!node->inputs[i])
            return false;
    return true;
}

static const char *check_loop(const nde_model_node *node)
{
    const nde_form *body = form_setting(node, "body");
    const int64_t n_inputs = nde_larger(node->n_inputs, FIRST_CARRIED);
    const bool fits = has_inputs_from(node, FIRST_CARRIED) && body->n_inputs == n_inputs &&
                      body->n_outputs >= n_inputs - 1 && node->n_outputs < body->n_outputs;
    return fits ? NULL : "a body whose inputs or outputs do not fit the node";
}

static nde_array *slice_at(nde_scope *s, nde_array *x, int64_t axis, int64_t position)
{
    return nde_squeeze(s, nde_slice(s, x, axis, position, position + 1, 1), &axis, 1);
}

/* The extent that they all have, each on its own axis; or -1. */
static int64_t common_extent(const nde_node_call *call, nde_array *const *arrays, int32_t count, nde_integers axes)
{
    int64_t extent = -1;
    for (int32_t i = 0; i < count && nde_scope_is_ok(call->scope); i++) {
        const int32_t axis = nde_operand_axis(call, item_or_zero(axes, i), arrays[i]->ndim);
        if (axis >= 0 && i > 0 && arrays[i]->shape[axis] != extent)
            nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "its inputs have lengths of %" PRId64 " and %" PRId64, extent,
                           arrays[i]->shape[axis]);
        extent = axis >= 0 ? arrays[i]->shape[axis] : -1;
    }
    return nde_scope_is_ok(call->scope) ? extent : -1;
}

static void scan(const nde_node_call *call, nde_array *const *inputs, int32_t n_inputs, nde_array **results)
{
    const nde_model_node *node = call->node;
    const int32_t n_scanned = (int32_t)nde_int_setting(node, "num_scan_inputs"), n_states = n_inputs - n_scanned;
    const nde_integers axes = nde_ints_setting(node, "scan_input_axes");
    const nde_integers directions = nde_ints_setting(node, node->type->since ? "scan_input_directions" : "directions");
    const int64_t length = common_extent(call, inputs + n_states, n_scanned, axes);
    loop l;
    if (length < 0 || !begin_loop(&l, call, 0, n_states))
        return;
    for (int32_t i = 0; i < n_states; i++)
        l.carried[i] = nde_retain(inputs[i]);
    while (nde_scope_is_ok(call->scope) && l.n_turns < length) {
        for (int32_t i = 0; i < n_scanned; i++)
            l.inputs[n_states + i] = slice_at(call->scope, inputs[n_states + i], item_or_zero(axes, i),
                                              item_or_zero(directions, i) ? length - 1 - l.n_turns : l.n_turns);
        take_turn(&l);
    }
    end_loop(&l, 0, results, node->n_outputs);
}

static nde_array *run_scan(const nde_node_call *call)
{
    scan(call, call->inputs, call->n_inputs, call->outputs);
    return call->outputs[0];
}

/* In operator set 8 every input and output has a batch's axis first, and the first input is the lengths. */
static nde_array *run_batched_scan(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const int32_t n_inputs = call->n_inputs - 1, n_outputs = call->node->n_outputs;
    const int64_t batch = common_extent(call, call->inputs + 1, n_inputs, (nde_integers){0});
    if (batch == 0)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "an empty batch is not supported");
    nde_buffer *scratch = nde_take_scratch(s, n_inputs + n_outputs, sizeof(nde_array *));
    if (!scratch)
        return NULL;
    loop rows = {call, form_setting(call->node, "body"), .n_stacked = n_outputs, .first_kept = s->n_handles,
                 .inputs = (nde_array **)scratch->data};
    rows.outputs = rows.inputs + n_inputs;
    while (nde_scope_is_ok(s) && rows.n_turns < batch) {
        for (int32_t i = 0; i < n_inputs; i++)
            rows.inputs[i] = slice_at(s, call->inputs[1 + i], 0, rows.n_turns);
        scan(call, rows.inputs, n_inputs, rows.outputs);
        nde_scope_keep_these(s, rows.first_kept + rows.n_turns++ * n_outputs, rows.outputs, n_outputs);
        if (nde_scope_is_ok(s))
            count_kept(&rows);
    }
    rows.scratch = scratch;
    end_loop(&rows, 0, call->outputs, n_outputs);
    return call->outputs[0];
}

static bool has_count(const nde_model_node *node, const char *name, int64_t count)
{
    return !nde_has_setting(node, name) || nde_ints_setting(node, name).count == count;
}

static const char *check_scan(const nde_model_node *node)
{
    const nde_form *body = form_setting(node, "body");
    const int32_t first = node->type->since ? 0 : 1, n_inputs = node->n_inputs - first;
    const int64_t n_scanned = nde_int_setting(node, "num_scan_inputs");
    if (first && node->n_inputs > 0 && node->inputs[0])
        return "sequence_lens";
    if (n_scanned < 1 || n_scanned > n_inputs || !has_inputs_from(node, first) || body->n_inputs != n_inputs ||
        body->n_outputs < n_inputs - n_scanned || node->n_outputs > body->n_outputs)
        return "a body whose inputs or outputs do not fit the node";
    const int64_t n_stacked = body->n_outputs - (n_inputs - n_scanned);
    const bool fits = has_count(node, "directions", n_scanned) && has_count(node, "scan_input_directions", n_scanned) &&
                      has_count(node, "scan_input_axes", n_scanned) && has_count(node, "scan_output_axes", n_stacked) &&
                      has_count(node, "scan_output_directions", n_stacked);
    return fits ? NULL : "axes or directions that do not fit the body";
}

#define CONTROL .most_outputs = NDE_ANY_NUMBER, .host_inputs = UINT32_MAX, .takes_lists = true

const nde_node_type nde_control_nodes[] = {
    {NDE_ARRAY_NODE("If", 1, 1, run_if), CONTROL, .check = check_if,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("then_branch", FORM), NDE_REQUIRED_SETTING("else_branch", FORM))},
    {NDE_ARRAY_NODE("Loop", 0, NDE_ANY_NUMBER, run_loop), CONTROL, .check = check_loop,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("body", FORM))},
    {NDE_ARRAY_NODE("Scan", 0, NDE_ANY_NUMBER, run_batched_scan), CONTROL, .check = check_scan,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("body", FORM), NDE_REQUIRED_SETTING("num_scan_inputs", INT),
                  NDE_OPTIONAL_SETTING("directions", INTS))},
    {NDE_ARRAY_NODE("Scan", 1, NDE_ANY_NUMBER, run_scan), .since = 9, CONTROL, .check = check_scan,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("body", FORM), NDE_REQUIRED_SETTING("num_scan_inputs", INT),
                  NDE_OPTIONAL_SETTING("scan_input_axes", INTS), NDE_OPTIONAL_SETTING("scan_input_directions", INTS),
                  NDE_OPTIONAL_SETTING("scan_output_axes", INTS),
                  NDE_OPTIONAL_SETTING("scan_output_directions", INTS))},
    {0},
};
