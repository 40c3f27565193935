/* Inputs for nde bench, where the user has none. */
#include "cli.h"

#include <string.h>

/* An extent called "batch" is the same in every input. */
static int64_t extent_named(const nde_model *model, const feed *f, const char *name)
{
    for (int32_t i = 0; name && i < f->count; i++) {
        const nde_model_tensor_info *input = find_input(model, f->names[i]);
        if (!input || input->ndim != nde_ndim(f->values[i]))
            continue;
        for (int32_t axis = 0; axis < input->ndim; axis++)
            if (input->extent_names[axis] && strcmp(input->extent_names[axis], name) == 0)
                return nde_shape(f->values[i])[axis];
    }
    return 1;
}

static bool is_float(nde_dtype dtype)
{
    return dtype == NDE_FLOAT16 || dtype == NDE_BFLOAT16 || dtype == NDE_FLOAT32 || dtype == NDE_FLOAT64;
}

nde_array *make_up_input(nde_scope *s, const nde_model *model, const nde_model_tensor_info *input, const feed *f,
                         const int64_t *shape, int32_t ndim)
{
    int64_t declared[NDE_MAX_NDIM];
    if (ndim < 0) {
        if (input->ndim < 0) {
            complain("the model does not declare a shape for '%s', so give one, as in %s=1x3x224x224", input->name,
                     input->name);
            return NULL;
        }
        for (ndim = 0; ndim < input->ndim; ndim++)
            declared[ndim] =
                input->shape[ndim] == NDE_OPEN ? extent_named(model, f, input->extent_names[ndim]) : input->shape[ndim];
        shape = declared;
    }
    nde_dtype dtype = input && input->dtype != NDE_DEFAULT_DTYPE ? input->dtype : NDE_FLOAT32;
    /* A 1 serves as a token, a position, a length and a mask that hides nothing. */
    return is_float(dtype) ? nde_random_uniform(s, (uint64_t)f->count, 0, 1, dtype, shape, ndim)
                           : nde_ones(s, dtype, shape, ndim);
}
