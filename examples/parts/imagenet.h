/* Images as the networks that were trained on ImageNet take them. */
#ifndef EXAMPLES_IMAGENET_H
#define EXAMPLES_IMAGENET_H

#include <ndengine/ndengine.h>

enum { USUAL_SIDE = 224 };

/* Of the square that the model takes. Complains, and gives 0, if it takes something else. */
int64_t input_side(const nde_model *model, const char *path, int64_t if_open);

/* As torchvision does for its ResNets: the shorter side becomes 256/224 of `side`, and the middle is kept. The result
 * is float32 (3, side, side), from 0 to 255. */
nde_array *fit_photo(nde_scope *s, nde_array *photo, int64_t side);

/* By ImageNet's mean and spread, for one such image or a batch. */
nde_array *normalise(nde_scope *s, nde_array *pixels);

#endif
