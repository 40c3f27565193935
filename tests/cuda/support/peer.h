/* Another framework on GPU 0, which uses the driver itself. It works on int32 vectors of PEER_COUNT elements. */
#ifndef TESTS_CUDA_PEER_H
#define TESTS_CUDA_PEER_H

#include "ndarray/interop/dlpack_1.h"
#include "support/gate.h"

enum { PEER_COUNT = 10000 };

/* Streams are numbered as in DLPack's protocol. */
int64_t peer_create_stream(void);

/* Each queues a copy of first, first + step, ... The second then waits for it, and compares. */
void peer_write(void *address, int64_t stream, int32_t first, int32_t step);
bool peer_reads(const void *address, int64_t stream, int32_t first, int32_t step);

/* Zeros that no stream is using, with room for one more element. They last as long as the process. */
char *peer_allocate(void);

/* Must outlive its import. */
typedef struct peer_tensor {
    DLManagedTensorVersioned managed;
    int64_t extent;
    counter deleted;
} peer_tensor;

DLManagedTensorVersioned *peer_offer(peer_tensor *tensor, void *address);

#endif
