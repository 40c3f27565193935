#include "autograd/rules/rule.h"

const nde_gradient_rule nde_layer_gradients[] = {{0}};
