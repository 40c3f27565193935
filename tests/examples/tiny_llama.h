/* A tiny random Llama: its folder, and its logits in plain loops of doubles. */
#ifndef TESTS_EXAMPLES_TINY_LLAMA_H
#define TESTS_EXAMPLES_TINY_LLAMA_H

#include "running.h"

#include <jansson.h>
#include <math.h>

enum { IDS = 270, WIDTH = 36, HEADS = 4, KV_HEADS = 2, DEPTH = 8, INNER = 40, LAYERS = 2, STEPS = 320 };
enum { NORM_1, QUERY, KEY, VALUE, MIX, NORM_2, GATE, UP, DOWN, LAYER_ARRAYS };
enum { EMBEDDING = LAYERS * LAYER_ARRAYS, NORM, OUTPUT, ARRAYS };

/* A byte's token is its value. These follow, and the ids after them have no token. */
enum { HE = 256, LL, HELL, SPACE_W, ONE_TWO, AA, EL, WHOLE, START, END, ADDED, N_TOKENS };
static const char *const token_texts[] = {"he", "ll", "hell", " w", "12", "aa", "el", "xyz", "", "", "<x>"};

static const struct tiny_array {
    const char *name;
    int rows, cols; /* a vector has no rows */
} tiny_arrays[] = {{"input_layernorm", 0, WIDTH},
                   {"self_attn.q_proj", HEADS *DEPTH, WIDTH},
                   {"self_attn.k_proj", KV_HEADS *DEPTH, WIDTH},
                   {"self_attn.v_proj", KV_HEADS *DEPTH, WIDTH},
                   {"self_attn.o_proj", WIDTH, HEADS *DEPTH},
                   {"post_attention_layernorm", 0, WIDTH},
                   {"mlp.gate_proj", INNER, WIDTH},
                   {"mlp.up_proj", INNER, WIDTH},
                   {"mlp.down_proj", WIDTH, INNER},
                   {"model.embed_tokens", IDS, WIDTH},
                   {"model.norm", 0, WIDTH},
                   {"lm_head", IDS, WIDTH}};

static struct {
    float values[ARRAYS][IDS * WIDTH];
    bool is_untied;
    double slowing[DEPTH / 2];
    double keys[LAYERS][STEPS][KV_HEADS * DEPTH], cached[LAYERS][STEPS][KV_HEADS * DEPTH];
} tiny;

static const struct tiny_array *array_kind(int i)
{
    return &tiny_arrays[i < EMBEDDING ? i % LAYER_ARRAYS : i - EMBEDDING + LAYER_ARRAYS];
}

/* Every value is exact in both 16-bit floats. */
static void make_weights(void)
{
    unsigned short state[3] = {1, 2, 3};
    for (int i = 0; i < ARRAYS; i++)
        for (int j = 0; j < IDS * WIDTH; j++)
            tiny.values[i][j] = (float)(nrand48(state) % 255 + (array_kind(i)->rows ? -127 : 1)) / 256;
    tiny.is_untied = false;
    for (int i = 0; i < DEPTH / 2; i++)
        tiny.slowing[i] = 1;
}

/* ---- The folder ---- */

static void write_weights(const path *folder, nde_dtype dtype)
{
    char texts[ARRAYS][64];
    const char *names[ARRAYS];
    nde_array *arrays[ARRAYS];
    nde_scope *s = nde_scope_open(NULL);
    for (int i = 0; i < ARRAYS; i++) {
        const struct tiny_array *a = array_kind(i);
        if (i < EMBEDDING)
            snprintf(texts[i], sizeof texts[i], "model.layers.%d.%s.weight", i / LAYER_ARRAYS, a->name);
        else
            snprintf(texts[i], sizeof texts[i], "%s.weight", a->name);
        names[i] = texts[i];
        arrays[i] = a->rows ? NDE_FROM_HOST(s, tiny.values[i], (int64_t)a->rows * a->cols, NDE_SHAPE(a->rows, a->cols))
                            : NDE_FROM_HOST(s, tiny.values[i], a->cols, NDE_SHAPE(a->cols));
        arrays[i] = nde_astype(s, arrays[i], dtype);
    }
    const path file = path_in(folder, "model.safetensors");
    nde_save(s, file.text, names, arrays, tiny.is_untied ? ARRAYS : OUTPUT, NULL);
    close_scope(s);
}

/* With ' in place of ". */
static json_t *quoted_json(const char *text)
{
    char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    ck_assert_msg(value != NULL, "%s", copy);
    free(copy);
    return value;
}

/* Takes the object. `changes` may be NULL. */
static void write_json(const path *folder, const char *name, json_t *object, const char *changes)
{
    json_t *changed = quoted_json(changes ? changes : "{}");
    const path file = path_in(folder, name);
    ck_assert_int_eq(json_object_update_recursive(object, changed), 0);
    ck_assert_int_eq(json_dump_file(object, file.text, 0), 0);
    json_decref(changed);
    json_decref(object);
}

