#include "autograd/rules/rule.h"

const nde_gradient_rule nde_image_gradients[] = {{0}};
