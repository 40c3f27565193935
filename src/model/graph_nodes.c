#include "model/graph_nodes.h"

#include "model/nodes/families.h"
#include "ops/core/symbol.h"

#include <string.h>

enum { OPSET = 24, MOST_SETTINGS = 6, MOST_INPUTS = 5 };

typedef struct translation {
    nde_scope *scope;
    nde_form *form;
    const nde_op *op;
    const void *attributes;
    const nde_tensor *output;

    /* The node to add. */
    nde_tensor *inputs[MOST_INPUTS];
    nde_setting settings[MOST_SETTINGS];
    int64_t lists[MOST_SETTINGS][NDE_MAX_NDIM];
    int32_t n_inputs, n_settings;
} translation;

nde_attribute nde_attribute_named(const nde_op *op, const void *attributes, const char *name)
{
    for (const nde_attribute_spec *spec = op->attributes; spec && spec->described.name; spec++)
        if (strcmp(spec->described.name, name) == 0)
            return nde_get_attribute(attributes, spec);
    return (nde_attribute){0};
}

static nde_attribute attribute_of(const translation *t, const char *name)
{
    return nde_attribute_named(t->op, t->attributes, name);
}

static bool set_int(translation *t, const char *name, int64_t value)
{
    t->settings[t->n_settings++] = (nde_setting){name, NDE_SETTING_INT, .integer = value};
    return true;
}

static bool pass_float(translation *t, const char *name, const char *attribute)
{
    t->settings[t->n_settings++] = (nde_setting){name, NDE_SETTING_FLOAT, .real = attribute_of(t, attribute).real};
    return true;
}

/* For the caller to fill. */
static int64_t *add_list(translation *t, const char *name, int32_t count)
{
    int64_t *items = t->lists[t->n_settings];
    t->settings[t->n_settings++] = (nde_setting){name, NDE_SETTING_INTS, count, .integers = items};
    return items;
}

static void add_node(translation *t, const char *type, nde_model_node pattern, nde_tensor *output)
{
    pattern.type = nde_find_node_type(type, OPSET);
    pattern.opset = OPSET;
    pattern.outputs = &output;
    pattern.n_outputs = 1;
    nde_form_add_node(t->scope, t->form, NULL, &pattern);
}

/* ---- Each of these says whether the meaning is the same, and adds nothing to the form unless it is. ---- */

static bool has_axis(translation *t)
{
    return set_int(t, "axis", attribute_of(t, "axis").integer) && attribute_of(t, "axis").integer != NDE_NONE;
}

static bool has_alpha(translation *t)
{
    return pass_float(t, "alpha", "alpha");
}

static bool leaky_relu(translation *t)
{
    return pass_float(t, "alpha", "negative_slope");
}

static bool hard_sigmoid(translation *t)
{
    return has_alpha(t) && pass_float(t, "beta", "beta");
}

static bool gelu_tanh(translation *t)
{
    t->settings[t->n_settings++] = (nde_setting){"approximate", NDE_SETTING_STRING, .string = "tanh"};
    return true;
}

static bool clip(translation *t)
{
    const nde_array *low = t->inputs[1]->constant, *high = t->inputs[2]->constant;
    return low && high && nde_weak_value(low) <= nde_weak_value(high);
}

static bool permute_dims(translation *t)
{
    const nde_attribute axes = attribute_of(t, "axes");
    int64_t *items = add_list(t, "perm", axes.count);
    for (int32_t i = 0; i < axes.count; i++)
        items[i] = axes.integers[i] < 0 ? axes.integers[i] + axes.count : axes.integers[i];
    return axes.count > 0;
}

static bool matrix_transpose(translation *t)
{
    const int32_t ndim = t->output->ndim;
    int64_t *items = add_list(t, "perm", ndim);
    for (int32_t i = 0; i < ndim; i++)
        items[i] = i < ndim - 2 ? i : 2 * ndim - 3 - i;
    return true;
}

