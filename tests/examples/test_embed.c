/* The embed example on a tiny random model, against the same model in plain loops of doubles. */
#include "running.h"
#include "support/notation.h"

#include <math.h>

enum { WORDS = 11, POSITIONS = 6, WIDTH = 8, HEADS = 2, HEAD = WIDTH / HEADS, WIDE = 12, LAYERS = 2, MOST = 40 };

static struct {
    char names[MOST][64];
    float values[MOST][WIDE * WIDTH];
    int64_t shapes[MOST][2]; /* a vector's second extent is 0 */
    int count;
} model;

static void add_array(const char *prefix, const char *module, const char *member, int rows, int cols)
{
    static unsigned short state[3] = {1, 2, 3};
    int i = model.count++;
    snprintf(model.names[i], sizeof model.names[i], "%s%s.%s", prefix, module, member);
    model.shapes[i][0] = rows;
    model.shapes[i][1] = cols;
    for (int j = 0; j < COUNT(model.values[i]); j++)
        model.values[i][j] = (float)(2 * erand48(state) - 1);
}

/* Embeddings: 3 tables and a norm. Then for each layer the modules below, each a weight and a bias. */
enum { NORM = 3, FIRST_LAYER = 5 };
enum { QUERY = 0, KEY = 2, VALUE = 4, MIX = 6, NORM_1 = 8, WIDEN = 10, NARROW = 12, NORM_2 = 14, LAYER_ARRAYS = 16 };

static void make_model(void)
{
    static const struct {
        const char *name;
        int rows, cols;
    } modules[] = {{"attention.self.query", WIDTH, WIDTH},
                   {"attention.self.key", WIDTH, WIDTH},
                   {"attention.self.value", WIDTH, WIDTH},
                   {"attention.output.dense", WIDTH, WIDTH},
                   {"attention.output.LayerNorm", WIDTH, 0},
                   {"intermediate.dense", WIDE, WIDTH},
                   {"output.dense", WIDTH, WIDE},
                   {"output.LayerNorm", WIDTH, 0}};
    model.count = 0;
    add_array("embeddings.", "word_embeddings", "weight", WORDS, WIDTH);
    add_array("embeddings.", "position_embeddings", "weight", POSITIONS, WIDTH);
    add_array("embeddings.", "token_type_embeddings", "weight", 2, WIDTH);
    add_array("embeddings.", "LayerNorm", "weight", WIDTH, 0);
    add_array("embeddings.", "LayerNorm", "bias", WIDTH, 0);
    for (int layer = 0; layer < LAYERS; layer++) {
        const char *prefix = layer ? "encoder.layer.1." : "encoder.layer.0.";
        for (int i = 0; i < COUNT(modules); i++) {
            add_array(prefix, modules[i].name, "weight", modules[i].rows, modules[i].cols);
            add_array(prefix, modules[i].name, "bias", modules[i].rows, 0);
        }
    }
}

static void linear(int module, const double *x, double *y)
{
    for (int row = 0; row < model.shapes[module][0]; row++) {
        y[row] = model.values[module + 1][row];
        for (int col = 0; col < model.shapes[module][1]; col++)
            y[row] += model.values[module][row * model.shapes[module][1] + col] * x[col];
    }
}

static void add_and_normalise(int module, double *x, const double *more)
{
    double mean = 0, variance = 0;
    for (int i = 0; i < WIDTH; i++)
        mean += (x[i] += more[i]) / WIDTH;
    for (int i = 0; i < WIDTH; i++)
        variance += (x[i] - mean) * (x[i] - mean) / WIDTH;
    for (int i = 0; i < WIDTH; i++)
        x[i] = (x[i] - mean) / sqrt(variance + 1e-12) * model.values[module][i] + model.values[module + 1][i];
}

