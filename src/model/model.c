/* Making models, and asking about them. */
#include "model/model.h"

#include "base/sized.h"
#include "model/import.h"

#include <string.h>

bool nde_check_model(nde_scope *s, const char *call, const nde_model *model)
{
    if (nde_scope_enter(s, call) && (!model || model->source->engine != s->engine))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the model %s", call,
                       model ? "belongs to another engine than the scope's" : "is NULL");
    return nde_scope_is_ok(s);
}

static uint64_t passes_named(nde_scope *s, const char *name)
{
    if (name && strcmp(name, "all") == 0)
        return UINT64_MAX;
    for (int32_t i = 0; name && nde_model_pass_name(i); i++)
        if (strcmp(nde_model_pass_name(i), name) == 0)
            return UINT64_C(1) << i;
    nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there is no pass \"%.120s\"", name ? name : "");
    return 0;
}

static uint64_t disabled_passes(nde_scope *s, const nde_model_options *options)
{
    uint64_t mask = 0;
    for (int32_t i = 0; i < options->n_disabled_passes && nde_scope_is_ok(s); i++)
        mask |= passes_named(s, options->disabled_passes ? options->disabled_passes[i] : NULL);
    return mask;
}

bool nde_take_model_options(nde_scope *s, const nde_model_options *given, nde_model_options *options)
{
    *options = (nde_model_options){0};
    if (given && !nde_size_is_usable(given, sizeof(size_t), sizeof *options))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the options have a size of %zu, and this library's have %zu",
                       given->size, sizeof *options);
    else if (given)
        memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    options->size = sizeof *options;
    disabled_passes(s, options);
    return nde_scope_is_ok(s);
}

static void finish_model(nde_object *object)
{
    nde_model *model = (nde_model *)object;
    nde_release_program(model->program);
    nde_form_free(model->memory);
    nde_release_model_source(model->source);
}

/* The caller fills in the outputs. */
static nde_model *begin_model(nde_scope *s, nde_model_source *source, int32_t n_outputs)
{
    nde_array *handle = nde_object_new(s, "model", NDE_MODEL, sizeof(nde_model), 0, NDE_UINT8, NULL, 0);
    if (!handle)
        return NULL;
    nde_model *model = (nde_model *)handle->object;
    model->object.finish = finish_model;
    model->source = source;
    nde_ref(&source->references);
    model->memory = nde_form_new(s, NULL);
    model->inputs = nde_form_allocate(s, model->memory, source->form->n_inputs, sizeof(nde_model_port));
    model->outputs = nde_form_allocate(s, model->memory, model->n_outputs = n_outputs, sizeof(nde_model_port));
    return model->outputs ? model : NULL;
}

static nde_model *end_model(nde_scope *s, int64_t mark, nde_model *model)
{
    nde_model_program *program = model && nde_scope_is_ok(s) ? nde_take_program(s, model) : NULL;
    for (int32_t i = 0; program && i < program->form->n_inputs; i++)
        if ((!model->has_own_outputs && !program->form->inputs[i]->is_label) || program->needs_input[i])
            model->inputs[model->n_inputs++] = model->source->inputs[i];
    nde_scope_keep_only(s, mark, program ? model->object.handle : NULL);
    model = program ? model : NULL;
    nde_release_program(program);
    return model;
}

nde_model *nde_model_from_form(nde_scope *s, nde_form *form, nde_refusals *refusals, const nde_model_options *options)
{
    nde_refusals own = {0};
    nde_model_options taken;
    nde_take_model_options(s, options, &taken);
    nde_check_nodes(s, form, refusals ? refusals : &own);
    nde_report_refusals(s, refusals ? refusals : &own);
    nde_model_source *source = nde_new_model_source(s, form, disabled_passes(s, &taken));
    if (!source)
        return NULL;
    const int64_t mark = s->n_handles;
    nde_model *model = begin_model(s, source, form->n_outputs);
    for (int32_t i = 0; model && i < form->n_outputs; i++)
        model->outputs[i] = nde_port_of(s, model->memory, form->outputs[i]);
    model = end_model(s, mark, model);
    nde_release_model_source(source);
    return model;
}

typedef struct candidate {
    const nde_tensor *tensor;
    bool is_ambiguous;
} candidate;

static void offer(nde_scope *s, nde_form *memory, nde_name_table *table, const char *name, const nde_tensor *tensor)
{
    candidate *earlier = nde_look_up(table, name);
    candidate *added = tensor && *name && !earlier ? nde_form_allocate(s, memory, 1, sizeof *added) : NULL;
    if (earlier && tensor)
        earlier->is_ambiguous = true;
    if (added) {
        added->tensor = tensor;
        nde_enter_name(s, memory, table, name, added);
    }
}

