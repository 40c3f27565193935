/* Dtypes that only files have. The float8 values are those of the OCP's and ONNX's tables. */
#include "io/file_bytes.h"

#include <math.h>

static const nde_load_options converting = {sizeof converting, .map = true, .convert_dtypes = true};

static const struct foreign {
    const char *code; /* NumPy's begin with the byte order */
    const char *items;
    size_t size;
    nde_dtype dtype;
    number want[5];
} foreigns[] = {
    {"F8_E4M3", BYTES("\x01\x38\xfe\x78\x7f"), NDE_FLOAT16, {0x1p-9, 1, -448, 256, NAN}},
    {"F8_E5M2", BYTES("\x01\x3c\x7b\xfc\x7d"), NDE_FLOAT16, {0x1p-16, 1, 57344, -INFINITY, NAN}},
    {"F8_E4M3FNUZ", BYTES("\x01\x40\xff\x00\x80"), NDE_FLOAT16, {0x1p-10, 1, -240, 0, NAN}},
    {"F8_E5M2FNUZ", BYTES("\x01\x40\x7f\xfc\x80"), NDE_FLOAT16, {0x1p-17, 1, 57344, -32768, NAN}},
    {"F8_E8M0", BYTES("\x00\x01\x7f\xfe\xff"), NDE_FLOAT32, {0x1p-127, 0x1p-126, 1, 0x1p127, NAN}},
    {"<f1", BYTES("\x04\x3e\xc0\x7c\xff"), NDE_FLOAT16, {0x1p-14, 1.5, -2, INFINITY, NAN}},
    {"<V2", BYTES("\x80\x3f\x49\x40\x00\xc0\x80\x7f\x00\x7f"), NDE_BFLOAT16, {1, 3.140625, -2, INFINITY, 0x1p127}},
    {">V2", BYTES("\x3f\x80\x40\x49\xc0\x00\x7f\x80\x7f\x00"), NDE_BFLOAT16, {1, 3.140625, -2, INFINITY, 0x1p127}},
    {"<f16",
     (const char *)(const long double[]){1.5L, -0.1L, 1e400L, 1e-400L, 1 + 0x1p-60L},
     5 * sizeof(long double),
     NDE_FLOAT64,
     {1.5, -0.1, INFINITY, 0, 1}},
};

static bool is_npy(const struct foreign *f)
{
    return f->code[0] != 'F';
}

static temp_file file_of(const struct foreign *f)
{
    bytes b = {0};
    char header[128];
    int length;
    if (is_npy(f)) {
        length = snprintf(header, sizeof header, "{'descr':'%s','fortran_order':False,'shape':(5,)}\n", f->code);
        put(&b, BYTES("\x93NUMPY\x01\x00")), PUT16(&b, length);
    } else {
        length =
            snprintf(header, sizeof header, "{\"a\":{\"dtype\":\"%s\",\"shape\":[5],\"data_offsets\":[0,5]}}", f->code);
        PUT64(&b, length);
    }
    put(&b, header, (size_t)length), put(&b, f->items, f->size);
    return temp_file_of(b.at, b.size);
}

START_TEST(loads_on_request)
{
    const struct foreign *f = &foreigns[_i];
    temp_file path = file_of(f);
    nde_scope *s = open_scope(NULL);

    nde_file *file = nde_file_open(s, path.path, &converting);

    expect_array(s, nde_file_load_at(s, file, 0), f->dtype, f->want, NDE_SHAPE(5));
    ck_assert_int_eq(nde_file_dtype(file, 0), f->dtype);
    ck_assert_int_eq(nde_file_bytes(file, 0), (int64_t)f->size);
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

START_TEST(the_default_says_how)
{
    const struct foreign *f = &foreigns[_i];
    temp_file path = file_of(f);
    nde_scope *s = open_scope(NULL);
    char advice[80];
    snprintf(advice, sizeof advice, "to load it as %s, pass convert_dtypes", nde_dtype_name(f->dtype));

    load_first(s, path.path, _i % 2);
    ck_assert_ptr_nonnull(strstr(nde_scope_message(s), f->code));
    expect_error(s, NDE_ERROR_DTYPE, advice);
    if (is_npy(f))
        expect_refusal(s, nde_load_npy(s, path.path), NDE_ERROR_DTYPE, advice);

    /* Options from a header that ends before the member. */
    nde_load_options shorter = converting;
    shorter.size = offsetof(nde_load_options, convert_dtypes);
    nde_file *file = nde_file_open(s, path.path, &shorter);
    expect_refusal(s, nde_file_load_at(s, file, 0), NDE_ERROR_DTYPE, advice);
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, loads_on_request, 0, COUNT(foreigns));
    tcase_add_loop_test(tc, the_default_says_how, 0, COUNT(foreigns));
}
