/* What the dense operators do with a sparse input. Only a sparse array or symbol leads here. */
#include "ops/sparse/sparse.h"

#include <string.h>

static const struct {
    const char *name;
    const nde_sparse_rule *rule;
} rules[] = {
    {"size", &nde_sparse_as_dense},
    {"multiply", &nde_sparse_multiply},
    {"permute_dims", &nde_sparse_transpose},
    {"matrix_transpose", &nde_sparse_transpose},
    {"copy", &nde_sparse_copy},
    {"astype", &nde_sparse_cast},
    {"to_device", &nde_sparse_copy},
    {"zeros_like", &nde_sparse_as_dense},
    {"getitem", &nde_sparse_getitem},
    {"matmul", &nde_sparse_matmul},
    {"sum", &nde_sparse_sum},
    {"slice", &nde_sparse_slice},
    {"take", &nde_sparse_take},
    {"as_read_only", &nde_sparse_view},
    {"alias", &nde_sparse_view},
    {"stop_gradient", &nde_sparse_view},
};

const nde_sparse_rule *nde_sparse_rule_of(const nde_op *op)
{
    for (size_t i = 0; !op->on_sparse && i < sizeof rules / sizeof rules[0]; i++)
        if (rules[i].name[0] == op->name[0] && strcmp(rules[i].name, op->name) == 0)
            return rules[i].rule;
    return op->on_sparse;
}
