#include "ops/reduce/reduce.h"

#include "cpu/reduce/small.h"
#include "ndarray/exec/small.h"

#include <ndengine/complex.h>
#include <ndengine/views.h>

const nde_primitive nde_reduce_primitive = {
    .name = "reduce", .cpu = nde_cpu_reduce, .cuda = nde_cuda_reduce, .touches = NDE_TOUCHES_VIEWS};

bool nde_infer_reduced_shape(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (!nde_resolve_axes_or_all(call, x->ndim))
        return false;
    call->ndim = 0;
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        bool reduced = call->axes >> axis & 1;
        if (!reduced || nde_given_keepdims(call))
            call->shape[call->ndim++] = reduced ? 1 : x->shape[axis];
    }
    return true;
}

/* A back end folds along one axis, and keeps a partial result for each position on the other reduced ones. Where all
 * are short, those would outweigh the input. Two short last axes, as of an image, make one that is worth folding along.
 * The choice depends on the shape alone. */
static bool has_short_axes(const nde_array *x, uint64_t axes)
{
    enum { SHORT_AXIS = 16, LONG_AXIS = 64 };
    const int32_t last = x->ndim - 1;
    if (last > 0 && (axes >> (last - 1) & 3) == 3 && x->shape[last] < LONG_AXIS && x->shape[last - 1] < LONG_AXIS &&
        x->shape[last] * x->shape[last - 1] >= LONG_AXIS)
        return true;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if ((axes >> axis & 1) && x->shape[axis] >= SHORT_AXIS)
            return false;
    return true;
}

/* Joins reduced axes that are neighbours. */
static nde_array *join_short_axes(nde_scope *s, nde_array *x, uint64_t *axes)
{
    if (!has_short_axes(x, *axes))
        return x;
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = 0;
    uint64_t joined_axes = 0;
    bool joins = false, follows_reduced = false;
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        bool reduced = *axes >> axis & 1;
        if (x->shape[axis] == 1)
            continue;
        if (reduced && follows_reduced) {
            shape[ndim - 1] *= x->shape[axis];
            joins = true;
        } else {
            joined_axes |= reduced ? UINT64_C(1) << ndim : 0;
            shape[ndim++] = x->shape[axis];
        }
        follows_reduced = reduced;
    }
    if (!joins)
        return x;
    *axes = joined_axes;
    return nde_reshape(s, x, shape, ndim);
}

typedef struct small_fold {
    const nde_array *result, *x;
    nde_folding folding;
} small_fold;

static void fold_line(const void *context, void *out, const void *x)
{
    const small_fold *f = context;
    nde_cpu_fold_line(f->x->storage->device->backend, &f->folding, out, f->result->dtype, x, f->x->dtype, f->x->size);
}

static bool fold_directly(const nde_application *call, const nde_array *result, const nde_array *x, double divisor)
{
    return x->ndim == 1 && result->size == 1 && x->size >= NDE_SHORTEST_LINE && x->size <= NDE_LONGEST_LINE &&
           x->dtype == call->operand_dtype &&
           nde_small_compute(result, x, fold_line,
                             &(small_fold){result, x, {.kind = call->op->reduction, .divisor = divisor}});
}

nde_array *nde_fold_with(const nde_application *call, const nde_primitive *primitive, nde_array *x, double divisor,
                         bool takes_root)
{
    uint64_t axes = call->axes;
    x = x ? join_short_axes(call->scope, x, &axes) : NULL;
    nde_array *result = x ? nde_new_result(call) : NULL;
    if (!result || (primitive == &nde_reduce_primitive && fold_directly(call, result, x, divisor)))
        return result;
    nde_job job;
    nde_begin_job(&job, call, primitive, x->shape, x->ndim);
    job.call.program.result = nde_job_value(&job, x, call->operand_dtype);
    NDE_SET_PARAMETERS(&job.call, nde_folding, call->op->reduction, axes, divisor,
                       .gives_spread = primitive != &nde_reduce_primitive, .takes_root = takes_root);
    nde_job_set_result(&job, result);
    int64_t stride = 1;
    for (int32_t axis = x->ndim - 1; axis >= 0; axis--) {
        bool reduced = axes >> axis & 1;
        job.call.out.strides[axis] = reduced ? 0 : stride;
        stride *= reduced ? 1 : x->shape[axis];
    }
    nde_job_submit(&job);
    return result;
}

nde_array *nde_reduce(const nde_application *call, nde_array *x, double divisor)
{
    return nde_fold_with(call, &nde_reduce_primitive, x, divisor, false);
}

nde_array *nde_reduce_parts(const nde_application *call, double divisor)
{
    nde_scope *s = call->scope;
    nde_array *parts = nde_view_as_real(s, nde_in_dtype(s, call->inputs[0], call->dtype));
    if (!parts)
        return NULL;
    nde_application pass = *call;
    pass.dtype = pass.operand_dtype = parts->dtype;
    pass.shape[pass.ndim++] = 2;
    return nde_view_as_complex(s, nde_reduce(&pass, parts, divisor));
}

bool nde_take_dtype_of_totals(nde_application *call)
{
    const nde_dtype own = call->inputs[0]->dtype;
    return nde_take_dtype(call, nde_is_complex(own) ? own : nde_dtype_of_totals(own)) &&
           (!nde_is_complex(own) || nde_is_complex(call->dtype) ||
            nde_refuse(call, NDE_ERROR_DTYPE, "a total of %s cannot be %s", nde_dtype_name(own),
                       nde_dtype_name(call->dtype)));
}

nde_array *nde_apply_reduction(nde_scope *s, const nde_op *op, nde_array *x, const int64_t *axes, int32_t n_axes,
                               bool keepdims)
{
    return nde_apply(
        s, op, &x,
        &(nde_reduction_attributes){.axes = axes, .n_axes = n_axes, .keepdims = keepdims, .dtype = NDE_DEFAULT_DTYPE});
}
