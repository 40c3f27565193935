/* MXNet's operators that make arrays, and that move or pick elements. */
#include "io/mxnet/translation.h"

#include <math.h>

static nde_tensor *flatten(nde_translation *t)
{
    return EMIT(t, "Flatten", OF_ALL(t), WITH(AN_INT("axis", 1)));
}

/* In the oldest files' target_shape, 0 is the extent to infer. Beside a shape, it is only a spelled-out default. */
static nde_tensor *reshape(nde_translation *t)
{
    nde_mxnet_tuple shape = nde_mxnet_ints(t, "shape"), target = nde_mxnet_ints(t, "target_shape");
    const bool keeps_first = nde_mxnet_int(t, "keep_highest", false);
    bool reverse = nde_mxnet_int(t, "reverse", false);
    if (shape.count == 0) {
        for (int32_t i = 0; i < target.count; i++)
            target.items[i] = i == 0 && keeps_first ? 0 : target.items[i] == 0 ? -1 : target.items[i];
        shape = target;
        reverse = false;
    }
    if (shape.count == 0)
        return nde_mxnet_fail(t, "it lacks the attribute shape");
    bool is_like_onnx = !reverse;
    for (int32_t i = 0; i < shape.count; i++)
        is_like_onnx &= shape.items[i] >= -1;
    if (!is_like_onnx)
        return EMIT(t, "mxnet.Reshape", OF_ALL(t), WITH(A_TUPLE("shape", shape), AN_INT("reverse", reverse)));
    nde_tensor *extents = nde_mxnet_integers(t, shape.items, shape.count);
    return EMIT(t, "Reshape", OF(t->inputs[0], extents));
}

static nde_tensor *reshape_like(nde_translation *t)
{
    nde_tensor *shape = EMIT(t, "Shape", OF(t->inputs[1]));
    return EMIT(t, "Reshape", OF(t->inputs[0], shape), WITH(AN_INT("allowzero", 1)));
}

static nde_tensor *transpose(nde_translation *t)
{
    nde_mxnet_tuple axes = nde_mxnet_ints(t, "axes");
    for (int32_t i = 0; i < axes.count; i++)
        axes.items[i] += axes.items[i] < 0 ? axes.count : 0;
    return axes.count ? EMIT(t, "Transpose", OF_ALL(t), WITH(A_TUPLE("perm", axes))) : EMIT(t, "Transpose", OF_ALL(t));
}

static nde_tensor *expand_dims(nde_translation *t)
{
    nde_tensor *axis = nde_mxnet_integers(t, &(int64_t){nde_mxnet_int(t, "axis", NDE_MXNET_REQUIRED)}, 1);
    return EMIT(t, "Unsqueeze", OF(t->inputs[0], axis));
}

static nde_tensor *concat(nde_translation *t)
{
    const int64_t axis = nde_mxnet_int(t, "dim", 1);
    return EMIT(t, "Concat", OF_ALL(t), WITH(AN_INT("axis", axis)));
}

static nde_tensor *split(nde_translation *t)
{
    const int64_t axis = nde_mxnet_int(t, "axis", 1);
    if (!nde_mxnet_make_outputs(t, nde_mxnet_int(t, "num_outputs", NDE_MXNET_REQUIRED)))
        return NULL;
    /* Later operator sets allow unequal parts. */
    EMIT(t, "Split", OF_ALL(t), WITH(AN_INT("axis", axis)), .outputs = t->outputs, .n_outputs = t->n_outputs,
         .opset = 13);
    nde_tensor *squeezed = nde_mxnet_int(t, "squeeze_axis", false) ? nde_mxnet_integers(t, &axis, 1) : NULL;
    for (int32_t i = 0; squeezed && i < t->n_outputs; i++)
        t->outputs[i] = EMIT(t, "Squeeze", OF(t->outputs[i], squeezed));
    return t->outputs[0];
}

typedef struct slices {
    nde_mxnet_tuple begin, end, step, axes;
} slices;

static nde_tensor *emit_slices(nde_translation *t, slices *cut)
{
    const int32_t count = cut->axes.count;
    for (int32_t i = 0; i < count; i++) {
        const int64_t step = i < cut->step.count && cut->step.items[i] != NDE_NONE ? cut->step.items[i] : 1;
        cut->step.items[i] = step;
        if (i >= cut->begin.count || cut->begin.items[i] == NDE_NONE)
            cut->begin.items[i] = step < 0 ? -1 : 0;
        if (i >= cut->end.count || cut->end.items[i] == NDE_NONE)
            cut->end.items[i] = step < 0 ? -INT64_MAX : INT64_MAX;
    }
    nde_tensor *inputs[] = {t->inputs[0], nde_mxnet_integers(t, cut->begin.items, count),
                            nde_mxnet_integers(t, cut->end.items, count), nde_mxnet_integers(t, cut->axes.items, count),
                            nde_mxnet_integers(t, cut->step.items, count)};
    return EMIT(t, "Slice", .inputs = inputs, .n_inputs = 5);
}

