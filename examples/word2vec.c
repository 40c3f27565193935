/* Word vectors from any text. The graph is in parts/skipgram.c. */
#include "parts/command.h"
#include "parts/corpus.h"
#include "parts/output.h"
#include "parts/skipgram.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 5, MOST_PAIRS = 1024, MOST_REPEATS = 64, REPORTS = 20, SHOWN_WORDS = 8, NEIGHBOURS = 6 };
static const double FIRST_RATE = 0.04, COMMON_SHARE = 1e-3;

static const char usage[] = "word2vec TEXT [--output FILE.safetensors] [--epochs N] [--width N] [--min-count N]\n"
                            "    [--near WORD]";
static const char help[] = "Learns a vector for each word that occurs at least --min-count times (default: 5) in a\n"
                           "UTF-8 text, and prints the nearest words to some of them, or to the one given by --near.\n"
                           "The defaults are 5 epochs and a width of 100.\n"
                           "\n"
                           "The output (default: word2vec.safetensors) has the array \"embedding\", and under the\n"
                           "metadata key \"vocabulary\" a line for each of its rows.\n";

typedef struct options {
    const char *text, *output, *near;
    int64_t epochs, width, least_count;
} options;

typedef struct sampler {
    nde_array *text;  /* word numbers, with the commonest words thinned out */
    nde_array *noise; /* by word, running totals of the chance to be drawn at random */
    int64_t pairs_a_step;
} sampler;

/* Words keep their order, and each stays with a chance that falls once it is more than COMMON_SHARE of the text. */
static nde_array *thin_out(nde_scope *s, const corpus *c, nde_array *counts)
{
    /* In a small vocabulary every word is common. */
    const double common = (double)c->n_tokens * fmax(COMMON_SHARE, 1 / (double)c->n_words);
    nde_array *chances = nde_sqrt(s, nde_divide(s, nde_float(s, common), counts));
    nde_array *tokens = NDE_FROM_HOST(s, c->tokens, c->n_tokens, NDE_SHAPE(c->n_tokens));
    nde_array *draws = nde_random_uniform(s, 0, 0, 1, NDE_FLOAT64, NDE_SHAPE(c->n_tokens));
    return nde_getitem(s, tokens, (nde_index[]){NDE_BY(nde_less(s, draws, nde_take(s, chances, tokens, 0)))}, 1);
}

static sampler make_sampler(nde_scope *s, const corpus *c)
{
    nde_array *counts = NDE_FROM_HOST(s, c->counts, c->n_words, NDE_SHAPE(c->n_words));
    nde_array *totals = nde_cumulative_sum(s, nde_pow(s, counts, nde_float(s, 0.75)), 0, false);
    sampler made = {thin_out(s, c, counts), nde_divide(s, totals, nde_max(s, totals, NDE_ALL_AXES, false)), 1};

    /* A step adds up its changes to a row, so too many at once would overshoot. */
    double top_share = 1;
    NDE_READ(s, nde_slice(s, made.noise, 0, 0, 1, 1), &top_share, 1);
    made.pairs_a_step = (int64_t)fmin(MOST_PAIRS, MOST_REPEATS / (top_share * SKIPGRAM_TARGETS));
    return made;
}

static nde_array *train_on_sample(nde_scope *s, const skipgram *model, const sampler *from, int64_t step, double rate)
{
    static const int64_t offsets[] = {-5, -4, -3, -3, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 3, 3, 4, 5};
    const int64_t n = from->pairs_a_step, length = nde_size(from->text), n_offsets = sizeof offsets / sizeof *offsets;
    const uint64_t seed = 3 * (uint64_t)step + 2;
    nde_array *places = nde_random_integers(s, seed, 0, length, NDE_INT64, NDE_SHAPE(n, 1));
    nde_array *choices = nde_random_integers(s, seed + 1, 0, n_offsets, NDE_INT64, NDE_SHAPE(n, 1));
    nde_array *near = nde_add(s, places, nde_take(s, NDE_FROM_HOST(s, offsets, n_offsets, &n_offsets, 1), choices, 0));
    nde_array *draws = nde_random_uniform(s, seed + 2, 0, 1, NDE_FLOAT64, NDE_SHAPE(n, SKIPGRAM_TARGETS - 1));
    nde_array *targets[] = {nde_take(s, from->text, nde_remainder(s, near, nde_int(s, length)), 0),
                            nde_searchsorted(s, from->noise, draws, false)};
    nde_array *words = nde_take(s, from->text, nde_squeeze(s, places, NDE_AXES(1)), 0);
    return skipgram_step(s, model, words, nde_concat(s, targets, 2, 1), (float)rate);
}

