/* The system's DLPack header, and what version 1.0 added where that is older. */
#ifndef NDE_NDARRAY_INTEROP_DLPACK_1_H
#define NDE_NDARRAY_INTEROP_DLPACK_1_H

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 0
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
#define DLPACK_FLAG_BITMASK_IS_COPIED 2U

typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

/* kDLBool, which no macro reveals. */
enum { NDE_DL_BOOL = 6 };

#endif
