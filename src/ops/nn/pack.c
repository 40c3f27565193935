/* Packing weights, and unpacking them. backend/primitives/linear.h has the layout. */
#include "ops/core/families.h"
#include "ops/nn/layers.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

enum { WEIGHTS, SCALES, INDICES };

typedef struct pack_attributes {
    int64_t bits;
} pack_attributes;

const nde_primitive nde_pack_primitive = {.name = "pack", .cpu = nde_cpu_pack, .element_cost = 8};

static bool check_packing(const nde_application *call, const nde_packing_attributes *p)
{
    if (p->bits != 0 && p->bits != 4 && p->bits != 8)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the number of bits is %" PRId64 ", not 8, 4 or 0", p->bits);
    if (!nde_check_dtype(call->scope, call->op->name, p->dtype) || nde_without_halves(p->dtype) != NDE_FLOAT32)
        return nde_refuse(call, NDE_ERROR_DTYPE, "the weights are %s, not float32 or a 16-bit float",
                          nde_dtype_name(p->dtype));
    return (p->out >= 0 && p->in >= 0 && p->out <= INT32_MAX && p->in <= INT32_MAX) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the weights' extents must be known, and fit int32");
}

static nde_dtype describe_part(int64_t *shape, const nde_packing_attributes *p, int part)
{
    const int64_t blocks = p->bits ? nde_pieces(p->in, NDE_BLOCK_WEIGHTS) : 0;
    shape[0] = nde_pieces(p->out, NDE_STRIP_ROWS);
    shape[1] = part == SCALES ? blocks : p->bits ? blocks * p->bits : p->in;
    shape[2] = NDE_STRIP_ROWS;
    return part == SCALES ? NDE_BFLOAT16 : p->bits ? NDE_UINT32 : p->dtype;
}

bool nde_check_packed(const nde_application *call, int32_t first)
{
    if (!check_packing(call, call->attributes))
        return false;
    for (int part = WEIGHTS; part <= SCALES; part++) {
        int64_t shape[3];
        const nde_array *x = call->inputs[first + part];
        if (x->dtype != describe_part(shape, call->attributes, part) || !nde_shapes_agree(x->shape, x->ndim, shape, 3))
            return nde_refuse(call, NDE_ERROR_SHAPE, "%s %s is not what pack_weights gives for those settings",
                              nde_dtype_name(x->dtype), NDE_SHAPE_TEXT(x));
    }
    return true;
}

/* ---- Packing ---- */

static nde_packing_attributes packing_of(const nde_application *call)
{
    const nde_array *w = call->inputs[0];
    return (nde_packing_attributes){w->shape[0], w->shape[1], ((const pack_attributes *)call->attributes)->bits,
                                    .dtype = w->dtype};
}

static void infer_part(nde_application *call, int32_t part)
{
    const nde_packing_attributes packing = packing_of(call);
    call->dtype = describe_part(call->shape, &packing, part);
    call->ndim = 3;
}

static bool infer_pack(nde_application *call)
{
    if (call->inputs[0]->ndim != 2)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the weights have shape %s, not (out, in)",
                          NDE_SHAPE_TEXT(call->inputs[0]));
    const nde_packing_attributes packing = packing_of(call);
    if (!check_packing(call, &packing))
        return false;
    infer_part(call, WEIGHTS);
    return true;
}

/* How far each of a word's levels is shifted, along the last axis. */
static nde_array *shifts_of(nde_scope *s, int64_t bits)
{
    return nde_arange(s, 0, 32, bits, NDE_UINT32);
}

/* Between (strips * 16, n) and (strips, n, 16). */
static nde_array *into_strips(nde_scope *s, nde_array *rows, int64_t strips, int64_t n)
{
    return nde_copy(s, nde_matrix_transpose(s, nde_reshape(s, rows, NDE_SHAPE(strips, NDE_STRIP_ROWS, n))));
}

static void pack_by_formula(const nde_application *call, const nde_packing_attributes *p, nde_array **parts)
{
    nde_scope *s = call->scope;
    const int64_t strips = call->shape[0], rows = strips * NDE_STRIP_ROWS,
                  blocks = nde_pieces(p->in, NDE_BLOCK_WEIGHTS), middle = (1 << p->bits) / 2;
    nde_array *w =
        nde_zeros(s, p->bits ? NDE_FLOAT32 : p->dtype, NDE_SHAPE(rows, p->bits ? blocks * NDE_BLOCK_WEIGHTS : p->in));
    nde_assign(s, nde_slice(s, nde_slice(s, w, 0, 0, p->out, 1), 1, 0, p->in, 1), call->inputs[0]);
    if (!p->bits) {
        parts[WEIGHTS] = into_strips(s, w, strips, p->in);
        return;
    }
    w = nde_reshape(s, w, NDE_SHAPE(rows, blocks, NDE_BLOCK_WEIGHTS));
    nde_array *low = nde_min(s, w, NDE_AXES(-1), true), *high = nde_max(s, w, NDE_AXES(-1), true),
              *zero = nde_int(s, 0);
    nde_array *extreme = nde_where(s, nde_greater_equal(s, nde_negative(s, low), high), low, high);
    nde_array *scales = nde_astype(
        s, nde_add(s, nde_divide(s, extreme, nde_int(s, -middle)), nde_multiply(s, extreme, zero)), NDE_BFLOAT16);
    nde_array *levels =
        nde_where(s, nde_greater(s, nde_abs(s, scales), zero), nde_round(s, nde_divide(s, w, scales)), zero);
    levels = nde_astype(s, nde_clip(s, nde_add(s, levels, nde_int(s, middle)), zero, nde_int(s, 2 * middle - 1)),
                        NDE_UINT32);
    levels = nde_bitwise_left_shift(s, nde_reshape(s, levels, NDE_SHAPE(rows, call->shape[1], 32 / p->bits)),
                                    shifts_of(s, p->bits));
    parts[WEIGHTS] =
        into_strips(s, nde_astype(s, nde_sum(s, levels, NDE_AXES(-1), false), NDE_UINT32), strips, call->shape[1]);
    parts[SCALES] = into_strips(s, scales, strips, blocks);
}

