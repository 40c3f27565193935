#include "model/passes/passes.h"

/* Each is a rule for one node, or else a function for the whole form. */
static const struct {
    const char *name;
    nde_rule *rule;
    void (*run)(nde_pass *pass);
} passes[] = {
    {"remove_identities", .rule = nde_remove_identity},
    {"fold_constants", .run = nde_fold_constants},
    {"remove_dropouts", .rule = nde_remove_dropout},
    {"merge_repeats", .run = nde_merge_repeats},
    {"fuse_quantization", .rule = nde_fuse_quantization},
    {"prepare_quantized_weights", .rule = nde_prepare_quantized_weights},
    {"remove_dead_code", .run = nde_remove_dead_code},
    {"fuse_activations", .rule = nde_fuse_activation},
    {"fuse_norms", .rule = nde_fuse_norm},
    {"fuse_log_softmax", .rule = nde_fuse_log_softmax},
    {"fuse_attention", .rule = nde_fuse_attention},
    {"fold_into_convolutions", .rule = nde_fold_into_conv},
    {"pack_weights", .run = nde_pack_weights},
    {"attach_epilogues", .rule = nde_attach_epilogue},
};

enum { N_PASSES = sizeof passes / sizeof passes[0] };
_Static_assert(N_PASSES <= 64, "each has a bit");

const char *nde_model_pass_name(int32_t position)
{
    return position >= 0 && position < N_PASSES ? passes[position].name : NULL;
}

void nde_optimize(nde_pass *pass, uint64_t disabled)
{
    for (int32_t i = 0; i < N_PASSES && nde_scope_is_ok(pass->scope); i++) {
        if (disabled >> i & 1)
            continue;
        if (passes[i].rule)
            nde_apply_rule(pass, passes[i].rule);
        else
            passes[i].run(pass);
    }
    nde_place_constants(pass);
}
