/* Saving a model: its one file, or its two. */
#include "io/onnx/writer.h"
#include "io/stream/options.h"
#include "io/stream/replacement.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool to_output(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count)
{
    return nde_saving_put(stream->state, bytes, (int64_t)count);
}

static bool put_model(nde_onnx_writer *w)
{
    return w->put_model(w, &(pb_ostream_t){.callback = to_output, .state = &w->saving, .max_size = SIZE_MAX}, NULL);
}

static bool put_weights(nde_onnx_writer *w)
{
    static const char zeros[64];
    const nde_output *output = &w->saving.output;
    bool ok = true;
    for (const nde_onnx_weight *weight = w->weights; ok && weight < w->weights + w->n_weights; weight++) {
        while (ok && output->position < weight->offset)
            ok = nde_saving_put(&w->saving, zeros, nde_lesser(sizeof zeros, weight->offset - output->position));
        ok = ok && (weight->offset < 0 || nde_write_weight(w, weight));
    }
    return ok;
}

static bool write_file(nde_onnx_writer *w, const char *path, bool (*put)(nde_onnx_writer *))
{
    nde_saving *saving = &w->saving;
    nde_replacement replacement;
    bool ok = nde_replacement_begin(&replacement, path, &saving->fault);
    saving->output = nde_output_to(replacement.descriptor);
    ok = ok && put(w) && nde_output_flush(&saving->output, &saving->fault) &&
         nde_replacement_commit(&replacement, &saving->fault);
    nde_replacement_end(&replacement);
    nde_free(saving->output.buffer);
    return ok;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* PATH.data, or for a number above 0 PATH.NUMBER.data. In the writer's memory. */
static char *weights_path(nde_onnx_writer *w, const char *path, int number)
{
    const size_t size = strlen(path) + sizeof ".2147483647.data";
    char *name = nde_form_allocate(w->scope, w->form, (int64_t)size, 1);
    if (name && number)
        (void)snprintf(name, size, "%s.%d.data", path, number);
    else if (name)
        (void)snprintf(name, size, "%s.data", path);
    return name;
}

static char *unused_path(nde_onnx_writer *w, const char *path, int *number)
{
    char *name = weights_path(w, path, *number);
    while (name && exists(name))
        name = weights_path(w, path, ++*number);
    return name;
}

static bool write_model_with(nde_onnx_writer *w, const char *path, const char *weights)
{
    const char *slash = strrchr(weights, '/');
    w->location = slash ? slash + 1 : weights;
    return write_file(w, path, put_model);
}

/* The model is whole already. Where a step fails, as it does without hard links, it stays with the name that it has. */
static void take_usual_name(nde_onnx_writer *w, const char *path, const char *weights, int number)
{
    const char *usual = weights_path(w, path, 0), *second = unused_path(w, path, &number);
    if (!second || link(weights, second) != 0)
        return;
    if (rename(second, usual) != 0)
        unlink(second);
    else if (write_model_with(w, path, usual))
        unlink(weights);
}

/* No rename replaces two files. So the weights first go under a name that the old model cannot be using. */
static bool write_both(nde_onnx_writer *w, const char *path)
{
    int number = 0;
    const char *weights = unused_path(w, path, &number);
    if (!weights || !write_file(w, weights, put_weights))
        return false;
    if (!write_model_with(w, path, weights)) {
        unlink(weights);
        return false;
    }
    if (number > 0)
        take_usual_name(w, path, weights, number);
    return true;
}

static bool fits_one_file(nde_onnx_writer *w)
{
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    return w->put_model(w, &sizing, NULL) && sizing.bytes_written < INT32_MAX;
}

static bool save(nde_onnx_writer *w, const char *path, const nde_model_save_options *options)
{
    if (!(w->model->source->skeleton ? nde_prepare_from_skeleton : nde_prepare_from_form)(w))
        return false;
    w->saving.piece = nde_form_allocate(w->scope, w->form, NDE_PIECE_BYTES, 1);
    const bool is_one_file = (!options->external_weights || w->external_bytes == 0) && fits_one_file(w);
    return nde_scope_is_ok(w->scope) && (is_one_file ? write_file(w, path, put_model) : write_both(w, path));
}

nde_status nde_model_save(nde_scope *s, nde_model *model, const char *path, const nde_model_save_options *options)
{
    static const char call[] = "model_save";
    nde_model_save_options taken;
    if (!nde_check_model(s, call, model) || !nde_copy_options(s, call, &taken, sizeof taken, options))
        return nde_scope_status(s);
    if (!path) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the path is NULL", call);
        return nde_scope_status(s);
    }
    const int64_t mark = s->n_handles;
    const struct nde_recorder *recorder = s->recorder; /* nde_set_recording would link every gradient */
    s->recorder = NULL;
    nde_device *callers = s->device;
    s->device = &s->engine->cpu;
    nde_onnx_writer w = {s, model, .saving.scope = s};
    const bool is_saved = save(&w, path, &taken);
    if (!nde_scope_is_ok(s))
        nde_scope_blame(s, call);
    else if (!is_saved)
        nde_file_report(s, call, path, &w.saving.fault);
    s->device = callers;
    s->recorder = recorder;
    nde_form_free(w.form);
    nde_scope_keep_only(s, mark, NULL);
    return nde_scope_status(s);
}