static void run_pack(const nde_application *call, nde_array **parts)
{
    const nde_packing_attributes packing = packing_of(call);
    nde_application scales = *call;
    infer_part(&scales, SCALES);
    nde_array *w = call->inputs[0];
    if (!packing.bits)
        parts[SCALES] = nde_constant_result(&scales, 0);
    if (!nde_has_kernel(call, &nde_pack_primitive) || w->size == 0) {
        pack_by_formula(call, &packing, parts);
        return;
    }
    w = w->strides[1] == 1 || !packing.bits ? w : nde_packed(call, w, w->dtype);
    parts[WEIGHTS] = nde_scope_is_ok(call->scope) ? nde_new_result(call) : NULL;
    if (packing.bits && parts[WEIGHTS])
        parts[SCALES] = nde_new_result(&scales);
    if (!nde_scope_is_ok(call->scope))
        return;
    nde_job job;
    nde_begin_job(&job, call, &nde_pack_primitive, w->shape, 2);
    NDE_SET_PARAMETERS(&job.call, nde_weight_format, true, .bits = (int32_t)packing.bits);
    memcpy(nde_job_add_operand(&job, w)->strides, w->strides, 2 * sizeof *w->strides);
    nde_job_set_result(&job, parts[WEIGHTS]);
    if (packing.bits)
        nde_job_add_result(&job, parts[SCALES]);
    nde_job_submit(&job);
}

static const nde_op pack_op = {
    NDE_OPERATOR("pack_weights", 1, "w", "The two arrays behind nde_pack: the weights in strips, and any scales."),
    NDE_TAKES(pack_attributes, NDE_OPTIONAL(pack_attributes, bits, "bits", INT, .integer = 0)),
    .n_outputs = 2,
    .infer = infer_pack,
    .infer_result = infer_part,
    .run_several = run_pack};

nde_array *nde_pack(nde_scope *s, nde_array *w, int32_t bits)
{
    if (!nde_scope_enter(s, "pack") || !nde_check_array(s, "pack", w))
        return NULL;
    const int64_t mark = s->n_handles;
    nde_array *parts[2], *packed = NULL;
    if (nde_expand(s, &pack_op, &w, 1, &(pack_attributes){bits}, parts, 2) == 2)
        packed = nde_object_new(s, "pack", NDE_PACKED_WEIGHTS, sizeof(nde_packed_weights), 2, w->dtype, w->shape, 2);
    if (packed) {
        packed->read_only = true;
        ((nde_packed_weights *)packed->object)->packing =
            (nde_packing_attributes){w->shape[0], w->shape[1], bits, .dtype = w->dtype};
        for (int part = WEIGHTS; part <= SCALES; part++) {
            parts[part]->read_only = true;
            packed->object->parts[part] = nde_retain(parts[part]);
        }
    }
    return nde_scope_keep_only(s, mark, packed);
}

/* ---- Unpacking ---- */

static bool infer_unpack(nde_application *call)
{
    const nde_packing_attributes *given = call->attributes;
    call->dtype = NDE_FLOAT32;
    nde_set_shape(call, NDE_SHAPE(given->out, given->in));
    return nde_check_packed(call, 0);
}

/* From words whose lowest bits are the levels. */
static nde_array *weights_of(nde_scope *s, nde_array *words, nde_array *scales, int64_t bits)
{
    nde_array *levels = nde_astype(s, nde_bitwise_and(s, words, nde_int(s, (1 << bits) - 1)), NDE_FLOAT32);
    return nde_multiply(s, nde_subtract(s, levels, nde_int(s, (1 << bits) / 2)), scales);
}

