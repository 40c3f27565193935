/* A complex array as pairs of reals, and back. */
#include "ops/core/parts.h"

#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <ndengine/complex.h>

bool nde_check_keeps_parts(const nde_application *call, nde_dtype from, nde_dtype to)
{
    return !nde_is_complex(from) || nde_is_complex(to) || to == NDE_BOOL ||
           nde_refuse(call, NDE_ERROR_DTYPE, "casting %s to %s would drop the imaginary part; use real or abs",
                      nde_dtype_name(from), nde_dtype_name(to));
}

static void split_view(nde_view *view, int32_t ndim)
{
    view->strides[ndim] = nde_is_complex(view->dtype);
    if (!nde_is_complex(view->dtype))
        return;
    view->dtype = nde_part_dtype(view->dtype);
    view->offset *= 2;
    for (int32_t axis = 0; axis < ndim; axis++)
        view->strides[axis] *= 2;
}

void nde_call_split_parts(nde_call *call)
{
    split_view(&call->out, call->ndim);
    for (int32_t i = 0; i < call->n_operands; i++)
        split_view(&call->operands[i], call->ndim);
    call->shape[call->ndim++] = 2;
}

static bool infer_view_as_real(nde_application *call)
{
    nde_infer_same(call);
    if (!nde_is_complex(call->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "%s is not complex", nde_dtype_name(call->dtype));
    if (!nde_check_rank(call, call->ndim + 1))
        return false;
    call->dtype = nde_part_dtype(call->dtype);
    call->shape[call->ndim++] = 2;
    return true;
}

/* A row-major view in the call's dtype and shape. The caller sets the offset, and the strides that matter. */
static nde_array *reinterpreted(const nde_application *call, const nde_array *x)
{
    if (!x)
        return NULL;
    const nde_array base = {.storage = x->storage, .dtype = call->dtype, .read_only = x->read_only};
    nde_array *view = nde_array_view(call->scope, call->op->name, &base, call->shape, call->ndim);
    if (view)
        nde_row_major_strides(view->strides, view->shape, view->ndim);
    return view;
}

static nde_array *run_view_as_real(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    nde_array *view = reinterpreted(call, x);
    if (!view || view->size == 0)
        return view;
    view->offset = 2 * x->offset;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if (x->shape[axis] > 1)
            view->strides[axis] = 2 * x->strides[axis];
    return view;
}

static const nde_op view_as_real_op = {
    NDE_OPERATOR("view_as_real", 1, "x", "A view of complex numbers as a last axis of real and imaginary parts."),
    .takes_complex = true, .infer = infer_view_as_real, .run = run_view_as_real};

nde_array *nde_view_as_real(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &view_as_real_op, &x, NULL);
}

static bool infer_view_as_complex(nde_application *call)
{
    nde_infer_same(call);
    if (call->dtype != NDE_FLOAT32 && call->dtype != NDE_FLOAT64)
        return nde_refuse(call, NDE_ERROR_DTYPE, "the parts are %s, not float32 or float64",
                          nde_dtype_name(call->dtype));
    if (call->ndim == 0 || call->shape[call->ndim - 1] != 2)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not end in 2", NDE_SHAPE_TEXT(call));
    call->dtype = nde_complex_for(call->dtype);
    call->ndim--;
    return true;
}

static bool lies_in_pairs(const nde_array *x)
{
    bool does = x->offset % 2 == 0 && x->strides[x->ndim - 1] == 1;
    for (int32_t axis = 0; axis < x->ndim - 1; axis++)
        does &= x->shape[axis] == 1 || x->strides[axis] % 2 == 0;
    return does;
}

static nde_array *run_view_as_complex(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (x->size > 0 && !lies_in_pairs(x))
        x = nde_array_copy(call->scope, call->op->name, x, x->dtype);
    nde_array *view = reinterpreted(call, x);
    if (!view || view->size == 0)
        return view;
    view->offset = x->offset / 2;
    for (int32_t axis = 0; axis < view->ndim; axis++)
        if (x->shape[axis] > 1)
            view->strides[axis] = x->strides[axis] / 2;
    return view;
}

static const nde_op view_as_complex_op = {
    NDE_OPERATOR("view_as_complex", 1, "x", "A last axis of two floats as complex numbers, as a view if possible."),
    .infer = infer_view_as_complex, .run = run_view_as_complex};

nde_array *nde_view_as_complex(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &view_as_complex_op, &x, NULL);
}

const nde_op *const nde_part_ops[] = {&view_as_real_op, &view_as_complex_op, NULL};
