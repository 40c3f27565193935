/* The sparse records of MXNet's .params, against files put together by hand. */
#include "io/file_bytes.h"
#include "support/notation.h"

#define V2 0xf993fac9
#define ON_CPU 1, 0

static const nde_save_options as_params = {sizeof as_params, .format = NDE_FILE_PARAMS};

/* Of shape (4, 2), with [7 8] in row 1 and [5 6] in row 3. */
static bytes rows_file(void)
{
    bytes b = {0};
    PUT64(&b, 0x112, 0, 1);
    PUT32(&b, V2, 1, 2), PUT64(&b, 2, 2), PUT32(&b, 2), PUT64(&b, 4, 2), PUT32(&b, ON_CPU, NDE_INT32);
    PUT32(&b, NDE_INT64, 1), PUT64(&b, 2), PUT32(&b, 7, 8, 5, 6), PUT64(&b, 1, 3), PUT64(&b, 0);
    return b;
}

/* [[0 0 0] [4 0 9]] */
static bytes csr_file(void)
{
    bytes b = {0};
    PUT64(&b, 0x112, 0, 1);
    PUT32(&b, V2, 2, 1), PUT64(&b, 2), PUT32(&b, 2), PUT64(&b, 2, 3), PUT32(&b, ON_CPU, NDE_INT32);
    PUT32(&b, NDE_INT64, 1), PUT64(&b, 3), PUT32(&b, NDE_INT64, 1), PUT64(&b, 2);
    PUT32(&b, 4, 9), PUT64(&b, 0, 0, 2), PUT64(&b, 0, 2), PUT64(&b, 0);
    return b;
}

static bytes zeros_file(int64_t rows)
{
    bytes b = {0};
    PUT64(&b, 0x112, 0, 1);
    PUT32(&b, V2, 2, 1), PUT64(&b, 0), PUT32(&b, 2), PUT64(&b, rows, 3), PUT32(&b, ON_CPU, NDE_INT32);
    PUT32(&b, NDE_INT64, 1), PUT64(&b, 0), PUT32(&b, NDE_INT64, 1), PUT64(&b, 0), PUT64(&b, 0);
    return b;
}

static void expect_loaded(bytes b, nde_sparse_layout layout, int64_t n_bytes, const char *dense)
{
    nde_scope *s = open_scope(NULL);
    nde_file *file = open_bytes(s, &b);
    nde_array *x = nde_file_load_at(s, file, 0);
    expect_written(s, nde_to_dense(s, x), dense);
    ck_assert_int_eq(nde_layout_of(x), layout);
    ck_assert_int_eq(nde_device_of(x), test_device());
    ck_assert_int_eq(nde_file_layout(file, 0), layout);
    ck_assert_int_eq(nde_file_layout(file, 1), -1);
    ck_assert_int_eq(nde_file_bytes(file, 0), n_bytes);
    ck_assert_mem_eq(nde_file_shape(file, 0), nde_shape(x), 2 * sizeof(int64_t));
    nde_file_close(file);
    close_scope(s);
}

START_TEST(loads)
{
    expect_loaded(rows_file(), NDE_ROW_SPARSE, 32, "i32[[0 0] [7 8] [0 0] [5 6]]");
    expect_loaded(csr_file(), NDE_CSR, 48, "i32[[0 0 0] [4 0 9]]");
    expect_loaded(zeros_file(2), NDE_CSR, 0, "i32[[0 0 0] [0 0 0]]");
}
END_TEST

START_TEST(saves_indices_in_order_and_without_repeats)
{
    nde_scope *s = open_scope(NULL);
    const bytes rows = rows_file(), csr = csr_file();
    nde_array *x = nde_from_rows(s, written(s, "i32[3 1 3]"), written(s, "i32[[1 2] [7 8] [4 4]]"), 4);
    expect_saved_as(s, &rows, NULL, &x, 1, &as_params);
    x = nde_from_csc(s, written(s, "i32[0 1 1 3]"), written(s, "i32[1 1 1]"), written(s, "i32[4 3 6]"), 2, 3);
    expect_saved_as(s, &csr, NULL, &x, 1, &as_params);
    close_scope(s);
}
END_TEST

