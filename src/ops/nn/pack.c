#include "ops/core/families.h"

const nde_op *const nde_pack_ops[] = {NULL};
