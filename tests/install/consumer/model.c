/* Runs a model that has one input and one output, on ones. */
#include <ndengine/ndengine.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_model *model = nde_model_load(s, argv[argc - 1], NULL);
    const nde_model_tensor_info *input = nde_model_input(model, 0);
    if (input) {
        int64_t shape[NDE_MAX_NDIM];
        for (int32_t axis = 0; axis < input->ndim; axis++)
            shape[axis] = input->shape[axis] == NDE_OPEN ? 1 : input->shape[axis];
        nde_array *x = nde_ones(s, input->dtype, shape, input->ndim), *y;
        nde_model_run(s, model, &input->name, &x, 1, &y, 1);
        nde_wait(s, y);
    }
    fputs(nde_scope_message(s), stderr);
    return nde_scope_close(s) != NDE_OK;
}
