/* Finding a BERT encoder's weights in a file, and checking their shapes. */
#include "bert.h"
#include "command.h"

#include <inttypes.h>
#include <stdio.h>

enum { ANY = -1, NAME_BYTES = 128 };

typedef struct reader {
    nde_scope *s;
    nde_file *file;
    const char *path;
    char prefix[32];
    bool refused; /* and has complained */
} reader;

static nde_array *read_array(reader *r, const char *module, const char *member, const int64_t *shape, int32_t ndim)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s.%s", r->prefix, module, member);
    nde_array *stored = r->refused ? NULL : nde_file_load(r->s, r->file, name);
    if (!stored)
        return NULL;
    if (nde_ndim(stored) != ndim)
        r->refused = !complain("%s: %s must be %d-D, not %d-D", r->path, name, (int)ndim, (int)nde_ndim(stored));
    for (int32_t axis = 0; axis < ndim && !r->refused; axis++)
        if (shape[axis] != ANY && nde_shape(stored)[axis] != shape[axis])
            r->refused = !complain("%s: axis %d of %s has extent %" PRId64 ", not %" PRId64, r->path, (int)axis, name,
                                   nde_shape(stored)[axis], shape[axis]);
    if (r->refused || nde_dtype_of(stored) == NDE_FLOAT32)
        return r->refused ? NULL : stored;
    nde_array *converted = nde_astype(r->s, stored, NDE_FLOAT32);
    nde_start(r->s, converted);
    nde_drop(r->s, stored);
    return converted;
}

static int64_t extent_of(const nde_array *x, int32_t axis)
{
    return x ? nde_shape(x)[axis] : ANY;
}

static affine read_linear(reader *r, const char *module, int64_t outputs, int64_t inputs)
{
    nde_array *weight = read_array(r, module, "weight", NDE_SHAPE(outputs, inputs));
    return (affine){weight, read_array(r, module, "bias", NDE_SHAPE(extent_of(weight, 0)))};
}

static affine read_norm(reader *r, const char *module, int64_t width)
{
    nde_array *weight = read_array(r, module, "weight", NDE_SHAPE(width));
    return (affine){weight, read_array(r, module, "bias", NDE_SHAPE(width))};
}

/* Three products with one input are cheaper as one. */
static affine read_query_key_value(reader *r, int64_t width)
{
    static const char *const modules[] = {"attention.self.query", "attention.self.key", "attention.self.value"};
    nde_array *weights[3], *biases[3];
    for (int i = 0; i < 3; i++) {
        affine part = read_linear(r, modules[i], width, width);
        weights[i] = part.weight;
        biases[i] = part.bias;
    }
    affine joined = {nde_concat(r->s, weights, 3, 0), nde_concat(r->s, biases, 3, 0)};
    for (int i = 0; i < 3 && joined.weight; i++)
        nde_drop(r->s, weights[i]);
    return joined;
}

static void read_layer(reader *r, bert_layer *layer, int64_t width)
{
    layer->query_key_value = read_query_key_value(r, width);
    layer->mix = read_linear(r, "attention.output.dense", width, width);
    layer->attention_norm = read_norm(r, "attention.output.LayerNorm", width);
    layer->widen = read_linear(r, "intermediate.dense", ANY, width);
    layer->narrow = read_linear(r, "output.dense", width, extent_of(layer->widen.weight, 0));
    layer->output_norm = read_norm(r, "output.LayerNorm", width);
}

static bool find_layer(reader *r, int64_t number)
{
    char name[NAME_BYTES];
    snprintf(r->prefix, sizeof r->prefix, "encoder.layer.%d.", (int)number);
    snprintf(name, sizeof name, "%sattention.self.query.weight", r->prefix);
    return nde_file_find(r->file, name) >= 0;
}

bool bert_load(nde_scope *s, bert *model, const char *path, int64_t n_heads)
{
    reader r = {s, nde_file_open(s, path, NULL), path, "embeddings.", false};
    model->words = read_array(&r, "word_embeddings", "weight", NDE_SHAPE(ANY, ANY));
    model->width = extent_of(model->words, 1);
    model->positions = read_array(&r, "position_embeddings", "weight", NDE_SHAPE(ANY, model->width));
    model->types = read_array(&r, "token_type_embeddings", "weight", NDE_SHAPE(ANY, model->width));
    model->norm = read_norm(&r, "LayerNorm", model->width);
    model->n_heads = n_heads;
    model->n_layers = 0;
    while (model->n_layers < BERT_MAX_LAYERS && find_layer(&r, model->n_layers))
        read_layer(&r, &model->layers[model->n_layers++], model->width);
    bool has_more = find_layer(&r, model->n_layers);
    nde_file_close(r.file);

    if (r.refused || !succeeded(s))
        return false;
    if (model->n_layers == 0 || has_more)
        return complain("%s: the model must have 1 to %d layers, named encoder.layer.N", path, BERT_MAX_LAYERS);
    if (model->width == 0 || model->width % n_heads != 0)
        return complain("%s: a width of %" PRId64 " does not divide among %" PRId64 " heads; see --heads", path,
                        model->width, n_heads);
    return true;
}
