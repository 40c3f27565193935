/* The CUDA back end. Its libraries load at the first call of one of these. */
#ifndef NDE_CUDA_RUNTIME_BACKEND_H
#define NDE_CUDA_RUNTIME_BACKEND_H

#include "backend/backend.h"
#include "base/text.h"

#include <ndengine/device.h>

/* 0 if there is no usable driver. */
int32_t nde_cuda_count(void);

nde_status nde_cuda_describe(int32_t id, nde_device_info *info, nde_error *error);

/* Appends lines on the driver, each GPU and the libraries: which were chosen and why, or what to install. */
void nde_cuda_report(nde_text *text);

nde_backend *nde_cuda_create(nde_scheduler *scheduler, int32_t id, bool allow_tf32, nde_error *error);

/* Unloads the kernels, once no engine or thread is left. */
void nde_cuda_shut_down(void);

#endif
