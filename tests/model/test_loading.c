/* Loading a model, and asking about it. mk/tests.mk links this program with --wrap=pread. */
#include "support/harness.h"
#include "support/onnx_bytes.h"
#include "support/temp_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *cut_path;
static int reads_before_cut;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
ssize_t __real_pread(int file, void *out, size_t size, off_t offset);
ssize_t __wrap_pread(int file, void *out, size_t size, off_t offset);
ssize_t __wrap_pread(int file, void *out, size_t size, off_t offset)
{
    if (cut_path && reads_before_cut-- == 0 && truncate(cut_path, 1) != 0)
        return -1;
    return __real_pread(file, out, size, offset);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static nde_model *load(nde_scope *s, proto file, const nde_model_options *options)
{
    return nde_model_from_memory(s, file.bytes, file.size, options);
}

START_TEST(a_model_lists_its_parts_and_outlives_its_scope)
{
    nde_scope *s = open_scope_with(NULL);
    const proto sample = onnx_sample();
    const temp_file file = temp_file_of(sample.bytes, sample.size);
    nde_model *model = nde_model_retain(nde_model_load(s, file.path, NULL));
    remove_temp_file(&file);
    close_scope(s);

    const nde_model_tensor_info *x = nde_model_input(model, 0), *y = nde_model_output(model, 0);
    ck_assert(nde_model_input_count(model) == 1 && nde_model_output_count(model) == 1);
    ck_assert(x->dtype == NDE_FLOAT32 && x->ndim == 2 && x->shape[0] == NDE_OPEN && x->shape[1] == 2);
    ck_assert(strcmp(x->name, "x") == 0 && strcmp(x->extent_names[0], "n") == 0 && !x->extent_names[1]);
    ck_assert(strcmp(y->name, "y") == 0 && y->dtype == NDE_DEFAULT_DTYPE && y->ndim == -1);
    ck_assert(nde_model_node_count(model) == 4 && nde_model_parameter_count(model) == 2);
    ck_assert_str_eq(nde_model_node_at(model, 2)->operator_name, "Relu");
    ck_assert_str_eq(nde_model_node_at(model, 2)->output_names[0], "hidden");
    ck_assert(strcmp(nde_model_parameter_at(model, 0)->name, "w") == 0 && nde_model_parameter_at(model, 0)->ndim == 2);
    ck_assert(!nde_model_input(model, 1) && !nde_model_output(model, -1) && !nde_model_node_at(model, 4));
    ck_assert(!nde_model_parameter_at(NULL, 0) && nde_model_input_count(NULL) == -1 && !nde_model_retain(NULL));

    s = open_scope(NULL);
    nde_model_parameter(s, model, "w");
    expect_error(s, NDE_ERROR_ARGUMENT, "another engine");
    close_scope(s);
    nde_model_release(model);
}
END_TEST

START_TEST(the_description_is_written_like_snprintf)
{
    static const char want[] = "model(x):\n  y = Add(x, one<int64 ()>)\n  return y\n";
    nde_scope *s = open_scope(NULL);
    const proto graph =
        PROTOS(onnx_untyped_inputs("x"), onnx_integer("one", 1), onnx_node("Identity", "x", "same", NO_ATTRIBUTES),
               onnx_node("Add", "same,one", "y", NO_ATTRIBUTES), onnx_outputs("y"));
    nde_model *model = load(s, onnx_model(graph), NULL);
    char text[200];
    ck_assert_int_eq(nde_model_describe(s, model, text, sizeof text), strlen(want));
    ck_assert_str_eq(text, want);
    ck_assert_int_eq(nde_model_describe(s, model, text, 6), strlen(want));
    ck_assert_str_eq(text, "model");

    nde_model_options options = NDE_MODEL_OPTIONS_INIT;
    options.disabled_passes = (const char *[]){"remove_identities"};
    options.n_disabled_passes = 1;
    nde_model_describe(s, load(s, onnx_model(graph), &options), text, sizeof text);
    ck_assert_ptr_nonnull(strstr(text, "same = Identity(x)"));
    close_scope(s);
}
END_TEST

START_TEST(bad_arguments_are_named)
{
    nde_scope *s = open_scope(NULL);
    nde_model *model = load(s, onnx_sample(), &(nde_model_options){.size = sizeof(size_t)});
    load(s, onnx_sample(), &(nde_model_options){0});
    expect_error(s, NDE_ERROR_ARGUMENT, "the options have a size of 0");
    load(s, onnx_sample(), &(nde_model_options){sizeof(nde_model_options), .n_disabled_passes = 1});
    expect_error(s, NDE_ERROR_ARGUMENT, "no pass");
    nde_model_load(s, NULL, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the path is NULL");
    nde_model_from_memory(s, NULL, 5, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the buffer is NULL");
    nde_model_load(s, BUILD_DIR "/no such.onnx", NULL);
    ck_assert_int_eq(nde_scope_errno(s), ENOENT);
    expect_error(s, NDE_ERROR_IO, "no such.onnx");
    nde_model_with_outputs(s, model, (const char *[]){"hidden", NULL}, 2);
    expect_error(s, NDE_ERROR_NOT_FOUND, "no tensor or node");
    nde_model_with_outputs(s, model, (const char *[]){"more"}, 1);
    expect_error(s, NDE_ERROR_NOT_FOUND, "\"more\"");
    nde_model_with_outputs(s, model, NULL, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "at least one");
    nde_model_parameter(s, model, "x");
    expect_error(s, NDE_ERROR_NOT_FOUND, "no parameter is named \"x\"");
    nde_model_describe(s, NULL, NULL, 0);
    expect_error(s, NDE_ERROR_ARGUMENT, "the model is NULL");
    ck_assert(!nde_model_load(NULL, "m.onnx", NULL) && !nde_model_with_outputs(NULL, model, NULL, 0));
    close_scope(s);
}
END_TEST

START_TEST(refusals_come_together)
{
    nde_scope *s = open_scope(NULL);
    load(s,
         onnx_model(PROTOS(onnx_untyped_inputs("x"), onnx_node("Fly", "x", "a", NO_ATTRIBUTES),
                           onnx_node("Neg", "a,a", "b", NO_ATTRIBUTES), onnx_node("Fly", "b", "y", NO_ATTRIBUTES),
                           onnx_outputs("y"))),
         NULL);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "not supported: operator Fly (2 times); Neg: 2 inputs");
    close_scope(s);
}
END_TEST

START_TEST(a_file_that_is_cut_anywhere_is_refused)
{
    nde_scope *s = open_scope(NULL);
    const proto file = onnx_sample();
    for (size_t size = 0; size < file.size; size++) {
        ck_assert_ptr_null(nde_model_from_memory(s, file.bytes, size, NULL));
        /* One cut leaves a whole graph, without its operator set. */
        expect_error(s, size == file.size - 4 ? NDE_ERROR_UNSUPPORTED : NDE_ERROR_FORMAT, "model_from_memory: ");
    }
    close_scope(s);
}
END_TEST

START_TEST(a_file_with_any_bit_changed_loads_or_says_why_not)
{
    nde_scope *s = open_scope(NULL);
    const size_t size = onnx_sample().size;
    size_t n_loaded = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        proto file = onnx_sample();
        file.bytes[bit / 8] ^= 1 << bit % 8;
        const bool has_loaded = load(s, file, NULL);
        const nde_status status = nde_scope_reset(s);
        if (has_loaded ? status != NDE_OK : status != NDE_ERROR_FORMAT && status != NDE_ERROR_UNSUPPORTED)
            ck_abort_msg("bit %zu: status %d: %s", bit, status, nde_scope_message(s));
        n_loaded += has_loaded;
        nde_scope_clear_error(s);
    }
    ck_assert(n_loaded >= 8 * sizeof(float[4]) && n_loaded < 2 * size);
    close_scope(s);
}
END_TEST

/* It is read to tell its format, for its messages, and for the weight. */
START_TEST(a_file_that_shrinks_is_an_error)
{
    nde_scope *s = open_scope(NULL);
    const proto sample = onnx_sample();
    const temp_file file = temp_file_of(sample.bytes, sample.size);
    cut_path = file.path;
    reads_before_cut = _i;
    nde_model_load(s, file.path, NULL);
    cut_path = NULL;
    expect_error(s, NDE_ERROR_IO, "it shrank");
    remove_temp_file(&file);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_model_lists_its_parts_and_outlives_its_scope);
    tcase_add_test(tc, the_description_is_written_like_snprintf);
    tcase_add_test(tc, bad_arguments_are_named);
    tcase_add_test(tc, refusals_come_together);
    tcase_add_test(tc, a_file_that_is_cut_anywhere_is_refused);
    tcase_add_test(tc, a_file_with_any_bit_changed_loads_or_says_why_not);
    tcase_add_loop_test(tc, a_file_that_shrinks_is_an_error, 0, 3);
}
