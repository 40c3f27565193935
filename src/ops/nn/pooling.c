#include "ops/core/families.h"

const nde_op *const nde_pooling_ops[] = {NULL};
