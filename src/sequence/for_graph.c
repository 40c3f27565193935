/* Sequences for a graph's input, by its name. */
#include "sequence/host_values.h"

#include <ndengine/graph.h>
#include <ndengine/sequences.h>
#include <ndengine/sparse.h>
#include <stdio.h>

static bool take_sample_shape(const nde_host_call *call, const nde_array *input, nde_value_spec *spec, int64_t *shape)
{
    if (input->ndim == 0)
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "the input has no axis for the steps");
    for (int32_t axis = 1; axis < input->ndim; axis++) {
        if (input->shape[axis] == NDE_OPEN)
            return nde_host_refuse(call, NDE_ERROR_SHAPE, "shape %s leaves the sample's open", NDE_SHAPE_TEXT(input));
        shape[axis - 1] = input->shape[axis];
    }
    spec->dtype = input->dtype;
    spec->shape = shape;
    spec->ndim = input->ndim - 1;
    return true;
}

nde_sequences *nde_sequences_for_input(nde_scope *s, nde_graph *graph, const char *name, const nde_value_spec *spec,
                                       const nde_host_data *sequences, const bool *starts, int64_t count)
{
    char call_name[256];
    snprintf(call_name, sizeof call_name, "sequences_for_input \"%.200s\"", name ? name : "");
    nde_host_call call;
    nde_value_spec full = {.size = sizeof full};
    if (!nde_host_begin(&call, s, call_name) || (spec && !nde_copy_value_spec(&call, &full, spec)))
        return NULL;
    int64_t shape[NDE_MAX_NDIM];
    nde_array *input = nde_graph_find_input(s, graph, name);
    bool usable = input && take_sample_shape(&call, input, &full, shape), one_hot = nde_is_sparse(input) == 1;
    nde_host_end(&call, NULL);
    return usable ? nde_sequences_from_host(s, call_name, &full, one_hot, sequences, starts, count) : NULL;
}

static const struct {
    const char *suffix;
    nde_array *(*of)(nde_scope *s, nde_sequences *batch);
} parts[NDE_SEQUENCE_INPUTS] = {
    {"", nde_sequences_steps}, {".lengths", nde_sequences_lengths}, {".starts", nde_sequences_starts}};

static int32_t pair_parts(const nde_host_call *call, nde_graph *graph, const char *name, nde_sequences *batch,
                          nde_array **inputs, nde_array **values)
{
    nde_scope *s = call->scope;
    size_t room = strlen(name) + sizeof ".lengths";
    char *full_name = nde_host_allocate(call, (int64_t)room, 1);
    int32_t count = 0;
    for (int i = 0; full_name && i < NDE_SEQUENCE_INPUTS; i++) {
        snprintf(full_name, room, "%s%s", name, parts[i].suffix);
        nde_array *input = nde_graph_find_input(s, graph, full_name);
        if (input) {
            inputs[count] = input;
            values[count++] = parts[i].of(s, batch);
        } else if (s->error.status == NDE_ERROR_NOT_FOUND) {
            nde_scope_clear_error(s);
        }
    }
    nde_free(full_name);
    if (count == 0)
        nde_host_refuse(call, NDE_ERROR_NOT_FOUND, "the graph has no input for sequences named \"%s\"", name);
    return count;
}

int32_t nde_sequences_bind(nde_scope *s, nde_graph *graph, const char *name, nde_sequences *batch, nde_array **inputs,
                           nde_array **values)
{
    nde_host_call call;
    if (nde_host_begin(&call, s, "sequences_bind")) {
        int32_t count = 0;
        if (name && batch && inputs && values)
            count = pair_parts(&call, graph, name, batch, inputs, values);
        else
            nde_host_refuse(&call, NDE_ERROR_ARGUMENT, "the %s is NULL", !name ? "name" : !batch ? "batch" : "list");
        if (nde_scope_is_ok(s))
            return count;
        nde_host_end(&call, NULL);
    }
    for (int i = 0; i < NDE_SEQUENCE_INPUTS; i++) {
        if (inputs)
            inputs[i] = NULL;
        if (values)
            values[i] = NULL;
    }
    return -1;
}