static void reference_layer(int first, double x[][WIDTH], int length)
{
    double keys[POSITIONS][WIDTH], offers[POSITIONS][WIDTH], query[WIDTH], more[WIDTH], wide[WIDE];
    for (int t = 0; t < length; t++) {
        linear(first + KEY, x[t], keys[t]);
        linear(first + VALUE, x[t], offers[t]);
    }
    for (int t = 0; t < length; t++) {
        double attended[WIDTH] = {0};
        linear(first + QUERY, x[t], query);
        for (int i = 0; i < WIDTH; i++) {
            double total = 0;
            for (int other = 0; other < length; other++) {
                double score = 0;
                for (int j = i / HEAD * HEAD; j < (i / HEAD + 1) * HEAD; j++)
                    score += query[j] * keys[other][j] / sqrt(HEAD);
                total += exp(score);
                attended[i] += exp(score) * offers[other][i];
            }
            attended[i] /= total;
        }
        linear(first + MIX, attended, more);
        add_and_normalise(first + NORM_1, x[t], more);
        linear(first + WIDEN, x[t], wide);
        for (int i = 0; i < WIDE; i++)
            wide[i] *= erfc(-wide[i] / sqrt(2)) / 2;
        linear(first + NARROW, wide, more);
        add_and_normalise(first + NORM_2, x[t], more);
    }
}

/* The reference never sees the padding. */
static void expect_embedding(const float *got, const int32_t *ids, const int32_t *types, int length)
{
    double x[POSITIONS][WIDTH], mean[WIDTH] = {0}, squares = 0;
    for (int t = 0; t < length; t++) {
        for (int i = 0; i < WIDTH; i++)
            x[t][i] = (double)model.values[0][ids[t] * WIDTH + i] + model.values[1][t * WIDTH + i] +
                      model.values[2][types[t] * WIDTH + i];
        add_and_normalise(NORM, x[t], mean);
    }
    for (int layer = 0; layer < LAYERS; layer++)
        reference_layer(FIRST_LAYER + layer * LAYER_ARRAYS, x, length);
    for (int i = 0; i < WIDTH; i++) {
        for (int t = 0; t < length; t++)
            mean[i] += x[t][i] / length;
        squares += mean[i] * mean[i];
    }
    for (int i = 0; i < WIDTH; i++)
        ck_assert_double_eq_tol(got[i], length ? mean[i] / sqrt(squares) : 0, 1e-5);
}

static void save_model(nde_scope *s, const char *file)
{
    const char *names[MOST];
    nde_array *arrays[MOST];
    for (int i = 0; i < model.count; i++) {
        const int64_t *shape = model.shapes[i];
        names[i] = model.names[i];
        arrays[i] = NDE_FROM_HOST(s, model.values[i], shape[0] * (shape[1] ? shape[1] : 1), shape, shape[1] ? 2 : 1);
    }
    nde_save(s, file, names, arrays, model.count, NULL);
}

/* `tokens` are the first `count` of the ids, the mask and the types. */
static outcome run_embed(nde_scope *s, nde_array *const *tokens, int count, const char *heads, float *got)
{
    path folder = temp_folder(), weights = path_in(&folder, "model.safetensors");
    path input = path_in(&folder, "tokens.npz"), output = path_in(&folder, "out.npy");
    save_model(s, weights.text);
    nde_save(s, input.text, (const char *[]){"input_ids", "attention_mask", "token_type_ids"}, tokens, count, NULL);
    outcome result = run_example("embed", ARGUMENTS(weights.text, input.text, output.text, "--heads", heads), "");
    if (got) {
        expect_success(&result);
        nde_array *saved = nde_load_npy(s, output.text);
        NDE_READ(s, saved, got, (nde_ndim(tokens[0]) == 2 ? nde_shape(tokens[0])[0] : 1) * WIDTH);
    }
    remove_folder(&folder);
    return result;
}