/* An epoch has WINDOW pairs for each word of the text. Only a report waits for the steps. */
static bool train(nde_scope *s, nde_scope *scratch, const skipgram *model, const sampler *from, int64_t epochs)
{
    const int64_t n_steps = epochs * WINDOW * nde_size(from->text) / from->pairs_a_step + 1;
    nde_array *total = nde_zeros(s, NDE_FLOAT64, NDE_SCALAR);
    for (int64_t done = 0, reported = 0; done < n_steps && succeeded(s);) {
        const double rate = FIRST_RATE * (double)(n_steps - done) / (double)n_steps;
        nde_assign(scratch, total, nde_add(scratch, total, train_on_sample(scratch, model, from, done++, rate)));
        if (done * REPORTS / n_steps > reported * REPORTS / n_steps) {
            double loss = 0;
            NDE_READ(scratch, total, &loss, 1);
            nde_assign(scratch, total, nde_int(scratch, 0));
            if (!succeeded(scratch) || !(isfinite(loss) || complain("training diverged")))
                return false;
            printf("%3" PRId64 "%%  step %" PRId64 " of %" PRId64 "  loss %.4f\n", 100 * done / n_steps, done, n_steps,
                   loss / (double)((done - reported) * from->pairs_a_step));
            reported = done;
        }
        nde_scope_reset(scratch);
    }
    return nde_scope_status(s) == NDE_OK;
}

static void print_nearest(nde_scope *s, const corpus *c, nde_array *embedding, int64_t word)
{
    const int64_t k = c->n_words > NEIGHBOURS ? NEIGHBOURS : c->n_words - 1;
    nde_array *unit = nde_divide(s, embedding, nde_sqrt(s, nde_sum(s, nde_square(s, embedding), NDE_AXES(1), true)));
    nde_array *cosines = nde_matmul(s, unit, nde_getitem(s, unit, (nde_index[]){NDE_AT(word)}, 1));
    nde_setitem(s, cosines, (nde_index[]){NDE_AT(word)}, 1, nde_float(s, -INFINITY));

    nde_array *found = NULL;
    int64_t nearest[NEIGHBOURS];
    nde_top_k(s, cosines, k, 0, true, &found);
    NDE_READ(s, found, nearest, k);
    if (nde_scope_reset(s) != NDE_OK)
        return;
    printf("near %s:", c->words[word]);
    for (int64_t i = 0; i < k; i++)
        printf(" %s", c->words[nearest[i]]);
    putchar('\n');
}

static bool save(nde_scope *s, const corpus *c, nde_array *embedding, const char *path)
{
    size_t size = 1;
    for (int64_t i = 0; i < c->n_words; i++)
        size += strlen(c->words[i]) + 1;
    char *lines = malloc(size), *end = lines;
    if (!lines)
        return complain("out of memory");
    for (int64_t i = 0; i < c->n_words; i++)
        end = stpcpy(stpcpy(end, c->words[i]), "\n");

    nde_save_options how = NDE_SAVE_OPTIONS_INIT;
    how.metadata_keys = (const char *[]){"vocabulary"};
    how.metadata_values = (const char *[]){lines};
    how.metadata_count = 1;
    nde_save(s, path, (const char *[]){"embedding"}, &embedding, 1, &how);
    free(lines);
    return succeeded(s) && printf("saved %s\n", path) > 0;
}

static bool learn(nde_scope *s, nde_scope *scratch, const options *o, const corpus *c)
{
    if (c->n_words < 2)
        return complain("%s: fewer than two words occur %" PRId64 " times or more; see --min-count", o->text,
                        o->least_count);
    const int64_t asked = o->near ? corpus_find(c, o->near) : -1;
    if (o->near && asked < 0)
        return complain("'%s' is not a word that occurs %" PRId64 " times or more", o->near, o->least_count);
    printf("%" PRId64 " words, %" PRId64 " of them different\n", c->n_tokens, c->n_words);

    const double spread = 0.5 / (double)o->width;
    nde_array *start = nde_random_uniform(s, 1, -spread, spread, NDE_FLOAT32, NDE_SHAPE(c->n_words, o->width));
    const skipgram model = skipgram_create(s, start, nde_zeros_like(s, start, NDE_FLOAT32));
    const sampler from = make_sampler(s, c);
    if (!succeeded(s) || !train(s, scratch, &model, &from, o->epochs))
        return false;

    nde_array *embedding = nde_value(s, nde_graph_find(s, model.graph, "embedding"));
    if (!succeeded(s))
        return false;
    if (o->near)
        print_nearest(scratch, c, embedding, asked);
    /* From the commonest tenth of a large vocabulary, whose vectors have had the most training. */
    const int64_t spacing = c->n_words / (10 * SHOWN_WORDS) + 1;
    for (int64_t i = 1; !o->near && i <= SHOWN_WORDS && i * spacing <= c->n_words; i++)
        print_nearest(scratch, c, embedding, i * spacing - 1);
    return save(scratch, c, embedding, o->output);
}

static bool learn_from_file(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    corpus c = {0};
    bool ok = can_save(o->output, NDE_FILE_SAFETENSORS) && corpus_read(&c, o->text, o->least_count) &&
              learn(s, scratch, o, &c);
    corpus_free(&c);
    return ok;
}

int main(int argc, char **argv)
{
    options o = {.output = "word2vec.safetensors", .epochs = 5, .width = 100, .least_count = 5};
    const argument arguments[] = {{"TEXT", .text = &o.text},
                                  {"--output", .text = &o.output},
                                  {"--epochs", .count = &o.epochs, .most = 100000},
                                  {"--width", .count = &o.width, .most = 10000},
                                  {"--min-count", .count = &o.least_count},
                                  {"--near", .text = &o.near},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, learn_from_file}, argc, argv);
}
