/* Graphs: their names, weights, inputs and outputs. */
#include "io/onnx/importer.h"

#include <string.h>

static const char left_out; /* what a function's missing input is bound to */

const char *nde_onnx_join(nde_onnx_importer *in, const char *first, const char *between, const char *second)
{
    char *text = nde_wire_allocate(&in->wire, (int64_t)(strlen(first) + strlen(between) + strlen(second)) + 1, 1);
    if (text)
        stpcpy(stpcpy(stpcpy(text, first), between), second);
    return text ? text : "";
}

void nde_onnx_bind(nde_onnx_importer *in, nde_onnx_place *place, const char *name, nde_tensor *tensor)
{
    if (!nde_enter_name(in->scope, in->wire.memory, &place->tensors, name, tensor ? tensor : (void *)&left_out))
        nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "\"%s\" is defined twice", nde_excerpt_of_name(name).text);
}

nde_tensor *nde_onnx_define(nde_onnx_importer *in, nde_onnx_place *place, const char *name, nde_array *constant)
{
    const char *full_name = place->call ? nde_onnx_join(in, place->call->prefix, "/", name) : name;
    nde_wire_spend(&in->wire, sizeof(nde_tensor));
    nde_tensor *tensor = nde_form_add_tensor(in->scope, place->form, full_name, constant);
    nde_onnx_bind(in, place, name, tensor);
    return nde_scope_is_ok(in->scope) ? tensor : NULL;
}

nde_tensor *nde_onnx_find(nde_onnx_importer *in, const nde_onnx_place *place, const char *name)
{
    for (; place; place = place->outer) {
        void *found = nde_look_up(&place->tensors, name);
        if (found)
            return found == &left_out ? NULL : found;
    }
    return nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "\"%s\" is used, but is no input, weight or node's output",
                          nde_excerpt_of_name(name).text);
}

void nde_onnx_check_width(nde_onnx_importer *in, const nde_tensor *tensor, const char *user)
{
    if (tensor && tensor->stored_bits)
        nde_add_refusal(&in->refusals, "%s: integers of %d bits", user, tensor->stored_bits);
}

static nde_tensor *add_weight(nde_onnx_importer *in, nde_onnx_place *place, const char *name, nde_array *array)
{
    if (!nde_scope_is_ok(in->scope)) {
        char subject[sizeof(nde_excerpt) + 16];
        stpcpy(stpcpy(stpcpy(subject, "weight \""), nde_excerpt_of_name(name).text), "\"");
        return nde_scope_blame(in->scope, subject);
    }
    nde_tensor *tensor = nde_onnx_define(in, place, name, array);
    if (tensor)
        tensor->is_parameter = true;
    return tensor;
}

static void read_weights(nde_onnx_importer *in, nde_onnx_place *place, const nde_onnx_GraphProto *graph)
{
    nde_wire *wire = &in->wire;
    const int64_t mark = in->scope->n_handles;
    nde_onnx_SparseTensorProto sparse;
    nde_onnx_TensorProto *dense = &sparse.values;
    for (const nde_wire_span *span = graph->initializer.first; span && NDE_DECODE(wire, span, TensorProto, dense);
         span = span->next) {
        int32_t stored_bits = 0;
        const char *name = nde_wire_string(wire, dense->name.last);
        nde_tensor *tensor = add_weight(in, place, name, nde_onnx_array(in, dense, &stored_bits));
        if (tensor)
            tensor->stored_bits = stored_bits;
        nde_onnx_note_weight(in, span, dense, tensor);
        nde_scope_keep_only(in->scope, mark, NULL);
    }
    for (const nde_wire_span *span = graph->sparse_initializer.first;
         span && NDE_DECODE(wire, span, SparseTensorProto, &sparse); span = span->next) {
        const char *name = nde_wire_string(wire, sparse.values.name.last);
        nde_onnx_note_weight(in, span, NULL, add_weight(in, place, name, nde_onnx_sparse_array(in, &sparse)));
        nde_scope_keep_only(in->scope, mark, NULL);
    }
}

