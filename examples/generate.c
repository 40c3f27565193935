/* A language model that streams its answer to a prompt. The array operators are in parts/llama.c and sampling.c. */
#include "parts/chat.h"
#include "parts/command.h"
#include "parts/folder.h"
#include "parts/llama.h"
#include "parts/sampling.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistr.h>

static const char usage[] = "generate FOLDER PROMPT [OPTION]...";
static const char help[] =
    "Streams the answer of a Llama model, such as HuggingFaceTB/SmolLM2-135M-Instruct. FOLDER holds\n"
    "its config.json, tokenizer.json and model.safetensors, and tokenizer_config.json for the\n"
    "model's usual system message. Put -- before a prompt that begins with --.\n"
    "\n"
    "  --bits 16|8|4     for each weight (default: 16, which keeps them as they are stored)\n"
    "  --max-tokens N    the longest answer (default: 512)\n"
    "  --system TEXT     another system message\n"
    "  --raw             continue the prompt as it is, without the chat format\n"
    "\n"
    "It takes the likeliest token each time, unless one of these asks for sampling:\n"
    "  --temperature T   divides the logits (default: 1); 0 is the likeliest token again\n"
    "  --top-k K         only the K likeliest tokens\n"
    "  --top-p P         only the fewest that have the share P of the probability\n"
    "  --seed N          the same seed gives the same answer (default: 0)\n"
    "\n"
    "  --ids             print the prompt's tokens and the answer's as two lines of numbers\n"
    "  --ignore-end      go on past a token that ends the answer\n"
    "  --stats           print the speed and the memory to standard error\n"
    "  --perplexity      PROMPT names a text file: print how well the model predicts it\n";

enum { UNSET = -1, WINDOW = 512 };

typedef struct options {
    const char *folder, *prompt, *system;
    int64_t bits, max_tokens;
    sampling sampling;
    bool raw, ids, ignore_end, stats, perplexity;
} options;

typedef struct session {
    const options *o;
    nde_scope *s, *scratch;
    llama model;
    tokenizer tokenizer;
    token_list prompt;
    int32_t end_of_turn;
    uint8_t pending[4]; /* the start of a character, whose other bytes are in tokens to come */
    size_t n_pending;
} session;

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool load_weights(session *g, int64_t capacity)
{
#ifdef __GLIBC__
    malloc_trim(0); /* the tokenizer's JSON was ten times its size, in small blocks that malloc would keep */
#endif
    return llama_load(g->s, &g->model, g->o->folder, g->o->bits == 16 ? 0 : (int32_t)g->o->bits, capacity);
}

static bool tokenize_plain(session *g, const char *text, size_t length)
{
    return (g->tokenizer.first_token == NO_TOKEN || append_token(&g->prompt, g->tokenizer.first_token)) &&
           tokenize(&g->tokenizer, text, length, &g->prompt);
}

/* ---- Answering ---- */

static void print_broken_character(session *g)
{
    if (g->n_pending > 0)
        fputs("\xef\xbf\xbd", stdout); /* U+FFFD */
    g->n_pending = 0;
}

static void print_byte(session *g, uint8_t byte)
{
    enum { INVALID = -1 };
    ucs4_t character = 0;
    g->pending[g->n_pending] = byte;
    if (u8_mbtoucr(&character, g->pending, g->n_pending + 1) == INVALID)
        print_broken_character(g);
    g->pending[g->n_pending++] = byte;
    const int length = u8_mbtoucr(&character, g->pending, g->n_pending);
    if (length == INVALID)
        print_broken_character(g);
    if (length > 0) {
        fwrite(g->pending, 1, g->n_pending, stdout);
        g->n_pending = 0;
    }
}

static void print_token(session *g, int32_t id, bool is_first)
{
    const spelling *token = &g->tokenizer.spellings[id];
    if (g->o->ids)
        printf(is_first ? "%d" : " %d", (int)id);
    for (int32_t i = 0; !g->o->ids && i < token->length; i++)
        print_byte(g, (uint8_t)token->bytes[i]);
}

static bool is_end(const session *g, int32_t id)
{
    bool ends = id == g->end_of_turn;
    for (int64_t i = 0; i < g->model.config.n_ends; i++)
        ends |= id == g->model.config.ends[i];
    return ends && !g->o->ignore_end;
}

static sampling sampling_of(const options *o)
{
    sampling how = o->sampling;
    if (how.temperature == UNSET)
        how.temperature = how.top_k || how.top_p != UNSET || how.seed != UNSET ? 1 : 0;
    how.top_p = how.top_p == UNSET ? 1 : how.top_p;
    how.seed = how.seed == UNSET ? 0 : how.seed;
    return how;
}

