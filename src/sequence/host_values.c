#include "sequence/host_values.h"

#include "base/sized.h"

#include <inttypes.h>
#include <ndengine/sequences.h>
#include <ndengine/views.h>
#include <stdio.h>

bool nde_host_refuse(const nde_host_call *call, nde_status status, const char *format, ...)
{
    nde_scope *s = call->scope;
    if (!nde_scope_is_ok(s))
        return false;
    va_list values;
    va_start(values, format);
    nde_error_vset(&s->error, status, format, values);
    va_end(values);
    if (call->sequence != NDE_NO_SEQUENCE) {
        char which[32];
        snprintf(which, sizeof which, "sequence %" PRId64, call->sequence);
        nde_scope_blame(s, which);
    }
    nde_scope_blame(s, call->name);
    return false;
}

void *nde_host_allocate(const nde_host_call *call, int64_t count, size_t item_size)
{
    if (!nde_scope_is_ok(call->scope))
        return NULL;
    bool fits = count >= 0 && count < INT64_MAX / (int64_t)item_size;
    void *block = fits ? nde_malloc((size_t)count * item_size + 1) : NULL;
    if (!block)
        nde_host_refuse(call, NDE_ERROR_MEMORY, "out of memory for %" PRId64 " items of %zu bytes", count, item_size);
    return block;
}

bool nde_host_begin(nde_host_call *call, nde_scope *s, const char *name)
{
    if (!nde_scope_enter(s, name))
        return false;
    *call = (nde_host_call){
        .scope = s, .name = name, .mark = s->n_handles, .sequence = NDE_NO_SEQUENCE, .own_device = s->device};
    return true;
}

bool nde_copy_value_spec(const nde_host_call *call, nde_value_spec *out, const nde_value_spec *given)
{
    if (!given)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the spec is NULL");
    if (!nde_size_is_usable(given, sizeof *out, sizeof *out))
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the spec's size is %zu, not %zu: start from NDE_VALUE_SPEC",
                               given->size, sizeof *out);
    *out = *given;
    out->size = sizeof *out;
    return true;
}

bool nde_host_begin_making(nde_host_call *call, nde_scope *s, const char *name, const nde_value_spec *given)
{
    const nde_value_spec *spec = &call->spec;
    if (!nde_host_begin(call, s, name) || !nde_copy_value_spec(call, &call->spec, given) ||
        !nde_check_dtype(s, name, spec->dtype) || !nde_check_list(s, name, "shape", spec->shape, spec->ndim))
        return false;
    if (spec->ndim >= NDE_MAX_NDIM)
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "a sample of rank %d leaves no axis for the batch", spec->ndim);
    call->sample_size = nde_check_shape(s, name, spec->shape, spec->ndim, spec->dtype);
    if (call->sample_size < 0)
        return false;
    nde_device *device =
        spec->device ? nde_engine_device(s->engine, spec->device, spec->device_id, &s->error) : s->device;
    if (!device) {
        nde_scope_blame(s, name);
        return false;
    }
    s->device = device;
    return true;
}

nde_array *nde_host_end(nde_host_call *call, nde_array *result)
{
    nde_scope *s = call->scope;
    if (result && call->spec.read_only)
        result = nde_as_read_only(s, result);
    s->device = call->own_device;
    return nde_scope_keep_only(s, call->mark, nde_scope_is_ok(s) ? result : NULL);
}

nde_sequences *nde_host_end_sequences(nde_host_call *call, nde_array *steps, const int64_t *lengths, const bool *starts,
                                      int64_t count)
{
    steps = nde_host_end(call, steps);
    if (!steps)
        return NULL;
    nde_sequences *batch = nde_sequences_create(call->scope, steps, lengths, starts, count);
    nde_drop(call->scope, steps);
    return batch;
}

bool nde_check_host_list(const nde_host_call *call, const void *items, int64_t count)
{
    if (count < 0)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the count of sequences is %" PRId64, count);
    return items || count == 0 ||
           nde_host_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the sequences, with a count of %" PRId64, count);
}

static bool check_host_data(const nde_host_call *call, const char *what, const nde_host_data *data)
{
    if (!data)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the %s are NULL", what);
    if (!nde_check_dtype(call->scope, call->name, data->dtype))
        return false;
    if (data->count < 0 || data->count > INT64_MAX / nde_dtype_size(data->dtype))
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "the count of %s is %" PRId64, what, data->count);
    return data->data || data->count == 0 ||
           nde_host_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the %s, with a count of %" PRId64, what, data->count);
}

bool nde_check_host_elements(const nde_host_call *call, const char *what, const nde_host_data *data)
{
    return check_host_data(call, what, data) &&
           (data->dtype == call->spec.dtype ||
            nde_host_refuse(call, NDE_ERROR_DTYPE, "the %s are %s, not %s", what, nde_dtype_name(data->dtype),
                            nde_dtype_name(call->spec.dtype)));
}

bool nde_check_host_indices(const nde_host_call *call, const char *what, const nde_host_data *data)
{
    return check_host_data(call, what, data) &&
           (data->dtype == NDE_INT32 || data->dtype == NDE_INT64 ||
            nde_host_refuse(call, NDE_ERROR_DTYPE, "the %s are %s, not int32 or int64", what,
                            nde_dtype_name(data->dtype)));
}

int32_t nde_batch_shape(const nde_host_call *call, int64_t samples, int64_t *shape)
{
    shape[0] = samples;
    for (int32_t axis = 0; axis < call->spec.ndim; axis++)
        shape[axis + 1] = call->spec.shape[axis];
    return call->spec.ndim + 1;
}
