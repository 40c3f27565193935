#include "ops/core/families.h"

const nde_op *const nde_convolution_ops[] = {NULL};
