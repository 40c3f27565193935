/* The arrays of a graph's parameters and constants, as a file's tensors and a "value" for each node. */
#ifndef NDE_IO_GRAPH_VALUES_H
#define NDE_IO_GRAPH_VALUES_H

#include "io/graph/json.h"

#include <ndengine/files.h>

/* ---- Saving ---- */

/* Starts as zeros. */
typedef struct nde_value_plan {
    struct nde_held_value *held; /* in the order of their nodes */
    int64_t n_held;

    /* For nde_save. The scope holds those that the graph does not. */
    char **names;
    nde_array **tensors;
    int64_t n_tensors;
} nde_value_plan;

/* The plan needs freeing either way. */
bool nde_plan_values(nde_scope *s, const nde_graph *graph, nde_value_plan *plan, nde_file_fault *fault);
void nde_free_value_plan(nde_value_plan *plan);

/* For the parameter or constant that has `number` others before it. NULL if memory has run out. */
json_t *nde_json_of_value(const nde_value_plan *plan, int64_t number);

/* ---- Loading ---- */

typedef struct nde_value_loader {
    nde_scope *scope;
    nde_file *file;
    nde_file_fault *fault;
    nde_array **loaded; /* for each tensor: its array, or the sparse one that it is part of; NULL at first */
} nde_value_loader;

/* The scope holds the result. `earlier` are the nodes so far. NULL with a fault. */
nde_array *nde_load_value(const nde_value_loader *loader, const json_t *value, nde_array *const *earlier,
                          int64_t n_earlier);

#endif
