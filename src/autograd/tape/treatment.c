#include "autograd/tape/treatment.h"

#include <string.h>

/* An operator that is in no row goes by its rule, and keeps all its inputs and results. */
static const struct {
    nde_treatment_kind kind;
    unsigned reads;
    const char *names;
} rows[] = {
    {NDE_UNRELATED, 0, " stop_gradient zeros_like ones_like empty_like size "},
    {NDE_FLAT, 0, " floor ceil trunc round sign floor_divide imag "},
    {NDE_ASSIGNS, 0, " assign "},
    {NDE_VIEWS_FIRST, 0, " setitem add_at "},
    {NDE_BY_RULE, 0,
     " add subtract negative positive copy astype to_device to_device_like full full_like sum mean cumulative_sum "
     "sum_like concat concat_part tile repeat roll tril triu top_k to_dense "
     "alias as_read_only broadcast_to broadcast_like reshape reshape_like expand_dims squeeze permute_dims "
     "matrix_transpose moveaxis flip slice dynamic_reshape dynamic_broadcast_to dynamic_slice "
     "getitem take take_along_axis getitem_adjoint take_adjoint take_along_axis_adjoint added_at "
     "put put_along_axis scatter_add accumulate avg_pool adaptive_avg_pool pad resize segment_sum dropout "},
    {NDE_BY_RULE, NDE_READS_FIRST, " where "},
    {NDE_BY_RULE, NDE_READS_RESULTS, " exp sqrt reciprocal tan relu softmax log_softmax label_losses "},
    {NDE_BY_RULE, NDE_READS_OTHERS, " multiply linear conv conv_transpose tensordot vecdot einsum "},
    /* The right side's strides say how to lay out its gradient. */
    {NDE_BY_RULE, NDE_READS_OTHERS | NDE_READS_SECOND, " matmul "},
    {NDE_BY_RULE, NDE_READS_INPUTS,
     " abs square log sin cos pow tanh sigmoid silu gelu_tanh leaky_relu hard_swish softplus "
     "layer_norm rms_norm batch_norm group_norm max_pool adaptive_max_pool rotary_embedding "
     "normalize_batch attention "},
};

static bool is_among(const char *name, const char *names)
{
    for (const char *at = strstr(names, name); at; at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static nde_treatment look_up(const nde_op *op)
{
    nde_treatment found = {nde_gradient_rule_of(op), NDE_BY_RULE, NDE_READS_ALL};
    for (const nde_gradient_rule *rule = nde_write_gradients; rule->name; rule++)
        if (strcmp(rule->name, op->name) == 0)
            found.rule = rule;
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        if (is_among(op->name, rows[i].names))
            found = (nde_treatment){found.rule, rows[i].kind, rows[i].reads};
    if (!found.rule)
        found.reads = 0;
    return found;
}

/* By the descriptor's address, with open addressing. An entry is taken, and then filled in, once. */
enum { CACHE_BITS = 9, MOST_PROBES = 16 };
static struct {
    const nde_op *_Atomic op;
    atomic_bool is_taken;
    nde_treatment treatment;
} cache[(1 << CACHE_BITS) + MOST_PROBES];

nde_treatment nde_treatment_of(const nde_op *op)
{
    const size_t first = (uintptr_t)op * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
    for (size_t i = first; i < first + MOST_PROBES; i++) {
        const nde_op *there = atomic_load_explicit(&cache[i].op, memory_order_acquire);
        if (there == op)
            return cache[i].treatment;
        if (!there && !atomic_exchange(&cache[i].is_taken, true)) {
            cache[i].treatment = look_up(op);
            atomic_store_explicit(&cache[i].op, op, memory_order_release);
            return cache[i].treatment;
        }
    }
    return look_up(op);
}
