/* Helper processes that run NVRTC.
 *
 * While it compiles, NVRTC takes over SIGINT and SIGTERM, and it raises the stack limit for good. So it is never loaded
 * into the host. That also lets several versions be tried, and a compiler's crash is then only an error. */
#ifndef NDE_CUDA_JIT_HELPERS_H
#define NDE_CUDA_JIT_HELPERS_H

#include "base/error.h"
#include "cuda/jit/helper/protocol.h"

/* Returns the socket, whose closing ends the helper; -1 with an error. The greeting may say that loading failed. */
int nde_start_helper(const char *library, nde_greeting *greeting, nde_error *error);

#endif
