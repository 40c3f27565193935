/* nde run. Ctrl-C needs no handler: it ends the process, and the target is only ever replaced whole. */
#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool is_same_file(const struct stat *target, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == target->st_dev && other.st_ino == target->st_ino;
}

static int check_target(const invocation *call, const nde_model *model, const feed *f)
{
    nde_file_format format = nde_file_format_for_path(call->target);
    if (format == NDE_FILE_NPY && nde_model_output_count(model) != 1)
        return complain("%s can hold one array, not %" PRId32 ": save an .npz, or pick one with --output", call->target,
                        nde_model_output_count(model));
    struct stat target;
    if (stat(call->target, &target) != 0)
        return EXIT_SUCCESS;
    bool is_input = is_same_file(&target, call->operands[0]) || is_same_file(&target, call->params);
    for (int i = 0; i < f->n_paths; i++)
        is_input |= is_same_file(&target, f->paths[i]);
    if (is_input)
        return complain("%s is one of the inputs: save the outputs under another name", call->target);
    /* The library finds an MXNet model's weights by itself, so they need not be on the command line. */
    if (format == NDE_FILE_PARAMS)
        return complain("%s may hold a model's weights: remove it first, or save under another name", call->target);
    return EXIT_SUCCESS;
}

static bool deliver(const invocation *call, const char **names, nde_array **outputs, int32_t count)
{
    nde_save_options options = {sizeof options, .compress = call->compress};
    if (call->target && nde_save(call->scope, call->target, names, outputs, count, &options) != NDE_OK)
        return false;
    for (int32_t i = 0; i < count; i++) {
        if (nde_wait(call->scope, outputs[i]) != NDE_OK)
            return false;
        if (!call->target || !call->quiet)
            print_heading(names[i], outputs[i]);
        if (!call->target && !print_array(call->scope, "", outputs[i]))
            return false;
    }
    return true;
}

static int run_with(const invocation *call, nde_model *model, const feed *f)
{
    if (call->target && check_target(call, model, f) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    int32_t count = nde_model_output_count(model);
    const char **names = (const char **)calloc((size_t)count + 1, sizeof *names);
    nde_array **outputs = (nde_array **)calloc((size_t)count + 1, sizeof(nde_array *));
    int status = names && outputs ? EXIT_SUCCESS : complain("out of memory");
    if (names && outputs) {
        for (int32_t i = 0; i < count; i++)
            names[i] = nde_model_output(model, i)->name;
        if (nde_model_run(call->scope, model, f->names, f->values, f->count, outputs, count) != NDE_OK ||
            !deliver(call, names, outputs, count))
            status = EXIT_FAILURE;
    }
    free((void *)names);
    free((void *)outputs);
    return status;
}

int run_model(const invocation *call)
{
    if (call->target && !nde_file_format_for_path(call->target))
        return complain("%s: the extension must be .npy, .npz, .safetensors or .params", call->target);
    if (call->compress && (!call->target || nde_file_format_for_path(call->target) != NDE_FILE_NPZ))
        return complain("--compress needs an .npz to save to");
    nde_model *model = load_model(call);
    if (!model) {
        const char *last = call->n_outputs ? call->outputs[call->n_outputs - 1] : "";
        if (nde_file_format_for_path(last))
            complain("note: --output names a tensor of the model; to save a file, use -o %s", last);
        return EXIT_FAILURE;
    }
    feed f;
    int status = read_feed(call, model, false, &f) ? run_with(call, model, &f) : EXIT_FAILURE;
    free_feed(&f);
    return status;
}
