/* Trains a multilayer perceptron on Fashion-MNIST. The graph is in parts/perceptron.c. */
#include "parts/command.h"
#include "parts/idx.h"
#include "parts/perceptron.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static const double FIRST_RATE = 0.1;

static const char usage[] = "mlp [--data FOLDER] [--epochs N] [--hidden N] [--batch N]";
static const char help[] = "Trains a classifier of images, and shows its accuracy on the test set after each epoch.\n"
                           "The defaults are 5 epochs, 256 hidden units and batches of 128.\n"
                           "\n"
                           "The folder has MNIST's four files, such as train-images-idx3-ubyte.gz, gzipped or not.\n"
                           "The default is where Debian's package dataset-fashion-mnist puts them.\n";

typedef struct options {
    const char *folder;
    int64_t epochs, hidden, batch;
} options;

static nde_array *load_file(nde_scope *s, const char *folder, const char *set, const char *kind, int32_t ndim)
{
    char path[PATH_MAX + 64];
    int length = snprintf(path, PATH_MAX, "%.*s/%s-%s-idx%d-ubyte", PATH_MAX - 64, folder, set, kind, (int)ndim);
    if (access(path, F_OK) != 0)
        snprintf(path + length, sizeof path - (size_t)length, ".gz");
    nde_array *array = idx_load(s, path);
    if (array && nde_ndim(array) != ndim)
        complain("%s: the array must be %d-D, not %d-D", path, (int)ndim, (int)nde_ndim(array));
    else if (array && nde_size(array) == 0)
        complain("%s: the array is empty", path);
    else
        return array;
    return NULL;
}

static bool load_examples(nde_scope *s, const char *folder, const char *set, examples *e)
{
    nde_array *images = load_file(s, folder, set, "images", 3);
    e->labels = images ? load_file(s, folder, set, "labels", 1) : NULL;
    if (!e->labels)
        return false;
    if (nde_shape(images)[0] != nde_size(e->labels))
        return complain("%s: the %s set has %" PRId64 " images, but %" PRId64 " labels", folder, set,
                        nde_shape(images)[0], nde_size(e->labels));
    e->images = nde_reshape(s, images, NDE_SHAPE(NDE_OPEN, -1));
    return succeeded(s);
}

static nde_array *random_weight(nde_scope *s, uint64_t seed, int64_t outputs, int64_t inputs)
{
    return nde_random_normal(s, seed, 0, sqrt(1 / (double)inputs), NDE_FLOAT32, NDE_SHAPE(outputs, inputs));
}

static double accuracy(nde_scope *s, const perceptron *model, const examples *e)
{
    nde_array *scores = NULL;
    nde_graph_run_named(s, model->scoring, (const char *[]){"images"}, &e->images, 1, &scores, 1);
    nde_array *is_right = nde_equal(s, nde_argmax(s, scores, NDE_AXES(1), false), e->labels);
    double share = 0;
    NDE_READ(s, nde_mean(s, is_right, NDE_ALL_AXES, false), &share, 1);
    return share;
}

static bool train(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    examples training = {0}, test = {0};
    if (!load_examples(s, o->folder, "train", &training) || !load_examples(s, o->folder, "t10k", &test))
        return false;
    const int64_t count = nde_size(training.labels), pixels = nde_shape(training.images)[1];
    if (nde_shape(test.images)[1] != pixels)
        return complain("%s: the training images have %" PRId64 " pixels, but the test images %" PRId64, o->folder,
                        pixels, nde_shape(test.images)[1]);
    uint8_t top_label = 0;
    NDE_READ(s, nde_max(s, training.labels, NDE_ALL_AXES, false), &top_label, 1);
    const int64_t classes = top_label + 1, batch = o->batch < count ? o->batch : count;

    nde_array *weights[] = {random_weight(s, 0, o->hidden, pixels), nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(o->hidden)),
                            random_weight(s, 1, classes, o->hidden), nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(classes))};
    const perceptron model = perceptron_create(s, weights);
    if (!succeeded(s))
        return false;
    printf("%" PRId64 " images of %" PRId64 " pixels, in %" PRId64 " classes\n", count, pixels, classes);

    for (int64_t epoch = 0; epoch < o->epochs; epoch++) {
        /* A smaller batch has a noisier gradient, and needs a lower rate. */
        const double rate = FIRST_RATE * fmin(1, (double)batch / 128) * (1 - (double)epoch / (double)o->epochs);
        nde_array *order = nde_random_permutation(s, 2 + (uint64_t)epoch, count);
        const double loss = perceptron_epoch(scratch, &model, &training, order, batch, rate);
        const double share = accuracy(scratch, &model, &test);
        nde_drop(s, order);
        if (!succeeded(s) || !succeeded(scratch) || !(isfinite(loss) || complain("training diverged")))
            return false;
        printf("epoch %" PRId64 ": loss %.4f, test accuracy %.2f%%\n", epoch + 1, loss, 100 * share);
    }
    return true;
}

int main(int argc, char **argv)
{
    options o = {.folder = "/usr/share/datasets/fashion-mnist", .epochs = 5, .hidden = 256, .batch = 128};
    const argument arguments[] = {{"--data", .text = &o.folder},
                                  {"--epochs", .count = &o.epochs},
                                  {"--hidden", .count = &o.hidden},
                                  {"--batch", .count = &o.batch},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, train}, argc, argv);
}
