#include "ops/core/families.h"

const nde_op *const nde_linear_ops[] = {NULL};
