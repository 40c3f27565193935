/* Runs a trained ONNX network on handwritten digits that it has never seen. */
#include "parts/command.h"

#include <inttypes.h>
#include <stdio.h>

enum { N_TRAINING = 1200 }; /* the rows that tools/train_digits.py learnt from */

static const char usage[] = "digits MODEL.onnx IMAGES.npy LABELS.npy";
static const char help[] = "Classifies the digits of examples/data/, and counts the right answers. It leaves out\n"
                           "the first 1,200, on which the network was trained.\n";

typedef struct options {
    const char *model, *images, *labels;
} options;

static nde_array *held_out(nde_scope *s, const char *path)
{
    return nde_slice(s, nde_load_npy(s, path), 0, N_TRAINING, NDE_NONE, 1);
}

static bool classify_digits(nde_scope *s, nde_scope *scratch, const void *settings)
{
    (void)scratch;
    const options *o = settings;
    nde_model *model = nde_model_load(s, o->model, NULL);
    nde_array *images = held_out(s, o->images), *labels = held_out(s, o->labels), *scores = NULL;
    nde_model_run(s, model, (const char *[]){"images"}, &images, 1, &scores, 1); /* returns at once */
    nde_array *guesses = nde_argmax(s, scores, NDE_AXES(-1), false);
    if (!succeeded(s)) /* one check covers all */
        return false;

    int64_t count = nde_size(guesses), n_right = 0;
    if (count == 0)
        return complain("%s: there are no images after the first %d", o->images, N_TRAINING);
    if (nde_ndim(labels) != 1 || nde_size(labels) != count)
        return complain("%s: there must be one label for each image", o->labels);
    NDE_READ(s, nde_sum(s, nde_equal(s, guesses, labels), NDE_ALL_AXES, false), &n_right, 1);
    if (!succeeded(s))
        return false;
    printf("%s: %" PRId64 " of %" PRId64 " held-out digits are right, %.1f%%\n", o->model, n_right, count,
           100.0 * (double)n_right / (double)count);
    return true;
}

int main(int argc, char **argv)
{
    options o = {0};
    const argument arguments[] = {
        {"MODEL.onnx", .text = &o.model}, {"IMAGES.npy", .text = &o.images}, {"LABELS.npy", .text = &o.labels}, {0}};
    return run_command(&(command){usage, help, arguments, &o, classify_digits}, argc, argv);
}
