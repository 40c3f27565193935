/* A language model of the Llama architecture. */
#ifndef EXAMPLES_LLAMA_H
#define EXAMPLES_LLAMA_H

#include <ndengine/ndengine.h>

enum { LLAMA_MAX_LAYERS = 256, LLAMA_MAX_DEPTH = 1024, LLAMA_MAX_ENDS = 16 };

typedef struct llama_config {
    int64_t n_ids, width, inner_width, n_layers, n_heads, n_kv_heads, depth, max_steps;
    double epsilon;
    bool is_tied;                           /* the embedding is the output matrix too */
    float frequencies[LLAMA_MAX_DEPTH / 2]; /* of the rotary embedding, in radians a step */
    int64_t ends[LLAMA_MAX_ENDS], n_ends;   /* the tokens that end a text */
} llama_config;

/* The matrices are packed. Those that share their input are joined, since one product is cheaper than several. */
typedef struct llama_layer {
    nde_array *attention_norm, *query_key_value, *mix, *inner_norm, *gate_up, *down;
    nde_array *keys, *values; /* the cache, of (1, heads, steps, depth) */
} llama_layer;

typedef struct llama {
    llama_config config;
    nde_array *embedding, *frequencies, *norm, *output;
    llama_layer layers[LLAMA_MAX_LAYERS];
    int64_t n_steps; /* in the cache; set it to 0 to begin a new text */
    int64_t weight_bytes, cache_bytes;
} llama;

/* These two complain if they fail. The second follows the first, and makes a cache for `capacity` steps. `bits` is 8 or
 * 4, or 0 for the weights as they are stored. */
bool llama_read_config(llama_config *config, const char *folder);
bool llama_load(nde_scope *s, llama *model, const char *folder, int32_t bits, int64_t capacity);

/* Continues the text with some tokens, and gives the logits that follow each of the last `n_wanted`, as (n_wanted,
 * ids). It resets `scratch`, which then holds the result or an error. */
nde_array *llama_continue(nde_scope *scratch, llama *model, const int32_t *ids, int64_t count, int64_t n_wanted);

#endif
