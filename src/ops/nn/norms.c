#include "ops/core/families.h"

const nde_op *const nde_norm_ops[] = {NULL};
