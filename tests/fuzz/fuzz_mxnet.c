#include "exercise.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANK = 4, MOST_PORTS = 8, MOST_BYTES = 8 << 20, LONGEST_NUMBER = 2 };

static const int64_t twos[MOST_RANK] = {2, 2, 2, 2};

/* "1" to "4" have that rank, and "r" suits a GRU of two units on two features. */
static void *make_params(nde_scope *s, size_t *size)
{
    nde_array *weights[MOST_RANK + 1] = {[MOST_RANK] = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(36))};
    for (int32_t i = 0; i < MOST_RANK; i++)
        weights[i] = nde_ones(s, NDE_FLOAT32, twos, i + 1);
    return nde_save_memory(s, size, (const char *[]){"arg:1", "arg:2", "aux:3", "4", "r"}, weights, MOST_RANK + 1,
                           &(nde_save_options){sizeof(nde_save_options), .format = NDE_FILE_PARAMS});
}

static void run_on_each_rank(nde_scope *s, nde_model *model)
{
    const int32_t n_inputs = nde_model_input_count(model), n_outputs = nde_model_output_count(model);
    for (int32_t ndim = 0; ndim <= MOST_RANK && n_inputs <= MOST_PORTS && n_outputs <= MOST_PORTS; ndim++) {
        nde_array *inputs[MOST_PORTS], *outputs[MOST_PORTS];
        for (int32_t i = 0; i < n_inputs; i++) {
            const nde_dtype dtype = nde_model_input(model, i)->dtype;
            inputs[i] = nde_ones(s, dtype == NDE_DEFAULT_DTYPE ? NDE_FLOAT32 : dtype, twos, ndim);
        }
        nde_model_run(s, model, NULL, inputs, n_inputs, outputs, n_outputs);
        nde_scope_clear_error(s);
    }
}

/* A sound symbol can ask for any amount of work. */
static bool has_long_number(const uint8_t *data, size_t size)
{
    size_t digits = 0;
    for (size_t i = 0; i < size && digits <= LONGEST_NUMBER; i++)
        digits = data[i] >= '0' && data[i] <= '9' ? digits + 1 : 0;
    return digits > LONGEST_NUMBER;
}

/* The input is a symbol. It must load, or be refused with a printable message. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static nde_engine *engine;
    static nde_model_options options = NDE_MODEL_OPTIONS_INIT;
    if (size == 0 || data[0] != '{')
        return 0;
    if (!engine)
        nde_engine_create(
            &(nde_engine_config){sizeof(nde_engine_config), .synchronous = true, .max_memory_bytes = MOST_BYTES},
            &engine, NULL, 0);
    nde_scope *s = nde_scope_open(engine);
    if (!options.params)
        options.params = make_params(s, &options.params_size);
    nde_model *model = nde_model_from_memory(s, data, size, &options);
    bool is_clear = model || nde_scope_status(s) == NDE_ERROR_FORMAT || nde_scope_status(s) == NDE_ERROR_UNSUPPORTED;
    for (const char *c = nde_scope_message(s); *c; c++)
        is_clear &= (unsigned char)*c >= ' ' && *c != 0x7f;
    if (!is_clear) {
        fprintf(stderr, "status %d: %s\n", nde_scope_status(s), nde_scope_message(s));
        abort();
    }
    if (model && !has_long_number(data, size))
        run_on_each_rank(s, model);
    nde_scope_close(s);
    return 0;
}
