/* nde list, for a model. */
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_declared_shape(const nde_model_tensor_info *tensor)
{
    if (tensor->ndim < 0) {
        puts("any shape");
        return;
    }
    putchar('(');
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        fputs(axis ? ", " : "", stdout);
        if (tensor->shape[axis] != NDE_OPEN)
            printf("%" PRId64, tensor->shape[axis]);
        else
            print_escaped(stdout, tensor->extent_names[axis] ? tensor->extent_names[axis] : "?", SIZE_MAX);
    }
    puts(tensor->ndim == 1 ? ",)" : ")");
}

static void print_tensor(const char *role, const nde_model_tensor_info *tensor, int name_width)
{
    printf("%-8s", role);
    print_column(tensor->name, name_width);
    printf("%-8s  ", tensor->dtype == NDE_DEFAULT_DTYPE ? "any" : nde_dtype_name(tensor->dtype));
    print_declared_shape(tensor);
}

static void print_interface(const nde_model *model)
{
    int width = 0;
    for (int32_t i = 0; i < nde_model_input_count(model); i++)
        width = widen_column(width, nde_model_input(model, i)->name);
    for (int32_t i = 0; i < nde_model_output_count(model); i++)
        width = widen_column(width, nde_model_output(model, i)->name);
    for (int32_t i = 0; i < nde_model_input_count(model); i++)
        print_tensor("input", nde_model_input(model, i), width);
    for (int32_t i = 0; i < nde_model_output_count(model); i++)
        print_tensor("output", nde_model_output(model, i), width);
}

static void print_nodes(const nde_model *model)
{
    int name_width = 0, operator_width = 0;
    for (int32_t i = 0; i < nde_model_node_count(model); i++) {
        name_width = widen_column(name_width, nde_model_node_at(model, i)->name);
        operator_width = widen_column(operator_width, nde_model_node_at(model, i)->operator_name);
    }
    for (int32_t i = 0; i < nde_model_node_count(model); i++) {
        const nde_model_node_info *node = nde_model_node_at(model, i);
        printf("%-8s", "node");
        print_column(node->name, name_width);
        print_column(node->operator_name, operator_width);
        for (int32_t k = 0; k < node->n_outputs; k++) {
            fputs(k ? ", " : "-> ", stdout);
            print_escaped(stdout, node->output_names[k], SIZE_MAX);
        }
        putchar('\n');
    }
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool print_operators(const nde_model *model)
{
    int32_t count = nde_model_node_count(model);
    const char **names = (const char **)calloc((size_t)count + 1, sizeof *names);
    if (!names)
        return false;
    for (int32_t i = 0; i < count; i++)
        names[i] = nde_model_node_at(model, i)->operator_name;
    qsort((void *)names, (size_t)count, sizeof *names, by_text);
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(names[end], names[first]) == 0)
            end++;
        printf("%6" PRId32 "  ", end - first);
        print_escaped(stdout, names[first], SIZE_MAX);
        putchar('\n');
    }
    free((void *)names);
    return true;
}

static int64_t parameter_bytes(const nde_model *model)
{
    uint64_t total = 0; /* unsigned, since an empty one's other extents may be huge */
    for (int32_t i = 0; i < nde_model_parameter_count(model); i++) {
        const nde_model_tensor_info *parameter = nde_model_parameter_at(model, i);
        uint64_t bytes = (uint64_t)nde_dtype_size(parameter->dtype);
        for (int32_t axis = 0; axis < parameter->ndim; axis++)
            bytes *= (uint64_t)parameter->shape[axis];
        total += bytes;
    }
    return (int64_t)total;
}

int list_model(const invocation *call, const nde_model *model)
{
    print_interface(model);
    if (call->lists_nodes)
        print_nodes(model);
    if (!print_operators(model))
        return complain("out of memory");
    int32_t n_nodes = nde_model_node_count(model), n_parameters = nde_model_parameter_count(model);
    printf("model: %" PRId32 " node%s, %" PRId32 " parameter%s, %s\n", n_nodes, n_nodes == 1 ? "" : "s", n_parameters,
           n_parameters == 1 ? "" : "s", spell_bytes(parameter_bytes(model)).text);
    return EXIT_SUCCESS;
}
