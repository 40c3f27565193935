#include "imagenet.h"

#include "command.h"

#include <math.h>

enum { LONGEST_SIDE = 4096, MOST_ELONGATION = 4 };

static bool allows(int64_t declared, int64_t extent)
{
    return declared == extent || declared == NDE_OPEN;
}

static int64_t side_or_zero(const nde_model *model, int64_t if_open)
{
    if (nde_model_input_count(model) != 1 || nde_model_output_count(model) != 1)
        return 0;
    const nde_model_tensor_info *input = nde_model_input(model, 0);
    if (input->ndim != 4)
        return input->ndim < 0 ? if_open : 0;
    const int64_t *shape = input->shape, side = shape[2] == NDE_OPEN ? if_open : shape[2];
    return allows(shape[0], 1) && allows(shape[1], 3) && allows(shape[3], side) && side <= LONGEST_SIDE ? side : 0;
}

int64_t input_side(const nde_model *model, const char *path, int64_t if_open)
{
    const int64_t side = side_or_zero(model, if_open);
    if (side == 0)
        complain("%s: the model must take one image, as (batch, 3, side, side), and have one output", path);
    return side;
}

static nde_array *crop_centre(nde_scope *s, nde_array *image, int64_t most)
{
    for (int axis = 1; image && axis <= 2; axis++) {
        int64_t excess = nde_shape(image)[axis] - most, start = llrint((double)excess / 2);
        image = excess > 0 ? nde_slice(s, image, axis, start, start + most, 1) : image;
    }
    return image;
}

nde_array *fit_photo(nde_scope *s, nde_array *photo, int64_t side)
{
    int64_t shorter = nde_shape(photo)[nde_shape(photo)[1] < nde_shape(photo)[2] ? 1 : 2], wanted = side * 256 / 224;
    photo = crop_centre(s, photo, MOST_ELONGATION * shorter); /* or a thin strip would be enlarged to gigabytes */
    if (!photo)
        return NULL;
    int64_t sizes[] = {nde_shape(photo)[1] * wanted / shorter, nde_shape(photo)[2] * wanted / shorter};
    nde_resize_options filter = {sizeof filter, .mode = NDE_RESIZE_LINEAR, .antialias = true};
    nde_array *image = nde_resize(s, nde_astype(s, photo, NDE_FLOAT32), NDE_AXES(1, 2), sizes, 2, NULL, 0, &filter);
    return crop_centre(s, image, side);
}

nde_array *normalise(nde_scope *s, nde_array *pixels)
{
    nde_array *image = nde_divide(s, nde_astype(s, pixels, NDE_FLOAT32), nde_float(s, 255));
    nde_array *mean = nde_from_host(s, (const float[]){0.485F, 0.456F, 0.406F}, 3, NDE_FLOAT32, NDE_SHAPE(3, 1, 1));
    nde_array *spread = nde_from_host(s, (const float[]){0.229F, 0.224F, 0.225F}, 3, NDE_FLOAT32, NDE_SHAPE(3, 1, 1));
    return nde_divide(s, nde_subtract(s, image, mean), spread);
}