/* ONNX's 0 is our NDE_OPEN. */
static bool reshape(translation *t)
{
    const nde_attribute shape = attribute_of(t, "shape");
    int64_t extents[NDE_MAX_NDIM];
    for (int32_t i = 0; i < shape.count; i++) {
        if (shape.integers[i] == 0)
            return false;
        extents[i] = shape.integers[i] == NDE_OPEN ? 0 : shape.integers[i];
    }
    nde_array *list = nde_from_host(t->scope, extents, shape.count, NDE_INT64, NDE_SHAPE(shape.count));
    t->inputs[t->n_inputs++] = nde_form_add_tensor(t->scope, t->form, "", list);
    return true;
}

static bool linear(translation *t)
{
    nde_tensor *columns = nde_form_add_tensor(t->scope, t->form, "", NULL);
    add_node(t, "Transpose", (nde_model_node){.inputs = &t->inputs[1], .n_inputs = 1}, columns);
    t->inputs[1] = columns;
    if (t->n_inputs == 3) {
        nde_tensor *product = nde_form_add_tensor(t->scope, t->form, "", NULL);
        add_node(t, "MatMul", (nde_model_node){.inputs = t->inputs, .n_inputs = 2}, product);
        t->inputs[0] = product;
        t->inputs[1] = t->inputs[--t->n_inputs];
    }
    return true;
}

static bool are_vectors_along(const translation *t, int32_t axis)
{
    bool are = axis >= 0 && axis < t->output->ndim && t->output->shape[axis] > 0;
    for (int32_t i = 1; are && i < t->n_inputs; i++)
        are = t->inputs[i]->ndim == 1 && t->inputs[i]->shape[0] == t->output->shape[axis];
    return are;
}

static bool batch_norm(translation *t)
{
    nde_tensor *const in_order[] = {t->inputs[0], t->inputs[3], t->inputs[4], t->inputs[1], t->inputs[2]};
    memcpy((void *)t->inputs, (const void *)in_order, sizeof in_order);
    return are_vectors_along(t, 1) && pass_float(t, "epsilon", "epsilon");
}

static bool layer_norm(translation *t)
{
    return are_vectors_along(t, t->output->ndim - 1) && pass_float(t, "epsilon", "epsilon");
}

/* A list of ours may have one number for all axes, or none. */
static void pass_list(translation *t, const char *name, const char *attribute)
{
    const nde_attribute given = attribute_of(t, attribute);
    const int32_t n_axes = t->output->ndim - 2;
    int64_t *items = given.count > 0 ? add_list(t, name, n_axes) : NULL;
    for (int32_t i = 0; items && i < n_axes; i++)
        items[i] = given.integers[given.count == 1 ? 0 : i];
}

/* Ours has the two ends of an axis together, and ONNX's all the starts first. */
static void pass_window(translation *t, const char *stride)
{
    pass_list(t, "strides", stride);
    pass_list(t, "dilations", "dilation");
    const nde_attribute given = attribute_of(t, "padding");
    const int32_t n_axes = t->output->ndim - 2;
    int64_t *pads = given.count > 0 ? add_list(t, "pads", 2 * n_axes) : NULL;
    for (int32_t i = 0; pads && i < 2 * n_axes; i++) {
        const int32_t axis = i % n_axes;
        pads[i] = given.integers[given.count == 1 ? 0 : given.count == n_axes ? axis : 2 * axis + i / n_axes];
    }
}

static bool conv(translation *t)
{
    pass_window(t, "stride");
    return set_int(t, "group", attribute_of(t, "groups").integer);
}

static bool max_pool(translation *t)
{
    pass_list(t, "kernel_shape", "kernel");
    pass_window(t, attribute_of(t, "stride").count > 0 ? "stride" : "kernel");
    return set_int(t, "ceil_mode", attribute_of(t, "ceil_mode").integer);
}

static bool avg_pool(translation *t)
{
    return max_pool(t) && set_int(t, "count_include_pad", attribute_of(t, "count_include_pad").integer);
}

typedef struct equivalent {
    const char *op, *type;
    bool (*adapt)(translation *t); /* may be NULL */
    int32_t n_inputs;              /* if the row is only for so many */
} equivalent;

