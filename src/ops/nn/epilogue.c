#include "ops/nn/epilogue.h"

#include "ops/core/shapes.h"

#include <math.h>
#include <ndengine/ndengine.h>

nde_array *nde_run_sequel(nde_scope *s, nde_array *y, const nde_sequel *sequel)
{
    if (sequel && sequel->residual)
        y = nde_add(s, y, sequel->residual);
    if (sequel && sequel->curve)
        return (sequel->curve == NDE_SILU ? nde_silu : sequel->curve == NDE_GELU ? nde_gelu : nde_gelu_tanh)(s, y);
    if (sequel && sequel->clips && sequel->bounds.gates)
        return nde_hard_swish(s, y);
    if (sequel && sequel->clips && sequel->bounds.low > -INFINITY)
        y = nde_maximum(s, y, nde_float(s, sequel->bounds.low));
    if (sequel && sequel->clips && sequel->bounds.high < INFINITY)
        y = nde_minimum(s, y, nde_float(s, sequel->bounds.high));
    return y;
}

static bool lies_as_result(const nde_application *call, const nde_array *x)
{
    return x->storage && x->storage->device == call->device && x->dtype == NDE_FLOAT32 &&
           nde_shapes_agree(x->shape, x->ndim, call->shape, call->ndim);
}

nde_epilogue_plan nde_plan_epilogue(const nde_application *call, nde_array *bias, const nde_sequel *sequel)
{
    nde_epilogue_plan plan = {{.has_bias = bias}, nde_packed(call, bias, NDE_FLOAT32), .rest = sequel};
    if (sequel && call->dtype == NDE_FLOAT32 &&
        (!sequel->residual || (!sequel->curve && lies_as_result(call, sequel->residual)))) {
        plan.epilogue = (nde_epilogue){bias, sequel->residual, sequel->clips, (uint8_t)sequel->curve, sequel->bounds};
        plan.residual = nde_packed(call, sequel->residual, NDE_FLOAT32);
        plan.rest = NULL;
    }
    return plan;
}

nde_array *nde_submit_layer(nde_job *job, const nde_application *call, const nde_epilogue_plan *plan, nde_array *result)
{
    if (plan->bias)
        nde_job_add_operand(job, plan->bias);
    if (plan->residual)
        nde_job_add_operand(job, plan->residual);
    nde_job_set_result(job, result);
    nde_job_submit(job);
    return nde_run_sequel(call->scope, nde_in_dtype(call->scope, result, call->dtype), plan->rest);
}
