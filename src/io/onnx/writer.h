/* Writing ONNX, through nanopb. A message is a function that puts its fields, which is first called to count their
 * bytes. One that returns false has left an error in the scope or in saving.fault. */
#ifndef NDE_IO_ONNX_WRITER_H
#define NDE_IO_ONNX_WRITER_H

#include "io/arrays/saving.h"
#include "model/form/node_type.h"
#include "model/model.h"

#include <onnx.pb.h>
#include <pb_encode.h>

#define NDE_FIELD(message, field) nde_onnx_##message##_##field##_tag

typedef struct nde_onnx_weight {
    const nde_tensor *parameter; /* or else */
    nde_array *array;
    nde_dtype dtype;
    int32_t ndim, bits; /* the second is 0 unless elements are narrower than the dtype */
    const int64_t *shape;
    int64_t bytes;
    int64_t offset; /* in the weights' own file, or -1 if it is too small to go there */
} nde_onnx_weight;

typedef struct nde_onnx_writer nde_onnx_writer;
typedef bool nde_put_fields(nde_onnx_writer *w, pb_ostream_t *out, const void *subject);

struct nde_onnx_writer {
    nde_scope *scope;
    nde_model *model;
    nde_form *form; /* a copy of the source's, which also holds the writer's memory */
    nde_saving saving;
    nde_onnx_weight *weights;
    int64_t n_weights, external_bytes;
    const char *location; /* of the weights' own file, or NULL */

    nde_put_fields *put_model;
    void *state; /* that function's own */
};

/* ---- encoding.c ---- */

bool nde_put_integer(pb_ostream_t *out, uint32_t field, int64_t value);
bool nde_put_string(pb_ostream_t *out, uint32_t field, const char *text);
bool nde_put_message(nde_onnx_writer *w, pb_ostream_t *out, uint32_t field, nde_put_fields *put, const void *subject);

/* A ValueInfoProto, of an nde_model_tensor_info with a dtype and a rank; and a NodeProto, of a node without arrays or
 * forms among its settings. */
nde_put_fields nde_put_value_info, nde_put_node;

/* Takes the next place in w->weights, for a parameter or a constant, or else for an array. */
const nde_onnx_weight *nde_add_onnx_weight(nde_onnx_writer *w, const nde_tensor *tensor, nde_array *array);

/* The first and the last fields of a TensorProto. */
bool nde_put_dims(pb_ostream_t *out, const nde_onnx_weight *weight);
bool nde_put_data(nde_onnx_writer *w, pb_ostream_t *out, const nde_onnx_weight *weight);

/* A whole TensorProto, of a weight under a name. */
typedef struct nde_named_weight {
    const nde_onnx_weight *weight;
    const char *name;
} nde_named_weight;
nde_put_fields nde_put_named_weight;

/* Straight to the output. */
bool nde_write_weight(nde_onnx_writer *w, const nde_onnx_weight *weight);

/* ---- Each of these sets the form, lists the weights, and chooses put_model. ---- */

bool nde_prepare_from_skeleton(nde_onnx_writer *w); /* rewrite.c */
bool nde_prepare_from_form(nde_onnx_writer *w);     /* write.c */

#endif
