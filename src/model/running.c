/* A run from the outside: its inputs are checked, and its outputs made the caller's own. */
#include "model/model.h"
#include "model/run/run.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <string.h>

typedef struct request {
    nde_scope *scope;
    nde_model *model;
    const char *const *names;
    nde_array *const *values;
    int32_t n_values;
} request;

/* Where a named extent was first seen. */
typedef struct named_extent {
    const char *input;
    int64_t extent;
} named_extent;

static void refuse_name(const request *r, const char *name)
{
    char list[600] = "none";
    size_t length = 0;
    for (int32_t i = 0; i < r->model->n_inputs && length < sizeof list; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s\"%s\"", i ? ", " : "",
                                   r->model->inputs[i].info.name);
    nde_scope_fail(r->scope, NDE_ERROR_NOT_FOUND, "no input is named \"%.200s\"; the model has %s%s", name ? name : "",
                   list, length < sizeof list ? "" : "...");
}

static const nde_model_port *port_for(const request *r, int32_t position)
{
    const nde_model_source *source = r->model->source;
    const char *name = r->names ? r->names[position] : r->model->inputs[position].info.name;
    const nde_model_port *port = nde_look_up(&source->inputs_by_name, name);
    if (port)
        return port;
    port = nde_look_up(&source->parameters_by_name, name);
    if (port && port->tensor->is_overridable)
        return port;
    refuse_name(r, name);
    return NULL;
}

static nde_array *from_weak(nde_scope *s, nde_array *value, nde_dtype dtype)
{
    const bool adopts =
        dtype != NDE_DEFAULT_DTYPE && (nde_kind_of(dtype) >= NDE_KIND_FLOAT || value->dtype == NDE_BOOL ||
                                       (!nde_is_float(value->dtype) && dtype != NDE_BOOL));
    return nde_full(s, value, adopts ? dtype : value->dtype, NDE_SCALAR);
}

/* The value as the nodes will see it. */
static nde_array *check_value(const request *r, const nde_model_port *port, nde_array *value)
{
    const nde_model_tensor_info *info = &port->info;
    nde_scope *s = r->scope;
    nde_device *device = r->model->source->device;
    char subject[160];
    const nde_array *dense =
        port->tensor->is_sparse && nde_is_object(value, NDE_SPARSE_ARRAY) ? value->object->parts[0] : value;
    if (!value || dense->object || (dense->storage && dense->storage->engine != s->engine)) {
        snprintf(subject, sizeof subject, "input \"%.120s\"", info->name);
        nde_refuse_array(s, subject, dense);
        return NULL;
    }
    if (nde_is_weak(value) && !(value = from_weak(s, value, info->dtype)))
        return NULL;
    const bool has_dtype = info->dtype == NDE_DEFAULT_DTYPE || info->dtype == value->dtype;
    if (!has_dtype || (info->ndim >= 0 && !nde_shapes_agree(info->shape, info->ndim, value->shape, value->ndim)))
        return nde_scope_fail(s, has_dtype ? NDE_ERROR_SHAPE : NDE_ERROR_DTYPE,
                              "input \"%.120s\" must be %s, not %s %s", info->name, NDE_PORT_TEXT(info),
                              nde_dtype_name(value->dtype), NDE_SHAPE_TEXT(value));
    if ((value->object ? dense : value)->storage->device == device)
        return value;
    if (value->object)
        return nde_to_device(s, value, device->type, device->id);
    if (value->storage->device->type != NDE_CPU)
        return nde_scope_fail(s, NDE_ERROR_DEVICE, "input \"%.120s\" is on %s, and the model on %s", info->name,
                              NDE_DEVICE_TEXT(value->storage->device), NDE_DEVICE_TEXT(device));
    return value->size > NDE_MOST_HOST_ELEMENTS ? nde_on_device(s, value, device) : value;
}

static void check_extents(nde_scope *s, const nde_model_port *port, const nde_array *value, named_extent *extents)
{
    for (int32_t axis = 0; port->extent_ids && axis < port->info.ndim; axis++) {
        named_extent *first = port->extent_ids[axis] >= 0 ? &extents[port->extent_ids[axis]] : NULL;
        if (first && !first->input)
            *first = (named_extent){port->info.name, value->shape[axis]};
        else if (first && first->extent != value->shape[axis])
            nde_scope_fail(s, NDE_ERROR_SHAPE,
                           "%.120s is %" PRId64 " in input \"%.120s\", but %" PRId64 " on axis %d of input \"%.120s\"",
                           port->info.extent_names[axis], first->extent, first->input, value->shape[axis], axis,
                           port->info.name);
    }
}

/* `given` has a place for each of the source's inputs, and then for each of its parameters. */
static void take_values(const request *r, nde_array **given, named_extent *extents)
{
    nde_scope *s = r->scope;
    nde_model_source *source = r->model->source;
    for (int32_t i = 0; i < r->n_values && nde_scope_is_ok(s); i++) {
        const nde_model_port *port = port_for(r, i);
        nde_array *value = port ? check_value(r, port, r->values[i]) : NULL;
        if (!value)
            return;
        const int32_t parameter = port->tensor->parameter;
        nde_array **place = &given[parameter ? source->form->n_inputs + parameter - 1 : port - source->inputs];
        if (*place)
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "input \"%.120s\" is given twice", port->info.name);
        *place = value;
        check_extents(s, port, value, extents);
        nde_note_seen(port, value);
        if (parameter)
            nde_make_variable(s, &source->store, port->tensor);
    }
}

