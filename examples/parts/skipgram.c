#include "skipgram.h"

skipgram skipgram_create(nde_scope *s, nde_array *embedding, nde_array *context)
{
    nde_array *words = nde_input(s, "words", NDE_INT64, NDE_SHAPE(NDE_OPEN));
    nde_array *targets = nde_input(s, "targets", NDE_INT64, NDE_SHAPE(NDE_OPEN, SKIPGRAM_TARGETS));
    nde_array *rate = nde_input(s, "rate", NDE_FLOAT32, NDE_SCALAR);
    nde_array *tables[] = {nde_parameter(s, "embedding", embedding), nde_parameter(s, "context", context)};

    /* The first target should score high, and the others low. */
    static const float signs[SKIPGRAM_TARGETS] = {-1, 1, 1, 1, 1, 1};
    nde_array *vectors = nde_expand_dims(s, nde_take(s, tables[0], words, 0), NDE_AXES(1));
    nde_array *scores = nde_vecdot(s, nde_take(s, tables[1], targets, 0), vectors, -1);
    scores = nde_multiply(s, scores, NDE_FROM_HOST(s, signs, SKIPGRAM_TARGETS, NDE_SHAPE(SKIPGRAM_TARGETS)));
    nde_array *loss = nde_named(s, "loss", nde_sum(s, nde_logaddexp(s, scores, nde_int(s, 0)), NDE_ALL_AXES, false));

    /* The gradient of -rate * loss is the change itself. It is row-sparse, since the tables are only taken from. */
    nde_array *outputs[3] = {loss};
    nde_grad(s, nde_multiply(s, nde_negative(s, rate), loss), tables, 2, outputs + 1);
    return (skipgram){nde_graph_create(s, outputs, 3), {words, targets, rate}, embedding, context};
}

nde_array *skipgram_step(nde_scope *s, const skipgram *model, nde_array *words, nde_array *targets, float rate)
{
    nde_array *values[] = {words, targets, NDE_FROM_HOST(s, &rate, 1, NDE_SCALAR)}, *outputs[3] = {0};
    nde_graph_run(s, model->graph, model->inputs, values, 3, outputs, 3);
    nde_accumulate(s, model->embedding, outputs[1]);
    nde_accumulate(s, model->context, outputs[2]);
    return outputs[0];
}