static const equivalent equivalents[] = {
    {"add", "Add", NULL, 0},
    {"subtract", "Sub", NULL, 0},
    {"multiply", "Mul", NULL, 0},
    {"divide", "Div", NULL, 0},
    {"sqrt", "Sqrt", NULL, 0},
    {"erf", "Erf", NULL, 0},
    {"tanh", "Tanh", NULL, 0},
    {"clip", "Clip", clip, 0},
    {"relu", "Relu", NULL, 0},
    {"sigmoid", "Sigmoid", NULL, 0},
    {"gelu", "Gelu", NULL, 0},
    {"gelu_tanh", "Gelu", gelu_tanh, 0},
    {"silu", "Swish", NULL, 0},
    {"mish", "Mish", NULL, 0},
    {"hard_swish", "HardSwish", NULL, 0},
    {"hard_sigmoid", "HardSigmoid", hard_sigmoid, 0},
    {"leaky_relu", "LeakyRelu", leaky_relu, 0},
    {"elu", "Elu", has_alpha, 0},
    {"softmax", "Softmax", has_axis, 0},
    {"matmul", "MatMul", NULL, 0},
    {"linear", "MatMul", linear, 2},
    {"linear", "Add", linear, 3},
    {"conv", "Conv", conv, 0},
    {"max_pool", "MaxPool", max_pool, 0},
    {"avg_pool", "AveragePool", avg_pool, 0},
    {"batch_norm", "BatchNormalization", batch_norm, 0},
    {"layer_norm", "LayerNormalization", layer_norm, 0},
    {"concat", "Concat", has_axis, 0},
    {"reshape", "Reshape", reshape, 0},
    {"permute_dims", "Transpose", permute_dims, 0},
    {"matrix_transpose", "Transpose", matrix_transpose, 0},
    {"alias", "Identity", NULL, 0},
};

/* ONNX's nodes never promote, and are dense. The 16-bit floats are left out since a pass would move their roundings. */
bool nde_is_plain_call(const nde_array *symbol)
{
    const nde_node *node = nde_node_of(symbol);
    bool plain = (symbol->dtype == NDE_FLOAT32 || symbol->dtype == NDE_FLOAT64) && !node->object.sparse_rules;
    for (int64_t i = 0; plain && i < node->object.n_parts; i++) {
        const nde_array *x = node->object.parts[i];
        plain = nde_is_weak(x) ? node->op->takes_weak : x->dtype == symbol->dtype && !x->object->sparse_rules;
    }
    return plain;
}

static const equivalent *find_equivalent(const translation *t)
{
    for (size_t i = 0; i < sizeof equivalents / sizeof *equivalents; i++) {
        const equivalent *row = &equivalents[i];
        if (strcmp(row->op, t->op->name) == 0 && (row->n_inputs == 0 || row->n_inputs == t->n_inputs))
            return row;
    }
    return NULL;
}

bool nde_add_equivalent_nodes(nde_scope *s, nde_form *form, const nde_op *op, const void *attributes,
                              const nde_model_node *call)
{
    nde_tensor *const *inputs = call->inputs, *output = call->outputs[0];
    translation t = {s, form, op, attributes, output, .n_inputs = call->n_inputs};
    const equivalent *row = t.n_inputs <= MOST_INPUTS ? find_equivalent(&t) : NULL;
    if (!row)
        return false;
    memcpy((void *)t.inputs, (const void *)inputs, (size_t)t.n_inputs * sizeof(nde_tensor *));
    if (row->adapt && !row->adapt(&t))
        return false;
    for (int32_t i = 0; i < t.n_inputs && nde_scope_is_ok(s); i++)
        if (t.inputs[i]->constant && nde_is_weak(t.inputs[i]->constant))
            nde_set_constant(t.inputs[i], nde_full(s, t.inputs[i]->constant, output->dtype, NDE_SCALAR));
    add_node(&t, row->type,
             (nde_model_node){.name = call->name,
                              .inputs = t.inputs,
                              .n_inputs = t.n_inputs,
                              .settings = t.settings,
                              .n_settings = t.n_settings},
             output);
    return true;
}
