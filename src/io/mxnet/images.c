/* MXNet's convolutions, pooling and resizing. */
#include "io/mxnet/translation.h"

enum { MOST_AXES = 3, MOST_SETTING = INT32_MAX };

typedef struct window {
    nde_mxnet_tuple kernel, stride, pad;
    nde_mxnet_tuple pads; /* as ONNX has them: before each axis, and then after each */
} window;

static nde_mxnet_tuple for_each_axis(nde_translation *t, const char *key, int32_t n_axes, int64_t least)
{
    nde_mxnet_tuple tuple = nde_mxnet_ints(t, key);
    const bool is_default = tuple.count == 0;
    bool is_sound = is_default || tuple.count == n_axes;
    for (int32_t i = 0; i < n_axes; i++) {
        is_sound &= is_default || (tuple.items[i] >= least && tuple.items[i] <= MOST_SETTING);
        tuple.items[i] = is_default || !is_sound ? least : tuple.items[i];
    }
    if (!is_sound)
        nde_mxnet_fail(t, "its %s is not %d numbers from %d to %d", key, n_axes, (int)least, MOST_SETTING);
    tuple.count = n_axes;
    return tuple;
}

static bool read_window(nde_translation *t, window *w)
{
    const int32_t n_axes = nde_mxnet_ints(t, "kernel").count;
    if (n_axes < 1 || n_axes > MOST_AXES) {
        nde_mxnet_fail(t, "its kernel has %d axes, not 1 to %d", n_axes, MOST_AXES);
        return false;
    }
    nde_mxnet_choice(t, "layout", "NCW NCHW NCDHW");
    w->kernel = for_each_axis(t, "kernel", n_axes, 1);
    w->stride = for_each_axis(t, "stride", n_axes, 1);
    w->pad = for_each_axis(t, "pad", n_axes, 0);
    w->pads.count = 2 * n_axes;
    for (int32_t i = 0; i < 2 * n_axes; i++)
        w->pads.items[i] = w->pad.items[i % n_axes];
    return nde_scope_is_ok(t->scope);
}

/* Gives the number of groups, or 0 with an error. */
static int64_t check_filters(nde_translation *t, const window *w, bool is_transposed)
{
    const int64_t filters = nde_mxnet_int(t, "num_filter", NDE_MXNET_REQUIRED);
    const int64_t groups = nde_mxnet_int(t, "num_group", 1);
    if (filters < 1 || groups < 1 || filters % groups) {
        nde_mxnet_fail(t, "its %lld filters do not make %lld groups", (long long)filters, (long long)groups);
        return 0;
    }
    int64_t shape[2 + MOST_AXES] = {is_transposed ? NDE_OPEN : filters, is_transposed ? filters / groups : NDE_OPEN};
    for (int32_t i = 0; i < w->kernel.count; i++)
        shape[2 + i] = w->kernel.items[i];
    return nde_mxnet_check_weight(t, 1, shape, 2 + w->kernel.count) && nde_mxnet_check_bias(t, is_transposed, filters)
               ? groups
               : 0;
}

/* So that a listing shows it, and an image with its channels last is refused by the input's name. */
static void declare_image(nde_translation *t, int64_t groups)
{
    nde_tensor *x = t->inputs[0];
    const nde_array *w = t->inputs[1]->constant;
    if (x->producer || x->constant || x->ndim >= 0 || !w)
        return;
    int64_t *shape = nde_form_allocate(t->scope, t->form, w->ndim, sizeof *shape);
    for (int32_t axis = 0; shape && axis < w->ndim; axis++)
        shape[axis] = axis == 1 ? nde_saturating_product(w->shape[1], groups) : NDE_OPEN;
    x->shape = shape;
    x->ndim = shape ? w->ndim : -1;
}

static nde_tensor *convolution(nde_translation *t)
{
    window w;
    const int64_t groups = read_window(t, &w) ? check_filters(t, &w, false) : 0;
    if (!groups)
        return NULL;
    declare_image(t, groups);
    const nde_mxnet_tuple dilate = for_each_axis(t, "dilate", w.kernel.count, 1);
    return EMIT(t, "Conv", OF_ALL(t),
                WITH(A_TUPLE("kernel_shape", w.kernel), A_TUPLE("strides", w.stride), A_TUPLE("pads", w.pads),
                     A_TUPLE("dilations", dilate), AN_INT("group", groups)));
}

static nde_tensor *deconvolution(nde_translation *t)
{
    window w;
    const int64_t groups = read_window(t, &w) ? check_filters(t, &w, true) : 0;
    if (!groups)
        return NULL;
    const nde_mxnet_tuple dilate = for_each_axis(t, "dilate", w.kernel.count, 1);
    const nde_mxnet_tuple adj = for_each_axis(t, "adj", w.kernel.count, 0), target = nde_mxnet_ints(t, "target_shape");
    for (int32_t i = 0; i < target.count; i++)
        if (target.items[i] != 0)
            nde_mxnet_refuse_value(t, "target_shape");
    return EMIT(t, "ConvTranspose", OF_ALL(t),
                WITH(A_TUPLE("kernel_shape", w.kernel), A_TUPLE("strides", w.stride), A_TUPLE("pads", w.pads),
                     A_TUPLE("dilations", dilate), A_TUPLE("output_padding", adj), AN_INT("group", groups)));
}

enum { MAX_POOL, AVERAGE_POOL, SUM_POOL };

