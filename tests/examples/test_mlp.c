/* The mlp example on small generated images. */
#include "running.h"

#include <zlib.h>

enum { TRAINING = 250, TESTS = 20, SIDE = 2, PIXELS = SIDE * SIDE };

static void write_file(const path *folder, const char *name, const void *bytes, size_t size)
{
    gzFile file = gzopen(path_in(folder, name).text, strstr(name, ".gz") ? "wb" : "wbT");
    ck_assert(file && gzfwrite(bytes, 1, size, file) == size && gzclose(file) == Z_OK);
}

/* The label is whether exactly one of the first two pixels is lit, which no single layer can tell.
 * The first `n_wrong` labels are the opposite. */
static void write_set(const path *folder, const char *images_name, const char *labels_name, uint8_t count, int n_wrong)
{
    uint8_t images[16 + TRAINING * PIXELS] = {0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, SIDE, 0, 0, 0, SIDE};
    uint8_t labels[8 + TRAINING] = {0, 0, 8, 1, 0, 0, 0, count};
    for (int i = 0; i < count; i++) {
        const uint8_t pixels[PIXELS] = {i % 2 * 255, i / 2 % 2 * 255, i * 7 % 50, i * 11 % 50};
        memcpy(images + 16 + i * PIXELS, pixels, PIXELS);
        labels[8 + i] = (pixels[0] != pixels[1]) != (i < n_wrong);
    }
    write_file(folder, images_name, images, 16 + (size_t)count * PIXELS);
    write_file(folder, labels_name, labels, 8 + (size_t)count);
}

static path make_data(void)
{
    path folder = temp_folder();
    write_set(&folder, "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz", TRAINING, 0);
    write_set(&folder, "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte", TESTS, 3);
    return folder;
}

static outcome run_and_remove(const path *folder)
{
    outcome result = run_example("mlp", ARGUMENTS("--data", folder->text, "--hidden", "16", "--epochs", "25"), "");
    remove_folder(folder);
    return result;
}

START_TEST(learns_exclusive_or)
{
    path folder = make_data();
    outcome result = run_and_remove(&folder);
    expect_success(&result);
    expect_output(&result, "250 images of 4 pixels, in 2 classes\n");
    ck_assert_double_gt(strtod(expect_output(&result, "epoch 1: loss "), NULL), 0.5);
    char *rest = NULL;
    ck_assert_double_lt(strtod(expect_output(&result, "epoch 25: loss "), &rest), 0.25);
    ck_assert_str_eq(rest, ", test accuracy 85.00%\n");
}
END_TEST

static const struct bad_file {
    const char *name;
    uint8_t bytes[40];
    size_t size;
    const char *text;
} bad_files[] = {
    {"t10k-labels-idx1-ubyte", {0}, 0, "not an IDX file"},
    {"t10k-labels-idx1-ubyte", "<html>", 6, "not an IDX file"},
    {"t10k-labels-idx1-ubyte", {0, 0, 13, 1}, 8, "unsigned bytes, not of type 0xd"},
    {"t10k-labels-idx1-ubyte", {0, 0, 8, 1}, 6, "ends within its header"},
    {"t10k-labels-idx1-ubyte", {0, 0, 8, 1, 255, 255, 255, 255}, 9, "promises 4294967295 elements, but there are 1"},
    {"t10k-labels-idx1-ubyte", {0, 0, 8, 1}, 8, "the array is empty"},
    {"t10k-labels-idx1-ubyte", {0, 0, 8, 1, 0, 0, 0, 2}, 10, "20 images, but 2 labels"},
    {"t10k-images-idx3-ubyte", {0, 0, 8, 1, 0, 0, 0, 2}, 10, "must be 3-D, not 1-D"},
    {"t10k-images-idx3-ubyte",
     {0, 0, 8, 3, 0, 0, 0, 20, 0, 0, 0, 1, 0, 0, 0, 1},
     36,
     "4 pixels, but the test images 1"},
};

START_TEST(refuses_a_bad_file)
{
    const struct bad_file *c = &bad_files[_i];
    path folder = make_data();
    write_file(&folder, c->name, c->bytes, c->size);
    outcome result = run_and_remove(&folder);
    expect_failure(&result, 1, c->text);
}
END_TEST

START_TEST(refuses_a_cut_or_missing_file)
{
    path folder = make_data();
    ck_assert_int_eq(truncate(path_in(&folder, "train-images-idx3-ubyte.gz").text, 60), 0);
    outcome result = run_and_remove(&folder);
    expect_failure(&result, 1, "train-images-idx3-ubyte.gz: unexpected end of file");
    result = run_example("mlp", ARGUMENTS("--data", folder.text), "");
    expect_failure(&result, 1, "train-images-idx3-ubyte.gz: cannot open it");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, learns_exclusive_or);
    tcase_add_loop_test(tc, refuses_a_bad_file, 0, COUNT(bad_files));
    tcase_add_test(tc, refuses_a_cut_or_missing_file);
}
