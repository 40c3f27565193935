/* Deriving the optimised form, at loading and again once a parameter has become a variable. */
#include "base/thread.h"
#include "model/model.h"
#include "model/passes/passes.h"
#include "model/run/run.h"

void nde_release_program(nde_model_program *program)
{
    if (program && nde_unref(&program->references))
        nde_form_free(program->form);
}

/* Leaves only what the model's outputs need, whichever passes are switched off. */
static void choose_outputs(nde_pass *pass, const nde_model *model, nde_model_program *program)
{
    nde_form *form = pass->form;
    form->outputs = (nde_tensor **)nde_form_allocate(pass->scope, form, model->n_outputs, sizeof(nde_tensor *));
    program->needs_input = nde_form_allocate(pass->scope, form, form->n_inputs, sizeof(bool));
    if (!program->needs_input)
        return;
    form->n_outputs = model->n_outputs;
    for (int32_t i = 0; i < model->n_outputs; i++)
        form->outputs[i] = nde_form_tensor_at(form, model->outputs[i].tensor->id);
    nde_form_count_uses(form);
    nde_remove_dead_code(pass);
    for (int32_t i = 0; i < form->n_inputs; i++)
        program->needs_input[i] = form->inputs[i]->n_uses > 0;
}

static nde_model_program *derive(nde_scope *s, const nde_model *model)
{
    nde_model_source *source = model->source;
    nde_form *form = nde_form_clone(s, source->form);
    nde_model_program *program = nde_form_allocate(s, form, 1, sizeof *program);
    if (program) {
        *program = (nde_model_program){.references = 1, .version = source->store.version, .form = form};
        nde_device *callers = s->device;
        nde_pass pass = {s, form, &source->store, s->device = source->device, NULL};
        choose_outputs(&pass, model, program);
        for (int32_t i = 0; i < source->store.count && nde_scope_is_ok(s); i++) {
            nde_tensor *tensor = nde_form_tensor_at(form, source->parameters[i].tensor->id);
            if (tensor->n_uses > 0)
                nde_fill_parameter(s, &source->store, tensor);
        }
        nde_optimize(&pass, source->disabled_passes);
        program->n_slots = nde_assign_slots(s, form);
        s->device = callers;
    }
    if (nde_scope_is_ok(s))
        return program;
    nde_form_free(form);
    return NULL;
}

/* Threads that find it stale at once each derive their own, so that none waits for another that may be interrupted. */
nde_model_program *nde_take_program(nde_scope *s, nde_model *model)
{
    nde_parameter_store *store = &model->source->store;
    nde_lock(&store->lock);
    nde_model_program *program = model->program, *stale = NULL;
    const bool is_current = program && program->version == store->version;
    if (is_current)
        nde_ref(&program->references);
    nde_unlock(&store->lock);
    if (is_current)
        return program;

    program = derive(s, model);
    nde_lock(&store->lock);
    if (program && (!model->program || model->program->version < program->version)) {
        stale = model->program;
        model->program = program;
        nde_ref(&program->references);
    }
    nde_unlock(&store->lock);
    nde_release_program(stale);
    return program;
}
