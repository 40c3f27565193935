/* Holding elements between bounds. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"

#include <math.h>
#include <ndengine/ndengine.h>

static bool is_no_bound(const nde_application *call, int32_t input)
{
    return nde_weak_value(call->inputs[input]) == (input == 1 ? -INFINITY : INFINITY);
}

static bool infer_clip(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    for (int32_t i = 1; i <= 2; i++) {
        const nde_array *bound = call->inputs[i];
        bool is_higher = nde_is_float(bound->dtype) ? !nde_is_float(call->inputs[0]->dtype) : call->dtype == NDE_BOOL;
        if (is_higher && !is_no_bound(call, i))
            call->dtype = nde_promote_dtypes(call->dtype, nde_promote(call->inputs[0], bound));
    }
    return nde_infer_broadcast_shape(call);
}

/* An integer bound that the result's dtype cannot hold becomes the nearest that it can. */
static nde_value_id emit_saturated(nde_program *program, nde_value_id bound, nde_dtype dtype)
{
    nde_dtype own = nde_value_dtype(program, bound);
    if (!nde_is_integer(own) || !nde_is_integer(dtype))
        return nde_emit_cast(program, bound, dtype);
    nde_scalar low = {.int64 = nde_lowest_integer(dtype)}, high = {.uint64 = nde_highest_integer(dtype)};
    if (low.int64 > nde_lowest_integer(own))
        bound = nde_emit_binary(program, NDE_STEP_MAXIMUM, bound,
                                nde_emit_constant(program, nde_cast_scalar(low, NDE_INT64, own), own));
    if (high.uint64 < nde_highest_integer(own))
        bound = nde_emit_binary(program, NDE_STEP_MINIMUM, bound,
                                nde_emit_constant(program, nde_cast_scalar(high, NDE_UINT64, own), own));
    return nde_emit_cast(program, bound, dtype);
}

static nde_array *run_clip(const nde_application *call)
{
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_value_id values[3] = {0};
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    for (int32_t i = 0; i <= 2; i++) {
        const nde_array *input = call->inputs[i];
        bool fits = i == 0 || nde_is_float(call->dtype) ||
                    (nde_is_weak(input) && nde_scalar_fits(input->value, input->dtype, call->dtype));
        if (i == 0 || !is_no_bound(call, i))
            values[i] = nde_job_value(&job, input, fits ? call->dtype : input->dtype);
    }
    program->result = values[0];
    for (int32_t i = 1; i <= 2; i++)
        if (!is_no_bound(call, i))
            program->result = nde_emit_binary(program, i == 1 ? NDE_STEP_MAXIMUM : NDE_STEP_MINIMUM, program->result,
                                              emit_saturated(program, values[i], call->dtype));
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static const nde_op clip_op = {NDE_OPERATOR("clip", 3, "x, min, max", "x, held between the bounds."),
                               .takes_weak = true, .infer = infer_clip, .run = run_clip};

nde_array *nde_clip(nde_scope *s, nde_array *x, nde_array *min, nde_array *max)
{
    return nde_apply(s, &clip_op, (nde_array *[]){x, min, max}, NULL);
}

const nde_op *const nde_clip_ops[] = {&clip_op, NULL};
