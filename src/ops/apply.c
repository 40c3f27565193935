#include "ndarray/copy.h"
#include "ops/shapes.h"

#include <math.h>
#include <string.h>

enum { FEW_OUTPUTS = 4 };

/* Sets the call's device. */
static bool check_inputs(nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_op *op = call->op;
    if (call->n_inputs < op->n_inputs || call->n_inputs - op->n_inputs > op->n_optional)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "%d inputs were given, but it takes (%s)", call->n_inputs,
                          op->input_names);
    if (call->n_inputs > 0 && !call->inputs)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the inputs, with a count of %d", call->n_inputs);
    nde_device *device = NULL;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *input = call->inputs[i];
        if (!nde_check_array(s, op->name, input))
            return false;
        if (nde_is_weak(input))
            continue;
        if (device && device != input->storage->device && !op->crosses_devices)
            return nde_refuse(call, NDE_ERROR_DEVICE, "the arrays are on %s and %s; move one with nde_to_device",
                              NDE_DEVICE_TEXT(device), NDE_DEVICE_TEXT(input->storage->device));
        device = input->storage->device;
    }
    call->device = device ? device : s->device;
    return true;
}

static bool needs_weak_stored(const nde_application *call)
{
    for (int32_t i = 0; i < call->n_inputs && !call->op->takes_weak; i++)
        if (nde_is_weak(call->inputs[i]))
            return true;
    return false;
}

static nde_array *run_with_weak_stored(nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array **stored = (nde_array **)nde_malloc((size_t)call->n_inputs * sizeof(nde_array *));
    if (!stored)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for the inputs", call->op->name);
    for (int32_t i = 0; i < call->n_inputs && nde_scope_is_ok(s); i++) {
        nde_array *input = call->inputs[i];
        stored[i] = nde_is_weak(input) ? nde_array_copy(s, call->op->name, input, input->dtype) : input;
        if (stored[i] && stored[i] != input)
            stored[i]->read_only = true;
    }
    call->inputs = stored;
    nde_array *result = nde_scope_is_ok(s) ? call->op->run(call) : NULL;
    nde_free((void *)stored);
    return result;
}

/* Most of the structure is left for `infer`. */
static inline bool begin(nde_application *call, nde_scope *s, const nde_op *op, nde_array *const *inputs,
                         int32_t n_inputs, const nde_attributes *attributes)
{
    call->scope = s;
    call->op = op;
    call->attributes = attributes;
    call->inputs = inputs;
    call->n_inputs = n_inputs;
    call->n_outputs = op->n_outputs;
    return nde_scope_enter(s, op->name) && check_inputs(call) && (!op->infer || op->infer(call));
}

nde_array *nde_apply_to(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                        const nde_attributes *attributes)
{
    nde_array *result;
    if (op->expand) {
        nde_expand(s, op, inputs, n_inputs, attributes, &result, 1);
        return result;
    }
    nde_application call;
    if (!begin(&call, s, op, inputs, n_inputs, attributes))
        return NULL;
    int64_t mark = s->n_handles;
    nde_device *own = s->device;
    s->device = call.device;
    result = needs_weak_stored(&call) ? run_with_weak_stored(&call) : op->run(&call);
    s->device = own;
    return nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? result : NULL);
}

int32_t nde_expand(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                   const nde_attributes *attributes, nde_array **outputs, int32_t capacity)
{
    nde_application call;
    bool ready = begin(&call, s, op, inputs, n_inputs, attributes);
    if (ready && call.n_outputs > (outputs ? capacity : 0))
        ready = nde_refuse(&call, NDE_ERROR_ARGUMENT, "there is room for %d outputs, not %d", outputs ? capacity : 0,
                           call.n_outputs);
    /* The outputs may be given in place of the inputs. */
    nde_array *few[FEW_OUTPUTS], **made = few;
    if (ready && call.n_outputs > FEW_OUTPUTS)
        made = (nde_array **)nde_malloc((size_t)call.n_outputs * sizeof(nde_array *));
    if (!made)
        ready = nde_refuse(&call, NDE_ERROR_MEMORY, "out of memory for the outputs");
    if (ready) {
        int64_t mark = s->n_handles;
        nde_device *own = s->device;
        s->device = call.device;
        op->expand(&call, made);
        s->device = own;
        nde_scope_keep_these(s, mark, made, call.n_outputs);
    }
    bool ok = ready && nde_scope_is_ok(s);
    for (int32_t i = 0; outputs && i < (ok ? call.n_outputs : capacity); i++)
        outputs[i] = ok ? made[i] : NULL;
    if (made != few)
        nde_free((void *)made);
    return ok ? call.n_outputs : -1;
}

nde_array *nde_expand_into(nde_scope *s, const nde_op *op, nde_array *x, const nde_attributes *attributes,
                           nde_array **const *places)
{
    nde_array *outputs[FEW_OUTPUTS] = {0};
    nde_expand(s, op, &x, 1, attributes, outputs, FEW_OUTPUTS);
    for (int32_t i = 1; i < op->n_outputs; i++) {
        if (places[i - 1])
            *places[i - 1] = outputs[i];
        else if (outputs[i])
            nde_drop(s, outputs[i]);
    }
    return outputs[0];
}

bool nde_refuse(const nde_application *call, nde_status status, const char *format, ...)
{
    if (!nde_scope_is_ok(call->scope))
        return false;
    va_list values;
    va_start(values, format);
    nde_error_vset(&call->scope->error, status, format, values);
    va_end(values);
    nde_scope_blame(call->scope, call->op->name);
    return false;
}

nde_array *nde_constant_result(const nde_application *call, double value)
{
    nde_array *result = nde_scope_is_ok(call->scope) ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, NDE_MAP, call->shape, call->ndim);
    nde_scalar constant = nde_cast_scalar((nde_scalar){.float64 = value}, NDE_FLOAT64, call->dtype);
    job.call.program.result = nde_emit_constant(&job.call.program, constant, call->dtype);
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (!nde_is_weak(call->inputs[i]))
            nde_job_add_dependency(&job, call->inputs[i]);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

nde_array *nde_packed(const nde_application *call, nde_array *x, nde_dtype dtype)
{
    if (!x || !nde_scope_is_ok(call->scope))
        return NULL;
    bool suits = x->dtype == dtype && !nde_is_weak(x) && nde_array_is_contiguous(x);
    return suits ? x : nde_array_copy(call->scope, call->op->name, x, dtype);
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
    return nde_is_weak(x) ? nde_cast_scalar(x->value, x->dtype, NDE_FLOAT64).float64 : NAN;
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
