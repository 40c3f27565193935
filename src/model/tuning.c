/* What tuning asks of a source: which parameters can be trained, and a source with others in their place. */
#include "model/model.h"
#include "model/run/run.h"

#include <ndengine/ndengine.h>
#include <string.h>

/* A bit for each input that is a statistic or a setting. */
static uint32_t fixed_inputs(const nde_node_type *type)
{
    static const struct {
        const char *name;
        uint32_t inputs;
    } listed[] = {{"BatchNormalization", 1 << 3 | 1 << 4},
                  {"Clip", ~1U},
                  {"Pow", ~1U},
                  {"Pad", ~1U},
                  {"Dropout", ~1U},
                  {"QuantizeLinear", ~1U},
                  {"DequantizeLinear", ~0U}};
    for (size_t i = 0; i < sizeof listed / sizeof listed[0]; i++)
        if (strcmp(type->name, listed[i].name) == 0)
            return listed[i].inputs;
    return strstr(type->name, "QLinear") ? ~0U : type->host_inputs;
}

static void find_fixed_uses(nde_model_source *source, const nde_form *form)
{
    /* Exporters store equal weights once, and give the others an Identity. */
    enum { MOST_IDENTITIES = 8 };
    for (const nde_model_node *node = form->first; node; node = node->next) {
        for (int32_t i = 0; i < node->n_inputs; i++) {
            const nde_tensor *x = node->inputs[i];
            for (int n = 0; x && x->producer && strcmp(x->producer->type->name, "Identity") == 0 && n < MOST_IDENTITIES;
                 n++)
                x = x->producer->inputs[0];
            const bool reads_shape = i == 0 && node->type->host_inputs & 1;
            if (x && x->parameter && !reads_shape && fixed_inputs(node->type) >> nde_lesser(i, 31) & 1)
                source->parameters[x->parameter - 1].is_fixed = true;
        }
        for (int32_t i = 0; i < node->n_settings; i++)
            if (nde_inner_form(node, i))
                find_fixed_uses(source, nde_inner_form(node, i));
    }
}

void nde_find_fixed_parameters(nde_model_source *source)
{
    for (int32_t i = 0; i < source->store.count; i++) {
        nde_model_port *port = &source->parameters[i];
        port->is_fixed = !nde_is_float(port->info.dtype) || port->info.ndim == 0 || port->tensor->is_sparse;
    }
    find_fixed_uses(source, source->form);
}

static void set_copy(nde_scope *s, nde_tensor *tensor, nde_array *value)
{
    const int64_t mark = s->n_handles;
    nde_array *copy = nde_to_device(s, value, s->device->type, s->device->id);
    if (nde_wait(s, copy) == NDE_OK)
        nde_set_constant(tensor, copy);
    nde_scope_keep_only(s, mark, NULL);
}

/* Returns whether its shape changes. */
static bool replace(nde_scope *s, const nde_model_source *parent, nde_form *form, const char *name, nde_array *array)
{
    const nde_model_port *port = nde_look_up(&parent->parameters_by_name, name);
    if (!port)
        return nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "no parameter is named \"%.200s\"", name ? name : "");
    nde_tensor *tensor = nde_form_tensor_at(form, port->tensor->id);
    if (!nde_check_array(s, name, array))
        return false;
    if (tensor->constant)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "\"%.200s\" is given twice", name);
    if (array->dtype != tensor->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "\"%.200s\" must be %s, not %s", name, nde_dtype_name(tensor->dtype),
                              nde_dtype_name(array->dtype));
    set_copy(s, tensor, array);
    return !nde_shapes_agree(array->shape, array->ndim, tensor->shape, tensor->ndim);
}

static void keep_others(nde_scope *s, nde_model_source *parent, nde_form *form)
{
    for (int32_t i = 0; i < parent->store.count && nde_scope_is_ok(s); i++) {
        nde_tensor *tensor = nde_form_tensor_at(form, parent->parameters[i].tensor->id);
        if (!tensor->constant)
            nde_fill_parameter(s, &parent->store, tensor);
        nde_array *variable = tensor->variable;
        tensor->variable = NULL;
        if (variable)
            set_copy(s, tensor, variable);
        nde_release(variable);
    }
}

static void open_extents(nde_scope *s, nde_form *form)
{
    int64_t *open = nde_form_allocate(s, form, NDE_MAX_NDIM, sizeof *open);
    for (int32_t axis = 0; open && axis < NDE_MAX_NDIM; axis++)
        open[axis] = NDE_OPEN;
    for (int32_t id = 0; open && id < nde_form_tensor_count(form); id++)
        if (nde_form_tensor_at(form, id)->producer)
            nde_form_tensor_at(form, id)->shape = open;
}

nde_model_source *nde_source_with_parameters(nde_scope *s, nde_model_source *parent, const char *const *names,
                                             nde_array *const *arrays, int32_t count)
{
    nde_form *form = nde_form_clone(s, parent->form);
    if (!form)
        return NULL;
    nde_device *callers = s->device;
    const struct nde_recorder *recorder = s->recorder; /* nde_set_recording would link every gradient */
    s->recorder = NULL;
    s->device = parent->device;
    bool has_new_shapes = parent->has_new_shapes;
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++)
        has_new_shapes |= replace(s, parent, form, names[i], arrays[i]);
    keep_others(s, parent, form);
    if (has_new_shapes)
        open_extents(s, form);
    nde_model_source *source = nde_new_model_source(s, form, parent->disabled_passes);
    s->device = callers;
    s->recorder = recorder;
    if (source) {
        source->parent = parent;
        nde_ref(&parent->form_references);
        source->skeleton = parent->skeleton;
        source->has_new_shapes = has_new_shapes;
    }
    return source;
}