static void write_config(const path *folder, const char *changes)
{
    write_json(folder, "config.json",
               quoted_json("{'model_type': 'llama', 'vocab_size': 270, 'hidden_size': 36, 'intermediate_size': 40,"
                           "'num_hidden_layers': 2, 'num_attention_heads': 4, 'num_key_value_heads': 2, 'head_dim': 8,"
                           "'max_position_embeddings': 320, 'rms_norm_eps': 0.01, 'rope_theta': 100,"
                           "'rope_scaling': null, 'attention_bias': false, 'tie_word_embeddings': true}"),
               changes);
}

static void write_tokenizer(const path *folder, const char *changes)
{
    json_t *root = quoted_json(
        "{'added_tokens': [{'id': 264, 'content': '<|im_start|>', 'special': true},"
        "{'id': 265, 'content': '<|im_end|>', 'special': true}, {'id': 266, 'content': '<x>', 'special': false}],"
        "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'Digits', 'individual_digits': true},"
        "{'type': 'ByteLevel', 'add_prefix_space': false}]}, 'decoder': {'type': 'ByteLevel'},"
        "'model': {'type': 'BPE', 'merges': ['h e', 'e l', ['l', 'l'], 'he ll', '\\u0120 w', '1 2', 'a a'], 'vocab':"
        "{'he': 256, 'll': 257, 'hell': 258, '\\u0120w': 259, '12': 260, 'aa': 261, 'el': 262, 'xyz': 263}}}");
    for (int byte = 0, spare = 256; byte < 256; byte++) {
        const int c = byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173 ? spare++ : byte;
        const char wide[] = {(char)(0xC0 | c >> 6), (char)(0x80 | (c & 63)), 0}, narrow[] = {(char)c, 0};
        json_object_set_new(json_object_get(json_object_get(root, "model"), "vocab"), c < 128 ? narrow : wide,
                            json_integer(byte));
    }
    write_json(folder, "tokenizer.json", root, changes);
}

/* ---- The reference ---- */

static void times(int matrix, const double *x, double *y)
{
    const struct tiny_array *a = array_kind(matrix);
    for (int row = 0; row < a->rows; row++) {
        y[row] = 0;
        for (int col = 0; col < a->cols; col++)
            y[row] += tiny.values[matrix][row * a->cols + col] * x[col];
    }
}

static void normalise(int weights, const double *x, double *y)
{
    double squares = 0;
    for (int i = 0; i < WIDTH; i++)
        squares += x[i] * x[i];
    for (int i = 0; i < WIDTH; i++)
        y[i] = x[i] / sqrt(squares / WIDTH + 0.01) * tiny.values[weights][i];
}

static void rotate(double *x, int heads, int step)
{
    for (int head = 0; head < heads; head++, x += DEPTH) {
        for (int i = 0; i < DEPTH / 2; i++) {
            const double angle = step * pow(100, -2.0 * i / DEPTH) / tiny.slowing[i], a = x[i], b = x[i + DEPTH / 2];
            x[i] = a * cos(angle) - b * sin(angle);
            x[i + DEPTH / 2] = b * cos(angle) + a * sin(angle);
        }
    }
}

static void attend(int layer, int step, const double *query, double *seen)
{
    for (int head = 0; head < HEADS; head++, query += DEPTH, seen += DEPTH) {
        const int at = head / (HEADS / KV_HEADS) * DEPTH;
        double total = 0, sums[DEPTH] = {0};
        for (int earlier = 0; earlier <= step; earlier++) {
            double score = 0;
            for (int i = 0; i < DEPTH; i++)
                score += query[i] * tiny.keys[layer][earlier][at + i] / sqrt(DEPTH);
            total += exp(score);
            for (int i = 0; i < DEPTH; i++)
                sums[i] += exp(score) * tiny.cached[layer][earlier][at + i];
        }
        for (int i = 0; i < DEPTH; i++)
            seen[i] = sums[i] / total;
    }
}

/* The steps must come in order, from 0. */
static void reference_logits(int step, int id, double logits[IDS])
{
    double x[WIDTH], normal[WIDTH], more[WIDTH], a[INNER] = {0}, b[INNER] = {0};
    for (int i = 0; i < WIDTH; i++)
        x[i] = tiny.values[EMBEDDING][id * WIDTH + i];
    for (int layer = 0, first = 0; layer < LAYERS; layer++, first += LAYER_ARRAYS) {
        normalise(first + NORM_1, x, normal);
        times(first + QUERY, normal, a);
        times(first + KEY, normal, tiny.keys[layer][step]);
        times(first + VALUE, normal, tiny.cached[layer][step]);
        rotate(a, HEADS, step);
        rotate(tiny.keys[layer][step], KV_HEADS, step);
        attend(layer, step, a, b);
        times(first + MIX, b, more);
        for (int i = 0; i < WIDTH; i++)
            x[i] += more[i];
        normalise(first + NORM_2, x, normal);
        times(first + GATE, normal, a);
        times(first + UP, normal, b);
        for (int i = 0; i < INNER; i++)
            b[i] *= a[i] / (1 + exp(-a[i]));
        times(first + DOWN, b, more);
        for (int i = 0; i < WIDTH; i++)
            x[i] += more[i];
    }
    normalise(NORM, x, normal);
    times(tiny.is_untied ? OUTPUT : EMBEDDING, normal, logits);
}

#endif
