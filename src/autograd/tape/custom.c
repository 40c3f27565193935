/* Recording a call whose gradient is the caller's. */
#include "autograd/tape/edges.h"
#include "autograd/tape/values.h"

#include <ndengine/ndengine.h>

static bool check_arrays(nde_scope *s, const char *role, nde_array *const *arrays, int32_t count, bool must_be_dense)
{
    enum { MOST_ARRAYS = 1 << 24 };
    if (count < 0 || count > MOST_ARRAYS || (count > 0 && !arrays))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "custom_gradient: the %s are %s, with a count of %d", role,
                              arrays ? "given" : "NULL", count);
    for (int32_t i = 0; i < count; i++) {
        const bool is_sparse = !must_be_dense && nde_is_object(arrays[i], NDE_SPARSE_ARRAY);
        if (!nde_check_array(s, "custom_gradient", is_sparse ? arrays[i]->object->parts[0] : arrays[i]))
            return false;
    }
    return true;
}

static bool check_call(nde_scope *s, const nde_custom_call *call, nde_array *const *results)
{
    if (!nde_scope_enter(s, "custom_gradient"))
        return false;
    if (!call || !call->backward || !results)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "custom_gradient: the call, its function or the results are NULL");
    return check_arrays(s, "inputs", call->inputs, call->n_inputs, false) &&
           check_arrays(s, "outputs", call->outputs, call->n_outputs, true) &&
           check_arrays(s, "saved arrays", call->saved, call->n_saved, false);
}

/* The inputs, the outputs and the saved arrays, as the node has them. */
static nde_array *array_at(const nde_custom_call *call, int32_t position)
{
    if (position < call->n_inputs)
        return call->inputs[position];
    position -= call->n_inputs;
    return position < call->n_outputs ? call->outputs[position] : call->saved[position - call->n_outputs];
}

static int32_t position_of(const nde_custom_call *call, const nde_array *a)
{
    for (int32_t i = 0; i < call->n_inputs + call->n_outputs; i++)
        if (array_at(call, i) == a)
            return i;
    return -1;
}

static nde_tape_node *new_node(nde_scope *s, const nde_custom_call *call)
{
    const int32_t first_saved = call->n_inputs + call->n_outputs, count = first_saved + call->n_saved;
    int64_t n_axes = 0;
    for (int32_t i = 0; i < count; i++)
        n_axes += array_at(call, i)->ndim;
    nde_tape_node *node =
        nde_tape_node_new(s, NDE_TAPE_CUSTOM, call->n_inputs, call->n_outputs, count, n_axes, sizeof *call);
    if (!node)
        return NULL;
    *(nde_custom_call *)node->details = (nde_custom_call){
        .n_saved = call->n_saved, .backward = call->backward, .release = call->release, .context = call->context};
    for (int32_t i = 0; i < count; i++) {
        nde_tape_value *value = nde_keep_value(s, node, i, array_at(call, i), i >= first_saved);
        if (i < call->n_inputs)
            nde_link_value(value, nde_edge_of(s, call->inputs[i]));
        if (i >= first_saved)
            value->same_as = position_of(call, array_at(call, i));
    }
    return node;
}

static bool has_tracked_input(const nde_custom_call *call)
{
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (nde_has_tape(call->inputs[i]))
            return true;
    return false;
}

/* A write through a view of an input would change that without its history. */
static nde_array *apart_from_inputs(nde_scope *s, const nde_custom_call *call, nde_array *output)
{
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i]->storage == output->storage)
            return nde_copy(s, output);
    return nde_alias(s, output);
}

static void make_results(nde_scope *s, const nde_custom_call *call, nde_tape_node *node, nde_array **results)
{
    for (int32_t i = 0; i < call->n_outputs && nde_scope_is_ok(s); i++) {
        const int64_t mark = s->n_handles;
        nde_array *output = call->outputs[i];
        results[i] =
            nde_scope_keep_only(s, mark,
                                node && nde_is_float(output->dtype)
                                    ? nde_tracked_as(s, apart_from_inputs(s, call, output), (nde_edge){node, i})
                                    : nde_stop_gradient(s, output));
    }
}

nde_status nde_custom_gradient(nde_scope *s, const nde_custom_call *call, nde_array **results)
{
    nde_tape_node *node = NULL;
    if (check_call(s, call, results)) {
        const int64_t mark = s->n_handles;
        const nde_recorder *recorder = s->recorder;
        const bool records = nde_is_recording(s) && has_tracked_input(call);
        s->recorder = NULL;
        node = records ? new_node(s, call) : NULL;
        nde_scope_keep_only(s, mark, NULL);
        make_results(s, call, node, results);
        s->recorder = recorder;
        if (!nde_scope_is_ok(s))
            nde_scope_keep_only(s, mark, NULL);
    }
    for (int32_t i = 0; call && results && i < call->n_outputs && !nde_scope_is_ok(s); i++)
        results[i] = NULL;
    if (!node && call && call->release)
        call->release(call->context);
    nde_tape_release(node);
    return nde_scope_status(s);
}
