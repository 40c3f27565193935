#include "ops/core/families.h"

const nde_op *const nde_rotary_ops[] = {NULL};
