/* Finding a Llama's weights, checking their shapes, and packing them. Only one matrix at a time is held twice. */
#include "command.h"
#include "folder.h"
#include "llama.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 128, MOST_JOINED = 3 };

typedef struct reader {
    nde_scope *s;
    nde_file *file;
    const char *path;
    char prefix[32];
    int64_t bytes; /* of the matrices so far */
    bool refused;  /* and has complained */
} reader;

/* A module, and its number of outputs. */
typedef struct part {
    const char *module;
    int64_t rows;
} part;

static nde_array *read_array(reader *r, const char *module, const int64_t *shape, int32_t ndim)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s.weight", r->prefix, module);
    nde_array *stored = r->refused ? NULL : nde_file_load(r->s, r->file, name);
    if (!stored)
        return NULL;
    const nde_dtype dtype = nde_dtype_of(stored);
    if (dtype != NDE_FLOAT32 && dtype != NDE_FLOAT16 && dtype != NDE_BFLOAT16)
        r->refused = !complain("%s: %s is %s, not float32 or a 16-bit float", r->path, name, nde_dtype_name(dtype));
    else if (nde_ndim(stored) != ndim)
        r->refused = !complain("%s: %s must be %d-D, not %d-D", r->path, name, (int)ndim, (int)nde_ndim(stored));
    for (int32_t axis = 0; axis < ndim && !r->refused; axis++)
        if (nde_shape(stored)[axis] != shape[axis])
            r->refused = !complain("%s: axis %d of %s has extent %" PRId64 ", but config.json says %" PRId64, r->path,
                                   (int)axis, name, nde_shape(stored)[axis], shape[axis]);
    return r->refused ? NULL : stored;
}

static nde_array *read_norm(reader *r, const char *module, int64_t width)
{
    nde_array *stored = read_array(r, module, NDE_SHAPE(width));
    nde_array *wide = stored ? nde_astype(r->s, stored, NDE_FLOAT32) : NULL;
    if (wide)
        nde_start(r->s, wide);
    return wide;
}

/* Unused parts have no module. */
static nde_array *read_matrix(reader *r, int32_t bits, int64_t cols, const part parts[MOST_JOINED])
{
    nde_array *stored[MOST_JOINED];
    int32_t count = 0;
    for (; count < MOST_JOINED && parts[count].module; count++)
        stored[count] = read_array(r, parts[count].module, NDE_SHAPE(parts[count].rows, cols));
    if (r->refused)
        return NULL;
    nde_array *joined = count > 1 ? nde_concat(r->s, stored, count, 0) : stored[0];
    nde_array *packed = nde_pack(r->s, joined, bits);
    if (!packed)
        return NULL;
    /* Each 32 weights in a block share a scale of 16 bits. */
    r->bytes += bits ? nde_size(joined) * (2 * bits + 1) / 16
                     : nde_size(joined) * (nde_dtype_of(joined) == NDE_FLOAT32 ? 4 : 2);
    for (int32_t i = 0; count > 1 && i < count; i++)
        nde_drop(r->s, stored[i]);
    nde_drop(r->s, joined);
    nde_wait_all(r->s);
    return packed;
}

#define PARTS(...) ((const part[MOST_JOINED]){__VA_ARGS__})

static void read_layer(reader *r, const llama_config *c, int32_t bits, llama_layer *layer)
{
    const int64_t queries = c->n_heads * c->depth, keys = c->n_kv_heads * c->depth;
    layer->attention_norm = read_norm(r, "input_layernorm", c->width);
    layer->query_key_value =
        read_matrix(r, bits, c->width,
                    PARTS({"self_attn.q_proj", queries}, {"self_attn.k_proj", keys}, {"self_attn.v_proj", keys}));
    layer->mix = read_matrix(r, bits, queries, PARTS({"self_attn.o_proj", c->width}));
    layer->inner_norm = read_norm(r, "post_attention_layernorm", c->width);
    layer->gate_up =
        read_matrix(r, bits, c->width, PARTS({"mlp.gate_proj", c->inner_width}, {"mlp.up_proj", c->inner_width}));
    layer->down = read_matrix(r, bits, c->inner_width, PARTS({"mlp.down_proj", c->width}));
}

/* The largest come first, while there is room to hold them twice. Four bits here would cost the most accuracy. */
static void read_vocabulary(reader *r, llama *model, int32_t bits)
{
    const llama_config *c = &model->config;
    model->embedding = read_matrix(r, bits ? 8 : 0, c->width, PARTS({"model.embed_tokens", c->n_ids}));
    model->output =
        c->is_tied ? model->embedding : read_matrix(r, bits ? 8 : 0, c->width, PARTS({"lm_head", c->n_ids}));
    nde_empty_cache(r->s);
}

/* A bias or a further layer would otherwise be left out in silence. */
static bool check_nothing_more(const reader *r, const llama_config *c)
{
    static const char layers[] = "model.layers.";
    for (int64_t i = 0; i < nde_file_count(r->file); i++) {
        const char *name = nde_file_name(r->file, i), *member = strrchr(name, '.');
        if ((member && strcmp(member, ".bias") == 0) ||
            (strncmp(name, layers, strlen(layers)) == 0 && strtoll(name + strlen(layers), NULL, 10) >= c->n_layers))
            return complain("%s: %s is not part of the model that config.json describes", r->path, name);
    }
    return true;
}

bool llama_load(nde_scope *s, llama *model, const char *folder, int32_t bits, int64_t capacity)
{
    static const char whole[] = "model.safetensors", shards[] = "model.safetensors.index.json";
    const llama_config *c = &model->config;
    const file_path path =
        path_in_folder(folder, !folder_has(folder, whole) && folder_has(folder, shards) ? shards : whole);
    reader r = {s, nde_file_open(s, path.text, NULL), path.text, "", 0, false};
    r.refused = !check_nothing_more(&r, c);
    read_vocabulary(&r, model, bits);
    model->norm = read_norm(&r, "model.norm", c->width);
    model->frequencies = NDE_FROM_HOST(s, c->frequencies, c->depth / 2, NDE_SHAPE(c->depth / 2));
    for (int64_t i = 0; i < c->n_layers; i++) {
        snprintf(r.prefix, sizeof r.prefix, "model.layers.%d.", (int)i);
        read_layer(&r, c, bits, &model->layers[i]);
    }
    nde_file_close(r.file);
    nde_empty_cache(s);
    for (int64_t i = 0; i < c->n_layers && !r.refused; i++) {
        model->layers[i].keys = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1, c->n_kv_heads, capacity, c->depth));
        model->layers[i].values = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1, c->n_kv_heads, capacity, c->depth));
    }
    model->n_steps = 0;
    model->weight_bytes = r.bytes;
    model->cache_bytes = 2 * c->n_layers * nde_size(model->layers[0].keys) * (int64_t)sizeof(float);
    return !r.refused && succeeded(s);
}
