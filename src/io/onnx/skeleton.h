/* What a model keeps of its ONNX file in order to save it: all the bytes but the weights' elements. So whatever the
 * importer passes over is kept too. Offsets are those of the file. */
#ifndef NDE_IO_ONNX_SKELETON_H
#define NDE_IO_ONNX_SKELETON_H

#include "model/form/form.h"

/* Bytes that were left out. */
typedef struct nde_skeleton_gap {
    int64_t offset, size;
    int64_t size_of_earlier;
} nde_skeleton_gap;

/* A point inside the message of a tensor that a save writes anew. */
typedef struct nde_skeleton_mark {
    int64_t offset;
    int32_t tensor;   /* a weight's id, or else */
    nde_array *array; /* an attribute's value, which the source's node holds */
} nde_skeleton_mark;

typedef struct nde_onnx_skeleton {
    const uint8_t *bytes;
    int64_t n_bytes, file_bytes;

    /* Both ascend. A tensor in a function has a mark for each call. */
    const nde_skeleton_gap *gaps;
    const nde_skeleton_mark *marks;
    int64_t n_gaps, n_marks;

    bool has_functions;
    bool has_external_sparse_attribute;
} nde_onnx_skeleton;

#endif