static void read_shape(nde_onnx_importer *in, nde_tensor *tensor, const nde_wire_spans *dims)
{
    if (dims->count > NDE_MAX_NDIM) {
        nde_add_refusal(&in->refusals, "tensors of over %d axes", NDE_MAX_NDIM);
        return;
    }
    int64_t *shape = nde_form_allocate(in->scope, tensor->form, dims->count, sizeof *shape);
    const char **names = (const char **)nde_form_allocate(in->scope, tensor->form, dims->count, sizeof(char *));
    nde_onnx_TensorShapeProto_Dimension dim;
    int32_t ndim = 0;
    for (const nde_wire_span *span = dims->first; span && NDE_DECODE(&in->wire, span, TensorShapeProto_Dimension, &dim);
         span = span->next, ndim++) {
        const char *name = nde_wire_string(&in->wire, dim.dim_param.last);
        shape[ndim] = dim.has_dim_value && dim.dim_value >= 0 ? dim.dim_value : NDE_OPEN;
        names[ndim] = *name && shape[ndim] == NDE_OPEN ? nde_form_copy_string(in->scope, tensor->form, name) : NULL;
    }
    tensor->shape = shape;
    tensor->extent_names = names;
    tensor->ndim = ndim;
}

static void read_type(nde_onnx_importer *in, const nde_onnx_place *place, nde_tensor *tensor,
                      const nde_onnx_TypeProto *type)
{
    const char *other = type->has_map_type                                   ? "maps"
                        : type->has_sparse_tensor_type                       ? "sparse tensors"
                        : place->form->outer                                 ? NULL
                        : type->has_sequence_type || type->has_optional_type ? "sequences and optionals"
                                                                             : NULL;
    if (other)
        nde_add_refusal(&in->refusals, "%s as inputs or outputs", other);
    tensor->dtype = type->tensor_type.elem_type ? nde_onnx_dtype(in, type->tensor_type.elem_type) : NDE_DEFAULT_DTYPE;
    if (type->tensor_type.has_shape)
        read_shape(in, tensor, &type->tensor_type.shape.dim);
}

static void read_inputs(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *inputs)
{
    nde_form *form = place->form;
    nde_onnx_ValueInfoProto info;
    form->inputs = (nde_tensor **)nde_form_allocate(in->scope, form, inputs->count, sizeof(nde_tensor *));
    for (const nde_wire_span *span = inputs->first; span && NDE_DECODE(&in->wire, span, ValueInfoProto, &info);
         span = span->next) {
        const char *name = nde_wire_string(&in->wire, info.name.last);
        nde_tensor *tensor = nde_look_up(&place->tensors, name);
        if (tensor && tensor->is_parameter) {
            tensor->is_overridable = !form->outer && !tensor->stored_bits;
        } else if ((tensor = nde_onnx_define(in, place, name, NULL))) {
            form->inputs[form->n_inputs++] = tensor;
            read_type(in, place, tensor, &info.type);
        }
    }
}

static void read_outputs(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *outputs)
{
    nde_form *form = place->form;
    nde_onnx_ValueInfoProto info;
    form->outputs = (nde_tensor **)nde_form_allocate(in->scope, form, outputs->count, sizeof(nde_tensor *));
    nde_tensor *declared = nde_form_allocate(in->scope, form, outputs->count, sizeof *declared);
    form->declared_outputs = declared;
    for (const nde_wire_span *span = outputs->first; span && NDE_DECODE(&in->wire, span, ValueInfoProto, &info);
         span = span->next) {
        nde_tensor *tensor = nde_onnx_find(in, place, nde_wire_string(&in->wire, info.name.last));
        if (!tensor) {
            nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "a graph's output is a function's input that was left out");
            return;
        }
        nde_tensor *type = &declared[form->n_outputs];
        form->outputs[form->n_outputs++] = tensor;
        nde_onnx_check_width(in, tensor, "an output");
        *type = (nde_tensor){.name = tensor->name, .form = form, .ndim = -1};
        read_type(in, place, type, &info.type);
        /* One that is an input or a weight too keeps what it has. */
        if (tensor->producer && tensor->form == form) {
            tensor->dtype = type->dtype;
            tensor->ndim = type->ndim;
            tensor->shape = type->shape;
            tensor->extent_names = type->extent_names;
        }
    }
}

void nde_onnx_read_graph(nde_onnx_importer *in, nde_onnx_place *place, const nde_onnx_GraphProto *graph)
{
    if (!place->form)
        return;
    read_weights(in, place, graph);
    read_inputs(in, place, &graph->input);
    nde_onnx_read_nodes(in, place, &graph->node);
    read_outputs(in, place, &graph->output);
}
