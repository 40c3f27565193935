#include "bert.h"

#include <float.h>
#include <math.h>

/* Enough to pay for reading the weights, and few enough for the results to stay in the cache. */
enum { TOKENS_AT_ONCE = 1024 };

static nde_array *linear(nde_scope *s, const affine *a, nde_array *x)
{
    return nde_add(s, nde_matmul(s, x, nde_matrix_transpose(s, a->weight)), a->bias);
}

static nde_array *normalise(nde_scope *s, const affine *a, nde_array *x)
{
    return nde_layer_norm(s, x, a->weight, a->bias, 1e-12);
}

static nde_array *look_up(nde_scope *s, const bert *model, nde_array *ids, nde_array *types, int64_t length)
{
    nde_array *x = nde_add(s, nde_take(s, model->words, ids, 0), nde_take(s, model->types, types, 0));
    return normalise(s, &model->norm, nde_add(s, x, nde_slice(s, model->positions, 0, 0, length, 1)));
}

static nde_array *attend(nde_scope *s, const bert *model, const bert_layer *layer, nde_array *x, nde_array *mask)
{
    const int64_t head_width = model->width / model->n_heads;
    nde_array *all = linear(s, &layer->query_key_value, x);
    all = nde_reshape(s, all, NDE_SHAPE(NDE_OPEN, NDE_OPEN, 3, model->n_heads, head_width));
    nde_array *views[3] = {0}; /* each (sentences, heads, tokens, head_width) */
    nde_unstack(s, nde_permute_dims(s, all, NDE_AXES(2, 0, 3, 1, 4)), 0, views, 3);
    nde_array *queries = views[0], *keys = views[1], *values = views[2];

    nde_array *scores = nde_matmul(s, queries, nde_matrix_transpose(s, keys));
    nde_array *padding = nde_astype(s, nde_logical_not(s, nde_expand_dims(s, mask, NDE_AXES(1, 2))), NDE_FLOAT32);
    scores = nde_add(s, nde_multiply(s, scores, nde_float(s, 1 / sqrt((double)head_width))),
                     nde_multiply(s, padding, nde_float(s, -FLT_MAX)));
    nde_array *heads = nde_matmul(s, nde_softmax(s, scores, -1), values);
    heads = nde_permute_dims(s, heads, NDE_AXES(0, 2, 1, 3));
    return linear(s, &layer->mix, nde_reshape(s, heads, NDE_SHAPE(NDE_OPEN, NDE_OPEN, model->width)));
}

static nde_array *transform(nde_scope *s, const bert *model, const bert_layer *layer, nde_array *x, nde_array *mask)
{
    x = normalise(s, &layer->attention_norm, nde_add(s, x, attend(s, model, layer, x, mask)));
    nde_array *wide = nde_gelu(s, linear(s, &layer->widen, x));
    return normalise(s, &layer->output_norm, nde_add(s, x, linear(s, &layer->narrow, wide)));
}

/* The mean of the tokens that are not padding, at unit length. Their sum has the same direction. */
static nde_array *pool(nde_scope *s, nde_array *x, nde_array *mask)
{
    nde_array *weights = nde_astype(s, nde_expand_dims(s, mask, NDE_AXES(2)), NDE_FLOAT32);
    nde_array *sums = nde_sum(s, nde_multiply(s, x, weights), NDE_AXES(1), false);
    nde_array *lengths = nde_sqrt(s, nde_sum(s, nde_square(s, sums), NDE_AXES(1), true));
    return nde_divide(s, sums, nde_maximum(s, lengths, nde_float(s, 1e-12)));
}

/* Lets go of all that the scope holds but x. */
static nde_array *keep_only(nde_scope *s, nde_array *x)
{
    nde_retain(x);
    nde_scope_reset(s);
    nde_array *kept = nde_as_read_only(s, x);
    nde_release(x);
    return kept;
}

void bert_embed(nde_scope *s, const bert *model, const bert_tokens *tokens, nde_array *embeddings)
{
    const int64_t count = nde_shape(tokens->ids)[0], length = nde_shape(tokens->ids)[1];
    const int64_t at_once = length < TOKENS_AT_ONCE ? TOKENS_AT_ONCE / length : 1;
    for (int64_t first = 0, end = at_once; first < count; first = end, end += at_once) {
        nde_array *x = look_up(s, model, nde_slice(s, tokens->ids, 0, first, end, 1),
                               nde_slice(s, tokens->types, 0, first, end, 1), length);
        for (int64_t i = 0; i < model->n_layers; i++)
            x = keep_only(s, transform(s, model, &model->layers[i], x, nde_slice(s, tokens->mask, 0, first, end, 1)));
        nde_assign(s, nde_slice(s, embeddings, 0, first, end, 1),
                   pool(s, x, nde_slice(s, tokens->mask, 0, first, end, 1)));
        nde_scope_reset(s);
    }
}
