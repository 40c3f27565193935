/* From a symbol and its weights to a form. */
#include "io/mxnet/import.h"

#include "io/mxnet/mxnet.h"
#include "io/mxnet/weights.h"
#include "io/stream/names.h"

#include <stdio.h>
#include <string.h>

static const nde_mxnet_operator *find_operator(const char *name)
{
    static const nde_mxnet_operator *const families[] = {nde_mxnet_layers, nde_mxnet_images, nde_mxnet_shapes,
                                                         nde_mxnet_arithmetic};
    for (size_t i = 0; i < sizeof families / sizeof(const nde_mxnet_operator *); i++)
        for (const nde_mxnet_operator *op = families[i]; op->names; op++)
            if (nde_mxnet_find_word(op->names, name) >= 0)
                return op;
    return NULL;
}

/* From the outputs back, so that labels and what is computed from them drop out. */
static void find_needed(nde_mxnet_import *m)
{
    for (int32_t i = 0; i < m->symbol.n_nodes; i++)
        m->states[i] = (nde_mxnet_state){.parent = i, .dtype = NDE_DEFAULT_DTYPE};
    for (int32_t i = 0; i < m->symbol.n_heads; i++)
        m->states[m->symbol.heads[i].node].is_needed = true;
    for (int32_t position = m->symbol.n_nodes - 1; position >= 0; position--) {
        const nde_mxnet_node *node = &m->symbol.nodes[position];
        if (!m->states[position].is_needed || !node->op)
            continue;
        const nde_mxnet_operator *op = m->states[position].op = find_operator(node->op);
        for (int32_t i = 0; i < node->n_inputs; i++) {
            nde_mxnet_state *input = &m->states[node->inputs[i].node];
            input->is_needed |= !nde_mxnet_is_label(op, i);
            input->is_weight |= op && nde_mxnet_has_bit(op->weights, i);
        }
    }
}

/* ---- Variables ---- */

/* Both of MXNet's APIs call their inputs "data", and Gluon numbers several. */
static bool is_named_as_data(const char *name)
{
    return strncmp(name, "data", 4) == 0 && !name[4 + strspn(name + 4, "0123456789")];
}

static nde_tensor *make_variable(nde_mxnet_import *m, const nde_mxnet_weights *weights, int32_t position)
{
    nde_translation t = nde_mxnet_translation_of(m, position);
    const char *name = t.node->name;
    const bool is_input = is_named_as_data(name) || !m->states[position].is_needed;
    nde_array *weight = is_input ? NULL : nde_load_mxnet_weight(m->scope, weights, name);
    const bool is_trained = m->states[position].is_weight || nde_mxnet_string(&t, "__lr_mult__", NULL);
    if (!weight && is_trained && !is_input)
        nde_fail_missing_mxnet_weight(m->scope, weights, name);
    nde_tensor *tensor = nde_form_add_tensor(m->scope, m->form, name, weight);
    if (!tensor)
        return NULL;
    tensor->is_parameter = weight != NULL;
    tensor->is_label = !m->states[position].is_needed;
    if (!weight)
        m->form->inputs[m->form->n_inputs++] = tensor;
    return tensor;
}

/* Variables of one name are one. The index keeps equal names in their order. */
static void merge_namesakes(nde_mxnet_import *m)
{
    nde_name_index index = {0};
    nde_file_fault fault;
    if (!nde_name_index_sort(&index, &m->symbol.nodes[0].name, sizeof(nde_mxnet_node), m->symbol.n_nodes, &fault))
        nde_scope_fail(m->scope, fault.status, "%s", fault.cause);
    const nde_indexed_name *first = NULL;
    for (int64_t i = 0; i < index.count && nde_scope_is_ok(m->scope); i++) {
        const nde_indexed_name *item = &index.sorted[i];
        if (m->symbol.nodes[item->position].op)
            continue;
        if (!first || strcmp(first->name, item->name) != 0)
            first = item;
        m->states[item->position].parent = (int32_t)first->position;
        m->states[first->position].is_needed |= m->states[item->position].is_needed;
        m->states[first->position].is_weight |= m->states[item->position].is_weight;
    }
    nde_name_index_free(&index);
}

