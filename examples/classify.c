/* Labels a photograph with a network that was trained on ImageNet. */
#include "parts/command.h"
#include "parts/labels.h"
#include "parts/photo.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { N_SHOWN = 5, USUAL_SIDE = 224, LONGEST_SIDE = 4096, MOST_ELONGATION = 4 };

static const char usage[] = "classify MODEL.onnx LABELS.txt PHOTO.jpg";
static const char help[] = "Prints the five likeliest classes of a JPEG. The model is a ResNet or the like, which\n"
                           "takes (batch, 3, side, side) with ImageNet's normalisation. LABELS.txt has a line for\n"
                           "each of its classes. docs/examples.md shows how to get both.\n";

typedef struct options {
    const char *model, *labels, *photo;
} options;

static bool allows(int64_t declared, int64_t extent)
{
    return declared == extent || declared == NDE_OPEN;
}

/* Of the square that the model takes, or 0 if it takes something else. */
static int64_t input_side(const nde_model *model)
{
    if (nde_model_input_count(model) != 1 || nde_model_output_count(model) != 1)
        return 0;
    const nde_model_tensor_info *input = nde_model_input(model, 0);
    if (input->ndim != 4)
        return input->ndim < 0 ? USUAL_SIDE : 0;
    const int64_t *shape = input->shape, side = shape[2] == NDE_OPEN ? USUAL_SIDE : shape[2];
    return allows(shape[0], 1) && allows(shape[1], 3) && allows(shape[3], side) && side <= LONGEST_SIDE ? side : 0;
}

static nde_array *crop_centre(nde_scope *s, nde_array *image, int64_t most)
{
    for (int axis = 1; image && axis <= 2; axis++) {
        int64_t excess = nde_shape(image)[axis] - most, start = llrint((double)excess / 2);
        image = excess > 0 ? nde_slice(s, image, axis, start, start + most, 1) : image;
    }
    return image;
}

/* As torchvision prepares an image for its ResNets: the shorter side becomes 256, and the middle 224 are kept. */
static nde_array *prepare(nde_scope *s, nde_array *photo, int64_t side)
{
    int64_t shorter = nde_shape(photo)[nde_shape(photo)[1] < nde_shape(photo)[2] ? 1 : 2], wanted = side * 256 / 224;
    photo = crop_centre(s, photo, MOST_ELONGATION * shorter); /* or a thin strip would be enlarged to gigabytes */
    if (!photo)
        return NULL;
    int64_t sizes[] = {nde_shape(photo)[1] * wanted / shorter, nde_shape(photo)[2] * wanted / shorter};
    nde_resize_options filter = {sizeof filter, .mode = NDE_RESIZE_LINEAR, .antialias = true};
    nde_array *image = nde_resize(s, nde_astype(s, photo, NDE_FLOAT32), NDE_AXES(1, 2), sizes, 2, NULL, 0, &filter);
    image = nde_divide(s, crop_centre(s, image, side), nde_float(s, 255));

    nde_array *mean = nde_from_host(s, (const float[]){0.485F, 0.456F, 0.406F}, 3, NDE_FLOAT32, NDE_SHAPE(3, 1, 1));
    nde_array *spread = nde_from_host(s, (const float[]){0.229F, 0.224F, 0.225F}, 3, NDE_FLOAT32, NDE_SHAPE(3, 1, 1));
    return nde_expand_dims(s, nde_divide(s, nde_subtract(s, image, mean), spread), NDE_AXES(0));
}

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
    int64_t side = input_side(model);
    if (side == 0)
        return complain("%s: the model must take one image, as (batch, 3, side, side), and have one output", o->model);
    nde_array *photo = load_photo(s, o->photo), *scores = NULL;
    if (!photo)
        return false;

    nde_array *image = prepare(s, photo, side);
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
