/* Batches, matrices and sequences into host buffers. Most tests run on dense steps and on sparse ones. */
#include "support/notation.h"
#include "support/ramp.h"

#include <stdlib.h>
#include <string.h>

static nde_array *in_form(nde_scope *s, const char *text, bool sparse)
{
    return sparse ? nde_to_sparse(s, written(s, text)) : written(s, text);
}

static nde_sequences *three_sequences(nde_scope *s, const char *steps, bool sparse)
{
    return nde_sequences_create(s, in_form(s, steps, sparse), (int64_t[]){2, 0, 1}, NULL, 3);
}

/* Exactly as large as it was measured to be, so that AddressSanitizer sees an element too many. */
static void allocate(nde_host_buffer *buffer)
{
    buffer->capacity = buffer->count;
    buffer->data = buffer->count ? malloc((size_t)(buffer->count * nde_dtype_size(buffer->dtype))) : NULL;
}

static void allocate_all(nde_sparse_buffers *buffers, nde_dtype index_dtype)
{
    buffers->starts.dtype = buffers->indices.dtype = index_dtype;
    allocate(&buffers->starts);
    allocate(&buffers->indices);
    allocate(&buffers->values);
}

static void expect_and_free(nde_scope *s, nde_host_buffer *buffer, const char *want)
{
    expect_written(s, nde_from_host(s, buffer->data, buffer->count, buffer->dtype, &buffer->count, 1), want);
    free(buffer->data);
}

static void expect_all_and_free(nde_scope *s, nde_sparse_buffers *buffers, const char *starts, const char *indices,
                                const char *elements)
{
    expect_and_free(s, &buffers->starts, starts);
    expect_and_free(s, &buffers->indices, indices);
    expect_and_free(s, &buffers->values, elements);
}

START_TEST(dense_goes_to_one_buffer_a_sequence)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = three_sequences(s, "f32<3 2 2>[2 0 0 5 0 0 0 0 0 7 1 0]", _i);
    nde_host_buffer out[3] = {0};

    nde_sequences_read_dense(s, batch, out, 3);
    for (int i = 0; i < 3; i++)
        allocate(&out[i]);
    nde_sequences_read_dense(s, batch, out, 3);

    expect_and_free(s, &out[0], "f32[2 0 0 5 0 0 0 0]");
    expect_and_free(s, &out[1], "f32[]");
    expect_and_free(s, &out[2], "f32[0 7 1 0]");
    close_scope(s);
}
END_TEST

START_TEST(one_hot_gives_indices)
{
    nde_scope *s = open_scope(NULL);
    const char *steps = "f32[[[0 0 1] [1 0 0]] [[0 0 0] [0 1 0]] [[0 1 0] [0 0 1]]]";
    nde_sequences *batch = three_sequences(s, steps, _i);
    nde_host_buffer out[3] = {0}, all = {0};

    nde_sequences_read_one_hot(s, batch, out, 3);
    nde_read_one_hot(s, in_form(s, steps, _i), &all);
    out[2].dtype = NDE_INT32;
    for (int i = 0; i < 3; i++)
        allocate(&out[i]);
    allocate(&all);
    nde_sequences_read_one_hot(s, batch, out, 3);
    nde_read_one_hot(s, in_form(s, steps, _i), &all);

    expect_and_free(s, &out[0], "i64[2 0 -1 1]");
    expect_and_free(s, &out[1], "i64[]");
    expect_and_free(s, &out[2], "i32[1 2]");
    expect_and_free(s, &all, "i64[2 0 -1 1 1 2]");
    close_scope(s);
}
END_TEST

START_TEST(what_is_not_one_hot_is_refused)
{
    static const char *const others[] = {"f32[[0 1] [1 1]]", "f32[[0 1] [0 2]]", "f32[[0 1] [nan 0]]"};
    nde_scope *s = open_scope(NULL);
    int64_t indices[2] = {9, 9};
    nde_host_buffer out = {indices, 2, NDE_INT64, 0};
    for (int i = 0; i < COUNT(others); i++) {
        nde_read_one_hot(s, in_form(s, others[i], _i), &out);
        expect_error(s, NDE_ERROR_ARGUMENT, "line 1 is not one-hot");
    }
    nde_read_one_hot(s, written(s, "f32<>[1]"), &out);
    expect_error(s, NDE_ERROR_SHAPE, "()");
    nde_sequences_read_one_hot(s, nde_sequences_create(s, in_form(s, "f32[1 1]", _i), (int64_t[]){2}, NULL, 1), &out,
                               1);
    expect_error(s, NDE_ERROR_SHAPE, "axis");
    ck_assert(indices[0] == 9 && indices[1] == 9);
    close_scope(s);
}
END_TEST