static nde_tensor **list_of_tensors(nde_mxnet_import *m, nde_form *owner, int64_t count)
{
    return (nde_tensor **)nde_form_allocate(m->scope, owner, count, sizeof(nde_tensor *));
}

static void set_one_output(nde_mxnet_import *m, nde_mxnet_state *state, nde_tensor *tensor)
{
    state->outputs = list_of_tensors(m, m->memory, 1);
    state->n_outputs = 1;
    if (state->outputs)
        state->outputs[0] = tensor;
}

static bool make_variables(nde_mxnet_import *m, const char *path, const nde_model_options *options)
{
    nde_scope *s = m->scope;
    nde_mxnet_weights weights;
    nde_open_mxnet_weights(s, m->memory, path, options, &weights);
    merge_namesakes(m);
    m->form->inputs = list_of_tensors(m, m->form, m->symbol.n_nodes);
    for (int32_t i = 0; i < m->symbol.n_nodes && nde_scope_is_ok(s); i++) {
        nde_mxnet_state *state = &m->states[i];
        if (!m->symbol.nodes[i].op)
            set_one_output(m, state,
                           state->parent == i ? make_variable(m, &weights, i) : m->states[state->parent].outputs[0]);
    }
    nde_file_close(weights.file);
    return nde_scope_is_ok(s);
}

/* ---- Operators ---- */

static nde_tensor *tensor_at(nde_mxnet_import *m, nde_mxnet_entry entry)
{
    const nde_mxnet_state *state = &m->states[entry.node];
    if (state->is_refused || entry.output < state->n_outputs)
        return state->outputs[state->is_refused ? 0 : entry.output];
    nde_translation t = nde_mxnet_translation_of(m, entry.node);
    return nde_mxnet_fail(&t, "its output %d is read, but it has only %d", entry.output, state->n_outputs);
}

static bool gather_inputs(nde_mxnet_import *m, nde_translation *t)
{
    t->n_inputs = t->node->n_inputs;
    if (t->n_inputs < t->op->least_inputs || t->n_inputs > t->op->most_inputs)
        return nde_mxnet_fail(t, "it cannot have %d inputs", t->n_inputs);
    t->inputs = list_of_tensors(m, m->memory, t->n_inputs + 1);
    bool any_guesses = false, any_knows = false;
    for (int32_t i = 0; t->inputs && i < t->n_inputs; i++) {
        if (nde_mxnet_is_label(t->op, i))
            continue;
        const nde_mxnet_state *input = &m->states[t->node->inputs[i].node];
        t->inputs[i] = tensor_at(m, t->node->inputs[i]);
        any_guesses |= input->guesses_batch;
        any_knows |=
            !input->guesses_batch && !nde_mxnet_has_bit(t->op->weights, i) && t->inputs[i] && !t->inputs[i]->constant;
    }
    if (any_guesses && !(t->op->flags & NDE_MXNET_BROADCASTS))
        nde_add_refusal(m->refusals, "%s: an input with an extent of 0 to infer", t->node->op);
    else
        t->guesses_batch = any_guesses && !any_knows;
    return nde_scope_is_ok(m->scope);
}

/* As MXNet's list_outputs has them. Of the nodes that an operator became, the one that gives its result has its name.
 */
static void name_outputs(nde_mxnet_import *m, const nde_translation *t, const nde_mxnet_state *state)
{
    for (int32_t i = 0; i < state->n_outputs && nde_scope_is_ok(m->scope); i++) {
        char numbered[sizeof "_output" + 12];
        snprintf(numbered, sizeof numbered, "_output%d", i);
        const char *suffix = t->suffixes ? t->suffixes[i] : t->outputs ? numbered : "_output";
        const char *name = nde_mxnet_join(m->scope, m->form, t->node->name, suffix);
        state->outputs[i]->name = name ? name : "";
        state->outputs[i]->dtype = state->dtype;
    }
    const char *name = nde_mxnet_join(m->scope, m->form, t->node->name, "");
    if (name && state->outputs[0]->producer)
        state->outputs[0]->producer->name = name;
}

