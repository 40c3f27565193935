#include "ops/core/families.h"

const nde_op *const nde_resizing_ops[] = {NULL};
