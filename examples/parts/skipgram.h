/* word2vec's skip-gram model with negative sampling, as a graph. */
#ifndef EXAMPLES_SKIPGRAM_H
#define EXAMPLES_SKIPGRAM_H

#include <ndengine/ndengine.h>

/* For each word: one that stood near it, and then five drawn at random. */
enum { SKIPGRAM_TARGETS = 6 };

typedef struct skipgram {
    nde_graph *graph;     /* its parameters are named "embedding" and "context" */
    nde_array *inputs[3]; /* symbols for a step's arguments */
    nde_array *embedding, *context;
} skipgram;

/* Both tables are (words, width) float32, and are trained in place. */
skipgram skipgram_create(nde_scope *s, nde_array *embedding, nde_array *context);

/* One step of gradient descent on int64 words (N) and targets (N, SKIPGRAM_TARGETS). Returns their summed loss. */
nde_array *skipgram_step(nde_scope *s, const skipgram *model, nde_array *words, nde_array *targets, float rate);

#endif