/* Whether no other handle can see its elements. */
static bool is_private(nde_scope *s, const nde_array *a)
{
    if (a->references != 1 || a->read_only || !nde_array_is_whole(a) || !nde_array_is_contiguous(a))
        return false;
    nde_scheduler_lock(s->engine->scheduler);
    const bool has_one_handle = a->storage->references - a->storage->n_job_uses == 1;
    nde_scheduler_unlock(s->engine->scheduler);
    return has_one_handle;
}

static void hand_over(const request *r, nde_array **outputs)
{
    nde_scope *s = r->scope;
    nde_device *device = r->model->source->device;
    for (int32_t i = 0; i < r->model->n_outputs && nde_scope_is_ok(s); i++)
        if (nde_is_object(outputs[i], NDE_SPARSE_ARRAY))
            outputs[i] = nde_to_device(s, outputs[i], device->type, device->id);
        else if (!outputs[i]->storage)
            nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "output \"%.120s\" is not a tensor",
                           r->model->outputs[i].info.name);
        else if (outputs[i]->storage->device != device)
            outputs[i] = nde_on_device(s, outputs[i], device);
        else if (!is_private(s, outputs[i]))
            outputs[i] = nde_copy(s, outputs[i]);
    for (int32_t i = 0; i < r->model->n_outputs && nde_scope_is_ok(s); i++)
        nde_note_seen(&r->model->outputs[i], outputs[i]);
}

static void run_program(const request *r, const nde_model_program *program, nde_array *const *given, nde_run *run,
                        nde_array **outputs)
{
    nde_scope *s = r->scope;
    const nde_model_source *source = r->model->source;
    const nde_form *form = program->form;
    for (int32_t i = 0; i < form->n_inputs; i++)
        if (program->needs_input[i] && !given[i])
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "input \"%.120s\" is missing: it is %s", source->inputs[i].info.name,
                           NDE_PORT_TEXT(&source->inputs[i].info));
    nde_buffer *scratch = nde_take_scratch(s, program->n_slots, sizeof(nde_array *));
    if (!scratch)
        return;
    run->slots = (nde_array **)scratch->data;
    for (int32_t i = 0; i < source->store.count; i++) {
        nde_array *value = given[form->n_inputs + i];
        const nde_tensor *tensor = value ? nde_form_tensor_at(form, source->parameters[i].tensor->id) : NULL;
        if (tensor && tensor->variable)
            run->slots[tensor->slot] = value;
    }
    nde_scheduler_count_queueing(s->engine->scheduler, 1);
    nde_run_form(run, form, given, outputs);
    nde_scheduler_count_queueing(s->engine->scheduler, -1);
    nde_give_back_scratch(s, scratch);
    hand_over(r, outputs);
}

static void serve(const request *r, nde_run *run, nde_array **outputs)
{
    nde_scope *s = r->scope;
    const nde_model_source *source = r->model->source;
    if (r->n_values < 0 || (r->n_values > 0 && !r->values) || (!r->names && r->n_values > r->model->n_inputs))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s for %d inputs, and the model has %d", r->values ? "values" : "NULL",
                       r->n_values, r->model->n_inputs);
    const int64_t n_places = source->form->n_inputs + source->store.count;
    nde_buffer *scratch = nde_take_scratch(s, n_places + 2 * source->n_extent_names, sizeof(int64_t));
    if (!scratch)
        return;
    nde_device *callers = s->device;
    run->device = s->device = source->device;
    nde_array **given = (nde_array **)scratch->data;
    take_values(r, given, (named_extent *)(given + n_places));
    nde_model_program *program = nde_scope_is_ok(s) ? nde_take_program(s, r->model) : NULL;
    if (program)
        run_program(r, program, given, run, outputs);
    nde_release_program(program);
    nde_give_back_scratch(s, scratch);
    s->device = callers;
}

nde_status nde_model_run(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *values,
                         int32_t n_inputs, nde_array **outputs, int32_t n_outputs)
{
    static const char call[] = "model_run";
    if (nde_check_model(s, call, model) && (n_outputs != model->n_outputs || (n_outputs > 0 && !outputs)))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: there is room for %d outputs, and the model has %d", call,
                       outputs ? n_outputs : 0, model->n_outputs);
    if (nde_scope_is_ok(s)) {
        const int64_t mark = s->n_handles;
        serve(&(request){s, model, names, values, n_inputs}, &(nde_run){.scope = s}, outputs);
        nde_scope_keep_these(s, mark, outputs, n_outputs);
        if (!nde_scope_is_ok(s))
            nde_scope_blame(s, call);
    }
    for (int32_t i = 0; outputs && !nde_scope_is_ok(s) && i < n_outputs; i++)
        outputs[i] = NULL;
    return nde_scope_status(s);
}

nde_status nde_model_profile(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *values,
                             int32_t n_inputs, nde_model_timing_fn report, void *context)
{
    static const char call[] = "model_profile";
    if (nde_check_model(s, call, model) && !report)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the function is NULL", call);
    nde_buffer *outputs = nde_scope_is_ok(s) ? nde_take_scratch(s, model->n_outputs, sizeof(nde_array *)) : NULL;
    if (!outputs)
        return nde_scope_status(s);
    const int64_t mark = s->n_handles;
    serve(&(request){s, model, names, values, n_inputs},
          &(nde_run){.scope = s, .report = report, .report_context = context}, (nde_array **)outputs->data);
    nde_scope_keep_only(s, mark, NULL);
    nde_give_back_scratch(s, outputs);
    if (!nde_scope_is_ok(s))
        nde_scope_blame(s, call);
    return nde_scope_status(s);
}
