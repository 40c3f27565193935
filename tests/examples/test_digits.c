/* Runs the digits example as a user would. */
#include "running.h"

#define MODEL "examples/data/digits.onnx"
#define IMAGES "examples/data/digits.npy"
#define LABELS "examples/data/digit_labels.npy"

/* The count is PyTorch's, which tools/train_digits.py prints. */
START_TEST(agrees_with_pytorch)
{
    outcome result = run_example("digits", ARGUMENTS(MODEL, IMAGES, LABELS), "");
    expect_success(&result);
    expect_output(&result, "583 of 597 held-out digits are right, 97.7%\n");
}
END_TEST

START_TEST(says_what_is_wrong)
{
    outcome result = run_example("digits", ARGUMENTS("absent.onnx", IMAGES, LABELS), "");
    expect_failure(&result, 1, "absent.onnx: cannot open it");
    result = run_example("digits", ARGUMENTS(MODEL, LABELS, LABELS), "");
    expect_failure(&result, 1, "(batch, 64)");
    result = run_example("digits", ARGUMENTS(MODEL, IMAGES, IMAGES), "");
    expect_failure(&result, 1, "one label for each image");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, agrees_with_pytorch);
    tcase_add_test(tc, says_what_is_wrong);
}
