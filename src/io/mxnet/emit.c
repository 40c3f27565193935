/* Adding nodes and constants to the form. */
#include "io/mxnet/translation.h"

#include "io/stream/fault.h"

#include <string.h>

enum { OPSET = 19, MOST_SETTINGS = 6, MOST_OUTPUTS = 4096 };

static const nde_node_type *find_type(const char *name, int32_t opset)
{
    static const char own[] = "mxnet.";
    return nde_find_node_type(name, strncmp(name, own, strlen(own)) == 0 ? NDE_OWN_TYPE : opset);
}

nde_tensor *nde_mxnet_emit(nde_translation *t, const char *type, nde_model_node pattern)
{
    nde_tensor *output = pattern.outputs ? pattern.outputs[0] : nde_form_add_tensor(t->scope, t->form, "", NULL);
    if (!pattern.outputs) {
        pattern.outputs = &output;
        pattern.n_outputs = 1;
    }
    pattern.name = "";
    pattern.opset = pattern.opset ? pattern.opset : OPSET;
    pattern.type = find_type(type, pattern.opset);
    if (pattern.type)
        nde_form_add_node(t->scope, t->form, NULL, &pattern);
    else
        nde_add_refusal(t->refusals, "operator %s", t->node->op);
    return nde_scope_is_ok(t->scope) ? output : NULL;
}

bool nde_mxnet_make_outputs(nde_translation *t, int64_t count)
{
    if (count < 1 || count > MOST_OUTPUTS)
        return nde_mxnet_fail(t, "it has %lld outputs, not 1 to %d", (long long)count, MOST_OUTPUTS);
    t->n_outputs = (int32_t)count;
    t->outputs = (nde_tensor **)nde_form_allocate(t->scope, t->form, count, sizeof(nde_tensor *));
    for (int32_t i = 0; t->outputs && i < count; i++)
        t->outputs[i] = nde_form_add_tensor(t->scope, t->form, "", NULL);
    return nde_scope_is_ok(t->scope);
}

nde_tensor *nde_mxnet_constant(nde_translation *t, nde_array *value)
{
    return nde_form_add_tensor(t->scope, t->form, "", value);
}

nde_tensor *nde_mxnet_integers(nde_translation *t, const int64_t *items, int32_t count)
{
    return nde_mxnet_constant(t, nde_from_host(t->scope, items, count, NDE_INT64, NDE_SHAPE(count)));
}

nde_tensor *nde_mxnet_cast(nde_translation *t, nde_tensor *x, nde_dtype dtype)
{
    enum { LAST_ONNX_NUMBER = 16 };
    int64_t number = 1;
    while (number < LAST_ONNX_NUMBER && nde_dtype_of_onnx(number) != dtype)
        number++;
    return EMIT(t, "Cast", OF(x), WITH(AN_INT("to", number)));
}

nde_tensor *nde_mxnet_in_result_dtype(nde_translation *t, nde_tensor *x)
{
    return t->dtype == NDE_DEFAULT_DTYPE ? EMIT(t, "CastLike", OF(x, t->inputs[0])) : nde_mxnet_cast(t, x, t->dtype);
}

nde_tensor *nde_mxnet_scalar(nde_translation *t, double value)
{
    const bool is_known = t->dtype != NDE_DEFAULT_DTYPE;
    nde_tensor *scalar = nde_mxnet_constant(
        t, nde_full(t->scope, nde_float(t->scope, value), is_known ? t->dtype : NDE_FLOAT64, NDE_SCALAR));
    return is_known ? scalar : nde_mxnet_in_result_dtype(t, scalar);
}

bool nde_mxnet_check_weight(nde_translation *t, int32_t position, const int64_t *shape, int32_t ndim)
{
    const nde_tensor *weight = t->inputs[position];
    if (weight->constant && !nde_shapes_agree(weight->constant->shape, weight->constant->ndim, shape, ndim))
        nde_mxnet_fail(t, "the weight '%s' has shape %s, not %s", nde_excerpt_of_name(weight->name).text,
                       NDE_SHAPE_TEXT(weight->constant), nde_spell_shape(&(nde_list_text){{0}}, shape, ndim));
    return nde_scope_is_ok(t->scope);
}

bool nde_mxnet_check_bias(nde_translation *t, bool no_bias_by_default, int64_t size)
{
    const bool has_bias = !nde_mxnet_int(t, "no_bias", no_bias_by_default);
    if (t->n_inputs != 2 + has_bias)
        return nde_mxnet_fail(t, "its %d inputs do not suit its no_bias", t->n_inputs);
    return !has_bias || nde_mxnet_check_weight(t, 2, &size, 1);
}

nde_tensor *nde_mxnet_as_target(nde_translation *t)
{
    return EMIT(t, t->op->target, OF_ALL(t));
}

static nde_setting read_setting(nde_translation *t, const nde_setting_spec *spec, nde_mxnet_tuple *room)
{
    const char *key = spec->fallback.name;
    switch (spec->fallback.kind) {
    case NDE_SETTING_INT:
        return AN_INT(key, nde_mxnet_int(t, key, 0));
    case NDE_SETTING_FLOAT:
        return A_FLOAT(key, nde_mxnet_float(t, key, 0));
    case NDE_SETTING_INTS:
        *room = nde_mxnet_ints(t, key);
        return A_TUPLE(key, *room);
    default:
        if (nde_mxnet_find_word(spec->choices, nde_mxnet_string(t, key, "")) >= 0)
            return A_STRING(key, nde_mxnet_string(t, key, ""));
        nde_mxnet_refuse_value(t, key);
        return spec->fallback;
    }
}

nde_tensor *nde_mxnet_as_own(nde_translation *t)
{
    nde_setting settings[MOST_SETTINGS];
    nde_mxnet_tuple tuples[MOST_SETTINGS];
    int32_t count = 0;
    const nde_setting_spec *spec = nde_find_node_type(t->op->target, NDE_OWN_TYPE)->settings;
    for (; spec && spec->fallback.name && count < MOST_SETTINGS; spec++) {
        if (nde_mxnet_string(t, spec->fallback.name, NULL)) {
            settings[count] = read_setting(t, spec, &tuples[count]);
            count++;
        } else if (spec->is_required) {
            return nde_mxnet_fail(t, "it lacks the attribute %s", spec->fallback.name);
        }
    }
    return EMIT(t, t->op->target, OF_ALL(t), .settings = settings, .n_settings = count, .outputs = t->outputs,
                .n_outputs = t->n_outputs);
}
