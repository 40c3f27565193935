/* What a saved model needs of its source, and what it declares. */
#include "base/thread.h"
#include "model/export/export.h"
#include "model/form/node_type.h"

#include <ndengine/ndengine.h>

int32_t nde_onnx_number_of(nde_dtype dtype)
{
    enum { LAST_NUMBER = 16 };
    for (int32_t number = 1; number <= LAST_NUMBER && dtype != NDE_DEFAULT_DTYPE; number++)
        if (nde_dtype_of_onnx(number) == dtype)
            return number;
    return 0;
}

bool nde_may_have_changed(nde_model_source *source, const nde_tensor *parameter)
{
    nde_lock(&source->store.lock);
    const bool is_variable = source->store.values[parameter->parameter - 1].is_variable;
    nde_unlock(&source->store.lock);
    return is_variable || source->parent;
}

static void count_use(nde_tensor **use, void *context)
{
    (void)context;
    (*use)->n_uses++;
}

/* Branches and loops stay whole, as they do in the file. */
nde_form *nde_needed_form(nde_scope *s, const nde_model *model)
{
    nde_form *form = nde_form_clone(s, model->source->form);
    nde_tensor **outputs = (nde_tensor **)nde_form_allocate(s, form, model->n_outputs, sizeof(nde_tensor *));
    if (!outputs) {
        nde_form_free(form);
        return NULL;
    }
    for (int32_t id = 0; id < nde_form_tensor_count(form); id++)
        nde_form_tensor_at(form, id)->n_uses = 0;
    form->outputs = outputs;
    for (form->n_outputs = 0; form->n_outputs < model->n_outputs; form->n_outputs++) {
        outputs[form->n_outputs] = nde_form_tensor_at(form, model->outputs[form->n_outputs].tensor->id);
        outputs[form->n_outputs]->n_uses++;
    }
    for (nde_model_node *node = form->last, *previous; node; node = previous) {
        previous = node->previous;
        bool is_used = false;
        for (int32_t i = 0; i < node->n_outputs; i++)
            is_used |= node->outputs[i] && node->outputs[i]->n_uses > 0;
        nde_visit_uses(node, count_use, NULL);
        if (!is_used)
            nde_form_remove_node(node);
    }
    return form;
}

nde_model_tensor_info nde_known_info(const nde_model_port *port)
{
    nde_model_tensor_info info = port->info;
    const int32_t seen = port->seen ? atomic_load_explicit(port->seen, memory_order_relaxed) : NDE_NOT_SEEN;
    if (seen != NDE_NOT_SEEN && info.dtype == NDE_DEFAULT_DTYPE)
        info.dtype = seen / NDE_SEEN_RANKS;
    if (seen != NDE_NOT_SEEN && info.ndim < 0)
        info = (nde_model_tensor_info){info.name, info.dtype, .ndim = seen % NDE_SEEN_RANKS};
    return info;
}

static bool is_complete(nde_model_tensor_info info)
{
    return info.dtype != NDE_DEFAULT_DTYPE && info.ndim >= 0;
}

/* On zeros, with 1 for each open extent. It has a scope of its own, since it may well fail. */
static void try_a_run(nde_scope *callers, nde_model *model, nde_form *memory)
{
    nde_array **arrays =
        (nde_array **)nde_form_allocate(callers, memory, model->n_inputs + model->n_outputs, sizeof(nde_array *));
    nde_scope *s = arrays ? nde_scope_open(callers->engine) : NULL;
    if (!s)
        return;
    if (callers->patience)
        nde_set_interrupt(s, callers->patience->interrupts, callers->patience->context);
    for (int32_t i = 0; i < model->n_inputs; i++) {
        const nde_model_tensor_info info = nde_known_info(&model->inputs[i]);
        int64_t shape[NDE_MAX_NDIM];
        for (int32_t axis = 0; axis < info.ndim; axis++)
            shape[axis] = info.shape && info.shape[axis] != NDE_OPEN ? info.shape[axis] : 1;
        arrays[i] = is_complete(info) ? nde_zeros(s, info.dtype, shape, info.ndim) : NULL;
    }
    nde_model_run(s, model, NULL, arrays, model->n_inputs, arrays + model->n_inputs, model->n_outputs);
    nde_scope_close(s);
}

nde_model_tensor_info *nde_declare_outputs(nde_scope *s, nde_model *model, nde_form *memory)
{
    nde_model_tensor_info *infos = nde_form_allocate(s, memory, model->n_outputs, sizeof *infos);
    for (int32_t i = 0; i < model->n_outputs && nde_scope_is_ok(s); i++) {
        if (!is_complete(nde_known_info(&model->outputs[i])))
            try_a_run(s, model, memory);
        infos[i] = nde_known_info(&model->outputs[i]);
        if (!is_complete(infos[i]))
            nde_scope_fail(s, NDE_ERROR_UNSUPPORTED,
                           "the dtype and rank of output \"%.120s\" are not known; run the model first", infos[i].name);
    }
    return infos;
}
