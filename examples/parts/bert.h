/* A BERT encoder that gives one vector a sentence, as sentence-transformers/all-MiniLM-L6-v2 does. */
#ifndef EXAMPLES_BERT_H
#define EXAMPLES_BERT_H

#include <ndengine/ndengine.h>

enum { BERT_MAX_LAYERS = 64 };

typedef struct affine {
    nde_array *weight, *bias;
} affine;

typedef struct bert_layer {
    affine query_key_value, mix, attention_norm, widen, narrow, output_norm;
} bert_layer;

typedef struct bert {
    nde_array *words, *positions, *types; /* each (count, width) */
    affine norm;
    bert_layer layers[BERT_MAX_LAYERS];
    int64_t n_layers, n_heads, width;
} bert;

/* Each is (sentences, tokens), and holds integers. The mask is 0 at padding, and 1 elsewhere. */
typedef struct bert_tokens {
    nde_array *ids, *types, *mask;
} bert_tokens;

/* Reads weights under Hugging Face's names into `s`, as float32. Complains and returns false if it cannot. */
bool bert_load(nde_scope *s, bert *model, const char *path, int64_t n_heads);

/* Writes unit vectors into `embeddings`, which is (sentences, width). Resets `s`, so that may own no argument. */
void bert_embed(nde_scope *s, const bert *model, const bert_tokens *tokens, nde_array *embeddings);

#endif
