/* Passes rewrite a clone of a model's source. Most are a rule that is tried on each node in turn:
 *
 *     static void fuse_negation(nde_pass *pass, nde_model_node *node)
 *     {
 *         nde_model_node *neg = nde_node_is(node, "Add") ? nde_sole_producer(node->inputs[1], "Neg") : NULL;
 *         if (neg)
 *             nde_replace_node(pass, node, "Sub", (nde_tensor *[]){node->inputs[0], neg->inputs[0]}, 2, NULL, 0);
 *     }
 *
 * A rule matches backwards, from the last node of its pattern. It may add nodes ahead of that one, and remove it and
 * earlier ones, but none that come later. Counts of uses are right throughout. A tensor with a `variable` has no
 * `constant`, so no rule can mistake it for one. A tensor's declared shape is only the file's claim, except for an
 * input or a parameter.
 */
#ifndef NDE_MODEL_PASSES_PASSES_H
#define NDE_MODEL_PASSES_PASSES_H

#include "model/form/parameters.h"
#include "model/nodes/families.h"

typedef struct nde_pass {
    nde_scope *scope; /* on the model's device. What a rule leaves in it is released after each node */
    nde_form *form;   /* the outermost */
    nde_parameter_store *parameters;
    nde_device *device;
    void *state; /* the running pass's own */
} nde_pass;

typedef void nde_rule(nde_pass *pass, nde_model_node *node);

/* Runs the passes that have no bit in `disabled`, and then puts each constant on the device where it is needed. */
void nde_optimize(nde_pass *pass, uint64_t disabled);

/* Tries a rule on each node, in order and at any depth. */
void nde_apply_rule(nde_pass *pass, nde_rule *rule);

/* ---- Matching. These accept NULL. ---- */

bool nde_node_is(const nde_model_node *node, const char *type_name);

/* The node of that type whose first output this is, or NULL. The second also wants it to have just that one use,
 * and that in the node's own form: fused into a loop's body, the node would run on every trip. */
nde_model_node *nde_producer(const nde_tensor *tensor, const char *type_name);
nde_model_node *nde_sole_producer(const nde_tensor *tensor, const char *type_name);

/* For a constant of one element, of any rank. */
bool nde_constant_number(nde_pass *pass, const nde_tensor *tensor, double *number);

/* The number of a constant's integers; -1 if it has more than `capacity`, or is anything else. */
int32_t nde_constant_integers(nde_pass *pass, const nde_tensor *tensor, int64_t *items, int32_t capacity);

/* ---- Rewriting ---- */

/* Hands every use of one tensor to another, which must be defined by then. */
void nde_replace_uses(nde_tensor *old, nde_tensor *with);

/* Removes a node, then the earlier ones that only it needed, and lets go of the constants that only those used. */
void nde_discard_node(nde_model_node *node);

/* Puts a node in the place of another, with its name and outputs, and discards that. The type is one of our own, or
 * else one of the old node's operator set. */
nde_model_node *nde_replace_node(nde_pass *pass, nde_model_node *node, const char *type_name, nde_tensor *const *inputs,
                                 int32_t n_inputs, const nde_setting *settings, int32_t n_settings);

/* Adds a node with one output ahead of `before`, and returns that output. */
nde_tensor *nde_insert_node(nde_pass *pass, nde_model_node *before, const char *type_name, nde_tensor *const *inputs,
                            int32_t n_inputs, const nde_setting *settings, int32_t n_settings);

/* A tensor for a dense array or packed weights. Passes NULL on. */
nde_tensor *nde_new_constant(nde_pass *pass, nde_array *value);

/* Tells the source that a parameter can be had again as restore(s, packed), so that the original is freed as soon as
 * its last use is discarded. Does nothing for any other tensor. */
static inline void nde_release_original(nde_pass *pass, const nde_tensor *tensor, nde_array *packed,
                                        nde_restore_fn *restore)
{
    if (nde_scope_is_ok(pass->scope))
        nde_store_packed(pass->parameters, tensor, packed, restore);
}

/* ---- The passes, which passes.c lists ---- */

void nde_remove_identity(nde_pass *pass, nde_model_node *node);
void nde_remove_dropout(nde_pass *pass, nde_model_node *node);
void nde_fold_constants(nde_pass *pass);
void nde_merge_repeats(nde_pass *pass);
void nde_fuse_quantization(nde_pass *pass, nde_model_node *node);
void nde_prepare_quantized_weights(nde_pass *pass, nde_model_node *node);
void nde_remove_dead_code(nde_pass *pass);
void nde_fuse_activation(nde_pass *pass, nde_model_node *node);
void nde_fuse_norm(nde_pass *pass, nde_model_node *node);
void nde_fuse_log_softmax(nde_pass *pass, nde_model_node *node);
void nde_fuse_attention(nde_pass *pass, nde_model_node *node);
void nde_fold_into_conv(nde_pass *pass, nde_model_node *node);
void nde_pack_weights(nde_pass *pass);
void nde_attach_epilogue(nde_pass *pass, nde_model_node *node);
void nde_place_constants(nde_pass *pass);

#endif
