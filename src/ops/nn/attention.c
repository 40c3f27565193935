#include "ops/core/families.h"

const nde_op *const nde_attention_ops[] = {NULL};
