#include "programs.h"

#include "../harness/support.h"
#include "parts/bert.h"
#include "parts/lloyd.h"
#include "parts/perceptron.h"
#include "parts/skipgram.h"

#include <string.h>

/* The inputs hold the settings too, so that the peers cannot differ in them. */
static double setting(nde_scope *s, nde_file *inputs, const char *name)
{
    double value = 0;
    NDE_READ(s, nde_astype(s, nde_file_load(s, inputs, name), NDE_FLOAT64), &value, 1);
    return value;
}

/* ---- embed ---- */

static struct {
    bert model;
    bert_tokens tokens;
    nde_array *embeddings;
} embed;

static void prepare_embed(nde_scope *s, nde_file *inputs, const char *model_path)
{
    if (!bert_load(s, &embed.model, model_path, (int64_t)setting(s, inputs, "heads")))
        fail("cannot load the model");
    nde_array *ids = nde_file_load(s, inputs, "input_ids");
    embed.tokens = (bert_tokens){ids, nde_zeros_like(s, ids, NDE_INT64), nde_file_load(s, inputs, "attention_mask")};
    require_ok(s, "loading the tokens");
    embed.embeddings = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(nde_shape(ids)[0], embed.model.width));
}

static nde_array *run_embed(nde_scope *s)
{
    bert_embed(s, &embed.model, &embed.tokens, embed.embeddings);
    return embed.embeddings;
}

/* ---- k-means ---- */

static struct {
    clustering c;
    int64_t rounds;
} kmeans;

static void prepare_kmeans(nde_scope *s, nde_file *inputs, const char *model_path)
{
    (void)model_path;
    nde_array *images = nde_file_load(s, inputs, "images");
    kmeans.rounds = (int64_t)setting(s, inputs, "rounds");
    require_ok(s, "loading the images");
    kmeans.c = start_clustering(s, images, (int64_t)setting(s, inputs, "k"));
    nde_wait(s, kmeans.c.points);
    nde_drop(s, images);
}

static nde_array *run_kmeans(nde_scope *s)
{
    const clustering *c = &kmeans.c;
    nde_assign(s, c->centres, nde_slice(s, c->points, 0, 0, nde_shape(c->centres)[0], 1));
    assign_points(s, c);
    for (int64_t round = 0; round < kmeans.rounds; round++) {
        nde_scope_reset(s);
        move_centres(s, c);
        assign_points(s, c);
    }
    return c->labels;
}

/* ---- The perceptron ---- */

static struct {
    perceptron model;
    examples all;
    nde_array *order;
    int64_t batch;
    double rate;
} mlp;

static void prepare_mlp(nde_scope *s, nde_file *inputs, const char *model_path)
{
    (void)model_path;
    static const char *const names[PERCEPTRON_ARRAYS] = {"w1", "b1", "w2", "b2"};
    nde_array *weights[PERCEPTRON_ARRAYS];
    for (int i = 0; i < PERCEPTRON_ARRAYS; i++)
        weights[i] = nde_file_load(s, inputs, names[i]);
    mlp.model = perceptron_create(s, weights);
    mlp.all = (examples){nde_file_load(s, inputs, "images"), nde_file_load(s, inputs, "labels")};
    mlp.order = nde_file_load(s, inputs, "order");
    mlp.batch = (int64_t)setting(s, inputs, "batch");
    mlp.rate = setting(s, inputs, "rate");
}

static nde_array *run_mlp_step(nde_scope *s)
{
    return perceptron_step(s, &mlp.model, &mlp.all, mlp.rate);
}

static nde_array *mlp_trained(nde_scope *s)
{
    nde_array *all[2 * PERCEPTRON_ARRAYS];
    for (int i = 0; i < PERCEPTRON_ARRAYS; i++) {
        all[i] = mlp.model.weights[i];
        all[PERCEPTRON_ARRAYS + i] = mlp.model.velocities[i];
    }
    return nde_concat(s, all, 2 * PERCEPTRON_ARRAYS, NDE_NONE);
}

