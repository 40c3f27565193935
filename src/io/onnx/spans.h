/* Where a field's values lie in the file. The generated structs have these for their strings and repeated fields. */
#ifndef NDE_IO_ONNX_SPANS_H
#define NDE_IO_ONNX_SPANS_H

#include <stdint.h>

/* A string, a message, some packed numbers, or one number. */
typedef struct nde_wire_span {
    struct nde_wire_span *next;
    int64_t offset; /* -1 for one number, which is in `bytes` */
    int64_t size;
    uint8_t bytes[];
} nde_wire_span;

typedef struct nde_wire_spans {
    nde_wire_span *first, *last;
    int32_t count;
} nde_wire_spans;

#endif
