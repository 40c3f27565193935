/* Settings with one value for each channel, which is axis 1. One of rank 0 serves all channels. */
#ifndef NDE_OPS_NN_CHANNELS_H
#define NDE_OPS_NN_CHANNELS_H

#include "ops/core/op.h"

/* That an input is such a setting for the first, which has channels. */
bool nde_check_per_channel(const nde_application *call, int32_t input, const char *name);

/* A view that broadcasts with an array of that rank. Passes NULL on. */
nde_array *nde_along_channels(nde_scope *s, nde_array *values, int32_t ndim);

#endif
