/* A classifier with one hidden layer, trained through a graph by gradient descent with momentum. */
#ifndef EXAMPLES_PERCEPTRON_H
#define EXAMPLES_PERCEPTRON_H

#include <ndengine/ndengine.h>

/* In this order: the hidden layer's weight (outputs, inputs) and bias, then the same for the last layer. */
enum { PERCEPTRON_ARRAYS = 4 };

typedef struct perceptron {
    nde_array *weights[PERCEPTRON_ARRAYS], *velocities[PERCEPTRON_ARRAYS];
    nde_array *inputs[2]; /* symbols for the images and the labels */
    nde_graph *scoring;   /* a score for each class */
    nde_graph *training;  /* the mean loss, and its gradients */
} perceptron;

/* Images are (N, pixels) uint8, and labels (N) uint8. */
typedef struct examples {
    nde_array *images, *labels;
} examples;

/* The arguments may be arrays or symbols. */
nde_array *perceptron_scores(nde_scope *s, nde_array *const *weights, nde_array *images);

/* The weights are float32, and are trained in place. */
perceptron perceptron_create(nde_scope *s, nde_array *const *weights);

/* Returns the batch's mean loss, without waiting for it. */
nde_array *perceptron_step(nde_scope *s, const perceptron *model, const examples *batch, double rate);

/* Steps through the examples that `order` lists, and returns their mean loss. Resets the scope. */
double perceptron_epoch(nde_scope *s, const perceptron *model, const examples *all, nde_array *order,
                        int64_t batch_size, double rate);

#endif
