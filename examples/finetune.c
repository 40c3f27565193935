/* Adapts a network that was trained on ImageNet to new classes, and saves it as ONNX. */
#include "parts/command.h"
#include "parts/image_set.h"
#include "parts/imagenet.h"
#include "parts/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The last layer starts from nothing, and the others need only be nudged. */
enum { HEAD_RATE_SCALE = 100, MOST_BATCH = 1024, NO_IGNORED_LABEL = -100 };

static const char usage[] =
    "finetune MODEL.onnx IMAGES OUTPUT.onnx [--epochs N] [--batch N] [--rate R] [--side N] [--head-only]";
static const char help[] =
    "Gives a ResNet or the like a new last layer, trains it on your photographs, and saves it. IMAGES has a\n"
    "folder of JPEGs for each class. A fifth of them are held out, to measure the accuracy after each epoch.\n"
    "\n"
    "The defaults are 3 epochs, batches of 16, and a rate of 3e-5, which the last layer has 100 times.\n"
    "--side is for a model whose images may have any size, and is 224 by default.\n"
    "--head-only leaves the other layers as they are, which is faster.\n";

typedef struct options {
    const char *model, *images, *output;
    int64_t epochs, batch, side;
    double rate;
    bool head_only;
} options;

typedef struct tuning {
    const options *options;
    nde_model *model;
    nde_optimizer *optimizer;
    int64_t n_steps;
} tuning;

/* The last layer's weights and bias, as positions among the parameters. */
typedef struct head {
    int32_t weights, bias;
} head;

static int64_t count_classes(nde_scope *s, nde_model *model, int64_t side)
{
    nde_array *image = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1, 3, side, side)), *scores = NULL;
    nde_model_run(s, model, NULL, &image, 1, &scores, 1);
    return nde_ndim(scores) == 2 ? nde_shape(scores)[1] : 0;
}

/* They are the only matrix and the only vector with an extent for each class. */
static bool find_head(const nde_model *model, int64_t n_classes, head *found)
{
    int n_matrices = 0, n_vectors = 0;
    for (int32_t i = 0; i < nde_model_parameter_count(model); i++) {
        const nde_model_tensor_info *p = nde_model_parameter_at(model, i);
        if (nde_model_is_trainable(model, i) && p->ndim == 2 &&
            (p->shape[0] == n_classes) != (p->shape[1] == n_classes))
            found->weights = i, n_matrices++;
        if (nde_model_is_trainable(model, i) && p->ndim == 1 && p->shape[0] == n_classes)
            found->bias = i, n_vectors++;
    }
    return n_matrices == 1 && n_vectors == 1;
}

static nde_model *with_new_head(nde_scope *s, nde_model *model, head h, int64_t n_classes)
{
    const nde_model_tensor_info *weights = nde_model_parameter_at(model, h.weights);
    const nde_model_tensor_info *bias = nde_model_parameter_at(model, h.bias);
    int64_t shape[] = {weights->shape[0], weights->shape[1]};
    shape[shape[1] == bias->shape[0]] = n_classes;
    nde_array *zeros[] = {nde_zeros(s, weights->dtype, shape, 2), nde_zeros(s, bias->dtype, &n_classes, 1)};
    return nde_model_with_parameters(s, model, (const char *[]){weights->name, bias->name}, zeros, 2);
}

/* The head comes first. A parameter that is not taken stays folded and packed. */
static nde_optimizer *make_optimizer(nde_scope *s, const tuning *t, head h, nde_array **parameters)
{
    int32_t count = 2;
    for (int32_t i = 0; i < nde_model_parameter_count(t->model); i++) {
        if (i != h.weights && i != h.bias && (t->options->head_only || !nde_model_is_trainable(t->model, i)))
            continue;
        nde_array *parameter = nde_model_parameter(s, t->model, nde_model_parameter_at(t->model, i)->name);
        nde_attach_grad(s, parameter, NDE_GRAD_WRITE);
        parameters[i == h.weights ? 0 : i == h.bias ? 1 : count++] = parameter;
    }
    nde_optimizer_options settings = NDE_ADAMW_OPTIONS_INIT;
    settings.max_norm = 1;
    nde_optimizer *optimizer = nde_adamw(s, parameters, count, &settings);
    nde_optimizer_set_scales(s, optimizer, 0, HEAD_RATE_SCALE, 1);
    nde_optimizer_set_scales(s, optimizer, 1, HEAD_RATE_SCALE, 0);
    return optimizer;
}

/* A model whose batch is fixed at 1 takes the images in turn. */
static nde_array *scores_of(nde_scope *s, nde_model *model, nde_array *pixels)
{
    const nde_model_tensor_info *input = nde_model_input(model, 0);
    const int64_t count = pixels ? nde_shape(pixels)[0] : 0, each = input->ndim > 0 && input->shape[0] == 1 ? 1 : count;
    nde_array *parts[MOST_BATCH];
    int32_t n_parts = 0;
    for (int64_t first = 0; first < count; first += each) {
        nde_array *images = normalise(s, nde_slice(s, pixels, 0, first, first + each, 1));
        nde_model_run(s, model, NULL, &images, 1, &parts[n_parts++], 1);
    }
    return nde_concat(s, parts, n_parts, 0);
}

