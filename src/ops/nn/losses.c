#include "ops/core/families.h"

const nde_op *const nde_loss_ops[] = {NULL};
