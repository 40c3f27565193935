#include "model/run/run.h"

#include "base/machine.h"
#include "ndarray/exec/copy.h"

#include <ndengine/ndengine.h>
#include <string.h>

nde_buffer *nde_take_scratch(nde_scope *s, int64_t count, size_t size)
{
    const int64_t bytes = nde_larger(count, 1) * (int64_t)size;
    nde_buffer *scratch = nde_scope_is_ok(s) ? nde_device_take_buffer(&s->engine->cpu, bytes, &s->error) : NULL;
    if (scratch) {
        scratch->is_zeroed = false;
        memset(scratch->data, 0, (size_t)bytes);
    }
    return scratch;
}

void nde_give_back_scratch(nde_scope *s, nde_buffer *scratch)
{
    if (scratch)
        nde_cache_release(&s->engine->cpu.cache, scratch);
}

nde_array *nde_on_device(nde_scope *s, nde_array *x, nde_device *device)
{
    return !x || !x->storage || x->storage->device == device ? x : nde_to_device(s, x, device->type, device->id);
}

void nde_to_one_device(const nde_run *run, nde_array **arrays, int64_t count)
{
    bool is_any_off_host = false;
    for (int64_t i = 0; i < count; i++)
        is_any_off_host |= arrays[i]->storage && arrays[i]->storage->device->type != NDE_CPU;
    for (int64_t i = 0; is_any_off_host && i < count; i++)
        arrays[i] = nde_on_device(run->scope, arrays[i], run->device);
}

/* Shape arithmetic stays on the CPU, where the nodes that need its results can read them without waiting for a GPU. */
static nde_device *bring_together(const nde_run *run, const nde_model_node *node, nde_array **inputs)
{
    nde_device *cpu = &run->scope->engine->cpu;
    bool stays = !node->type->is_random;
    for (int32_t i = 0; i < node->n_inputs; i++)
        if (inputs[i] && !nde_is_host_input(node->type, i))
            stays &=
                inputs[i]->storage && inputs[i]->storage->device == cpu && inputs[i]->size <= NDE_MOST_HOST_ELEMENTS;
    for (int32_t i = 0; !stays && i < node->n_inputs; i++)
        if (!nde_is_host_input(node->type, i))
            inputs[i] = nde_on_device(run->scope, inputs[i], run->device);
    return stays ? cpu : run->device;
}

void nde_run_node(nde_run *run, const nde_model_node *node, nde_array **inputs, nde_array **outputs)
{
    nde_scope *s = run->scope;
    for (int32_t i = 0; i < node->n_inputs; i++)
        if (inputs[i] && inputs[i]->object && !node->type->takes_lists && nde_is_list(inputs[i]))
            nde_scope_fail(s, NDE_ERROR_DTYPE, "input %d is a sequence or an empty optional, not a tensor", i);
    for (int32_t i = nde_output_room(node) - 1; i >= 0; i--)
        outputs[i] = NULL;
    s->device = run->device->type == NDE_CPU ? run->device : bring_together(run, node, inputs);
    if (nde_scope_is_ok(s))
        outputs[0] = node->type->run(&(nde_node_call){s, node, inputs, node->n_inputs, outputs, run});
    for (int32_t i = 0; i < node->n_outputs && nde_scope_is_ok(s); i++)
        if (node->outputs[i] && !outputs[i])
            nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "it has no output %d with these attributes", i);
        else if (node->outputs[i] && nde_is_weak(outputs[i]))
            outputs[i] = nde_copy(s, outputs[i]);
    if (!nde_scope_is_ok(s))
        nde_blame_node(s, node);
}

/* A variable's slot is filled when the run was given a value for it. */
static inline nde_array *value_of(const nde_run *run, const nde_tensor *tensor)
{
    nde_array *value = run->slots[tensor->slot];
    return value ? value : tensor->constant ? tensor->constant : tensor->variable;
}

static inline void empty_slot(const nde_run *run, int32_t slot)
{
    if (run->slots[slot])
        nde_array_release(run->slots[slot], run->scope);
    run->slots[slot] = NULL;
}

/* Most results are the scope's newest handle, and taking that over saves two atomic steps. */
static inline nde_array *take_reference(nde_scope *s, int64_t mark, nde_array *a)
{
    return s->n_handles > mark && s->handles[s->n_handles - 1] == a ? s->handles[--s->n_handles] : nde_retain(a);
}

static void step(nde_run *run, const nde_model_node *node)
{
    nde_scope *s = run->scope;
    const int64_t mark = s->n_handles;
    nde_array **inputs = run->slots + node->form->inputs_slot, **outputs = run->slots + node->form->outputs_slot;
    for (int32_t i = 0; i < node->n_inputs; i++)
        inputs[i] = node->inputs[i] ? value_of(run, node->inputs[i]) : NULL;
    nde_run_node(run, node, inputs, outputs);
    for (int32_t i = 0; i < node->n_outputs && nde_scope_is_ok(s); i++)
        if (node->outputs[i])
            run->slots[node->outputs[i]->slot] = take_reference(s, mark, outputs[i]);
    nde_scope_keep_only(s, mark, NULL);
    for (int32_t i = 0; i < node->n_drops; i++)
        empty_slot(run, node->drops[i]);
}

static void timed_step(nde_run *run, const nde_model_node *node)
{
    static const double seconds_each = 1e-9;
    const int64_t start = nde_nanoseconds();
    step(run, node);
    for (int32_t i = 0; i < node->n_outputs; i++) {
        nde_array *value = node->outputs[i] ? run->slots[node->outputs[i]->slot] : NULL;
        if (value && value->storage)
            nde_wait(run->scope, value);
    }
    const char *name = !*node->name && node->outputs[0] ? node->outputs[0]->name : node->name;
    if (nde_scope_is_ok(run->scope))
        run->report(run->report_context, name, node->type->name, (double)(nde_nanoseconds() - start) * seconds_each);
}

void nde_run_form(nde_run *run, const nde_form *form, nde_array *const *inputs, nde_array **outputs)
{
    nde_scope *s = run->scope;
    for (int32_t i = 0; i < form->n_inputs; i++)
        run->slots[form->inputs[i]->slot] = nde_retain(inputs[i]);
    const bool is_timed = run->report && !form->outer;
    for (const nde_model_node *node = form->first; node && nde_scope_is_ok(s); node = node->next)
        if (is_timed)
            timed_step(run, node);
        else
            step(run, node);
    for (int32_t i = 0; i < form->n_outputs; i++)
        outputs[i] = nde_scope_hold(s, value_of(run, form->outputs[i]));
    for (int32_t slot = form->inputs_slot - 1; slot >= form->first_slot; slot--)
        empty_slot(run, slot);
}
