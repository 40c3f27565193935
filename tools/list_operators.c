/* Prints docs/operators.md from the operators' own descriptors. */
#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char introduction[] =
    "# Operators\n\n"
    "`make docs` writes this page from the listing in [invoke.h](../include/ndengine/invoke.h). The C function of an\n"
    "operator is its name with `nde_` before it, and [the headers](../include/ndengine/) give its dtypes and errors.\n"
    "Those that gradients and sequences are made of have no function. An attribute without a default is required.\n\n"
    "| operator | inputs | attributes | outputs | what it gives |\n"
    "| --- | --- | --- | --- | --- |\n";

static void print_default(const nde_attribute *attribute)
{
    if (attribute->type == NDE_ATTRIBUTE_FLOAT)
        printf("%g", attribute->real);
    else if (attribute->type == NDE_ATTRIBUTE_BOOL)
        printf("%s", attribute->integer ? "true" : "false");
    else if (attribute->type == NDE_ATTRIBUTE_DTYPE)
        printf("%s", attribute->integer == NDE_DEFAULT_DTYPE ? "by the input"
                                                             : nde_dtype_name((nde_dtype)attribute->integer));
    else if (attribute->type == NDE_ATTRIBUTE_INTS)
        printf("all");
    else if (attribute->type == NDE_ATTRIBUTE_FLOATS)
        printf("empty");
    else if (attribute->type == NDE_ATTRIBUTE_STRING)
        printf("\"%s\"", attribute->string);
    else if (attribute->integer == NDE_NONE)
        printf("none");
    else
        printf("%" PRId64, attribute->integer);
}

static void print_operator(const nde_operator *op)
{
    printf("| `%s` | %s | ", nde_operator_name(op), nde_operator_input_names(op));
    for (int32_t i = 0; i < nde_operator_attribute_count(op); i++) {
        const nde_attribute *attribute = nde_operator_attribute_at(op, i);
        printf("%s%s%s", i ? ", " : "", attribute->name,
               attribute->type == NDE_ATTRIBUTE_INTS || attribute->type == NDE_ATTRIBUTE_FLOATS ? "[]" : "");
        if (!nde_operator_attribute_is_required(op, i)) {
            printf(" = ");
            print_default(attribute);
        }
    }
    if (nde_operator_output_count(op) == NDE_ANY_NUMBER)
        printf(" | any | ");
    else
        printf(" | %d | ", nde_operator_output_count(op));
    for (const char *at = nde_operator_summary(op); *at; at++)
        printf(strchr("|*<[", *at) ? "\\%c" : "%c", *at);
    printf(" |\n");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(nde_operator_name(nde_operator_at(*(const int32_t *)a)),
                  nde_operator_name(nde_operator_at(*(const int32_t *)b)));
}

int main(void)
{
    const int32_t count = nde_operator_count();
    int32_t *order = malloc((size_t)count * sizeof *order);
    if (!order)
        return EXIT_FAILURE;
    for (int32_t i = 0; i < count; i++)
        order[i] = i;
    qsort(order, (size_t)count, sizeof *order, by_name);
    printf("%s", introduction);
    for (int32_t i = 0; i < count; i++)
        print_operator(nde_operator_at(order[i]));
    free(order);
    return EXIT_SUCCESS;
}
