/* For operators on complex arrays, which work on the real and imaginary parts. */
#ifndef NDE_OPS_CORE_PARTS_H
#define NDE_OPS_CORE_PARTS_H

#include "ops/core/op.h"

/* That the cast drops no imaginary part. One to bool looks at both. */
bool nde_check_keeps_parts(const nde_application *call, nde_dtype from, nde_dtype to);

/* Gives a call a last axis of 2, and turns its complex views into real ones. The others repeat along that axis. */
void nde_call_split_parts(nde_call *call);

#endif
