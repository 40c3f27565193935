#include "ops/core/families.h"

const nde_op *const nde_recurrent_ops[] = {NULL};
