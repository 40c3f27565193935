#include "ops/core/families.h"

const nde_op *const nde_padding_ops[] = {NULL};
