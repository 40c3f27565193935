/* Nodes that do nothing, or nothing new. */
#include "model/passes/passes.h"

#include "base/hash.h"

#include <string.h>

static bool is_inactive_dropout(nde_pass *pass, const nde_model_node *node)
{
    enum { TRAINING_MODE = 2 };
    double is_training = 0;
    return nde_node_is(node, "Dropout") && (node->n_outputs < 2 || !node->outputs[1] || !node->outputs[1]->n_uses) &&
           (node->n_inputs <= TRAINING_MODE || !node->inputs[TRAINING_MODE] ||
            (nde_constant_number(pass, node->inputs[TRAINING_MODE], &is_training) && is_training == 0));
}

static void bypass(nde_model_node *node)
{
    if (node->outputs[0])
        nde_replace_uses(node->outputs[0], node->inputs[0]);
    nde_discard_node(node);
}

void nde_remove_identity(nde_pass *pass, nde_model_node *node)
{
    (void)pass;
    if (nde_node_is(node, "Identity"))
        bypass(node);
}

void nde_remove_dropout(nde_pass *pass, nde_model_node *node)
{
    if (is_inactive_dropout(pass, node))
        bypass(node);
}

/* Exporters write each small constant anew, so those are told apart by their values. */
enum { MOST_COMPARED = 8 };

typedef struct operand {
    const nde_tensor *tensor; /* NULL if the rest stands for it */
    int64_t dtype, ndim, size;
    int64_t elements[MOST_COMPARED];
} operand;

static operand operand_of(nde_scope *s, const nde_tensor *tensor)
{
    nde_array *x = tensor ? tensor->constant : NULL;
    if (!x || !x->storage || x->size > MOST_COMPARED || x->ndim > 1 || tensor->stored_bits)
        return (operand){.tensor = tensor, .ndim = -1};
    operand value = {.dtype = x->dtype, .ndim = x->ndim, .size = x->size};
    nde_read(s, x, value.elements, x->size, x->dtype);
    return value;
}

/* Any other kind is never equal. */
static const void *bytes_of(const nde_setting *setting, size_t *size)
{
    const bool is_list = setting->kind == NDE_SETTING_INTS || setting->kind == NDE_SETTING_FLOATS;
    *size = setting->kind == NDE_SETTING_STRING ? strlen(setting->string)
                                                : sizeof(int64_t) * (size_t)(is_list ? setting->count : 1);
    if (setting->kind == NDE_SETTING_INT || setting->kind == NDE_SETTING_FLOAT)
        return &setting->integer;
    return is_list ? (const void *)setting->integers : setting->kind == NDE_SETTING_STRING ? setting->string : NULL;
}

static bool are_equal(const nde_setting *a, const nde_setting *b)
{
    size_t a_size, b_size;
    const void *a_bytes = bytes_of(a, &a_size), *b_bytes = bytes_of(b, &b_size);
    return a->kind == b->kind && strcmp(a->name, b->name) == 0 && a_bytes && b_bytes && a_size == b_size &&
           memcmp(a_bytes, b_bytes, a_size) == 0;
}

static bool repeats(nde_scope *s, const nde_model_node *node, const nde_model_node *earlier)
{
    bool same = earlier->outputs[0]->producer == earlier && node->type == earlier->type &&
                node->form == earlier->form && node->opset == earlier->opset && node->n_inputs == earlier->n_inputs &&
                node->n_settings == earlier->n_settings;
    for (int32_t i = 0; same && i < node->n_settings; i++)
        same = are_equal(&node->settings[i], &earlier->settings[i]);
    for (int32_t i = 0; same && i < node->n_inputs; i++) {
        const operand a = operand_of(s, node->inputs[i]), b = operand_of(s, earlier->inputs[i]);
        same = memcmp(&a, &b, sizeof a) == 0;
    }
    return same;
}

typedef struct seen_nodes {
    nde_model_node **table;
    uint64_t mask;
} seen_nodes;

/* The search is short, so nodes that collide cost a merge and no time. */
static void merge_repeat(nde_pass *pass, nde_model_node *node)
{
    enum { MOST_PROBES = 16 };
    const seen_nodes *seen = pass->state;
    if (node->type->is_random || node->n_outputs != 1 || !node->outputs[0] || node->n_inputs == 0)
        return;
    uint64_t hash = nde_hash(NDE_HASH_START, node->type->name, strlen(node->type->name));
    for (int32_t i = 0; i < node->n_inputs; i++) {
        operand input = operand_of(pass->scope, node->inputs[i]);
        const uint64_t words[] = {input.tensor ? input.tensor->id : -1, input.elements[0], input.elements[1]};
        for (size_t j = 0; j < sizeof words / sizeof words[0]; j++)
            hash = (hash ^ hash >> 32 ^ words[j]) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        nde_model_node **earlier = &seen->table[((hash >> 24) + probe) & seen->mask];
        if (!*earlier) {
            *earlier = node;
            return;
        }
        if (repeats(pass->scope, node, *earlier)) {
            nde_replace_uses(node->outputs[0], (*earlier)->outputs[0]);
            nde_discard_node(node);
            return;
        }
    }
}

void nde_merge_repeats(nde_pass *pass)
{
    seen_nodes seen = {.mask = 1};
    while (seen.mask < 2 * (uint64_t)nde_form_tensor_count(pass->form))
        seen.mask = 2 * seen.mask + 1;
    seen.table = (nde_model_node **)nde_form_allocate(pass->scope, pass->form, (int64_t)seen.mask + 1, sizeof(void *));
    pass->state = &seen;
    nde_apply_rule(pass, merge_repeat);
    pass->state = NULL;
}
