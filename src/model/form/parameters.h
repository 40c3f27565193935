/* The values of a model's parameters, which are the one part of its source that changes. Any threads may call these.
 * The lock is never held while the engine is called. */
#ifndef NDE_MODEL_FORM_PARAMETERS_H
#define NDE_MODEL_FORM_PARAMETERS_H

#include "model/form/form.h"

/* Gives a parameter's elements, exactly and in row-major order, from what was made of them. Any shape and dtype will
 * do. */
typedef nde_array *nde_restore_fn(nde_scope *s, nde_array *packed);

typedef struct nde_parameter_value {
    nde_array *array;
    nde_restore_fn *restore; /* if the array is a packed one */
    bool is_variable;
} nde_parameter_value;

typedef struct nde_parameter_store {
    pthread_mutex_t lock;
    _Atomic int64_t version; /* counts those that have become variables */
    nde_parameter_value *values;
    int32_t count;
} nde_parameter_store;

/* Gives a parameter's tensor, in a clone of the source, its `constant` or its `variable`. */
void nde_fill_parameter(nde_scope *s, nde_parameter_store *store, nde_tensor *tensor);

/* The parameter's array for good, which the scope then holds. */
nde_array *nde_make_variable(nde_scope *s, nde_parameter_store *store, const nde_tensor *tensor);

/* Keeps `packed` in the place of the original, unless the tensor is no parameter or has become a variable. */
void nde_store_packed(nde_parameter_store *store, const nde_tensor *tensor, nde_array *packed, nde_restore_fn *restore);

#endif