static nde_tensor *slice(nde_translation *t)
{
    slices cut = {nde_mxnet_ints(t, "begin"), nde_mxnet_ints(t, "end"), .step = nde_mxnet_ints(t, "step")};
    if (cut.begin.count == 0 || cut.begin.count != cut.end.count)
        return nde_mxnet_fail(t, "its begin has %d numbers, and its end %d", cut.begin.count, cut.end.count);
    for (; cut.axes.count < cut.begin.count; cut.axes.count++)
        cut.axes.items[cut.axes.count] = cut.axes.count;
    return emit_slices(t, &cut);
}

static nde_tensor *slice_axis(nde_translation *t)
{
    return emit_slices(t, &(slices){.begin = {1, {nde_mxnet_int(t, "begin", 0)}},
                                    .end = {1, {nde_mxnet_int(t, "end", NDE_NONE)}},
                                    .axes = {1, {nde_mxnet_int(t, "axis", NDE_MXNET_REQUIRED)}}});
}

static nde_tensor *pad(nde_translation *t)
{
    static const char *const modes[] = {"constant", "edge", "reflect"};
    const char *mode = modes[nde_mxnet_choice(t, "mode", "constant edge reflect")];
    const nde_mxnet_tuple pairs = nde_mxnet_ints(t, "pad_width");
    if (pairs.count == 0 || pairs.count % 2)
        return nde_mxnet_fail(t, "its pad_width is not two numbers for each axis");
    nde_mxnet_tuple widths = {0};
    for (int32_t i = 0; i < pairs.count; i++)
        widths.items[i / 2 + i % 2 * pairs.count / 2] = pairs.items[i];
    nde_tensor *pads = nde_mxnet_integers(t, widths.items, pairs.count);
    nde_tensor *value = nde_mxnet_scalar(t, nde_mxnet_float(t, "constant_value", 0));
    return EMIT(t, "Pad", OF(t->inputs[0], pads, value), WITH(A_STRING("mode", mode)));
}

static nde_tensor *move_blocks(nde_translation *t)
{
    const int64_t size = nde_mxnet_int(t, "block_size", NDE_MXNET_REQUIRED);
    return EMIT(t, t->op->target, OF_ALL(t), WITH(AN_INT("blocksize", size)));
}

/* Whether the lengths are used shows in the number of inputs. */
static nde_tensor *sequence(nde_translation *t)
{
    if ((nde_mxnet_int(t, "use_sequence_length", false) != 0) != (t->n_inputs == 2))
        return nde_mxnet_fail(t, "its %d inputs do not suit its use_sequence_length", t->n_inputs);
    return nde_mxnet_as_own(t);
}

static nde_tensor *one_hot(nde_translation *t)
{
    const int64_t depth = nde_mxnet_int(t, "depth", NDE_MXNET_REQUIRED);
    nde_tensor *on = nde_mxnet_scalar(t, nde_mxnet_float(t, "on_value", 1));
    nde_tensor *off = nde_mxnet_scalar(t, nde_mxnet_float(t, "off_value", 0));
    return EMIT(t, "mxnet.one_hot", OF(t->inputs[0], on, off), WITH(AN_INT("depth", depth)));
}

static nde_tensor *filled(nde_translation *t, double value)
{
    nde_mxnet_tuple shape = nde_mxnet_ints(t, "shape");
    bool is_too_open = shape.count == 0;
    for (int32_t i = 0; i < shape.count; i++) {
        if (shape.items[i] != 0)
            continue;
        is_too_open |= t->guesses_batch || i > 1;
        t->guesses_batch = true;
        shape.items[i] = 1;
    }
    if (is_too_open)
        nde_mxnet_refuse_value(t, "shape");
    nde_tensor *scalar = nde_mxnet_scalar(t, value), *extents = nde_mxnet_integers(t, shape.items, shape.count);
    return EMIT(t, "Expand", OF(scalar, extents));
}

static nde_tensor *zeros(nde_translation *t)
{
    return filled(t, 0);
}

static nde_tensor *ones(nde_translation *t)
{
    return filled(t, 1);
}

static nde_tensor *full(nde_translation *t)
{
    return filled(t, nde_mxnet_required_float(t, "value"));
}

