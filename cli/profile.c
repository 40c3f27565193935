/* A model's time by operator and by layer. */
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct layer {
    char *name, *operator_name;
    double seconds; /* the least of the runs, since noise only ever adds */
} layer;

typedef struct profile {
    layer *layers;
    size_t count, capacity, next;
    bool lacks_memory;
} profile;

typedef struct operator_total {
    const char *name;
    int64_t count;
    double seconds;
} operator_total;

static bool add_layer(profile *p, const char *name, const char *operator_name, double seconds)
{
    if (p->count == p->capacity) {
        layer *layers = reallocarray(p->layers, 2 * p->capacity + 64, sizeof *layers);
        if (!layers)
            return false;
        p->layers = layers;
        p->capacity = 2 * p->capacity + 64;
    }
    layer *added = &p->layers[p->count++];
    *added = (layer){strdup(name), strdup(operator_name), seconds};
    return added->name && added->operator_name;
}

/* Every run reports the same layers in the same order. */
static void record(void *context, const char *name, const char *operator_name, double seconds)
{
    profile *p = context;
    size_t position = p->next++;
    if (position >= p->count)
        p->lacks_memory = p->lacks_memory || !add_layer(p, name, operator_name, seconds);
    else if (seconds < p->layers[position].seconds)
        p->layers[position].seconds = seconds;
}

static int slowest_layer_first(const void *a, const void *b)
{
    double x = ((const layer *)a)->seconds, y = ((const layer *)b)->seconds;
    return (x < y) - (x > y);
}

static int slowest_operator_first(const void *a, const void *b)
{
    double x = ((const operator_total *)a)->seconds, y = ((const operator_total *)b)->seconds;
    return (x < y) - (x > y);
}

static void print_time(double seconds, double total)
{
    printf("%9s  %5.1f%%  ", spell_seconds(seconds).text, total > 0 ? 100 * seconds / total : 0);
}

static bool print_operators(const profile *p, double total)
{
    operator_total *operators = calloc(p->count + 1, sizeof *operators);
    if (!operators)
        return false;
    size_t count = 0;
    for (const layer *l = p->layers; l < p->layers + p->count; l++) {
        size_t i = 0;
        while (i < count && strcmp(operators[i].name, l->operator_name) != 0)
            i++;
        count += i == count;
        operators[i] = (operator_total){l->operator_name, operators[i].count + 1, operators[i].seconds + l->seconds};
    }
    qsort(operators, count, sizeof *operators, slowest_operator_first);
    printf("\n%9s  %6s  %6s  operator\n", "time", "share", "layers");
    for (size_t i = 0; i < count; i++) {
        print_time(operators[i].seconds, total);
        printf("%6" PRId64 "  ", operators[i].count);
        print_escaped(stdout, operators[i].name, SIZE_MAX);
        putchar('\n');
    }
    print_time(total, total);
    printf("%6zu  in all, with a wait after each\n", p->count);
    free(operators);
    return true;
}

static void print_layers(profile *p, double total, size_t most)
{
    qsort(p->layers, p->count, sizeof *p->layers, slowest_layer_first);
    size_t shown = p->count < most ? p->count : most;
    int width = widen_column(0, "operator");
    for (size_t i = 0; i < shown; i++)
        width = widen_column(width, p->layers[i].operator_name);
    printf("\n%9s  %6s  %-*s  layer\n", "time", "share", width, "operator");
    for (size_t i = 0; i < shown; i++) {
        print_time(p->layers[i].seconds, total);
        print_column(p->layers[i].operator_name, width);
        print_escaped(stdout, p->layers[i].name, SIZE_MAX);
        putchar('\n');
    }
    double rest = 0;
    for (size_t i = shown; i < p->count; i++)
        rest += p->layers[i].seconds;
    if (shown < p->count) {
        print_time(rest, total);
        printf("%zu more; --layers %zu shows all\n", p->count - shown, p->count);
    }
}

bool print_profile(const invocation *call, nde_model *model, const feed *f, int n_runs)
{
    profile p = {0};
    for (int run = 0; run < n_runs; run++) {
        p.next = 0;
        nde_model_profile(call->scope, model, f->names, f->values, f->count, record, &p);
    }
    double total = 0;
    for (size_t i = 0; i < p.count; i++)
        total += p.layers[i].seconds;
    bool ok = nde_scope_status(call->scope) == NDE_OK;
    if (ok && (p.lacks_memory || (p.count > 0 && !print_operators(&p, total)))) {
        complain("out of memory");
        ok = false;
    }
    if (ok && p.count > 0)
        print_layers(&p, total, (size_t)call->n_layers);
    for (size_t i = 0; i < p.count; i++) {
        free(p.layers[i].name);
        free(p.layers[i].operator_name);
    }
    free(p.layers);
    return ok;
}