/* More sentences than the example takes at once. */
START_TEST(padded_sentences_match_the_reference)
{
    enum { SENTENCES = 180, SIZE = SENTENCES * POSITIONS };
    int32_t ids[SIZE], mask[SIZE], types[SIZE];
    float got[SENTENCES * WIDTH];
    for (int i = 0; i < SIZE; i++) {
        ids[i] = i * i / 3 % WORDS;
        mask[i] = i % POSITIONS < i / POSITIONS % (POSITIONS + 1);
        types[i] = i % 5 == 0;
    }
    make_model();
    nde_scope *s = nde_scope_open(NULL);
    nde_array *tokens[] = {NDE_FROM_HOST(s, ids, SIZE, NDE_SHAPE(SENTENCES, POSITIONS)),
                           NDE_FROM_HOST(s, mask, SIZE, NDE_SHAPE(SENTENCES, POSITIONS)),
                           NDE_FROM_HOST(s, types, SIZE, NDE_SHAPE(SENTENCES, POSITIONS))};
    run_embed(s, tokens, 3, "2", got);
    close_scope(s);
    for (int i = 0; i < SENTENCES; i++)
        expect_embedding(got + i * WIDTH, ids + i * POSITIONS, types + i * POSITIONS, i % (POSITIONS + 1));
}
END_TEST

START_TEST(one_sentence_needs_only_its_ids)
{
    const int32_t ids[] = {3, 10, 0}, types[3] = {0};
    float got[WIDTH];
    make_model();
    nde_scope *s = nde_scope_open(NULL);
    run_embed(s, (nde_array *[]){NDE_FROM_HOST(s, ids, 3, NDE_SHAPE(3))}, 1, "2", got);
    close_scope(s);
    expect_embedding(got, ids, types, 3);
}
END_TEST

static const struct refusal {
    const char *ids, *mask, *heads;
    int dropped_arrays, shortened_array;
    const char *text;
} refusals[] = {
    {"i64[[1 11]]", NULL, "2", 0, 0, "input_ids holds 11, which is outside 0 to 10"},
    {"i64[[1 -1]]", NULL, "2", 0, 0, "input_ids holds -1"},
    {"f32[[1.5]]", NULL, "2", 0, 0, "whole numbers"},
    {"i64[[[1]]]", NULL, "2", 0, 0, "not 3-D"},
    {"i64[[1 1 1 1 1 1 1]]", NULL, "2", 0, 0, "7 tokens, but the model takes at most 6"},
    {"i64[[1 2]]", "i64[[1]]", "2", 0, 0, "attention_mask is 1 x 1, but input_ids is 1 x 2"},
    {"i64[[1 2]]", "i64[[1 2]]", "2", 0, 0, "attention_mask holds 2"},
    {"i64[[1]]", NULL, "3", 0, 0, "a width of 8 does not divide among 3 heads"},
    {"i64[[1]]", NULL, "2", 1, 0, "encoder.layer.1.output.LayerNorm.bias"},
    {"i64[[1]]", NULL, "2", 2 * LAYER_ARRAYS, 0, "1 to 64 layers"},
    {"i64[[1]]", NULL, "2", 0, FIRST_LAYER + KEY, "encoder.layer.0.attention.self.key.weight has extent 7, not 8"},
};

START_TEST(refuses)
{
    const struct refusal *c = &refusals[_i];
    make_model();
    model.count -= c->dropped_arrays;
    model.shapes[c->shortened_array][0] -= c->shortened_array != 0;
    nde_scope *s = nde_scope_open(NULL);
    nde_array *tokens[] = {written(s, c->ids), c->mask ? written(s, c->mask) : NULL};
    outcome result = run_embed(s, tokens, c->mask ? 2 : 1, c->heads, NULL);
    close_scope(s);
    expect_failure(&result, 1, c->text);
}
END_TEST

START_TEST(refuses_bad_paths)
{
    outcome result = run_example("embed", ARGUMENTS("missing.safetensors", "tokens.npz", "out.npy"), "");
    expect_failure(&result, 1, "missing.safetensors: cannot open it");
    result = run_example("embed", ARGUMENTS("model.safetensors", "tokens.npz", "missing/out.npy"), "");
    expect_failure(&result, 1, "missing/out.npy: cannot write there");
    result = run_example("embed", ARGUMENTS("model.safetensors", "out.npy", "tokens.npz"), "");
    expect_failure(&result, 1, "must end in .npy");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, padded_sentences_match_the_reference);
    tcase_add_test(tc, one_sentence_needs_only_its_ids);
    tcase_add_loop_test(tc, refuses, 0, COUNT(refusals));
    tcase_add_test(tc, refuses_bad_paths);
}
