/* What operators share. */
#include "ops/core/op.h"

#include "ndarray/exec/small.h"

#include <math.h>
#include <string.h>

bool nde_refuse(const nde_application *call, nde_status status, const char *format, ...)
{
    if (!nde_scope_is_ok(call->scope))
        return false;
    va_list values;
    va_start(values, format);
    nde_error_vset(&call->scope->error, status, format, values);
    va_end(values);
    nde_scope_blame(call->scope, call->scope->outermost ? call->scope->outermost : call->op->name);
    return false;
}

nde_array *nde_constant_result(const nde_application *call, double value)
{
    nde_array *result = nde_scope_is_ok(call->scope) ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    nde_scalar constant = nde_cast_scalar((nde_scalar){.float64 = value}, NDE_FLOAT64, call->dtype);
    if (call->n_inputs == 0 && nde_small_constant(result, constant))
        return result;
    nde_job job;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    job.call.program.result = nde_emit_constant(&job.call.program, constant, call->dtype);
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (!nde_is_weak(call->inputs[i]))
            nde_job_add_dependency(&job, call->inputs[i]);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

nde_array *nde_strided(const nde_application *call, const nde_array *base, const int64_t *shape, const int64_t *strides,
                       int32_t ndim)
{
    nde_array *view = base ? nde_array_view(call->scope, call->op->name, base, shape, ndim) : NULL;
    if (view && ndim > 0)
        memcpy(view->strides, strides, (size_t)ndim * sizeof(int64_t));
    return view;
}

double nde_weak_value(const nde_array *x)
{
    return nde_is_weak(x) && !nde_is_complex(x->dtype) ? nde_cast_scalar(x->value, x->dtype, NDE_FLOAT64).float64 : NAN;
}

nde_array **nde_inputs_with(nde_scope *s, nde_array *const *inputs, int32_t count, int32_t position, nde_array *extra)
{
    nde_array **longer = (nde_array **)nde_malloc(((size_t)count + 1) * sizeof(nde_array *));
    if (!longer)
        return (nde_array **)nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a list of %d arrays", count);
    for (int32_t i = 0; i < count; i++)
        longer[i + (i >= position)] = inputs[i];
    longer[position] = extra;
    return longer;
}