static bool stream_answer(session *g, int64_t most)
{
    const sampling how = sampling_of(g->o);
    const double start = now();
    double first_known = start;
    int64_t count = 0;
    for (int32_t id = NO_TOKEN; count < most && (count == 0 || !is_end(g, id)); count++) {
        nde_array *logits = count == 0 ? llama_continue(g->scratch, &g->model, g->prompt.ids, g->prompt.count, 1)
                                       : llama_continue(g->scratch, &g->model, &id, 1, 1);
        if (!succeeded(g->scratch) || !choose_token(g->scratch, logits, &how, count, &id))
            return false;
        first_known = count == 0 ? now() : first_known;
        if (g->o->ids || !is_end(g, id))
            print_token(g, id, count == 0);
        if (fflush(stdout) != 0)
            return complain("cannot write the result");
    }
    print_broken_character(g);
    putchar('\n');
    if (g->o->stats)
        fprintf(stderr, "prompt: %" PRId64 " tokens in %.2f ms\ndecoding: %" PRId64 " tokens in %.2f ms\n",
                g->prompt.count, (first_known - start) * 1e3, count - 1, (now() - first_known) * 1e3);
    return true;
}

static bool answer(session *g)
{
    const options *o = g->o;
    if (o->raw ? !tokenize_plain(g, o->prompt, strlen(o->prompt))
               : !tokenize_chat(&g->tokenizer, o->folder, o->system, o->prompt, &g->prompt, &g->end_of_turn))
        return false;
    const int64_t count = g->prompt.count, room = g->model.config.max_steps - count;
    if (count == 0)
        return complain("the prompt has no tokens");
    if (room < 1)
        return complain("the prompt has %" PRId64 " tokens, but the model takes at most %" PRId64 " with its answer",
                        count, g->model.config.max_steps);
    const int64_t most = lesser(o->max_tokens, room);
    if (!load_weights(g, count + most - 1))
        return false;
    for (int64_t i = 0; o->ids && i < count; i++)
        printf("%d%c", (int)g->prompt.ids[i], i + 1 < count ? ' ' : '\n');
    if (!stream_answer(g, most))
        return false;
    if (o->stats)
        fprintf(stderr, "weights: %" PRId64 " bytes\ncache: %" PRId64 " bytes\n", g->model.weight_bytes,
                g->model.cache_bytes);
    return true;
}

/* ---- Perplexity ---- */

/* The text is cut into whole windows. Only the second half of each is scored, so that every token has some context. */
static bool measure_perplexity(session *g)
{
    size_t length = 0;
    char *text = read_whole_file(g->o->prompt, &length);
    const bool ok = text && tokenize_plain(g, text, length);
    free(text);
    const int64_t window = lesser(lesser(WINDOW, g->model.config.max_steps), g->prompt.count),
                  scored = window - window / 2 - 1;
    if (!ok || (scored < 1 && !complain("%s has too few tokens", g->o->prompt)) || !load_weights(g, window))
        return false;
    double total = 0;
    int64_t count = 0;
    for (int64_t first = 0; first + window <= g->prompt.count; first += window, count += scored) {
        nde_scope *s = g->scratch;
        int32_t *ids = g->prompt.ids + first;
        ids[0] = g->tokenizer.first_token == NO_TOKEN ? ids[0] : g->tokenizer.first_token;
        g->model.n_steps = 0;
        nde_array *logits = llama_continue(s, &g->model, ids, window - 1, scored);
        nde_array *labels = NDE_FROM_HOST(s, ids + window - scored, scored, NDE_SHAPE(scored));
        float loss = 0;
        NDE_READ(s, nde_cross_entropy(s, logits, labels, NO_TOKEN, 0, NDE_LOSS_SUM), &loss, 1);
        if (!succeeded(s))
            return false;
        total += loss;
    }
    if (!isfinite(total))
        return complain("the model's output is not finite");
    printf("perplexity %.4f on %" PRId64 " tokens\n", exp(total / (double)count), count);
    return true;
}

static bool generate(nde_scope *s, nde_scope *scratch, const void *settings)
{
    session g = {settings, s, scratch, .end_of_turn = NO_TOKEN};
    if (g.o->system && (g.o->raw || g.o->perplexity))
        return complain("--system needs the chat format");
    const bool ok = llama_read_config(&g.model.config, g.o->folder) &&
                    tokenizer_load(&g.tokenizer, g.o->folder, g.model.config.n_ids) &&
                    (g.o->perplexity ? measure_perplexity(&g) : answer(&g));
    tokenizer_free(&g.tokenizer);
    free(g.prompt.ids);
    return ok;
}

int main(int argc, char **argv)
{
    options o = {.bits = 16, .max_tokens = 512, .sampling = {.temperature = UNSET, .top_p = UNSET, .seed = UNSET}};
    const argument arguments[] = {{"FOLDER", .text = &o.folder},
                                  {"PROMPT", .text = &o.prompt},
                                  {"--bits", .count = &o.bits, .choices = (const char *[]){"16", "8", "4", NULL}},
                                  {"--max-tokens", .count = &o.max_tokens},
                                  {"--system", .text = &o.system},
                                  {"--raw", .flag = &o.raw},
                                  {"--temperature", .real = &o.sampling.temperature, .may_be_zero = true},
                                  {"--top-k", .count = &o.sampling.top_k},
                                  {"--top-p", .real = &o.sampling.top_p, .most = 1},
                                  {"--seed", .count = &o.sampling.seed, .most = INT64_MAX - 1, .may_be_zero = true},
                                  {"--ids", .flag = &o.ids},
                                  {"--ignore-end", .flag = &o.ignore_end},
                                  {"--stats", .flag = &o.stats},
                                  {"--perplexity", .flag = &o.perplexity},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, generate}, argc, argv);
}
