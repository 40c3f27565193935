/* The forward pass. Activations and the cache are float32, whatever the weights are. */
#include "llama.h"

#include <math.h>

/* A long prompt goes through in parts, so that its activations stay small. */
enum { MOST_STEPS = 256 };

typedef struct pass {
    nde_scope *s;
    const llama_config *config;
    int64_t first, end; /* steps */
    nde_array *cosines, *sines;
} pass;

static nde_array *last_rows(nde_scope *s, nde_array *x, int64_t count)
{
    return !x || nde_shape(x)[nde_ndim(x) - 2] == count ? x : nde_slice(s, x, -2, -count, NDE_NONE, 1);
}

static nde_array *heads_of(nde_scope *s, nde_array *x, int64_t first, int64_t count)
{
    return nde_slice(s, x, 1, first, first + count, 1);
}

/* Returns all that the cache then holds. */
static nde_array *remember(const pass *p, nde_array *cache, nde_array *news)
{
    nde_assign(p->s, nde_slice(p->s, cache, 2, p->first, p->end, 1), news);
    return nde_slice(p->s, cache, 2, 0, p->end, 1);
}

/* Every step enters the cache, but only the last `n_wanted` have a result. */
static nde_array *attend(const pass *p, const llama_layer *layer, nde_array *x, int64_t n_wanted)
{
    nde_scope *s = p->s;
    const int64_t heads = p->config->n_heads, kv_heads = p->config->n_kv_heads;
    nde_array *all = nde_linear(s, x, layer->query_key_value, NULL);
    all = nde_reshape(s, all, NDE_SHAPE(1, p->end - p->first, heads + 2 * kv_heads, p->config->depth));
    all = nde_permute_dims(s, all, NDE_AXES(0, 2, 1, 3));
    nde_array *turned = nde_rotary_embedding(s, heads_of(s, all, 0, heads + kv_heads), p->cosines, p->sines, false);
    nde_array *keys = remember(p, layer->keys, heads_of(s, turned, heads, kv_heads));
    nde_array *values = remember(p, layer->values, heads_of(s, all, heads + kv_heads, kv_heads));
    nde_array *queries = last_rows(s, heads_of(s, turned, 0, heads), n_wanted);
    nde_array *seen =
        nde_permute_dims(s, nde_attention(s, queries, keys, values, NULL, true, NAN), NDE_AXES(0, 2, 1, 3));
    return nde_linear(s, nde_reshape(s, seen, NDE_SHAPE(n_wanted, -1)), layer->mix, NULL);
}

static nde_array *feed_forward(const pass *p, const llama_layer *layer, nde_array *x)
{
    nde_scope *s = p->s;
    const int64_t inner = p->config->inner_width;
    nde_array *both = nde_linear(s, x, layer->gate_up, NULL);
    nde_array *gate = nde_slice(s, both, 1, 0, inner, 1), *up = nde_slice(s, both, 1, inner, 2 * inner, 1);
    return nde_linear(s, nde_multiply(s, nde_silu(s, gate), up), layer->down, NULL);
}

static nde_array *run_layer(const pass *p, const llama_layer *layer, nde_array *x, int64_t n_wanted)
{
    nde_scope *s = p->s;
    const double epsilon = p->config->epsilon;
    nde_array *seen = attend(p, layer, nde_rms_norm(s, x, layer->attention_norm, epsilon), n_wanted);
    x = nde_add(s, last_rows(s, x, n_wanted), seen);
    return nde_add(s, x, feed_forward(p, layer, nde_rms_norm(s, x, layer->inner_norm, epsilon)));
}

/* The caller releases the result. */
static nde_array *run_layers(nde_scope *s, llama *model, const int32_t *ids, int64_t count, int64_t n_wanted)
{
    pass p = {s, &model->config, .first = model->n_steps, .end = model->n_steps + count};
    nde_array *steps = nde_reshape(s, nde_arange(s, p.first, p.end, 1, NDE_FLOAT32), NDE_SHAPE(count, 1));
    nde_array *angles = nde_multiply(s, steps, model->frequencies);
    p.cosines = nde_retain(nde_cos(s, angles));
    p.sines = nde_retain(nde_sin(s, angles));
    nde_array *x = nde_retain(nde_unpack_rows(s, model->embedding, NDE_FROM_HOST(s, ids, count, NDE_SHAPE(count))));
    for (int64_t i = 0; i < model->config.n_layers; i++) {
        nde_array *next =
            nde_retain(run_layer(&p, &model->layers[i], x, i + 1 < p.config->n_layers ? count : n_wanted));
        nde_release(x);
        nde_scope_reset(s);
        x = next;
    }
    nde_release(p.cosines);
    nde_release(p.sines);
    model->n_steps = p.end;
    return x;
}

nde_array *llama_continue(nde_scope *scratch, llama *model, const int32_t *ids, int64_t count, int64_t n_wanted)
{
    while (count > MOST_STEPS && count > n_wanted) {
        const int64_t part = count - n_wanted < MOST_STEPS ? count - n_wanted : MOST_STEPS;
        nde_release(run_layers(scratch, model, ids, part, 1));
        ids += part;
        count -= part;
    }
    nde_array *x = run_layers(scratch, model, ids, count, n_wanted);
    nde_array *normal = nde_rms_norm(scratch, x, model->norm, model->config.epsilon);
    nde_release(x);
    return nde_linear(scratch, normal, model->output, NULL);
}