static int64_t count_refusals(const nde_refusals *refusals)
{
    int64_t count = refusals->n_unlisted;
    for (int32_t i = 0; i < refusals->n_causes; i++)
        count += refusals->causes[i].count;
    return count;
}

static void translate(nde_mxnet_import *m, int32_t position)
{
    nde_mxnet_state *state = &m->states[position];
    nde_translation t = nde_mxnet_translation_of(m, position);
    const int64_t earlier_refusals = count_refusals(m->refusals);
    t.dtype = state->dtype;
    if (!t.op) {
        nde_add_refusal(m->refusals, "operator %s", nde_excerpt_of(t.node->op, strlen(t.node->op)).text);
        set_one_output(m, state, nde_form_add_tensor(m->scope, m->form, "", NULL));
    } else if (gather_inputs(m, &t)) {
        set_one_output(m, state, t.op->translate(&t));
        if (t.outputs) {
            state->outputs = t.outputs;
            state->n_outputs = t.n_outputs;
        }
        state->guesses_batch = t.guesses_batch;
        nde_mxnet_refuse_unread(&t);
        name_outputs(m, &t, state);
    }
    state->is_refused = count_refusals(m->refusals) > earlier_refusals;
}

static void translate_all(nde_mxnet_import *m)
{
    nde_scope *s = m->scope;
    int64_t n_outputs = 0;
    for (int32_t i = 0; i < m->symbol.n_nodes && nde_scope_is_ok(s); i++) {
        if (m->states[i].is_needed && m->symbol.nodes[i].op)
            translate(m, i);
        n_outputs += m->states[i].n_outputs;
        if (n_outputs > NDE_MAX_MODEL_NODES)
            nde_scope_fail(s, NDE_ERROR_FORMAT, "its nodes' outputs are over the limit of %d", NDE_MAX_MODEL_NODES);
    }
    m->form->outputs = list_of_tensors(m, m->form, m->symbol.n_heads);
    for (int32_t i = 0; i < m->symbol.n_heads && nde_scope_is_ok(s); i++) {
        m->form->outputs[m->form->n_outputs++] = tensor_at(m, m->symbol.heads[i]);
        if (m->states[m->symbol.heads[i].node].guesses_batch)
            nde_add_refusal(m->refusals, "an output with an extent of 0 to infer");
    }
}

static void import(nde_mxnet_import *m, const char *path, const nde_model_options *options)
{
    m->states = nde_form_allocate(m->scope, m->memory, m->symbol.n_nodes, sizeof *m->states);
    if (!m->states)
        return;
    if (m->symbol.has_numpy_shapes)
        nde_add_refusal(m->refusals, "NumPy's shapes (is_np_shape)");
    find_needed(m);
    if (!make_variables(m, path, options))
        return;
    nde_infer_mxnet_dtypes(m);
    translate_all(m);
}

nde_model *nde_import_mxnet(nde_scope *s, const char *path, const char *text, size_t size,
                            const nde_model_options *options)
{
    nde_refusals refusals = {0};
    nde_mxnet_import m = {s, nde_form_new(s, NULL), nde_form_new(s, NULL), .refusals = &refusals};
    nde_device *device = s->device;
    const int64_t mark = s->n_handles;
    if (nde_scope_set_device(s, NDE_CPU, 0) == NDE_OK && nde_read_mxnet_symbol(s, m.memory, text, size, &m.symbol))
        import(&m, path, options);
    s->device = device;
    nde_scope_keep_only(s, mark, NULL);
    nde_form_free(m.memory);
    return nde_model_from_form(s, m.form, &refusals, options);
}
