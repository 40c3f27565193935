/* The steps of Lloyd's algorithm for k-means. */
#ifndef EXAMPLES_LLOYD_H
#define EXAMPLES_LLOYD_H

#include <ndengine/ndengine.h>

typedef struct clustering {
    nde_array *points;  /* (N, D) float64, moved so that they lie around the origin */
    nde_array *centres; /* (K, D) */
    nde_array *labels;  /* (N): the cluster of each point */
} clustering;

/* The centres are the first k rows of the 2-D table, and no point has a cluster yet. */
clustering start_clustering(nde_scope *s, nde_array *table, int64_t k);

/* Gives each point to its nearest centre. Returns how many changed cluster. */
int64_t assign_points(nde_scope *s, const clustering *c);

/* Moves each centre to the mean of its points. An empty cluster keeps its centre. */
void move_centres(nde_scope *s, const clustering *c);

/* The sum of the squared distances from each point to its centre. Resets the scope. */
double measure_inertia(nde_scope *scratch, const clustering *c);

#endif
