/* Runs the classify example on a model whose classes are the mean red, green and blue of each quarter. */
#include "pictures.h"
#include "support/tiny_onnx.h"

#include <math.h>
#include <sys/stat.h>

#define LABELS(end)                                                                                                    \
    "red NW" end "red NE" end "red SW" end "red SE" end "green NW" end "green NE" end "green SW" end "green SE" end    \
    "blue NW" end "blue NE" end "blue SW" end "blue SE"

/* Normalised, full green is 2.43 and full red 2.25. */
static const picture red_and_green = {48, 32, JCS_RGB, JCS_YCbCr, .quarters = {{255, 0, 0}, {0, 255, 0}}};
static path folder, model, labels, photo;

static void write_file(const path *file, const char *text, size_t size)
{
    FILE *stream = fopen(file->text, "wb");
    ck_assert(stream && fwrite(text, 1, size, stream) == size && fclose(stream) == 0);
}

static void write_model(const char *extents, bool has_softmax)
{
    proto graph = {0}, pool = onnx_node("", "AveragePool", "image", "means");
    add_input(&graph, "image", ONNX_FLOAT, extents);
    add_node(&graph, with_integers(with_integers(pool, "kernel_shape", NDE_SHAPE(7, 7)), "strides", NDE_SHAPE(7, 7)));
    add_node(&graph, onnx_node("", "Flatten", "means", "flat"));
    add_node(&graph, onnx_node("", has_softmax ? "Softmax" : "Identity", "flat", "scores"));
    add_output(&graph, "scores", ONNX_FLOAT, NULL);
    save_onnx(model.text, &graph);
}

static void write_photo(const picture *p)
{
    write_picture(&photo, p);
}

static void make_files(void)
{
    folder = temp_folder();
    model = path_in(&folder, "model.onnx"), labels = path_in(&folder, "labels.txt"), photo = path_in(&folder, "a.jpg");
    write_model("batch,3,14,14", false);
    write_file(&labels, LABELS("\n"), strlen(LABELS("\n")));
    write_photo(&red_and_green);
}

static void remove_files(void)
{
    remove_folder(&folder);
}

static outcome classify(void)
{
    return run_example("classify", ARGUMENTS(model.text, labels.text, photo.text), "");
}

static void expect_first_two(const char *first, const char *second)
{
    outcome result = classify();
    expect_success(&result);
    char got[2][32] = {""};
    ck_assert_int_eq(sscanf(result.output, "%*s %31[^\n] %*s %31[^\n]", got[0], got[1]), 2);
    ck_assert_msg(strcmp(got[0], first) == 0 && strcmp(got[1], second) == 0, "not %s, %s:\n%s", first, second,
                  result.output);
}

static void expect_refusal(const char *cause)
{
    outcome result = classify();
    expect_failure(&result, 1, cause);
    ck_assert_str_eq(result.output, "");
}

/* Where EXIF says that the stored top right and top left are seen. 9 is no orientation. */
static const char *const corners[][2] = {
    {"green NE", "red NW"}, {"green NW", "red NE"}, {"green SW", "red SE"},
    {"green SE", "red SW"}, {"green SW", "red NW"}, {"green SE", "red NE"},
    {"green NE", "red SE"}, {"green NW", "red SW"}, {"green NE", "red NW"},
};

START_TEST(turns_a_photo_upright)
{
    picture p = red_and_green;
    p.orientation = (unsigned char)(_i + 1);
    write_photo(&p);
    expect_first_two(corners[_i][0], corners[_i][1]);
}
END_TEST

static const struct plain_case {
    picture picture;
    double rgb[3];
} plain_cases[] = {
    {{20, 30, JCS_RGB, JCS_YCbCr, .quarters = {{200, 100, 50}}}, {200, 100, 50}},
    {{30, 20, JCS_RGB, JCS_YCbCr, {{200, 100, 50}}, .is_progressive = true}, {200, 100, 50}},
    {{1, 1, JCS_RGB, JCS_RGB, .quarters = {{20, 100, 250}}}, {20, 100, 250}},
    {{65000, 1, JCS_GRAYSCALE, JCS_GRAYSCALE, .quarters = {{240}}}, {240, 240, 240}},
    {{20, 20, JCS_CMYK, JCS_CMYK, .quarters = {{250, 125, 50, 204}}}, {200, 100, 40}},
    {{20, 20, JCS_CMYK, JCS_YCCK, .quarters = {{250, 125, 50, 204}}}, {200, 100, 40}},
};

START_TEST(normalises_a_plain_colour)
{
    static const double means[] = {0.485, 0.456, 0.406}, spreads[] = {0.229, 0.224, 0.225};
    picture p = plain_cases[_i].picture;
    for (int i = 1; i < 4; i++)
        memcpy(p.quarters[i], p.quarters[0], sizeof p.quarters[0]);
    write_photo(&p);
    write_model("1,3,14,14", _i % 2); /* a softmax must not be taken twice */
    double most = 0, sum = 0;
    for (int i = 0; i < 3; i++) {
        double weight = exp((plain_cases[_i].rgb[i] / 255 - means[i]) / spreads[i]);
        most = fmax(most, weight), sum += 4 * weight;
    }
    outcome result = classify();
    expect_success(&result);
    ck_assert_double_eq_tol(strtod(result.output, NULL), 100 * most / sum, 0.2);
}
END_TEST

START_TEST(reads_labels_as_editors_save_them)
{
    static const char *const texts[] = {"\xef\xbb\xbf" LABELS("\r\n") "\r\n\r\n", LABELS("\r"), LABELS(" \n\n\t")};
    for (int i = 0; i < COUNT(texts); i++) {
        write_file(&labels, texts[i], strlen(texts[i]));
        expect_first_two("green NE", "red NW");
    }
    write_file(&labels, "background\n" LABELS("\n"), strlen("background\n" LABELS("\n")));
    expect_refusal("has 13 labels, but the model has 12 classes");
    write_file(&labels, "\xff\xfer\0e\0d\0", 8);
    expect_refusal("line 1 is not UTF-8");
    write_file(&labels, "\n", 1);
    expect_refusal("has no labels");
}
END_TEST

START_TEST(refuses_a_bad_photo_or_model)
{
    struct stat status;
    ck_assert(stat(photo.text, &status) == 0 && truncate(photo.text, status.st_size - 20) == 0);
    expect_refusal("a.jpg: cannot decode it: Premature end");
    write_file(&photo, "\x89PNG", 4);
    expect_refusal("a.jpg: cannot decode it: Not a JPEG");
    /* The headers of a grey image of 65,280 pixels a side. */
    static const char huge[] = "\xff\xd8\xff\xc0\0\x0b\x08\xff\0\xff\0\1\1\x11\0\xff\xda\0\x08\1\1\0\0\x3f\0";
    write_file(&photo, huge, sizeof huge - 1);
    expect_refusal("over 268 million pixels");
    ck_assert_int_eq(remove(photo.text), 0);
    expect_refusal("a.jpg: cannot open it");
    write_model("1,14,14,3", false);
    expect_refusal("(batch, 3, side, side)");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_files, remove_files);
    tcase_add_loop_test(tc, turns_a_photo_upright, 0, COUNT(corners));
    tcase_add_loop_test(tc, normalises_a_plain_colour, 0, COUNT(plain_cases));
    tcase_add_test(tc, reads_labels_as_editors_save_them);
    tcase_add_test(tc, refuses_a_bad_photo_or_model);
}
