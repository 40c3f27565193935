/* One call of a primitive: a shape to iterate over, and strided views of buffers along it.
 * The shape is never empty, and the output never overlaps an operand. */
#ifndef NDE_BACKEND_CALL_H
#define NDE_BACKEND_CALL_H

#include "backend/program.h"

#include <string.h>

typedef struct nde_buffer nde_buffer;
typedef struct nde_primitive nde_primitive;
typedef struct nde_index_check nde_index_check;

enum { NDE_MAX_OPERANDS = 12, NDE_MAX_RESULTS = 4, NDE_MAX_CALL_NDIM = NDE_MAX_NDIM + 1, NDE_PARAMETER_BYTES = 192 };

typedef struct nde_view {
    /* NULL for a counter: an int64 operand whose elements are their own offsets. */
    nde_buffer *buffer;
    nde_dtype dtype;
    int64_t offset; /* in elements, like the strides */
    int64_t strides[NDE_MAX_CALL_NDIM];
} nde_view;

typedef struct nde_call {
    const nde_primitive *primitive;
    int32_t ndim, n_operands;
    /* The results after `out`. Each is a whole new row-major array, whose shape and dtype the primitive decides. */
    int32_t n_further;
    nde_buffer *further[NDE_MAX_RESULTS - 1];
    nde_index_check *check; /* with streams: if not NULL, it takes the place of waiting to hear of a bad index */
    _Alignas(int64_t) unsigned char parameters[NDE_PARAMETER_BYTES]; /* of the primitive's own type */
    int64_t shape[NDE_MAX_CALL_NDIM];
    nde_view out;
    nde_program program;
    nde_view operands[NDE_MAX_OPERANDS];
} nde_call;

/* Most of a call is unused room, which these leave alone. */
void nde_call_init(nde_call *call, const nde_primitive *primitive, const int64_t *shape, int32_t ndim);
void nde_call_copy(nde_call *to, const nde_call *from);

/* As in NDE_SET_PARAMETERS(&call, nde_sorting, .kept = k). */
#define NDE_SET_PARAMETERS(call, type, ...)                                                                            \
    do {                                                                                                               \
        _Static_assert(sizeof(type) <= NDE_PARAMETER_BYTES, "the parameters fit");                                     \
        memcpy((call)->parameters, &(type){__VA_ARGS__}, sizeof(type));                                                \
    } while (0)

#define NDE_PARAMETERS(call, type) ((const type *)(const void *)(call)->parameters)

int64_t nde_call_size(const nde_call *call);

/* Of one operand, and of all, counting a broadcast element once. */
int64_t nde_view_bytes(const nde_call *call, const nde_view *view);
int64_t nde_call_bytes_read(const nde_call *call);

#endif
