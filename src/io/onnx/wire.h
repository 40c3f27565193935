/* Protocol buffers, through nanopb. Decoding a message only notes where its strings and repeated fields lie, so nanopb
 * never recurses without a bound, and weights are read once, straight into their arrays. The file is read through a
 * small window and never mapped, so one that shrinks is an error. Errors go to the scope. */
#ifndef NDE_IO_ONNX_WIRE_H
#define NDE_IO_ONNX_WIRE_H

#include "io/stream/input_file.h"
#include "model/form/form.h"

#include <onnx.pb.h>

typedef struct nde_wire {
    nde_scope *scope;
    nde_input_file *file;
    nde_form *memory;   /* for all that is decoded; freed when the import ends */
    int64_t bytes_left; /* that the import may still read or take, since a function is read again at each call */
    int64_t position, window_start, window_size;
    uint8_t window[8 << 10];
} nde_wire;

/* Raises the bound for a file of that size. */
void nde_wire_allow(nde_wire *wire, int64_t file_bytes);
bool nde_wire_spend(nde_wire *wire, int64_t bytes);
void *nde_wire_allocate(nde_wire *wire, int64_t count, size_t size);

/* Gives the scope the fault. Returns NULL. */
void *nde_wire_fail(nde_wire *wire, const nde_file_fault *fault);

bool nde_wire_decode(nde_wire *wire, const nde_wire_span *span, const pb_msgdesc_t *fields, void *message, size_t size);
#define NDE_DECODE(wire, span, type, message)                                                                          \
    nde_wire_decode(wire, span, nde_onnx_##type##_fields, message, sizeof(nde_onnx_##type))

/* Never NULL: "" for a NULL span, or with an error. A NUL is spelled as in io/stream/names.h. */
const char *nde_wire_string(nde_wire *wire, const nde_wire_span *span);

typedef enum { NDE_VARINTS = 0, NDE_FIXED32S = 4, NDE_FIXED64S = 8 } nde_number_kind;

/* Stores the low `item_size` bytes of each number, for up to `capacity`. Returns how many there are, or -1. */
int64_t nde_wire_numbers(nde_wire *wire, const nde_wire_spans *spans, nde_number_kind kind, void *items,
                         size_t item_size, int64_t capacity);

#endif