static nde_array *run_unpack(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_packing_attributes *p = call->attributes;
    const int64_t strips = call->inputs[WEIGHTS]->shape[0], blocks = call->inputs[SCALES]->shape[1];
    nde_array *w = nde_matrix_transpose(s, call->inputs[WEIGHTS]);
    if (p->bits) {
        w = nde_bitwise_right_shift(s, nde_reshape(s, w, NDE_SHAPE(strips, NDE_STRIP_ROWS, blocks, p->bits, 1)),
                                    shifts_of(s, p->bits));
        w = weights_of(s, w, nde_expand_dims(s, nde_matrix_transpose(s, call->inputs[SCALES]), NDE_AXES(-2, -1)),
                       p->bits);
    }
    w = nde_reshape(s, nde_astype(s, w, NDE_FLOAT32),
                    NDE_SHAPE(strips * NDE_STRIP_ROWS, p->bits ? blocks * NDE_BLOCK_WEIGHTS : p->in));
    return nde_packed(call, nde_slice(s, nde_slice(s, w, 0, 0, p->out, 1), 1, 0, p->in, 1), NDE_FLOAT32);
}

static const nde_op unpack_op = {NDE_OPERATOR("unpack_weights", 2, "weights, scales",
                                              "The float32 matrix that the results of pack_weights stand for."),
                                 NDE_PACKING_ATTRIBUTES, .infer = infer_unpack, .run = run_unpack};

nde_array *nde_unpack_parts(nde_scope *s, nde_array *const *parts, const nde_packing_attributes *packing)
{
    return nde_apply(s, &unpack_op, parts, packing);
}

nde_array *nde_unpack(nde_scope *s, nde_array *packed)
{
    if (!nde_is_object(packed, NDE_PACKED_WEIGHTS))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "unpack: the handle is not from nde_pack");
    return nde_unpack_parts(s, packed->object->parts, &((const nde_packed_weights *)packed->object)->packing);
}

/* Of a part with its strips joined: for each row, the element at each of `places` along it. */
static nde_array *along_rows(nde_scope *s, nde_array *part, nde_array *rows, nde_array *places)
{
    nde_array *width = nde_int(s, NDE_STRIP_ROWS);
    nde_array *starts =
        nde_add(s, nde_multiply(s, nde_floor_divide(s, rows, width), nde_int(s, part->shape[1] * NDE_STRIP_ROWS)),
                nde_remainder(s, rows, width));
    return nde_take(s, nde_reshape(s, part, NDE_SHAPE(part->size)), nde_add(s, starts, nde_multiply(s, places, width)),
                    0);
}

static bool infer_unpack_rows(nde_application *call)
{
    const nde_array *indices = call->inputs[INDICES];
    if (!nde_is_integer(indices->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the indices are %s, not integers", nde_dtype_name(indices->dtype));
    if (indices->ndim == NDE_MAX_NDIM)
        return nde_refuse(call, NDE_ERROR_SHAPE, "the result would have more than %d axes", NDE_MAX_NDIM);
    call->dtype = NDE_FLOAT32;
    nde_set_shape(call, indices->shape, indices->ndim);
    call->shape[call->ndim++] = ((const nde_packing_attributes *)call->attributes)->in;
    return nde_check_packed(call, 0);
}

static nde_array *run_unpack_rows(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_packing_attributes *p = call->attributes;
    nde_array *const *in = call->inputs, *columns = nde_arange(s, 0, p->in, 1, NDE_INT64);
    /* Taking zeros checks the indices, which could otherwise reach the last strip's padding. */
    nde_array *zeros = nde_broadcast_to(s, nde_zeros(s, NDE_INT64, NDE_SHAPE(1)), NDE_SHAPE(p->out));
    nde_array *rows = nde_add(s, nde_take(s, zeros, in[INDICES], 0), nde_astype(s, in[INDICES], NDE_INT64));
    rows = nde_expand_dims(s, nde_remainder(s, rows, nde_int(s, nde_larger(p->out, 1))), NDE_AXES(-1));
    if (!p->bits)
        return nde_in_dtype(s, along_rows(s, in[WEIGHTS], rows, columns), NDE_FLOAT32);
    nde_array *a_word = nde_int(s, 32 / p->bits), *a_block = nde_int(s, NDE_BLOCK_WEIGHTS);
    nde_array *words = along_rows(s, in[WEIGHTS], rows, nde_floor_divide(s, columns, a_word));
    words = nde_bitwise_right_shift(s, words, nde_multiply(s, nde_remainder(s, columns, a_word), nde_int(s, p->bits)));
    return weights_of(s, words, along_rows(s, in[SCALES], rows, nde_floor_divide(s, columns, a_block)), p->bits);
}

static const nde_op unpack_rows_op = {
    NDE_OPERATOR("unpack_rows", 3, "weights, scales, indices", "Some rows of unpack_weights, reading no others."),
    NDE_PACKING_ATTRIBUTES, .infer = infer_unpack_rows, .run = run_unpack_rows};

nde_array *nde_unpack_rows(nde_scope *s, nde_array *packed, nde_array *indices)
{
    if (!nde_is_object(packed, NDE_PACKED_WEIGHTS))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "unpack_rows: the handle is not from nde_pack");
    nde_array *const *parts = packed->object->parts;
    return nde_apply(s, &unpack_rows_op, (nde_array *[]){parts[WEIGHTS], parts[SCALES], indices},
                     &((const nde_packed_weights *)packed->object)->packing);
}

const nde_op *const nde_pack_ops[] = {&pack_op, &unpack_op, &unpack_rows_op, NULL};
