#include "perceptron.h"

static const double MOMENTUM = 0.9;

static nde_array *linear(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias)
{
    return nde_add(s, nde_matmul(s, x, nde_matrix_transpose(s, weight)), bias);
}

nde_array *perceptron_scores(nde_scope *s, nde_array *const *weights, nde_array *images)
{
    nde_array *x = nde_multiply(s, nde_astype(s, images, NDE_FLOAT32), nde_float(s, 1.0 / 255));
    return linear(s, nde_relu(s, linear(s, x, weights[0], weights[1])), weights[2], weights[3]);
}

perceptron perceptron_create(nde_scope *s, nde_array *const *weights)
{
    static const char *const names[] = {"hidden.weight", "hidden.bias", "last.weight", "last.bias"};
    perceptron model = {0};
    nde_array *parameters[PERCEPTRON_ARRAYS];
    for (int i = 0; i < PERCEPTRON_ARRAYS; i++) {
        model.weights[i] = weights[i];
        model.velocities[i] = nde_zeros_like(s, weights[i], NDE_FLOAT32);
        parameters[i] = nde_parameter(s, names[i], weights[i]);
    }
    if (nde_scope_status(s) != NDE_OK)
        return model;
    nde_array *images = nde_input(s, "images", NDE_UINT8, NDE_SHAPE(NDE_OPEN, nde_shape(weights[0])[1]));
    nde_array *labels = nde_input(s, "labels", NDE_UINT8, NDE_SHAPE(NDE_OPEN));
    nde_array *scores = nde_named(s, "scores", perceptron_scores(s, parameters, images));
    nde_array *right =
        nde_take_along_axis(s, nde_log_softmax(s, scores, 1), nde_expand_dims(s, labels, NDE_AXES(1)), 1);
    nde_array *loss = nde_named(s, "loss", nde_negative(s, nde_mean(s, right, NDE_ALL_AXES, false)));

    nde_array *outputs[1 + PERCEPTRON_ARRAYS] = {loss};
    nde_grad(s, loss, parameters, PERCEPTRON_ARRAYS, outputs + 1);
    model.inputs[0] = images;
    model.inputs[1] = labels;
    model.scoring = nde_graph_create(s, &scores, 1);
    model.training = nde_graph_create(s, outputs, 1 + PERCEPTRON_ARRAYS);
    return model;
}

nde_array *perceptron_step(nde_scope *s, const perceptron *model, const examples *batch, double rate)
{
    nde_array *outputs[1 + PERCEPTRON_ARRAYS] = {0};
    nde_graph_run(s, model->training, model->inputs, (nde_array *[]){batch->images, batch->labels}, 2, outputs,
                  1 + PERCEPTRON_ARRAYS);
    for (int i = 0; i < PERCEPTRON_ARRAYS; i++) {
        nde_array *weight = model->weights[i], *velocity = model->velocities[i];
        nde_assign(s, velocity, nde_add(s, nde_multiply(s, velocity, nde_float(s, MOMENTUM)), outputs[1 + i]));
        nde_assign(s, weight, nde_subtract(s, weight, nde_multiply(s, velocity, nde_float(s, rate))));
    }
    return outputs[0];
}

double perceptron_epoch(nde_scope *s, const perceptron *model, const examples *all, nde_array *order,
                        int64_t batch_size, double rate)
{
    nde_array *total = nde_retain(nde_zeros(s, NDE_FLOAT64, NDE_SCALAR));
    for (int64_t first = 0; first < nde_size(order) && nde_scope_reset(s) == NDE_OK; first += batch_size) {
        nde_array *chosen = nde_slice(s, order, 0, first, first + batch_size, 1);
        examples batch = {nde_take(s, all->images, chosen, 0), nde_take(s, all->labels, chosen, 0)};
        nde_array *loss = perceptron_step(s, model, &batch, rate);
        nde_assign(s, total, nde_add(s, total, nde_multiply(s, loss, nde_int(s, nde_size(chosen)))));
    }
    double sum = 0;
    NDE_READ(s, total, &sum, 1);
    nde_release(total);
    nde_scope_reset(s);
    return sum / (double)nde_size(order);
}
