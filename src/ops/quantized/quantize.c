/* From floats to levels. */
#include "ops/core/families.h"
#include "ops/quantized/quantized.h"

#include <ndengine/ndengine.h>

enum { LEVELS, SCALE, ZERO };

const nde_primitive nde_quantize_primitive = {.name = "quantize", .cpu = nde_cpu_quantize, .element_cost = 1};

nde_array *nde_round_to_levels(nde_scope *s, nde_array *x, nde_array *zero)
{
    if (!x || !zero)
        return NULL;
    const int64_t bits = 8 * nde_itemsize(zero->dtype), count = INT64_C(1) << bits;
    const int64_t lowest = nde_kind_of(zero->dtype) == NDE_KIND_SIGNED ? -count / 2 : 0;
    const nde_dtype exact = bits == 32 || x->dtype == NDE_FLOAT64 ? NDE_FLOAT64 : NDE_FLOAT32;
    nde_array *low = nde_int(s, lowest), *high = nde_int(s, lowest + count - 1);
    x = nde_add(s, nde_round(s, nde_in_dtype(s, x, exact)), nde_astype(s, zero, exact));
    return nde_astype(s, nde_where(s, nde_greater(s, x, low), nde_minimum(s, x, high), low), zero->dtype);
}

/* Takes the call's inputs, and gives `count` results. */
static void submit(const nde_application *call, nde_array *const *results, int32_t count)
{
    nde_array *operands[3];
    for (int32_t i = 0; i < call->n_inputs; i++)
        operands[i] = nde_packed(call, call->inputs[i], call->inputs[i]->dtype);
    if (!nde_scope_is_ok(call->scope))
        return;
    nde_job job;
    nde_begin_job(&job, call, &nde_quantize_primitive, &call->inputs[0]->size, 1);
    for (int32_t i = 0; i < call->n_inputs; i++)
        nde_job_add_operand(&job, operands[i])->strides[0] = i == 0;
    nde_job_set_packed_result(&job, results[0]);
    for (int32_t i = 1; i < count; i++)
        nde_job_add_result(&job, results[i]);
    nde_job_submit(&job);
}

static bool infer_quantize(nde_application *call)
{
    const nde_array *x = call->inputs[0], *scale = call->inputs[SCALE], *zero = call->inputs[ZERO];
    if (!nde_is_float(scale->dtype) || !nde_is_integer(zero->dtype) || nde_itemsize(zero->dtype) > 4)
        return nde_refuse(call, NDE_ERROR_DTYPE,
                          "the scale is %s and the zero %s, not a float and an integer of up to 32 bits",
                          nde_dtype_name(scale->dtype), nde_dtype_name(zero->dtype));
    call->dtype = zero->dtype;
    nde_set_shape(call, x->shape, x->ndim);
    return nde_check_broadcasts(call, scale) && nde_check_broadcasts(call, zero);
}

static nde_array *run_quantize(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *scale = call->inputs[SCALE], *zero = call->inputs[ZERO];
    if (!nde_has_kernel(call, &nde_quantize_primitive) || x->dtype != NDE_FLOAT32 || scale->dtype != NDE_FLOAT32 ||
        !nde_is_byte(zero->dtype) || x->size == 0 || scale->size != 1 || zero->size != 1)
        return nde_reshape(s, nde_round_to_levels(s, nde_divide(s, x, scale), zero), call->shape, call->ndim);
    nde_array *result = nde_new_result(call);
    submit(call, &result, 1);
    return result;
}

static const nde_op quantize_op = {
    NDE_OPERATOR("quantize", 3, "x, scale, zero", "round(x / scale) + zero, saturated to the zero's dtype."),
    .infer = infer_quantize, .run = run_quantize};

nde_array *nde_quantize(nde_scope *s, nde_array *x, nde_array *scale, nde_array *zero)
{
    return nde_apply(s, &quantize_op, (nde_array *[]){x, scale, zero}, NULL);
}

/* ---- With a scale from the data ---- */

static bool infer_dynamic(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    call->dtype = NDE_UINT8;
    nde_set_shape(call, x->shape, x->ndim);
    return x->dtype == NDE_FLOAT32 ||
           nde_refuse(call, NDE_ERROR_DTYPE, "x is %s, not float32", nde_dtype_name(x->dtype));
}

static void infer_scale_or_zero(nde_application *call, int32_t result)
{
    call->dtype = result == SCALE ? NDE_FLOAT32 : NDE_UINT8;
    call->ndim = 0;
}

static void quantize_by_formula(nde_scope *s, nde_array *x, nde_array **results)
{
    nde_array *zero = nde_zeros(s, NDE_FLOAT32, NDE_SCALAR), *some = x->size ? x : zero;
    nde_array *low = nde_minimum(s, nde_min(s, some, NDE_ALL_AXES, false), zero);
    nde_array *span = nde_subtract(s, nde_maximum(s, nde_max(s, some, NDE_ALL_AXES, false), zero), low);
    results[SCALE] = nde_where(s, nde_equal(s, span, zero), nde_int(s, 1), nde_divide(s, span, nde_int(s, 255)));
    results[ZERO] = nde_quantize(s, nde_negative(s, low), results[SCALE], nde_zeros(s, NDE_UINT8, NDE_SCALAR));
    results[LEVELS] = nde_quantize(s, x, results[SCALE], results[ZERO]);
}

static void run_dynamic(const nde_application *call, nde_array **results)
{
    if (!nde_has_kernel(call, &nde_quantize_primitive) || call->inputs[0]->size == 0) {
        quantize_by_formula(call->scope, call->inputs[0], results);
        return;
    }
    nde_application each = *call;
    for (int32_t i = LEVELS; i <= ZERO && nde_scope_is_ok(call->scope); infer_scale_or_zero(&each, ++i))
        results[i] = nde_new_result(&each);
    submit(call, results, 3);
}

static const nde_op dynamic_op = {
    NDE_OPERATOR("quantize_dynamically", 1, "x", "uint8 levels that span x and 0, their scale, and their zero."),
    .n_outputs = 3, .infer = infer_dynamic, .infer_result = infer_scale_or_zero, .run_several = run_dynamic};

nde_array *nde_quantize_dynamically(nde_scope *s, nde_array *x, nde_array **scale, nde_array **zero)
{
    return nde_expand_into(s, &dynamic_op, x, NULL, (nde_array * *[]){scale, zero});
}

const nde_op *const nde_quantize_ops[] = {&quantize_op, &dynamic_op, NULL};
