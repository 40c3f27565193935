/* Labels a photograph with a network that was trained on ImageNet. */
#include "parts/command.h"
#include "parts/imagenet.h"
#include "parts/labels.h"
#include "parts/photo.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { N_SHOWN = 5 };

static const char usage[] = "classify MODEL.onnx LABELS.txt PHOTO.jpg";
static const char help[] = "Prints the five likeliest classes of a JPEG. The model is a ResNet or the like, which\n"
                           "takes (batch, 3, side, side) with ImageNet's normalisation. LABELS.txt has a line for\n"
                           "each of its classes. docs/examples.md shows how to get both.\n";

typedef struct options {
    const char *model, *labels, *photo;
} options;

/* Some models end with a softmax of their own. */
static nde_array *to_probabilities(nde_scope *s, nde_array *scores)
{
    scores = nde_astype(s, nde_reshape(s, scores, NDE_SHAPE(-1)), NDE_FLOAT32);
    float least = 0, sum = 0;
    NDE_READ(s, nde_min(s, scores, NDE_ALL_AXES, false), &least, 1);
    NDE_READ(s, nde_sum(s, scores, NDE_ALL_AXES, false), &sum, 1);
    return least >= 0 && fabsf(sum - 1) < 0.01F ? scores : nde_softmax(s, scores, -1);
}

static bool print_likeliest(nde_scope *s, nde_array *scores, const labels *names)
{
    int64_t count = names->count < N_SHOWN ? names->count : N_SHOWN, classes[N_SHOWN];
    float shares[N_SHOWN];
    nde_array *positions = NULL;
    NDE_READ(s, nde_top_k(s, to_probabilities(s, scores), count, 0, true, &positions), shares, count);
    NDE_READ(s, positions, classes, count);
    if (!succeeded(s))
        return false;
    for (int64_t i = 0; i < count; i++)
        printf("%5.1f%%  %s\n", 100 * (double)shares[i], names->lines[classes[i]]);
    return true;
}

static bool classify_photo(nde_scope *s, const options *o, const labels *names)
{
    nde_model *model = nde_model_load(s, o->model, NULL);
    if (!succeeded(s))
        return false;
    int64_t side = input_side(model, o->model, USUAL_SIDE);
    if (side == 0)
        return false;
    nde_array *photo = load_photo(s, o->photo), *scores = NULL;
    if (!photo)
        return false;

    nde_array *image = nde_expand_dims(s, normalise(s, fit_photo(s, photo, side)), NDE_AXES(0));
    if (nde_model_input(model, 0)->dtype == NDE_FLOAT16)
        image = nde_astype(s, image, NDE_FLOAT16);
    nde_model_run(s, model, NULL, &image, 1, &scores, 1);
    if (!succeeded(s))
        return false;
    if (nde_size(scores) != names->count)
        return complain("%s has %" PRId64 " labels, but the model has %" PRId64 " classes; each needs one line",
                        o->labels, names->count, nde_size(scores));
    return print_likeliest(s, scores, names);
}

static bool run(nde_scope *s, nde_scope *scratch, const void *settings)
{
    (void)scratch;
    const options *o = settings;
    labels names;
    bool ok = read_labels(o->labels, &names) && classify_photo(s, o, &names);
    free_labels(&names);
    return ok;
}

int main(int argc, char **argv)
{
    options o = {0};
    const argument arguments[] = {
        {"MODEL.onnx", .text = &o.model}, {"LABELS.txt", .text = &o.labels}, {"PHOTO.jpg", .text = &o.photo}, {0}};
    return run_command(&(command){usage, help, arguments, &o, run}, argc, argv);
}