static const struct damage {
    bytes (*file)(void);
    size_t offset, width;
    int64_t value;
    const char *cause;
} damages[] = {
    {rows_file, 56, 8, 3, "3 is out of range"},
    {rows_file, 56, 8, -1, "negative extent"},
    {rows_file, 64, 8, 3, "values of shape (2, 2) are not rows of shape (4, 3)"},
    {rows_file, 64, 8, INT64_MAX, "shape overflows"},
    {rows_file, 84, 4, NDE_FLOAT64, "the indices are float64"},
    {rows_file, 116, 8, -1, "-1 is out of range"},
    {csr_file, 48, 8, 3, "3 rows need 4 starts, not 3"},
    {csr_file, 116, 8, 1, "the starts do not climb"},
    {csr_file, 124, 8, 3, "the starts do not climb"},
    {csr_file, 132, 8, 1, "the starts do not climb"},
    {csr_file, 148, 8, 3, "3 is out of range"},
};

START_TEST(a_bad_structure_is_the_files_fault)
{
    const struct damage *d = &damages[_i];
    bytes b = d->file();
    memcpy(b.at + d->offset, &d->value, d->width);
    expect_bad_file(b.at, b.size, NDE_ERROR_FORMAT, d->cause);
}
END_TEST

START_TEST(rows_without_starts_take_no_memory)
{
    const int64_t rows = INT64_C(1) << (_i ? 40 : 24);
    const bytes b = zeros_file(rows);
    nde_scope *s = open_scope(NULL);
    nde_file *file = open_bytes(s, &b);
    nde_reset_peak_memory(s);

    nde_array *x = nde_file_load_at(s, file, 0);

    expect_written(s, nde_sum(s, x, NDE_AXES(0), false), "i64[0 0 0]");
    ck_assert_int_eq(nde_shape(x)[0], rows);
    ck_assert_int_eq(nde_layout_of(x), NDE_CSR);
    expect_saved_as(s, &b, NULL, &x, 1, &as_params);
    nde_memory_stats stats = {.size = sizeof stats};
    ck_assert_int_eq(nde_get_memory_stats(s, &stats), NDE_OK);
    ck_assert_int_lt(stats.peak_live_bytes, 1 << 20);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

START_TEST(what_a_format_cannot_hold_is_refused)
{
    nde_scope *s = open_scope(NULL);
    size_t size;
    nde_array *arrays[] = {nde_to_sparse(s, written(s, "i32[[0 1]]")), nde_int(s, 1)};
    for (nde_file_format format = NDE_FILE_NPY; format <= NDE_FILE_SAFETENSORS; format++) {
        nde_save_memory(s, &size, NULL, arrays, 1, &(nde_save_options){sizeof(nde_save_options), .format = format});
        expect_error(s, NDE_ERROR_UNSUPPORTED, "cannot hold; only .params can");
    }
    nde_save_memory(s, &size, NULL, arrays, 2, &as_params);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "array '1': no version of .params has both");
    arrays[0] = nde_sparse_reshape(s, arrays[0], NDE_SHAPE(1, 1, 2));
    nde_save_memory(s, &size, NULL, arrays, 1, &as_params);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "sparse with shape (1, 1, 2)");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, loads);
    tcase_add_test(tc, saves_indices_in_order_and_without_repeats);
    tcase_add_loop_test(tc, a_bad_structure_is_the_files_fault, 0, COUNT(damages));
    tcase_add_loop_test(tc, rows_without_starts_take_no_memory, 0, 2);
    tcase_add_test(tc, what_a_format_cannot_hold_is_refused);
}
