/* From an importer's form to a source and its lists. */
#include "model/model.h"
#include "model/run/run.h"

#include <ctype.h>
#include <string.h>

nde_model_port nde_port_of(nde_scope *s, nde_form *memory, const nde_tensor *tensor)
{
    nde_model_port port = {{tensor->name, tensor->dtype, tensor->ndim, tensor->shape, tensor->extent_names},
                           .tensor = tensor};
    if (tensor->ndim < 0 || tensor->dtype == NDE_DEFAULT_DTYPE)
        port.seen = nde_form_allocate(s, memory, 1, sizeof *port.seen);
    if (port.seen)
        atomic_init(port.seen, NDE_NOT_SEEN);
    if (!port.info.extent_names)
        port.info.extent_names =
            (const char **)nde_form_allocate(s, memory, nde_larger(tensor->ndim, 0), sizeof(char *));
    return port;
}

/* Some exporters call every open extent "?", "-1" or "None", which says nothing of their being equal. */
static bool is_real_name(const char *name)
{
    return name && (isalpha((unsigned char)*name) || *name == '_') && strcmp(name, "None") != 0;
}

static const int32_t *number_extents(nde_scope *s, nde_model_source *source, nde_name_table *seen,
                                     const nde_model_tensor_info *info)
{
    int32_t *ids = nde_form_allocate(s, source->form, nde_larger(info->ndim, 0), sizeof *ids);
    for (int32_t axis = 0; ids && axis < info->ndim; axis++) {
        const char *name = info->extent_names[axis];
        const int32_t *first = nde_look_up(seen, name);
        ids[axis] = !is_real_name(name) ? -1 : first ? *first : source->n_extent_names++;
        if (ids[axis] >= 0 && !first)
            nde_enter_name(s, source->form, seen, name, &ids[axis]);
    }
    return ids;
}

static void list_inputs(nde_scope *s, nde_model_source *source)
{
    nde_form *form = source->form;
    nde_name_table extent_names = {0};
    source->inputs = nde_form_allocate(s, form, form->n_inputs, sizeof(nde_model_port));
    for (int32_t i = 0; i < form->n_inputs && nde_scope_is_ok(s); i++) {
        nde_model_port *port = &source->inputs[i];
        *port = nde_port_of(s, form, form->inputs[i]);
        port->extent_ids = number_extents(s, source, &extent_names, &port->info);
        if (!nde_enter_name(s, form, &source->inputs_by_name, port->info.name, port))
            nde_scope_fail(s, NDE_ERROR_AMBIGUOUS, "two inputs are named \"%.120s\"", port->info.name);
    }
}

static nde_array *array_of(const nde_tensor *tensor)
{
    return tensor->constant ? tensor->constant : tensor->variable;
}

/* Moves the tensor's array to the store. Of several with one name, only the first can be asked for. */
static void add_parameter(nde_scope *s, nde_model_source *source, nde_tensor *tensor)
{
    nde_array *array = array_of(tensor);
    int64_t *shape = nde_form_allocate(s, source->form, array->ndim, sizeof *shape);
    if (!shape)
        return;
    tensor->shape = memcpy(shape, array->shape, (size_t)array->ndim * sizeof *shape);
    tensor->ndim = array->ndim;
    tensor->dtype = array->dtype;
    tensor->extent_names = NULL;
    nde_model_port *port = &source->parameters[source->store.count];
    source->store.values[source->store.count] = (nde_parameter_value){array, NULL, !tensor->constant};
    tensor->parameter = ++source->store.count;
    tensor->constant = tensor->variable = NULL;
    *port = nde_port_of(s, source->form, tensor);
    nde_enter_name(s, source->form, &source->parameters_by_name, tensor->name, port);
}

static void list_parameters(nde_scope *s, nde_model_source *source)
{
    nde_form *form = source->form;
    int32_t count = 0;
    for (int32_t id = 0; id < nde_form_tensor_count(form); id++)
        count += nde_form_tensor_at(form, id)->is_parameter;
    source->parameters = nde_form_allocate(s, form, count, sizeof(nde_model_port));
    source->store.values = nde_form_allocate(s, form, count, sizeof(nde_parameter_value));
    for (int32_t id = 0; id < nde_form_tensor_count(form) && nde_scope_is_ok(s); id++) {
        nde_tensor *tensor = nde_form_tensor_at(form, id);
        const int64_t mark = s->n_handles;
        if (tensor->constant && tensor->constant->size > NDE_MOST_HOST_ELEMENTS)
            nde_set_constant(tensor, nde_on_device(s, tensor->constant, source->device));
        nde_scope_keep_only(s, mark, NULL);
        if (tensor->is_parameter && array_of(tensor))
            add_parameter(s, source, tensor);
    }
}

static void list_nodes(nde_scope *s, nde_model_source *source)
{
    int32_t count = 0;
    for (const nde_model_node *node = source->form->first; node; node = node->next)
        count++;
    source->nodes = nde_form_allocate(s, source->form, count, sizeof(nde_model_node_info));
    for (const nde_model_node *node = source->form->first; node; node = node->next) {
        const char **names = (const char **)nde_form_allocate(s, source->form, node->n_outputs, sizeof(char *));
        if (!names)
            return;
        for (int32_t i = 0; i < node->n_outputs; i++)
            names[i] = node->outputs[i] ? node->outputs[i]->name : "";
        source->nodes[source->n_nodes++] = (nde_model_node_info){node->name, node->type->name, node->n_outputs, names};
    }
}

nde_model_source *nde_new_model_source(nde_scope *s, nde_form *form, uint64_t disabled_passes)
{
    nde_model_source *source = nde_form_allocate(s, form, 1, sizeof *source);
    if (!source) {
        nde_form_free(form);
        return NULL;
    }
    *source = (nde_model_source){.references = 1,
                                 .form_references = 1,
                                 .engine = s->engine,
                                 .device = s->device,
                                 .form = form,
                                 .disabled_passes = disabled_passes,
                                 .store.lock = PTHREAD_MUTEX_INITIALIZER};
    nde_ref(&s->engine->references);
    list_inputs(s, source);
    list_parameters(s, source);
    list_nodes(s, source);
    if (nde_scope_is_ok(s))
        nde_find_fixed_parameters(source);
    return source;
}

void nde_release_model_source(nde_model_source *source)
{
    if (!source || !nde_unref(&source->references))
        return;
    nde_engine *engine = source->engine;
    for (int32_t i = 0; i < source->store.count; i++)
        nde_release(source->store.values[i].array);
    pthread_mutex_destroy(&source->store.lock);
    while (source && nde_unref(&source->form_references)) {
        nde_form *form = source->form;
        source = source->parent;
        nde_form_free(form);
    }
    nde_engine_release(engine);
}