static double step(nde_scope *s, const tuning *t, const labelled_images *training, nde_array *chosen)
{
    nde_array *pixels = nde_take(s, training->pixels, chosen, 0), *labels = nde_take(s, training->labels, chosen, 0);
    nde_set_recording(s, NDE_RECORDING);
    nde_array *loss = nde_cross_entropy(s, scores_of(s, t->model, pixels), labels, NO_IGNORED_LABEL, 0, NDE_LOSS_MEAN);
    nde_set_recording(s, NDE_NOT_RECORDING);
    nde_backward(s, loss);

    const double share_done = (double)nde_optimizer_step_count(t->optimizer) / (double)t->n_steps;
    nde_optimizer_set_lr(s, t->optimizer, t->options->rate * (1 + cos(M_PI * share_done)) / 2);
    nde_optimizer_step(s, t->optimizer);
    float value = 0;
    NDE_READ(s, loss, &value, 1);
    nde_scope_reset(s);
    return value;
}

/* Returns the mean loss. */
static double run_epoch(nde_scope *s, const tuning *t, const labelled_images *training, int64_t epoch)
{
    const int64_t count = nde_size(training->labels), batch = t->options->batch;
    nde_array *order = nde_retain(nde_random_permutation(s, (uint64_t)epoch, count));
    double total = 0;
    for (int64_t first = 0; first < count && nde_scope_status(s) == NDE_OK; first += batch) {
        const int64_t end = first + batch < count ? first + batch : count;
        total += (double)(end - first) * step(s, t, training, nde_slice(s, order, 0, first, end, 1));
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "epoch %" PRId64 ": %" PRId64 " of %" PRId64 " images, loss %.4f\r", epoch, end, count,
                    total / (double)end);
    }
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    nde_release(order);
    return total / (double)count;
}

static double accuracy(nde_scope *s, const tuning *t, const labelled_images *images)
{
    const int64_t count = nde_size(images->labels), batch = t->options->batch;
    int64_t n_right = 0;
    for (int64_t first = 0; first < count; first += batch) {
        nde_array *scores = scores_of(s, t->model, nde_slice(s, images->pixels, 0, first, first + batch, 1));
        nde_array *is_right = nde_equal(s, nde_argmax(s, scores, NDE_AXES(1), false),
                                        nde_slice(s, images->labels, 0, first, first + batch, 1));
        int64_t in_batch = 0;
        NDE_READ(s, nde_count_nonzero(s, is_right, NDE_ALL_AXES, false), &in_batch, 1);
        n_right += in_batch;
        nde_scope_reset(s);
    }
    return (double)n_right / (double)count;
}

static bool train(nde_scope *scratch, tuning *t, const image_set *set)
{
    const options *o = t->options;
    const int64_t count = nde_size(set->training.labels);
    printf("%" PRId64 " images to train on and %" PRId64 " held out, in %d classes\n", count,
           nde_size(set->held_out.labels), set->n_classes);
    t->n_steps = o->epochs * ((count + o->batch - 1) / o->batch);
    for (int64_t epoch = 1; epoch <= o->epochs; epoch++) {
        fflush(stdout);
        const double loss = run_epoch(scratch, t, &set->training, epoch), share = accuracy(scratch, t, &set->held_out);
        if (!succeeded(scratch))
            return false;
        printf("epoch %" PRId64 ": loss %.4f, held-out accuracy %.1f%%\n", epoch, loss, 100 * share);
    }
    nde_model_save(scratch, t->model, o->output, NULL);
    if (!succeeded(scratch))
        return false;
    printf("saved %s, whose classes are:\n", o->output);
    for (int i = 0; i < set->n_classes; i++)
        puts(set->classes[i]->d_name);
    return true;
}

static bool adapt(nde_scope *s, nde_scope *scratch, const options *o, nde_model *pretrained, image_set *set)
{
    const int64_t side = input_side(pretrained, o->model, o->side ? o->side : USUAL_SIDE);
    if (side == 0 ||
        (o->side && side != o->side && !complain("%s: its images' side is fixed, at %" PRId64, o->model, side)))
        return false;
    head h = {0};
    const bool has_head = find_head(pretrained, count_classes(scratch, pretrained, side), &h);
    if (!succeeded(scratch) ||
        !(has_head || complain("%s: the model must end in one linear layer, with a bias", o->model)) ||
        !load_image_set(s, scratch, o->images, side, set))
        return false;

    tuning t = {o, with_new_head(s, pretrained, h, set->n_classes), .n_steps = 0};
    nde_array **parameters = (nde_array **)calloc((size_t)nde_model_parameter_count(pretrained), sizeof(nde_array *));
    if (!parameters)
        return complain("out of memory");
    t.optimizer = make_optimizer(s, &t, h, parameters);
    free((void *)parameters);
    return succeeded(s) && train(scratch, &t, set);
}

static bool run(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    if (!can_write(o->output))
        return false;
    nde_model *pretrained = nde_model_load(s, o->model, NULL);
    image_set set = {0};
    const bool ok = succeeded(s) && adapt(s, scratch, o, pretrained, &set);
    free_image_set(&set);
    return ok;
}

int main(int argc, char **argv)
{
    options o = {.epochs = 3, .batch = 16, .rate = 3e-5};
    const argument arguments[] = {{"MODEL.onnx", .text = &o.model},
                                  {"IMAGES", .text = &o.images},
                                  {"OUTPUT.onnx", .text = &o.output},
                                  {"--epochs", .count = &o.epochs, .most = 1000000},
                                  {"--batch", .count = &o.batch, .most = MOST_BATCH},
                                  {"--rate", .real = &o.rate},
                                  {"--side", .count = &o.side, .most = 4096},
                                  {"--head-only", .flag = &o.head_only},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, run}, argc, argv);
}
