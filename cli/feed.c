/* A model and its inputs, as the command line names them. */
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

nde_model *load_model(const invocation *call)
{
    nde_model_options options = {sizeof options, .params_path = call->params};
    nde_model *model = nde_model_load(call->scope, call->operands[0], &options);
    return call->n_outputs ? nde_model_with_outputs(call->scope, model, call->outputs, call->n_outputs) : model;
}

const nde_model_tensor_info *find_input(const nde_model *model, const char *name)
{
    for (int32_t i = 0; i < nde_model_input_count(model); i++)
        if (strcmp(nde_model_input(model, i)->name, name) == 0)
            return nde_model_input(model, i);
    return NULL;
}

void free_feed(feed *f)
{
    for (int32_t i = 0; i < f->count; i++)
        free((void *)f->names[i]);
    free((void *)f->names);
    free((void *)f->values);
    free((void *)f->paths);
}

static bool add_value(feed *f, const char *name, nde_array *value)
{
    if (!value)
        return false;
    const char **names = (const char **)reallocarray((void *)f->names, (size_t)f->count + 1, sizeof *names);
    f->names = names ? names : f->names;
    nde_array **values = (nde_array **)reallocarray((void *)f->values, (size_t)f->count + 1, sizeof(nde_array *));
    f->values = values ? values : f->values;
    char *copy = names && values ? strdup(name) : NULL;
    if (!copy) {
        complain("out of memory");
        return false;
    }
    f->names[f->count] = copy;
    f->values[f->count++] = value;
    return true;
}

/* How much of NAME=VALUE is the name, or 0. Either part may have an "=" of its own. */
static size_t name_length(const nde_model *model, const char *operand)
{
    size_t longest = 0;
    for (int32_t i = 0; i < nde_model_input_count(model); i++) {
        const char *name = nde_model_input(model, i)->name;
        if (strlen(name) > longest && strncmp(operand, name, strlen(name)) == 0 && operand[strlen(name)] == '=')
            longest = strlen(name);
    }
    if (longest > 0 || access(operand, F_OK) == 0 || !strchr(operand, '='))
        return longest;
    return strcspn(operand, "=");
}

/* The rank of 1x3x8 or 1,3,8, or -1 for any other text. */
static int32_t parse_shape(const char *text, int64_t shape[NDE_MAX_NDIM])
{
    for (int32_t ndim = 0; ndim < NDE_MAX_NDIM; text++) {
        size_t length = strcspn(text, "x,");
        shape[ndim] = parse_number(text, length);
        if (shape[ndim++] < 0)
            break;
        text += length;
        if (!*text)
            return ndim;
    }
    return -1;
}

static const char *only_input(const nde_model *model, const char *operand)
{
    int32_t count = nde_model_input_count(model);
    if (count == 0)
        complain("the model has no input to give %s to", operand);
    if (count > 1)
        complain("the model has %" PRId32 " inputs, so say which one %s is for, as in %s=%s (nde list shows them)",
                 count, operand, nde_model_input(model, 0)->name, operand);
    return count == 1 ? nde_model_input(model, 0)->name : NULL;
}

/* `name` is NULL if the operand has none. */
static bool add_arrays(nde_scope *s, const nde_model *model, const char *name, const char *path, nde_file *file,
                       feed *f)
{
    int64_t count = nde_file_count(file);
    if (name)
        return add_value(f, name, count == 1 ? nde_file_load_at(s, file, 0) : nde_file_load(s, file, name));
    if (count == 1 && (!nde_file_has_names(file) || nde_model_input_count(model) == 1)) {
        name = only_input(model, path);
        return name && add_value(f, name, nde_file_load_at(s, file, 0));
    }
    for (int64_t i = 0; i < count; i++)
        if (!add_value(f, nde_file_name(file, i), nde_file_load_at(s, file, i)))
            return false;
    return true;
}

static bool add_file(const invocation *call, const nde_model *model, const char *name, const char *path, feed *f)
{
    nde_load_options options = {sizeof options, .convert_dtypes = call->convert_dtypes};
    nde_file *file = nde_file_open(call->scope, path, &options);
    f->paths[f->n_paths++] = path;
    bool ok = file && add_arrays(call->scope, model, name, path, file, f);
    nde_file_close(file);
    return ok;
}

static bool add_operand(const invocation *call, const nde_model *model, const char *name, const char *value,
                        bool makes_up, feed *f)
{
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = makes_up ? parse_shape(value, shape) : -1;
    if (ndim < 0)
        return add_file(call, model, name, value, f);
    name = name ? name : only_input(model, value);
    /* If the name is unknown, the run says what the model has instead. */
    return name && add_value(f, name, make_up_input(call->scope, model, find_input(model, name), f, shape, ndim));
}

static bool make_up_the_rest(nde_scope *s, const nde_model *model, feed *f)
{
    const int32_t n_given = f->count;
    for (int32_t i = 0; i < nde_model_input_count(model); i++) {
        const nde_model_tensor_info *input = nde_model_input(model, i);
        bool is_given = false;
        for (int32_t k = 0; k < n_given; k++)
            is_given |= strcmp(f->names[k], input->name) == 0;
        if (!is_given && !add_value(f, input->name, make_up_input(s, model, input, f, NULL, -1)))
            return false;
    }
    return true;
}

bool read_feed(const invocation *call, const nde_model *model, bool makes_up, feed *f)
{
    *f = (feed){.paths = (const char **)calloc((size_t)call->n_operands, sizeof *f->paths)};
    bool ok = f->paths != NULL, has_memory = ok;
    for (int i = 1; ok && i < call->n_operands; i++) {
        const char *operand = call->operands[i];
        size_t length = name_length(model, operand);
        char *name = length ? strndup(operand, length) : NULL;
        has_memory = name || !length;
        ok = has_memory && add_operand(call, model, name, length ? operand + length + 1 : operand, makes_up, f);
        free(name);
    }
    if (!has_memory)
        complain("out of memory");
    return ok && (!makes_up || make_up_the_rest(call->scope, model, f));
}
