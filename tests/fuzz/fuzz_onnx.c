#include "exercise.h"
#include "ndarray/context/scope.h"

#include <stdlib.h>

enum { MOST_VALUES = 16, MOST_BYTES = 1 << 18, MOST_QUESTIONS = 3 };

static bool has_had_enough(void *questions)
{
    return ++*(int *)questions > MOST_QUESTIONS;
}

static nde_array *value_for(nde_scope *s, const nde_model_tensor_info *input)
{
    int64_t shape[NDE_MAX_NDIM] = {2};
    for (int32_t axis = 0; axis < input->ndim; axis++)
        shape[axis] = input->shape[axis] == NDE_OPEN ? 2 : input->shape[axis];
    return nde_ones(s, input->dtype == NDE_DEFAULT_DTYPE ? NDE_FLOAT32 : input->dtype, shape,
                    input->ndim < 0 ? 1 : input->ndim);
}

static void run(nde_scope *s, nde_model *model)
{
    const int32_t n_inputs = nde_model_input_count(model), n_outputs = nde_model_output_count(model);
    nde_array *values[MOST_VALUES], *outputs[MOST_VALUES];
    if (!model || n_inputs > MOST_VALUES || n_outputs > MOST_VALUES)
        return;
    for (int32_t i = 0; i < n_inputs; i++)
        values[i] = value_for(s, nde_model_input(model, i));
    const nde_status status = nde_model_run(s, model, NULL, values, n_inputs, outputs, n_outputs);
    for (int32_t i = 0; i < n_outputs; i++) {
        if (status == NDE_OK ? nde_is_read_only(outputs[i]) != 0 : outputs[i] != NULL)
            abort();
        nde_wait(s, outputs[i]);
    }
    nde_scope_clear_error(s);
}

/* A model may ask for any amount of work, so its arrays are kept small and its loops short. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static nde_engine *engine;
    if (!engine)
        nde_engine_create(
            &(nde_engine_config){sizeof(nde_engine_config), .synchronous = true, .max_memory_bytes = 64 << 20}, &engine,
            NULL, 0);
    nde_scope *s = nde_scope_open(engine);
    int questions = 0;
    nde_set_interrupt(s, has_had_enough, &questions);
    s->most_bytes = MOST_BYTES;
    nde_model *model = nde_model_from_memory(s, data, size, NULL);
    if (!model == (nde_scope_status(s) == NDE_OK))
        abort();
    run(s, model);
    if (model)
        nde_model_describe(s, model, NULL, 0);
    if (nde_model_parameter_count(model) > 0) {
        nde_model_parameter(s, model, nde_model_parameter_at(model, 0)->name);
        run(s, model);
    }
    if (nde_model_node_count(model) > 1)
        run(s, nde_model_with_outputs(s, model, nde_model_node_at(model, 0)->output_names, 1));
    nde_scope_close(s);
    return 0;
}