static nde_tensor *global_pooling(nde_translation *t, int32_t kind)
{
    static const char *const overridden[] = {"kernel", "stride", "pad"};
    for (size_t i = 0; i < sizeof overridden / sizeof *overridden; i++)
        nde_mxnet_ints(t, overridden[i]);
    nde_mxnet_choice(t, "layout", "NCW NCHW NCDHW");
    if (kind == SUM_POOL)
        return EMIT(t, "mxnet.sum", OF_ALL(t),
                    WITH(A_TUPLE("axis", ((nde_mxnet_tuple){2, {0, 1}})), AN_INT("exclude", 1), AN_INT("keepdims", 1)));
    return EMIT(t, kind == MAX_POOL ? "GlobalMaxPool" : "GlobalAveragePool", OF_ALL(t));
}

/* ONNX has no window that lies wholly in the padding or past it. MXNet has, where the extents fall so. */
static bool pools_like_onnx(const window *w, bool rounds_up)
{
    bool is_alike = true;
    for (int32_t i = 0; i < w->kernel.count; i++)
        is_alike &= w->pad.items[i] + (rounds_up ? w->stride.items[i] : 1) <= w->kernel.items[i];
    return is_alike;
}

static nde_tensor *pooling(nde_translation *t)
{
    const int32_t kind = nde_mxnet_choice(t, "pool_type", "max avg sum");
    const bool rounds_up = nde_mxnet_choice(t, "pooling_convention", "valid full");
    const bool counts_pad = nde_mxnet_int(t, "count_include_pad", true);
    if (nde_mxnet_int(t, "global_pool", false))
        return global_pooling(t, kind);
    window w;
    if (!read_window(t, &w))
        return NULL;
    if (kind == SUM_POOL || !pools_like_onnx(&w, rounds_up))
        return EMIT(t, "mxnet.Pooling", OF_ALL(t),
                    WITH(A_TUPLE("kernel", w.kernel), A_TUPLE("stride", w.stride), A_TUPLE("pad", w.pad),
                         A_STRING("pool_type", kind == MAX_POOL ? "max" : nde_mxnet_string(t, "pool_type", "")),
                         AN_INT("ceil_mode", rounds_up), AN_INT("count_include_pad", counts_pad)));
    const nde_setting settings[] = {A_TUPLE("kernel_shape", w.kernel), A_TUPLE("strides", w.stride),
                                    A_TUPLE("pads", w.pads), AN_INT("ceil_mode", rounds_up),
                                    AN_INT("count_include_pad", counts_pad)};
    return EMIT(t, kind == MAX_POOL ? "MaxPool" : "AveragePool", OF_ALL(t), .settings = settings,
                .n_settings = kind == MAX_POOL ? 4 : 5);
}

/* Its bilinear kind is a transposed convolution of each channel, whose weights are stored. */
static nde_tensor *upsampling(nde_translation *t)
{
    const int64_t scale = nde_mxnet_int(t, "scale", NDE_MXNET_REQUIRED), channels = nde_mxnet_int(t, "num_filter", 0);
    const bool is_bilinear = nde_mxnet_choice(t, "sample_type", "nearest bilinear");
    if (scale < 1 || scale > MOST_SETTING || (is_bilinear && t->n_inputs != 2))
        return nde_mxnet_fail(t, "its scale or its number of inputs is wrong");
    if (is_bilinear) {
        const int64_t size = 2 * scale - scale % 2, pad = scale / 2;
        const nde_mxnet_tuple stride = {2, {scale, scale}}, pads = {4, {pad, pad, pad, pad}};
        nde_mxnet_check_weight(t, 1, NDE_SHAPE(channels, 1, size, size));
        return EMIT(t, "ConvTranspose", OF_ALL(t),
                    WITH(A_TUPLE("strides", stride), A_TUPLE("pads", pads), AN_INT("group", channels)));
    }
    if (t->n_inputs > 1)
        nde_mxnet_refuse_value(t, "num_args");
    nde_tensor *rows = EMIT(t, "mxnet.repeat", OF(t->inputs[0]), WITH(AN_INT("repeats", scale), AN_INT("axis", 2)));
    return EMIT(t, "mxnet.repeat", OF(rows), WITH(AN_INT("repeats", scale), AN_INT("axis", 3)));
}

static nde_tensor *bilinear_resize(nde_translation *t)
{
    static const nde_mxnet_tuple axes = {2, {2, 3}};
    nde_mxnet_choice(t, "mode", "size");
    const char *coordinates = nde_mxnet_int(t, "align_corners", true) ? "align_corners" : "half_pixel";
    const int64_t sizes[] = {nde_mxnet_int(t, "height", 1), nde_mxnet_int(t, "width", 1)};
    nde_tensor *extents = nde_mxnet_integers(t, sizes, 2);
    return EMIT(t, "Resize", OF(t->inputs[0], NULL, NULL, extents),
                WITH(A_STRING("mode", "linear"), A_STRING("coordinate_transformation_mode", coordinates),
                     A_TUPLE("axes", axes)));
}

const nde_mxnet_operator nde_mxnet_images[] = {
    {"Convolution Convolution_v1", convolution, NULL, 2, 3, NDE_MXNET_BROADCASTS, .weights = 6},
    {"Deconvolution", deconvolution, NULL, 2, 3, .weights = 6},
    {"Pooling", pooling, NULL, 1, 1, .hints = "p_value"},
    {"_contrib_AdaptiveAvgPooling2D", nde_mxnet_as_own, "mxnet.AdaptiveAvgPooling2D", 1, 1, .flags = 0},
    {"UpSampling", upsampling, NULL, 1, NDE_ANY_NUMBER, .hints = "num_args multi_input_mode"},
    {"_contrib_BilinearResize2D", bilinear_resize, NULL, 1, 1, .flags = 0},
    {.names = NULL},
};
