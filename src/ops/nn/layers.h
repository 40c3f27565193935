/* What linear layers, convolutions and attention share with each other, and with their gradients. */
#ifndef NDE_OPS_NN_LAYERS_H
#define NDE_OPS_NN_LAYERS_H

#include "backend/primitives/linear.h"
#include "ops/nn/epilogue.h"
#include "ops/nn/window.h"

/* The promoted dtype of the first `count` inputs, which must be a float. */
bool nde_infer_float_dtype(nde_application *call, int32_t count);

/* That the input at `position`, if there is one, is a vector of `extent`. */
bool nde_check_bias(const nde_application *call, int32_t position, int64_t extent);

/* ---- Packed weights. Operators see them as two plain arrays, so a graph can hold and save them. ---- */

typedef struct nde_packing_attributes {
    int64_t out, in, bits;
    nde_dtype dtype;          /* of the weights before they were packed */
    const nde_sequel *sequel; /* from nde_linear_then alone */
} nde_packing_attributes;

#define NDE_PACKING_ATTRIBUTES                                                                                         \
    NDE_TAKES(nde_packing_attributes, NDE_REQUIRED(nde_packing_attributes, out, "out_features", INT),                  \
              NDE_REQUIRED(nde_packing_attributes, in, "in_features", INT),                                            \
              NDE_REQUIRED(nde_packing_attributes, bits, "bits", INT), NDE_SOME_DTYPE(nde_packing_attributes))

/* The object of a handle from nde_pack. Its parts are the weights and the scales. */
typedef struct nde_packed_weights {
    nde_object object;
    nde_packing_attributes packing;
} nde_packed_weights;

/* That two inputs from `first` on are the arrays that the call's attributes describe. */
bool nde_check_packed(const nde_application *call, int32_t first);

/* In float32. */
nde_array *nde_unpack_parts(nde_scope *s, nde_array *const *parts, const nde_packing_attributes *packing);

/* ---- Convolutions. Each of these is linear in two inputs, and its gradients are the other two. ---- */

typedef struct nde_conv_attributes {
    const int64_t *stride;
    int32_t n_stride;
    const int64_t *padding;
    int32_t n_padding;
    const int64_t *dilation;
    int32_t n_dilation;
    const int64_t *output_padding; /* of conv_transpose alone */
    int32_t n_output_padding;
    int64_t groups;
    const nde_sequel *sequel; /* from nde_conv_then alone */
} nde_conv_attributes;

/* The inputs are (x, w), (like x, w, upstream) and (x, like w, upstream). */
extern const nde_op nde_conv_op, nde_conv_input_adjoint_op, nde_conv_weight_adjoint_op;

/* In the call's dtype. None of the arrays is empty, and the bias and the sequel may be NULL. */
nde_array *nde_convolve(const nde_application *call, nde_array *x, nde_array *w, nde_array *bias,
                        const nde_window *window, int64_t groups, const nde_sequel *sequel);
nde_array *nde_convolve_back(const nde_application *call, nde_array *y, nde_array *w, const nde_window *window,
                             int64_t groups);
nde_array *nde_correlate(const nde_application *call, nde_array *x, nde_array *y, const nde_window *window,
                         int64_t groups);

/* The same bias at every position of an image. */
nde_array *nde_add_to_channels(nde_scope *s, nde_array *x, nde_array *bias);

#endif
