/* Computing at loading what depends on no input, and choosing the device of each constant. */
#include "model/passes/passes.h"
#include "model/run/run.h"

#include <string.h>

/* A node that would pass one of these is left for the run. */
enum {
    LEAST_RESULT_BYTES = 16 << 20, /* one result may have this, or GROWTH times its inputs' */
    GROWTH = 4,
    LEAST_TOTAL_BYTES = 256 << 20, /* all that is read and made may be this, and TOTAL_GROWTH times the model's own */
    TOTAL_GROWTH = 16,
    MOST_COSTLY_BYTES = 64 << 10, /* of the inputs of an operator whose time grows faster than they do */
};

typedef struct folding {
    nde_run run; /* in a scope of its own, since a node that fails here may be in a branch that is never taken */
    int64_t bytes_left;
} folding;

static int64_t bytes_in(const nde_array *a)
{
    return a ? a->size * nde_itemsize(a->dtype) : 0;
}

static bool is_costly(const nde_node_type *type)
{
    static const char *const words[] = {"Conv", "MatMul", "Gemm",   "Einsum", "Pool", "Attention", "LSTM",   "GRU",
                                        "RNN",  "FT",     "NonMax", "Det",    "Roi",  "LRN",       "Resize", "Im"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strstr(type->name, words[i]))
            return true;
    return false;
}

/* The bytes of its inputs, or -1 if it cannot be folded. Quantised weights stay as small as the file has them. */
static int64_t measure_inputs(const nde_model_node *node)
{
    int64_t bytes = 0;
    for (int32_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant)
            return -1;
        bytes = nde_saturating_sum(bytes, node->inputs[i] ? bytes_in(node->inputs[i]->constant) : 0);
    }
    for (int32_t i = 0; i < node->n_settings; i++) {
        if (nde_inner_form(node, i))
            return -1;
        bytes = nde_saturating_sum(bytes,
                                   node->settings[i].kind == NDE_SETTING_ARRAY ? bytes_in(node->settings[i].array) : 0);
    }
    const bool is_left = node->type->is_random || nde_node_is(node, "DequantizeLinear") ||
                         (bytes > MOST_COSTLY_BYTES && is_costly(node->type));
    return is_left ? -1 : bytes;
}

static bool compute(folding *f, const nde_model_node *node, nde_array **inputs, nde_array **outputs)
{
    nde_scope *s = f->run.scope;
    for (int32_t i = 0; i < node->n_inputs; i++)
        inputs[i] = node->inputs[i] ? node->inputs[i]->constant : NULL;
    nde_run_node(&f->run, node, inputs, outputs);
    for (int32_t i = 0; i < node->n_outputs && nde_scope_is_ok(s); i++) {
        if (!node->outputs[i])
            continue;
        if (!outputs[i]->storage || bytes_in(outputs[i]) > s->most_bytes || bytes_in(outputs[i]) > f->bytes_left)
            return false;
        f->bytes_left -= bytes_in(outputs[i]);
        nde_wait(s, outputs[i]);
    }
    return nde_scope_is_ok(s);
}

static void fold(nde_pass *pass, nde_model_node *node)
{
    folding *f = pass->state;
    nde_scope *s = f->run.scope;
    const int64_t bytes = measure_inputs(node);
    if (bytes < 0 || bytes > f->bytes_left)
        return;
    nde_buffer *scratch = nde_take_scratch(pass->scope, node->n_inputs + nde_output_room(node), sizeof(nde_array *));
    if (!scratch)
        return;
    f->bytes_left -= bytes;
    s->most_bytes = nde_larger(LEAST_RESULT_BYTES, GROWTH * bytes);
    nde_array **inputs = (nde_array **)scratch->data, **outputs = inputs + node->n_inputs;
    if (compute(f, node, inputs, outputs)) {
        for (int32_t i = 0; i < node->n_outputs; i++)
            if (node->outputs[i])
                nde_set_constant(node->outputs[i], outputs[i]);
        nde_discard_node(node);
    }
    nde_give_back_scratch(s, scratch);
    if (nde_scope_reset(s) == NDE_ERROR_INTERRUPTED)
        pass->scope->error = s->error;
    nde_scope_clear_error(s);
}

static void add_own_bytes(nde_pass *pass, nde_model_node *node)
{
    folding *f = pass->state;
    for (int32_t i = 0; i < node->n_settings; i++)
        if (node->settings[i].kind == NDE_SETTING_ARRAY)
            f->bytes_left += TOTAL_GROWTH * bytes_in(node->settings[i].array);
}

void nde_fold_constants(nde_pass *pass)
{
    nde_scope *s = nde_scope_open(pass->scope->engine);
    if (!s) {
        nde_scope_fail(pass->scope, NDE_ERROR_MEMORY, "out of memory for a scope");
        return;
    }
    if (pass->scope->patience)
        nde_set_interrupt(s, pass->scope->patience->interrupts, pass->scope->patience->context);
    folding f = {{.scope = s, .device = pass->device}, LEAST_TOTAL_BYTES};
    for (int32_t id = 0; id < nde_form_tensor_count(pass->form); id++)
        f.bytes_left += TOTAL_GROWTH * bytes_in(nde_form_tensor_at(pass->form, id)->constant);
    pass->state = &f;
    nde_apply_rule(pass, add_own_bytes);
    nde_apply_rule(pass, fold);
    pass->state = NULL;
    nde_scope_close(s);
}

/* Small integers may be shapes, and a run moves them if they turn out not to be. */
static void place_inputs(nde_pass *pass, nde_model_node *node)
{
    for (int32_t i = 0; i < node->n_inputs; i++) {
        nde_array *x = node->inputs[i] ? node->inputs[i]->constant : NULL;
        if (!x || nde_is_host_input(node->type, i))
            continue;
        if (x->size > NDE_MOST_HOST_ELEMENTS ||
            (x->dtype != NDE_INT64 && x->dtype != NDE_INT32 && x->dtype != NDE_BOOL))
            x = nde_on_device(pass->scope, x, pass->device);
        if (x)
            nde_set_constant(node->inputs[i], x);
    }
}

void nde_place_constants(nde_pass *pass)
{
    if (pass->device->type != NDE_CPU)
        nde_apply_rule(pass, place_inputs);
}
