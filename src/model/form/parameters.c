#include "model/form/parameters.h"

#include "base/thread.h"

#include <ndengine/ndengine.h>

/* The scope holds the array, which is never a packed one. */
static nde_parameter_value value_of(nde_scope *s, nde_parameter_store *store, const nde_tensor *tensor)
{
    nde_lock(&store->lock);
    nde_parameter_value value = store->values[tensor->parameter - 1];
    nde_array *held = nde_retain(value.array);
    nde_unlock(&store->lock);
    value.array = value.restore ? nde_reshape(s, nde_in_dtype(s, value.restore(s, held), tensor->dtype), tensor->shape,
                                              tensor->ndim)
                                : nde_scope_hold(s, held);
    nde_release(held);
    return value;
}

/* A variable's array is never replaced. */
static void replace(nde_parameter_store *store, const nde_tensor *tensor, nde_parameter_value value)
{
    nde_parameter_value *stored = &store->values[tensor->parameter - 1];
    nde_array *old = NULL;
    nde_lock(&store->lock);
    if (!stored->is_variable) {
        old = stored->array;
        *stored = value;
        nde_retain(value.array);
        store->version += value.is_variable;
    }
    nde_unlock(&store->lock);
    nde_release(old);
}

void nde_fill_parameter(nde_scope *s, nde_parameter_store *store, nde_tensor *tensor)
{
    const int64_t mark = s->n_handles;
    const nde_parameter_value value = value_of(s, store, tensor);
    *(value.is_variable ? &tensor->variable : &tensor->constant) = nde_retain(value.array);
    nde_scope_keep_only(s, mark, NULL);
}

nde_array *nde_make_variable(nde_scope *s, nde_parameter_store *store, const nde_tensor *tensor)
{
    const int64_t mark = s->n_handles;
    nde_parameter_value value = value_of(s, store, tensor);
    if (!value.is_variable) {
        /* A copy, since forms that are still in use take the original for a constant. */
        nde_array *copy = value.array ? nde_to_device(s, value.array, s->device->type, s->device->id) : NULL;
        if (nde_wait(s, copy) == NDE_OK)
            replace(store, tensor, (nde_parameter_value){copy, NULL, true});
        value = value_of(s, store, tensor);
    }
    return nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? value.array : NULL);
}

void nde_store_packed(nde_parameter_store *store, const nde_tensor *tensor, nde_array *packed, nde_restore_fn *restore)
{
    if (tensor->parameter && packed)
        replace(store, tensor, (nde_parameter_value){packed, restore, false});
}