START_TEST(csc_gives_the_length_and_the_count_of_non_zeros)
{
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = three_sequences(s, "f32<3 2 2>[2 0 0 5 0 0 0 0 0 7 1 0]", _i);
    nde_sparse_buffers out[3] = {0};

    nde_sequences_read_csc(s, batch, out, 3);
    ck_assert(out[0].starts.count - 1 == 2 && out[0].values.count == 2 && out[0].indices.dtype == NDE_INT64);
    for (int i = 0; i < 3; i++)
        allocate_all(&out[i], i == 2 ? NDE_INT32 : NDE_INT64);
    nde_sequences_read_csc(s, batch, out, 3);

    expect_all_and_free(s, &out[0], "i64[0 2 2]", "i64[0 3]", "f32[2 5]");
    expect_all_and_free(s, &out[1], "i64[0]", "i64[]", "f32[]");
    expect_all_and_free(s, &out[2], "i32[0 2]", "i32[1 2]", "f32[7 1]");
    close_scope(s);
}
END_TEST

START_TEST(a_matrix_goes_out_by_rows_or_by_columns)
{
    nde_scope *s = open_scope(NULL);
    nde_array *matrix = in_form(s, "f32[[2 0 5] [3 7 0]]", _i);
    nde_sparse_buffers rows = {0}, columns = {0};

    nde_read_csr(s, matrix, &rows);
    nde_read_csc(s, matrix, &columns);
    allocate_all(&rows, NDE_INT32);
    allocate_all(&columns, NDE_INT64);
    nde_read_csr(s, matrix, &rows);
    nde_read_csc(s, matrix, &columns);

    expect_all_and_free(s, &rows, "i32[0 2 4]", "i32[0 2 0 1]", "f32[2 5 3 7]");
    expect_all_and_free(s, &columns, "i64[0 2 3 4]", "i64[0 1 1 0]", "f32[2 3 7 5]");
    nde_read_csr(s, in_form(s, "f32[1 2]", _i), &(nde_sparse_buffers){0});
    expect_error(s, NDE_ERROR_SHAPE, "(2)");
    close_scope(s);
}
END_TEST

typedef struct memory {
    float elements[3][4];
    int64_t starts[3][4], indices[3][4];
    nde_host_buffer dense[3], hot[3];
    nde_sparse_buffers sparse[3];
} memory;

/* The fault is in the last sequence's buffer, so that those before it could have been written. */
START_TEST(a_refused_buffer_leaves_all_untouched)
{
    static const struct {
        int64_t capacity;
        nde_dtype dtype;
        bool is_null;
        nde_status status;
        const char *text;
    } faults[] = {
        {0, NO_DTYPE, false, NDE_ERROR_SHAPE, "but room for 0"},
        {4, NDE_FLOAT64, false, NDE_ERROR_DTYPE, "sequence 2: the buffer is float64"},
        {4, NDE_UINT32, false, NDE_ERROR_DTYPE, "uint32"},
        {4, NO_DTYPE, true, NDE_ERROR_ARGUMENT, "NULL"},
    };
    nde_scope *s = open_scope(NULL);
    nde_sequences *batch = three_sequences(s, "f32[[0 1] [1 0] [0 1]]", _i);
    for (int f = 0; f < COUNT(faults); f++) {
        memory m, before;
        memset(&m, 0x55, sizeof m);
        for (int i = 0; i < 3; i++) {
            m.dense[i] = (nde_host_buffer){m.elements[i], 4, NDE_FLOAT32, -1};
            m.hot[i] = (nde_host_buffer){m.indices[i], 4, NDE_INT64, -1};
            m.sparse[i] = (nde_sparse_buffers){{m.starts[i], 4, NDE_INT64, -1}, m.hot[i], m.dense[i]};
        }
        nde_host_buffer *spoilt[] = {&m.dense[2], &m.hot[2], &m.sparse[2].values};
        for (int i = 0; i < COUNT(spoilt); i++) {
            spoilt[i]->capacity = faults[f].capacity;
            spoilt[i]->dtype = faults[f].dtype == NO_DTYPE ? spoilt[i]->dtype : faults[f].dtype;
            spoilt[i]->data = faults[f].is_null ? NULL : spoilt[i]->data;
        }
        memcpy(&before, &m, sizeof m);

        nde_sequences_read_dense(s, batch, m.dense, 3);
        expect_error(s, faults[f].status, faults[f].text);
        nde_sequences_read_one_hot(s, batch, m.hot, 3);
        expect_error(s, faults[f].status, faults[f].text);
        nde_sequences_read_csc(s, batch, m.sparse, 3);
        expect_error(s, faults[f].status, faults[f].text);
        nde_sequences_read_dense(s, batch, m.dense, 2);
        expect_error(s, NDE_ERROR_SHAPE, "3 sequences, but buffers for 2");

        ck_assert_mem_eq(&m, &before, sizeof m);
    }
    close_scope(s);
}
END_TEST

