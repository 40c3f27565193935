/* A model that did not come from ONNX, written from its form. */
#include "io/onnx/writer.h"
#include "model/export/export.h"

#include <ndengine/version.h>

enum { IR_VERSION = 9 };

static bool is_stored(const nde_tensor *tensor)
{
    return tensor->n_uses > 0 && (tensor->parameter || tensor->constant);
}

static bool put_declarations(nde_onnx_writer *w, pb_ostream_t *out, uint32_t field, nde_tensor *const *tensors,
                             int32_t count)
{
    bool ok = true;
    for (int32_t i = 0; ok && i < count; i++) {
        const nde_tensor *t = tensors[i];
        ok = nde_put_message(w, out, field, nde_put_value_info,
                             &(nde_model_tensor_info){t->name, t->dtype, t->ndim, t->shape, t->extent_names});
    }
    return ok;
}

static bool put_graph(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_form *form = subject;
    bool ok = true;
    for (const nde_model_node *node = form->first; ok && node; node = node->next)
        ok = nde_put_message(w, out, NDE_FIELD(GraphProto, node), nde_put_node, node);
    ok = ok && nde_put_string(out, NDE_FIELD(GraphProto, name), "main");
    const nde_onnx_weight *weight = w->weights;
    for (int32_t id = 0; ok && id < nde_form_tensor_count(form); id++)
        if (is_stored(nde_form_tensor_at(form, id)))
            ok = nde_put_message(w, out, NDE_FIELD(GraphProto, initializer), nde_put_named_weight,
                                 &(nde_named_weight){weight++, nde_form_tensor_at(form, id)->name});
    return ok && put_declarations(w, out, NDE_FIELD(GraphProto, input), form->inputs, form->n_inputs) &&
           put_declarations(w, out, NDE_FIELD(GraphProto, output), form->outputs, form->n_outputs);
}

static bool put_opset(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    (void)w, (void)subject;
    return nde_put_string(out, NDE_FIELD(OperatorSetIdProto, domain), "") &&
           nde_put_integer(out, NDE_FIELD(OperatorSetIdProto, version), NDE_EXPORTED_OPSET);
}

static bool put_model(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    (void)subject;
    return nde_put_integer(out, NDE_FIELD(ModelProto, ir_version), IR_VERSION) &&
           nde_put_string(out, NDE_FIELD(ModelProto, producer_name), "ndengine") &&
           nde_put_string(out, NDE_FIELD(ModelProto, producer_version), NDE_VERSION) &&
           nde_put_message(w, out, NDE_FIELD(ModelProto, graph), put_graph, w->form) &&
           nde_put_message(w, out, NDE_FIELD(ModelProto, opset_import), put_opset, NULL);
}

bool nde_prepare_from_form(nde_onnx_writer *w)
{
    w->form = nde_export_form(w->scope, w->model);
    w->weights =
        w->form ? nde_form_allocate(w->scope, w->form, nde_form_tensor_count(w->form), sizeof *w->weights) : NULL;
    for (int32_t id = 0; w->weights && id < nde_form_tensor_count(w->form); id++)
        if (is_stored(nde_form_tensor_at(w->form, id)))
            nde_add_onnx_weight(w, nde_form_tensor_at(w->form, id), NULL);
    w->put_model = put_model;
    return nde_scope_is_ok(w->scope);
}
