/* Packing 8-bit weights, and unpacking them. backend/primitives/quantized.h has the layout. */
#include "ops/core/families.h"
#include "ops/quantized/products.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct pack_attributes {
    int64_t groups;
} pack_attributes;

const nde_primitive nde_pack_levels_primitive = {.name = "pack_levels", .cpu = nde_cpu_pack_levels, .element_cost = 1};

/* A group's filters are the columns of a matrix, in which each tap has its channels together. */
nde_level_matrices nde_matrices_of_weights(nde_integers shape, int64_t groups)
{
    const int64_t *extents = shape.items;
    if (groups == 0)
        return (nde_level_matrices){nde_extent_over(extents, shape.count - 2, UINT64_MAX), extents[shape.count - 2],
                                    extents[shape.count - 1], false};
    const int64_t depth = nde_extent_over(extents + 1, shape.count - 1, UINT64_MAX);
    return groups > 1 && extents[0] == groups && extents[1] == 1
               ? (nde_level_matrices){1, depth, groups, true}
               : (nde_level_matrices){groups, depth, extents[0] / groups, false};
}

static bool describe_packed(int64_t *packed, const nde_application *call, nde_integers shape, int64_t groups)
{
    bool suits = shape.count >= (groups ? 3 : 2) && groups >= 0 && (groups == 0 || shape.items[0] % groups == 0);
    for (int32_t axis = 0; axis < shape.count; axis++)
        suits = suits && shape.items[axis] > 0;
    if (!suits || nde_extent_over(shape.items, shape.count, UINT64_MAX) > INT64_MAX / NDE_STEP_BYTES)
        return nde_refuse(call, NDE_ERROR_SHAPE, "weights of shape %s cannot be packed in %" PRId64 " groups",
                          NDE_LIST_TEXT(shape.items, shape.count), groups);
    const nde_level_matrices matrices = nde_matrices_of_weights(shape, groups);
    packed[0] = matrices.count;
    packed[1] = nde_pieces(matrices.cols, NDE_LEVEL_COLS);
    packed[2] = nde_level_strip_bytes(matrices.depth);
    return true;
}

bool nde_check_packed_levels(const nde_application *call, const nde_array *packed, nde_integers shape, int64_t groups)
{
    int64_t wanted[3];
    if (!nde_check_list(call->scope, call->op->name, "packed shape", shape.items, shape.count) ||
        !describe_packed(wanted, call, shape, groups))
        return false;
    return (packed->dtype == NDE_INT8 && nde_shapes_agree(packed->shape, packed->ndim, wanted, 3)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "%s %s is not what pack_quantized gives for shape %s",
                      nde_dtype_name(packed->dtype), NDE_SHAPE_TEXT(packed), NDE_LIST_TEXT(shape.items, shape.count));
}

static bool infer_pack(nde_application *call)
{
    const nde_array *w = call->inputs[0];
    call->dtype = NDE_INT8;
    call->ndim = 3;
    if (!nde_is_byte(w->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the weights are %s, not int8 or uint8", nde_dtype_name(w->dtype));
    return describe_packed(call->shape, call, (nde_integers){w->shape, w->ndim},
                           ((const pack_attributes *)call->attributes)->groups);
}

static nde_array *run_pack(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *w = call->inputs[0];
    const int64_t groups = ((const pack_attributes *)call->attributes)->groups;
    const nde_level_matrices m = nde_matrices_of_weights((nde_integers){w->shape, w->ndim}, groups);
    if (!nde_has_kernel(call, &nde_pack_levels_primitive)) {
        nde_refuse(call, NDE_ERROR_DEVICE, "only the CPU packs weights");
        return NULL;
    }
    if (groups)
        w = nde_matrix_transpose(
            s, nde_reshape(s, nde_moveaxis(s, w, NDE_AXES(1), NDE_AXES(-1)), NDE_SHAPE(m.count, m.cols, m.depth)));
    else
        w = nde_reshape(s, w, NDE_SHAPE(m.count, m.depth, m.cols));
    nde_array *result = w ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_pack_levels_primitive, w->shape, 3);
    memcpy(nde_job_add_operand(&job, w)->strides, w->strides, 3 * sizeof *w->strides);
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return result;
}

static const nde_op pack_op = {
    NDE_OPERATOR("pack_quantized", 1, "w",
                 "8-bit weights in strips, for quantized_matmul or, with groups, quantized_conv."),
    NDE_TAKES(pack_attributes, NDE_OPTIONAL(pack_attributes, groups, "groups", INT, .integer = 0)), .infer = infer_pack,
    .run = run_pack};

nde_array *nde_pack_quantized(nde_scope *s, nde_array *w, int64_t groups)
{
    return nde_apply(s, &pack_op, &w, &(pack_attributes){groups});
}

nde_array *nde_unpack_levels(nde_scope *s, nde_array *packed, nde_integers shape, int64_t groups, nde_dtype dtype)
{
    const nde_level_matrices m = nde_matrices_of_weights(shape, groups);
    const int64_t strips = packed->shape[1];
    nde_array *w = nde_slice(s, packed, 2, nde_strip_header_bytes(m.depth), NDE_NONE, 1);
    w = nde_reshape(s, w, NDE_SHAPE(m.count, strips, -1, NDE_LEVEL_COLS, NDE_QUAD));
    w = nde_reshape(s, nde_permute_dims(s, w, NDE_AXES(0, 2, 4, 1, 3)),
                    NDE_SHAPE(m.count, -1, strips * NDE_LEVEL_COLS));
    w = nde_slice(s, nde_slice(s, w, 1, 0, m.depth, 1), 2, 0, m.cols, 1);
    if (dtype == NDE_UINT8)
        w = nde_bitwise_xor(s, nde_astype(s, w, dtype), nde_int(s, 0x80));
    if (groups)
        w = nde_matrix_transpose(
            s, nde_reshape(s, nde_matrix_transpose(s, w), NDE_SHAPE(shape.items[0], -1, shape.items[1])));
    return nde_reshape(s, w, shape.items, shape.count);
}

const nde_op *const nde_pack_quantized_ops[] = {&pack_op, NULL};