static nde_tensor *arange(nde_translation *t)
{
    const bool has_stop = nde_mxnet_string(t, "stop", NULL);
    const double first = nde_mxnet_required_float(t, "start");
    const double bounds[] = {has_stop ? first : 0, nde_mxnet_float(t, "stop", first), nde_mxnet_float(t, "step", 1)};
    const int64_t repeats = nde_mxnet_int(t, "repeat", 1);
    if (nde_mxnet_int(t, "infer_range", false) && !has_stop)
        nde_mxnet_refuse_value(t, "infer_range");
    if (!nde_isdtype(t->dtype, NDE_FLOATS) && (bounds[0] != trunc(bounds[0]) || bounds[2] != trunc(bounds[2])))
        nde_mxnet_refuse_value(t, "dtype");
    nde_tensor *inputs[3];
    for (int i = 0; i < 3; i++)
        inputs[i] = nde_mxnet_constant(t, nde_from_host(t->scope, &bounds[i], 1, NDE_FLOAT64, NDE_SCALAR));
    nde_tensor *range = nde_mxnet_cast(t, EMIT(t, "Range", .inputs = inputs, .n_inputs = 3), t->dtype);
    return repeats == 1 ? range : EMIT(t, "mxnet.repeat", OF(range), WITH(AN_INT("repeats", repeats)));
}

enum { ANY = NDE_MXNET_ANY_DTYPE, MAKES = ANY | NDE_MXNET_SETS_DTYPE, SECOND = 2 };

const nde_mxnet_operator nde_mxnet_shapes[] = {
    {"Flatten flatten", flatten, NULL, 1, 1, .flags = ANY},
    {"Reshape reshape", reshape, NULL, 1, 1, .flags = ANY},
    {"reshape_like", reshape_like, NULL, 2, 2, ANY, .other_dtype = SECOND},
    {"transpose", transpose, NULL, 1, 1, .flags = ANY},
    {"SwapAxis swapaxes", nde_mxnet_as_own, "mxnet.SwapAxis", 1, 1, .flags = ANY},
    {"expand_dims", expand_dims, NULL, 1, 1, .flags = ANY},
    {"squeeze", nde_mxnet_as_own, "mxnet.squeeze", 1, 1, .flags = ANY},
    {"Concat concat _rnn_param_concat", concat, NULL, 1, NDE_ANY_NUMBER, ANY, .hints = "num_args"},
    {"stack", nde_mxnet_as_own, "mxnet.stack", 1, NDE_ANY_NUMBER, ANY, .hints = "num_args"},
    {"SliceChannel split", split, NULL, 1, 1, .flags = ANY | NDE_MXNET_BROADCASTS},
    {"slice crop", slice, NULL, 1, 1, .flags = ANY},
    {"slice_axis", slice_axis, NULL, 1, 1, .flags = ANY},
    {"slice_like", nde_mxnet_as_own, "mxnet.slice_like", 2, 2, ANY, .other_dtype = SECOND},
    {"reverse flip", nde_mxnet_as_own, "mxnet.reverse", 1, 1, .flags = ANY},
    {"tile", nde_mxnet_as_own, "mxnet.tile", 1, 1, .flags = ANY},
    {"repeat", nde_mxnet_as_own, "mxnet.repeat", 1, 1, .flags = ANY},
    {"broadcast_to", nde_mxnet_as_own, "mxnet.broadcast_to", 1, 1, .flags = ANY},
    {"broadcast_axis broadcast_axes", nde_mxnet_as_own, "mxnet.broadcast_axis", 1, 1, .flags = ANY},
    {"broadcast_like", nde_mxnet_as_own, "mxnet.broadcast_like", 2, 2, ANY, .other_dtype = SECOND},
    {"Pad pad", pad, NULL, 1, 1, .flags = ANY},
    {"depth_to_space", move_blocks, "DepthToSpace", 1, 1, .flags = ANY},
    {"space_to_depth", move_blocks, "SpaceToDepth", 1, 1, .flags = ANY},
    {"take", nde_mxnet_as_own, "mxnet.take", 2, 2, ANY, .other_dtype = SECOND},
    {"pick", nde_mxnet_as_own, "mxnet.pick", 2, 2, ANY, .other_dtype = SECOND},
    {"SequenceMask", sequence, "mxnet.SequenceMask", 1, 2, ANY, .other_dtype = SECOND},
    {"SequenceLast", sequence, "mxnet.SequenceLast", 1, 2, ANY, .other_dtype = SECOND},
    {"SequenceReverse", sequence, "mxnet.SequenceReverse", 1, 2, ANY, .other_dtype = SECOND},
    {"one_hot", one_hot, NULL, 1, 1, MAKES, .other_dtype = 1},
    {"_zeros", zeros, .flags = MAKES},
    {"_ones", ones, .flags = MAKES},
    {"_full", full, .flags = MAKES},
    {"_arange", arange, .flags = MAKES},
    {.names = NULL},
};