static nde_array *run_mlp_epoch(nde_scope *s)
{
    const double loss = perceptron_epoch(s, &mlp.model, &mlp.all, mlp.order, mlp.batch, mlp.rate);
    return NDE_FROM_HOST(s, &loss, 1, NDE_SCALAR);
}

static nde_array *run_scores_by_graph(nde_scope *s)
{
    nde_array *scores = NULL;
    nde_graph_run(s, mlp.model.scoring, mlp.model.inputs, &mlp.all.images, 1, &scores, 1);
    return scores;
}

static nde_array *run_scores_by_calls(nde_scope *s)
{
    return perceptron_scores(s, mlp.model.weights, mlp.all.images);
}

/* ---- word2vec ---- */

static struct {
    skipgram model;
    nde_array *words, *targets; /* with a batch for each position on the first axis */
    int64_t step;
    float rate;
} word2vec;

static void prepare_word2vec(nde_scope *s, nde_file *inputs, const char *model_path)
{
    (void)model_path;
    word2vec.model = skipgram_create(s, nde_file_load(s, inputs, "embedding"), nde_file_load(s, inputs, "context"));
    word2vec.words = nde_file_load(s, inputs, "words");
    word2vec.targets = nde_file_load(s, inputs, "targets");
    word2vec.rate = (float)setting(s, inputs, "rate");
}

static nde_array *run_word2vec_step(nde_scope *s)
{
    const nde_index batch = NDE_AT(word2vec.step++ % nde_shape(word2vec.words)[0]);
    return skipgram_step(s, &word2vec.model, nde_getitem(s, word2vec.words, &batch, 1),
                         nde_getitem(s, word2vec.targets, &batch, 1), word2vec.rate);
}

/* The rows that the first batch changed. */
static nde_array *word2vec_trained(nde_scope *s)
{
    nde_array *rows[] = {nde_take(s, word2vec.model.embedding, nde_slice(s, word2vec.words, 0, 0, 1, 1), 0),
                         nde_take(s, word2vec.model.context, nde_slice(s, word2vec.targets, 0, 0, 1, 1), 0)};
    return nde_concat(s, rows, 2, NDE_NONE);
}

/* ---- Sparse times dense ---- */

static struct {
    nde_array *sparse, *dense;
} product;

static void prepare_product(nde_scope *s, nde_file *inputs, const char *model_path)
{
    (void)model_path;
    nde_array *parts[] = {nde_file_load(s, inputs, "starts"), nde_file_load(s, inputs, "columns"),
                          nde_file_load(s, inputs, "values")};
    product.dense = nde_file_load(s, inputs, "dense");
    require_ok(s, "loading the matrices");
    product.sparse = nde_from_csr(s, parts[0], parts[1], parts[2], nde_size(parts[0]) - 1, nde_shape(product.dense)[0]);
    for (int i = 0; i < 3; i++)
        nde_drop(s, parts[i]);
}

static nde_array *run_product(nde_scope *s)
{
    return nde_matmul(s, product.sparse, product.dense);
}

const program *find_program(const char *name)
{
    static const program programs[] = {
        {"embed", prepare_embed, run_embed, NULL},
        {"kmeans", prepare_kmeans, run_kmeans, NULL},
        {"mlp_step", prepare_mlp, run_mlp_step, mlp_trained},
        {"mlp_epoch", prepare_mlp, run_mlp_epoch, NULL},
        {"scores_by_graph", prepare_mlp, run_scores_by_graph, NULL},
        {"scores_by_calls", prepare_mlp, run_scores_by_calls, NULL},
        {"word2vec_step", prepare_word2vec, run_word2vec_step, word2vec_trained},
        {"sparse_product", prepare_product, run_product, NULL},
    };
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (strcmp(programs[i].name, name) == 0)
            return &programs[i];
    return NULL;
}
