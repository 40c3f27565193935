/* Sentence embeddings from a pretrained transformer. The array operators are in parts/bert.c. */
#include "parts/bert.h"
#include "parts/command.h"
#include "parts/output.h"

#include <inttypes.h>
#include <stdio.h>

static const char usage[] = "embed MODEL.safetensors TOKENS.npz OUTPUT.npy [--heads N]";
static const char help[] = "Runs a BERT encoder, such as sentence-transformers/all-MiniLM-L6-v2, and saves a unit\n"
                           "vector for each sentence: the direction of its tokens' mean.\n"
                           "\n"
                           "TOKENS.npz holds what the model's tokenizer gives: input_ids, with a row for each\n"
                           "sentence, and optionally attention_mask and token_type_ids. The weights do not tell the\n"
                           "number of attention heads: --heads is num_attention_heads in config.json (default: 12).\n";

typedef struct options {
    const char *model, *tokens, *output;
    int64_t heads;
} options;

/* Whole numbers from 0 up to but without `end`, with a row for each sentence. */
static bool read_numbers(nde_scope *s, nde_file *file, const char *name, int64_t end, nde_array **numbers)
{
    nde_array *stored = nde_file_load(s, file, name);
    if (!succeeded(s))
        return false;
    if (nde_ndim(stored) != 1 && nde_ndim(stored) != 2)
        return complain("%s must be 2-D, or 1-D for one sentence, not %d-D", name, (int)nde_ndim(stored));
    if (nde_size(stored) == 0)
        return complain("%s is empty", name);
    stored = nde_reshape(s, stored, NDE_SHAPE(-1, nde_shape(stored)[nde_ndim(stored) - 1]));
    *numbers = nde_astype(s, stored, NDE_INT64);

    bool is_whole = false;
    int64_t least = 0, most = 0;
    NDE_READ(s, nde_all(s, nde_equal(s, *numbers, stored), NDE_ALL_AXES, false), &is_whole, 1);
    NDE_READ(s, nde_min(s, *numbers, NDE_ALL_AXES, false), &least, 1);
    NDE_READ(s, nde_max(s, *numbers, NDE_ALL_AXES, false), &most, 1);
    if (!succeeded(s))
        return false;
    if (!is_whole)
        return complain("%s must hold whole numbers", name);
    return (least >= 0 && most < end) ||
           complain("%s holds %" PRId64 ", which is outside 0 to %" PRId64, name, least < 0 ? least : most, end - 1);
}

static bool read_optional(nde_scope *s, nde_file *file, const char *name, int64_t end, nde_array *ids,
                          int64_t otherwise, nde_array **numbers)
{
    if (nde_file_find(file, name) < 0) {
        *numbers = nde_full_like(s, ids, nde_int(s, otherwise), NDE_INT64);
        return succeeded(s);
    }
    if (!read_numbers(s, file, name, end, numbers))
        return false;
    const int64_t *has = nde_shape(*numbers), *wanted = nde_shape(ids);
    return (has[0] == wanted[0] && has[1] == wanted[1]) ||
           complain("%s is %" PRId64 " x %" PRId64 ", but input_ids is %" PRId64 " x %" PRId64, name, has[0], has[1],
                    wanted[0], wanted[1]);
}

static bool read_tokens(nde_scope *s, const bert *model, const char *path, bert_tokens *t)
{
    nde_file *file = nde_file_open(s, path, NULL);
    bool ok = read_numbers(s, file, "input_ids", nde_shape(model->words)[0], &t->ids) &&
              read_optional(s, file, "token_type_ids", nde_shape(model->types)[0], t->ids, 0, &t->types) &&
              read_optional(s, file, "attention_mask", 2, t->ids, 1, &t->mask);
    nde_file_close(file);
    const int64_t most = nde_shape(model->positions)[0];
    return ok && (nde_shape(t->ids)[1] <= most ||
                  complain("%s: the sentences have %" PRId64 " tokens, but the model takes at most %" PRId64, path,
                           nde_shape(t->ids)[1], most));
}

static bool embed_file(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    bert model;
    bert_tokens tokens = {0};
    if (!can_save(o->output, NDE_FILE_NPY) || !bert_load(s, &model, o->model, o->heads) ||
        !read_tokens(s, &model, o->tokens, &tokens))
        return false;
    const int64_t count = nde_shape(tokens.ids)[0];
    printf("%" PRId64 " layers of width %" PRId64 ", on %" PRId64 " x %" PRId64 " tokens\n", model.n_layers,
           model.width, count, nde_shape(tokens.ids)[1]);

    nde_array *embeddings = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(count, model.width));
    if (!succeeded(s))
        return false;
    bert_embed(scratch, &model, &tokens, embeddings);
    nde_save(scratch, o->output, NULL, &embeddings, 1, NULL);
    if (!succeeded(scratch))
        return false;
    printf("saved %" PRId64 " x %" PRId64 " float32 in %s\n", count, model.width, o->output);
    return true;
}

int main(int argc, char **argv)
{
    options o = {.heads = 12};
    const argument arguments[] = {{"MODEL.safetensors", .text = &o.model},
                                  {"TOKENS.npz", .text = &o.tokens},
                                  {"OUTPUT.npy", .text = &o.output},
                                  {"--heads", .count = &o.heads},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, embed_file}, argc, argv);
}
