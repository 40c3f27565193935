#include "ops/core/families.h"

const nde_op *const nde_einsum_ops[] = {NULL};
