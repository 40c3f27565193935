/* Layers that the passes put together. What those could not know, such as ranks, is looked at on each run. */
#include "model/nodes/fused.h"

#include "model/nodes/windows.h"
#include "ndarray/exec/history.h"
#include "ops/nn/layers.h"

#include <math.h>

static nde_sequel sequel_of(const nde_node_call *call)
{
    const nde_bounds bounds = {(float)nde_float_setting(call->node, "low"),
                               (float)nde_float_setting(call->node, "high"), nde_int_setting(call->node, "gates")};
    return (nde_sequel){nde_input_at(call, NDE_LAYER_RESIDUAL), nde_has_setting(call->node, "low"), bounds,
                        (nde_curve)nde_int_setting(call->node, "curve")};
}

/* A kernel's epilogue has no gradient. Layers that nothing tracked reaches keep theirs. */
static bool is_recorded(const nde_node_call *call)
{
    for (int32_t i = 0; i < call->n_inputs && nde_is_recording(call->scope); i++)
        if (call->inputs[i] && nde_has_tape(call->inputs[i]))
            return true;
    return false;
}

/* As the file had it, since relu's gradient at 0 is not maximum's. */
static nde_array *apart(nde_scope *s, nde_array *y, const nde_sequel *sequel)
{
    const nde_bounds *bounds = &sequel->bounds;
    if (sequel->curve)
        return nde_run_sequel(s, y, sequel);
    y = nde_plus_any(s, y, sequel->residual);
    return !sequel->clips  ? y
           : bounds->gates ? nde_hard_swish(s, y)
           : bounds->low == 0 && bounds->high == INFINITY
               ? nde_relu(s, y)
               : nde_clip(s, y, nde_float(s, bounds->low), nde_float(s, bounds->high));
}

static nde_array *run_conv(const nde_node_call *call)
{
    nde_array *x = call->inputs[0], *w = call->inputs[NDE_LAYER_WEIGHTS];
    nde_node_window window;
    if (!nde_read_conv_window(call->scope, call->node, x, w, &window))
        return NULL;
    const nde_conv_attributes settings = {NDE_WINDOW_LISTS(window), .groups = nde_int_setting(call->node, "group")};
    const nde_sequel sequel = sequel_of(call);
    const bool records = is_recorded(call);
    nde_array *y =
        nde_conv_then(call->scope, x, w, nde_input_at(call, NDE_LAYER_BIAS), &settings, records ? NULL : &sequel);
    return records ? apart(call->scope, y, &sequel) : y;
}

static nde_array *run_linear(const nde_node_call *call)
{
    const nde_sequel sequel = sequel_of(call);
    const bool records = is_recorded(call);
    nde_array *y = nde_linear_then(call->scope, call->inputs[0], call->inputs[NDE_LAYER_WEIGHTS],
                                   nde_input_at(call, NDE_LAYER_BIAS), records ? NULL : &sequel);
    return records ? apart(call->scope, y, &sequel) : y;
}

static bool is_absent_or_row(const nde_array *weights, const nde_array *x)
{
    return !weights || (weights->ndim == 1 && weights->shape[0] == x->shape[x->ndim - 1] && weights->dtype == x->dtype);
}

static nde_array *normalize_rows(const nde_node_call *call, nde_array *x, nde_array *scale, nde_array *shift)
{
    nde_scope *s = call->scope;
    const double epsilon = nde_float_setting(call->node, "epsilon");
    scale = scale ? scale : nde_int(s, 1);
    if (nde_int_setting(call->node, "centres"))
        return nde_layer_norm(s, x, scale, shift ? shift : nde_int(s, 0), epsilon);
    return nde_plus_any(s, nde_rms_norm(s, x, scale, epsilon), shift);
}

static nde_array *run_normalize(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *scale = nde_input_at(call, 1), *shift = nde_input_at(call, 2);
    int64_t axis = nde_int_setting(call->node, "axis");
    if (!nde_expect_floats(s, "X", x) || !nde_expect_axes(s, &axis, 1, x->ndim))
        return NULL;
    if (axis == x->ndim - 1 && is_absent_or_row(scale, x) && is_absent_or_row(shift, x))
        return normalize_rows(call, x, scale, shift);
    nde_array *y = normalize_rows(call, nde_moveaxis(s, x, &axis, 1, NDE_AXES(-1)), NULL, NULL);
    y = nde_moveaxis(s, y, NDE_AXES(-1), &axis, 1);
    return nde_plus_any(s, scale ? nde_multiply(s, y, scale) : y, shift);
}

#define ACTIVATION                                                                                                     \
    NDE_FLOAT_SETTING("low", -INFINITY), NDE_FLOAT_SETTING("high", INFINITY), NDE_INT_SETTING("gates", 0),             \
        NDE_INT_SETTING("curve", 0)

const nde_node_type nde_fused_nodes[] = {
    {"FusedConv", NDE_OWN_TYPE, 2, NDE_LAYER_INPUTS, .run = run_conv, NDE_SETTINGS(NDE_CONV_SETTINGS, ACTIVATION)},
    {"Linear", NDE_OWN_TYPE, 2, NDE_LAYER_INPUTS, .run = run_linear, NDE_SETTINGS(ACTIVATION)},
    {"Normalize", NDE_OWN_TYPE, 1, 3, .run = run_normalize,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_FLOAT_SETTING("epsilon", 0), NDE_INT_SETTING("centres", 0))},
    {"FusedAttention", NDE_OWN_TYPE, 3, NDE_ATTENTION_INPUTS, .run = nde_run_fused_attention,
     .host_inputs = 1 << NDE_ATTENTION_MASKED_SHAPE | 1 << NDE_ATTENTION_SCORES_SHAPE,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_INT_SETTING("allowzero", 0), NDE_INT_SETTING("divides", 0),
                  NDE_INT_SETTING("clears_nan", 0))},
    {0}};
