/* Runs the finetune example on a model that scales the mean colours of each quarter, and gives 5 classes from those. */
#include "pictures.h"
#include "support/tiny_onnx.h"
#include "support/values.h"

#include <sys/stat.h>

enum { FEATURES = 12, N_IMAGES = 6 };

static const char *const classes[] = {"blue", "green", "red"};
static path folder, model, images, output;

static void add_ones(proto *graph, const char *name, const int64_t *shape, int32_t ndim)
{
    proto tensor = {0};
    float ones[5 * FEATURES];
    size_t size = 1;
    for (int32_t axis = 0; axis < ndim; size *= (size_t)shape[axis++])
        add_number(&tensor, 1, shape[axis]);
    for (size_t i = 0; i < size; i++)
        ones[i] = 1;
    add_number(&tensor, 2, ONNX_FLOAT);
    add_words(&tensor, 8, name);
    add_bytes(&tensor, 9, ones, size * sizeof *ones);
    add_message(graph, 5, &tensor);
}

static void write_model(const char *extents, bool has_bias)
{
    proto graph = {0}, pool = onnx_node("", "AveragePool", "image", "means");
    add_input(&graph, "image", ONNX_FLOAT, extents);
    add_ones(&graph, "scale", NDE_SHAPE(FEATURES));
    add_ones(&graph, "w", NDE_SHAPE(FEATURES, 5));
    if (has_bias)
        add_ones(&graph, "b", NDE_SHAPE(5));
    add_node(&graph, with_integers(with_integers(pool, "kernel_shape", NDE_SHAPE(7, 7)), "strides", NDE_SHAPE(7, 7)));
    add_node(&graph, onnx_node("", "Flatten", "means", "flat"));
    add_node(&graph, onnx_node("", "Mul", "flat,scale", "scaled"));
    add_node(&graph, onnx_node("", "Gemm", has_bias ? "scaled,w,b" : "scaled,w", "scores"));
    add_output(&graph, "scores", ONNX_FLOAT, "batch,5");
    save_onnx(model.text, &graph);
}

static void make_files(void)
{
    folder = temp_folder();
    model = path_in(&folder, "in.onnx"), images = path_in(&folder, "images"), output = path_in(&folder, "out.onnx");
    ck_assert_int_eq(mkdir(images.text, 0700), 0);
    for (int label = 0; label < COUNT(classes); label++) {
        const path own = path_in(&images, classes[label]);
        ck_assert_int_eq(mkdir(own.text, 0700), 0);
        for (int i = 0; i < N_IMAGES; i++) {
            picture p = {20, 16, JCS_RGB, JCS_YCbCr, .orientation = 0};
            for (int quarter = 0; quarter < 4; quarter++)
                p.quarters[quarter][2 - label] = (unsigned char)(255 - 20 * i);
            const path file = path_in(&own, (const char[]){(char)('a' + i), '.', 'J', 'P', 'G', 0});
            write_picture(&file, &p);
        }
    }
    write_model("batch,3,14,14", true);
}

static void remove_files(void)
{
    remove_folder(&folder);
}

static outcome finetune(const char *option)
{
    return run_example("finetune", ARGUMENTS(model.text, images.text, output.text, "--batch", "4", option), "");
}

START_TEST(learns_new_classes)
{
    const bool head_only = _i == 1;
    if (_i == 2)
        write_model("1,3,14,14", true);
    const outcome result = finetune(head_only ? "--head-only" : NULL);
    expect_success(&result);
    expect_output(&result, "15 images to train on and 3 held out, in 3 classes\nepoch 1: loss ");
    expect_output(&result, "held-out accuracy 100.0%\nsaved ");
    expect_output(&result, "blue\ngreen\nred\n");

    nde_scope *s = open_scope(NULL);
    nde_model *tuned = nde_model_load(s, output.text, NULL);
    nde_array *red = array_of(s, NDE_FLOAT32, NUMBERS(2, -2, -2), NDE_SHAPE(3, 1, 1)), *scores = NULL;
    red = nde_broadcast_to(s, red, NDE_SHAPE(1, 3, 14, 14));
    nde_model_run(s, tuned, NULL, &red, 1, &scores, 1);
    ck_assert_int_eq(nde_size(scores), 3);
    expect_scalar(s, nde_argmax(s, scores, NDE_ALL_AXES, false), NDE_INT64, 2);
    nde_array *is_as_before = nde_equal(s, nde_model_parameter(s, tuned, "scale"), nde_int(s, 1));
    expect_scalar(s, nde_all(s, is_as_before, NDE_ALL_AXES, false), NDE_BOOL, head_only);
    close_scope(s);
}
END_TEST

static void expect_complaint(const char *text)
{
    const outcome result = finetune(NULL);
    expect_failure(&result, 1, text);
    ck_assert_int_ne(access(output.text, F_OK), 0);
}

START_TEST(refuses_what_it_cannot_train)
{
    const path photo = path_in(&images, "red/a.JPG"), empty = path_in(&images, "empty");
    ck_assert_int_eq(truncate(photo.text, 30), 0);
    expect_complaint("red/a.JPG: cannot decode it");
    ck_assert_int_eq(mkdir(empty.text, 0700), 0);
    expect_complaint("empty: a class needs at least two images");
    images = empty;
    expect_complaint("at least two classes");
    write_model("batch,3,14,14", false);
    expect_complaint("must end in one linear layer, with a bias");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_files, remove_files);
    tcase_add_loop_test(tc, learns_new_classes, 0, 3);
    tcase_add_test(tc, refuses_what_it_cannot_train);
}