static void find_outputs(nde_scope *s, nde_model *model, const char *const *names)
{
    const nde_form *form = model->source->form;
    nde_form *memory = nde_form_new(s, NULL);
    nde_name_table tensors = {0}, nodes = {0};
    for (int32_t id = 0; id < nde_form_tensor_count(form); id++) {
        const nde_tensor *tensor = nde_form_tensor_at(form, id);
        const bool has_value = tensor->producer || tensor->constant || tensor->variable || tensor->parameter;
        if (tensor->form == form && has_value)
            offer(s, memory, &tensors, tensor->name, tensor);
    }
    for (int32_t i = 0; i < form->n_inputs; i++)
        offer(s, memory, &tensors, form->inputs[i]->name, form->inputs[i]);
    for (const nde_model_node *node = form->first; node; node = node->next)
        offer(s, memory, &nodes, node->name, node->outputs[0]);

    for (int32_t i = 0; i < model->n_outputs && nde_scope_is_ok(s); i++) {
        const candidate *found = nde_look_up(&tensors, names[i]);
        found = found ? found : nde_look_up(&nodes, names[i]);
        if (!found)
            nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "no tensor or node is named \"%.200s\"", names[i] ? names[i] : "");
        else if (found->is_ambiguous)
            nde_scope_fail(s, NDE_ERROR_AMBIGUOUS, "several tensors or nodes are named \"%.200s\"", names[i]);
        else
            model->outputs[i] = nde_port_of(s, model->memory, found->tensor);
        if (found && nde_scope_is_ok(s))
            model->outputs[i].info.name = nde_form_copy_string(s, model->memory, names[i]);
    }
    nde_form_free(memory);
}

nde_model *nde_model_with_outputs(nde_scope *s, nde_model *model, const char *const *names, int32_t count)
{
    static const char call[] = "model_with_outputs";
    if (!nde_check_model(s, call, model))
        return NULL;
    if (count < 1 || !names)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: there must be at least one name", call);
    const int64_t mark = s->n_handles;
    nde_model *derived = begin_model(s, model->source, count);
    if (derived) {
        derived->has_own_outputs = true;
        find_outputs(s, derived, names);
    }
    derived = end_model(s, mark, derived);
    return derived ? derived : nde_scope_blame(s, call);
}

nde_model *nde_model_with_parameters(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *arrays,
                                     int32_t count)
{
    static const char call[] = "model_with_parameters";
    if (!nde_check_model(s, call, model))
        return NULL;
    if (count < 0 || (count > 0 && (!names || !arrays)))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: a list is NULL, or the count is wrong", call);
    const int64_t mark = s->n_handles;
    nde_model_source *source = nde_source_with_parameters(s, model->source, names, arrays, count);
    nde_model *derived = source && nde_scope_is_ok(s) ? begin_model(s, source, model->n_outputs) : NULL;
    for (int32_t i = 0; derived && i < model->n_outputs; i++) {
        derived->outputs[i] =
            nde_port_of(s, derived->memory, nde_form_tensor_at(source->form, model->outputs[i].tensor->id));
        derived->outputs[i].info.name = nde_form_copy_string(s, derived->memory, model->outputs[i].info.name);
        derived->has_own_outputs = model->has_own_outputs;
    }
    derived = end_model(s, mark, derived);
    nde_release_model_source(source);
    return derived ? derived : nde_scope_blame(s, call);
}

nde_array *nde_model_parameter(nde_scope *s, nde_model *model, const char *name)
{
    static const char call[] = "model_parameter";
    if (!nde_check_model(s, call, model))
        return NULL;
    const nde_model_port *port = nde_look_up(&model->source->parameters_by_name, name);
    if (!port)
        return nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "%s: no parameter is named \"%.200s\"", call, name ? name : "");
    nde_device *callers = s->device;
    s->device = model->source->device;
    nde_array *array = nde_make_variable(s, &model->source->store, port->tensor);
    s->device = callers;
    return array;
}

nde_model *nde_model_retain(nde_model *model)
{
    if (model)
        nde_retain(model->object.handle);
    return model;
}

void nde_model_release(nde_model *model)
{
    if (model)
        nde_release(model->object.handle);
}

static bool is_within(int32_t position, int32_t count)
{
    return position >= 0 && position < count;
}

int32_t nde_model_input_count(const nde_model *model)
{
    return model ? model->n_inputs : -1;
}

const nde_model_tensor_info *nde_model_input(const nde_model *model, int32_t position)
{
    return model && is_within(position, model->n_inputs) ? &model->inputs[position].info : NULL;
}

int32_t nde_model_output_count(const nde_model *model)
{
    return model ? model->n_outputs : -1;
}

const nde_model_tensor_info *nde_model_output(const nde_model *model, int32_t position)
{
    return model && is_within(position, model->n_outputs) ? &model->outputs[position].info : NULL;
}

int32_t nde_model_node_count(const nde_model *model)
{
    return model ? model->source->n_nodes : -1;
}

const nde_model_node_info *nde_model_node_at(const nde_model *model, int32_t position)
{
    return model && is_within(position, model->source->n_nodes) ? &model->source->nodes[position] : NULL;
}

int32_t nde_model_parameter_count(const nde_model *model)
{
    return model ? model->source->store.count : -1;
}

const nde_model_tensor_info *nde_model_parameter_at(const nde_model *model, int32_t position)
{
    return model && is_within(position, model->source->store.count) ? &model->source->parameters[position].info : NULL;
}

int32_t nde_model_is_trainable(const nde_model *model, int32_t position)
{
    return nde_model_parameter_at(model, position) ? !model->source->parameters[position].is_fixed : -1;
}
