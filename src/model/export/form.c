/* Exporting a form: each node in the standard's terms, and then names for all that is left. */
#include "model/export/lowering.h"
#include "model/graph_nodes.h"

#include <stdio.h>
#include <string.h>

static const char MXNET[] = "mxnet.";

static bool is_mxnets(const nde_model_node *node)
{
    return strncmp(node->type->name, MXNET, strlen(MXNET)) == 0;
}

static const nde_lowering_rule *find_rule(const nde_model_node *node)
{
    static const nde_lowering_rule *const families[][3] = {
        {nde_operator_arithmetic_lowerings, nde_operator_shape_lowerings, nde_operator_layer_lowerings},
        {nde_mxnet_arithmetic_lowerings, nde_mxnet_shape_lowerings, nde_mxnet_layer_lowerings}};
    const char *name = node->type->name + (is_mxnets(node) ? strlen(MXNET) : 0);
    for (int i = 0; i < 3; i++)
        for (const nde_lowering_rule *rule = families[is_mxnets(node)][i]; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

/* The node's own tensor takes the place of one that has just been made. */
static void deliver(nde_lowering *l, nde_tensor *made, nde_tensor *own)
{
    if (!own || !made || !nde_scope_is_ok(l->scope))
        return;
    nde_model_node *last = l->form->last;
    const bool is_new = made->id >= l->first_new_id && made->n_uses == 0;
    if (own->ndim < 0)
        own->ndim = made->ndim;
    if (own->dtype == NDE_DEFAULT_DTYPE)
        own->dtype = made->dtype;
    if (own->dtype != made->dtype) {
        NODE(l, "Cast", OF(made), WITH(AN_INT("to", nde_onnx_number_of(own->dtype))), .outputs = &own, .n_outputs = 1);
    } else if (is_new && last && made->producer == last && last->n_outputs == 1) {
        last->outputs[0] = own;
        own->producer = last;
    } else {
        NODE(l, "Identity", OF(made), .outputs = &own, .n_outputs = 1);
    }
}

/* For a call that was left as it is because of its dtypes. */
static bool lower_as_equivalent(nde_lowering *l)
{
    const nde_recorded_call *recorded = (const nde_recorded_call *)l->node->type;
    nde_model_node call = *l->node;
    const nde_dtype dtype = call.outputs[0]->dtype;
    call.inputs = (nde_tensor **)nde_form_allocate(l->scope, l->form, call.n_inputs, sizeof(nde_tensor *));
    for (int32_t i = 0; call.inputs && i < call.n_inputs; i++) {
        call.inputs[i] = nde_lowered_cast(l, l->in[i], dtype);
        call.inputs[i]->shape = l->in[i]->shape;
    }
    return nde_scope_is_ok(l->scope) && (dtype != NDE_BOOL || strcmp(call.type->name, "matmul") != 0) &&
           nde_add_equivalent_nodes(l->scope, l->form, recorded->op, recorded->attributes, &call);
}

/* What the importers took from another operator set; NULL for a node that can stay. */
static nde_tensor *lower_standard(nde_lowering *l)
{
    enum { FIRST_WITH_ONE_AXIS = 13 };
    const nde_model_node *node = l->node;
    nde_tensor *x = l->in[0];
    if (strcmp(node->type->name, "Swish") == 0)
        return OP(l, "Mul", x, OP(l, "Sigmoid", x));
    if (strcmp(node->type->name, "Softmax") == 0 && node->opset < FIRST_WITH_ONE_AXIS && x->ndim != 2)
        return OP(l, "Reshape", OP(l, "Softmax", OP(l, "Flatten", x)), OP(l, "Shape", x));
    nde_model_node same = *node;
    nde_setting settings[] = {AN_INT("axis", nde_int_setting(node, "axis")), AN_INT("num_outputs", node->n_outputs)};
    if (strcmp(node->type->name, "Split") == 0) {
        same.settings = settings;
        same.n_settings = 2;
    }
    nde_lower_to(l, node->type->name, same);
    return NULL;
}

static bool is_storable(const nde_tensor *tensor, nde_refusals *refusals)
{
    const bool has_number = !tensor || tensor->dtype == NDE_DEFAULT_DTYPE || nde_onnx_number_of(tensor->dtype);
    if (tensor && tensor->is_sparse)
        nde_add_refusal(refusals, "sparse arrays");
    else if (!has_number)
        nde_add_refusal(refusals, "dtype %s", nde_dtype_name(tensor->dtype));
    return !tensor || (!tensor->is_sparse && has_number);
}

static void lower_node(nde_lowering *l, nde_refusals *refusals)
{
    const nde_model_node *node = l->node;
    const bool is_standard = node->type->since != NDE_OWN_TYPE;
    bool can_store = true;
    for (int32_t i = 0; i < node->n_inputs + node->n_outputs; i++)
        can_store = can_store &&
                    is_storable(i < node->n_inputs ? node->inputs[i] : node->outputs[i - node->n_inputs], refusals);
    l->rule = is_standard ? NULL : find_rule(node);
    nde_tensor *first = !can_store ? NULL : is_standard ? lower_standard(l) : l->rule ? l->rule->lower(l) : NULL;
    for (int32_t i = 0; first && i < node->n_outputs; i++)
        deliver(l, i ? l->later[i] : first, node->outputs[i]);
    if (can_store && !first && !is_standard && (l->rule || is_mxnets(node) || !lower_as_equivalent(l))) {
        nde_add_refusal(refusals, l->rule ? "operator %s, with these attributes or dtypes" : "operator %s",
                        node->type->name);
        nde_infer_ranks(node);
    }
    if (l->form->last && l->form->last->outputs[0] == node->outputs[0])
        l->form->last->name = node->name;
}

static void lower_nodes(nde_scope *s, nde_form *form)
{
    nde_refusals *refusals = nde_form_allocate(s, form, 1, sizeof *refusals);
    const nde_model_node *node = form->first;
    form->first = form->last = NULL;
    const int64_t mark = s->n_handles;
    for (; node && nde_scope_is_ok(s); node = node->next) {
        lower_node(&(nde_lowering){s, form, node, .in = node->inputs, .first_new_id = nde_form_tensor_count(form)},
                   refusals);
        nde_scope_keep_only(s, mark, NULL);
        if (!nde_scope_is_ok(s))
            nde_blame_node(s, node);
    }
    for (int32_t i = 0; refusals && i < form->n_inputs + form->n_outputs; i++)
        is_storable(i < form->n_inputs ? form->inputs[i] : form->outputs[i - form->n_inputs], refusals);
    if (refusals)
        nde_report_refusals(s, refusals);
}

static void take_inputs(nde_scope *s, nde_form *form, const nde_model *model)
{
    int32_t count = 0;
    for (int32_t i = 0; i < form->n_inputs; i++) {
        nde_tensor *input = form->inputs[i];
        const nde_model_tensor_info info = nde_known_info(&model->source->inputs[i]);
        input->dtype = info.dtype;
        input->ndim = info.ndim;
        if (input->n_uses > 0 || (!model->has_own_outputs && !input->is_label))
            form->inputs[count++] = input;
    }
    form->n_inputs = count;
    for (int32_t i = 0; i < form->n_outputs; i++)
        if (form->outputs[i]->producer && strcmp(form->outputs[i]->producer->type->name, "mxnet.squeeze") == 0)
            form->outputs[i]->ndim = nde_known_info(&model->outputs[i]).ndim;
    for (int32_t id = 0; id < nde_form_tensor_count(form); id++) {
        nde_tensor *tensor = nde_form_tensor_at(form, id);
        tensor->dtype = tensor->constant ? tensor->constant->dtype : tensor->dtype;
        tensor->ndim = tensor->constant ? tensor->constant->ndim : tensor->ndim;
    }
    nde_guess_inputs(s, form);
}

/* ---- Names ---- */

/* The wanted one, or if that is taken or empty, one with a number after it. */
static const char *claim_name(nde_scope *s, nde_form *form, nde_name_table *taken, const char *wanted, int32_t number)
{
    const size_t size = strlen(wanted) + sizeof "_2147483647_2147483647";
    if (*wanted && nde_enter_name(s, form, taken, wanted, form))
        return wanted;
    char *name = nde_form_allocate(s, form, (int64_t)size, 1);
    for (int32_t tries = 0; name && nde_scope_is_ok(s); tries++) {
        (void)snprintf(name, size, tries ? "%s_%d_%d" : "%s_%d", wanted, number, tries);
        if (nde_enter_name(s, form, taken, name, form))
            return name;
    }
    return "";
}

/* An output needs a tensor of its own, with the name that the model gives it. */
static void separate_outputs(nde_scope *s, nde_form *form, const nde_model *model)
{
    nde_lowering l = {.scope = s, .form = form};
    bool *is_output = nde_form_allocate(s, form, nde_form_tensor_count(form), sizeof *is_output);
    for (int32_t i = 0; i < form->n_outputs && nde_scope_is_ok(s); i++) {
        nde_tensor *tensor = form->outputs[i];
        if (!tensor->producer || is_output[tensor->id]) {
            form->outputs[i] = OP(&l, "Identity", tensor);
            form->outputs[i]->shape = tensor->shape;
        }
        is_output[tensor->id] = true;
        form->outputs[i]->name = *model->outputs[i].info.name ? model->outputs[i].info.name : "output";
    }
}

static void name_all(nde_scope *s, nde_form *form)
{
    nde_name_table tensors = {0}, nodes = {0};
    const int32_t count = nde_form_tensor_count(form), n_ports = form->n_inputs + form->n_outputs;
    bool *is_named = nde_form_allocate(s, form, count, sizeof *is_named);
    for (int32_t i = 0; i < n_ports + 2 * count && nde_scope_is_ok(s); i++) {
        nde_tensor *tensor = i < form->n_inputs ? form->inputs[i]
                             : i < n_ports      ? form->outputs[i - form->n_inputs]
                                                : nde_form_tensor_at(form, (i - n_ports) % count);
        const bool is_its_turn = i < n_ports || tensor->parameter || i >= n_ports + count;
        if (is_its_turn && !is_named[tensor->id])
            tensor->name = claim_name(s, form, &tensors, tensor->name, tensor->id);
        is_named[tensor->id] |= is_its_turn;
    }
    for (nde_model_node *node = form->first; node && nde_scope_is_ok(s); node = node->next)
        if (*node->name)
            node->name = claim_name(s, form, &nodes, node->name, node->outputs[0] ? node->outputs[0]->id : 0);
}

nde_form *nde_export_form(nde_scope *s, const nde_model *model)
{
    nde_form *form = nde_needed_form(s, model);
    if (!form)
        return NULL;
    take_inputs(s, form, model);
    lower_nodes(s, form);
    separate_outputs(s, form, model);
    name_all(s, form);
    if (nde_scope_is_ok(s)) {
        nde_form_count_uses(form);
        return form;
    }
    nde_form_free(form);
    return NULL;
}