START_TEST(sizes_and_indices_are_64_bit)
{
    const int64_t depth = INT64_C(1) << 33;
    nde_scope *s = open_scope(NULL);
    nde_array *steps = nde_one_hot(s, vector_of(s, NDE_INT64, 1, depth - 1), depth, NDE_FLOAT32);
    int32_t narrow[2] = {9, 9};
    nde_host_buffer dense = {0}, indices = {narrow, 2, NDE_INT32, 0};

    nde_sequences_read_dense(s, nde_sequences_create(s, steps, (int64_t[]){2}, NULL, 1), &dense, 1);
    ck_assert_int_eq(dense.count, 2 * depth);
    nde_read_one_hot(s, steps, &indices);
    expect_error(s, NDE_ERROR_DTYPE, "8589934591");
    nde_read_csr(s, steps, &(nde_sparse_buffers){.indices = indices});
    expect_error(s, NDE_ERROR_DTYPE, "8589934591");
    ck_assert(narrow[0] == 9 && narrow[1] == 9);
    close_scope(s);
}
END_TEST

START_TEST(failed_data_and_symbols_are_not_read)
{
    nde_scope *s = open_scope(NULL);
    int32_t elements[2] = {9, 9};
    nde_host_buffer out = {elements, 2, NDE_INT32, 0};

    nde_sequences_read_dense(s, nde_sequences_create(s, failed_take(s, 2, 77), (int64_t[]){2}, NULL, 1), &out, 1);
    expect_error(s, NDE_ERROR_INDEX, "77");
    nde_sequences *too_long = nde_sequences_from_arrays(s, ramp(s, 0, 1, 1), written(s, "i64[2]"), nde_bool(s, true));
    nde_sequences_read_dense(s, too_long, &out, 1);
    expect_error(s, NDE_ERROR_SHAPE, "");
    nde_sequences_read_dense(s, nde_sequences_input(s, "x", NDE_INT32, NDE_SCALAR, false), &out, 1);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "symbol");
    nde_sequences_read_dense(s, NULL, &out, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    nde_read_one_hot(s, written(s, "f32[1 0]"), NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    ck_assert(elements[0] == 9 && elements[1] == 9);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, dense_goes_to_one_buffer_a_sequence, 0, 2);
    tcase_add_loop_test(tc, one_hot_gives_indices, 0, 2);
    tcase_add_loop_test(tc, what_is_not_one_hot_is_refused, 0, 2);
    tcase_add_loop_test(tc, csc_gives_the_length_and_the_count_of_non_zeros, 0, 2);
    tcase_add_loop_test(tc, a_matrix_goes_out_by_rows_or_by_columns, 0, 2);
    tcase_add_loop_test(tc, a_refused_buffer_leaves_all_untouched, 0, 2);
    tcase_add_test(tc, sizes_and_indices_are_64_bit);
    tcase_add_test(tc, failed_data_and_symbols_are_not_read);
}
