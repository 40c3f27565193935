/* Batches, matrices and sequences from host buffers. */
#include "support/engines.h"
#include "support/notation.h"

/* clang-format off */
#define HOST(type, dtype, ...) {(const type[]){__VA_ARGS__}, COUNT(((const type[]){__VA_ARGS__})), dtype}
#define F32(...) HOST(float, NDE_FLOAT32, __VA_ARGS__)
#define F64(...) HOST(double, NDE_FLOAT64, __VA_ARGS__)
#define I32(...) HOST(int32_t, NDE_INT32, __VA_ARGS__)
#define I64(...) HOST(int64_t, NDE_INT64, __VA_ARGS__)
#define NONE(dtype) {NULL, 0, dtype}
#define SPEC(dtype, ...) (&(nde_value_spec)NDE_VALUE_SPEC(dtype, NDE_SHAPE(__VA_ARGS__)))
/* clang-format on */

static void expect_batch(nde_scope *s, nde_sequences *batch, bool sparse, const char *steps, const char *lengths,
                         const char *starts)
{
    ck_assert_msg(batch, "%s", nde_scope_message(s));
    ck_assert_int_eq(nde_is_sparse(nde_sequences_steps(s, batch)), sparse);
    expect_written(s, nde_to_dense(s, nde_sequences_steps(s, batch)), steps);
    expect_written(s, nde_sequences_lengths(s, batch), lengths);
    expect_written(s, nde_sequences_starts(s, batch), starts);
}

#define expect_no_batch(s, batch, status, text) expect_named_refusal(s, #batch, (const void *)(batch), status, text)

START_TEST(a_dense_batch_is_a_part_of_a_flat_buffer)
{
    nde_scope *s = open_scope(NULL);
    nde_host_data data = F32(0, 1, 2, 3, 4, 5, 6, 7, 8);
    nde_value_spec scalars = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SCALAR);

    expect_written(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, 2), &data, 3, 4), "f32[[3 4] [5 6]]");
    expect_written(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, 2, 2), &data, 1, 8), "f32<2 2 2>[1 2 3 4 5 6 7 8]");
    expect_written(s, nde_batch_from_dense(s, &scalars, &data, 7, 2), "f32[7 8]");
    expect_written(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, 2), &data, 9, 0), "f32<0 2>[]");

    expect_refusal(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, 2, 2), &data, 0, 7), NDE_ERROR_SHAPE,
                   "7 elements are no multiple of the 4");
    expect_refusal(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, 0), &data, 0, 7), NDE_ERROR_SHAPE, "of the 0");
    expect_refusal(s, nde_batch_from_dense(s, &scalars, &data, 8, 2), NDE_ERROR_INDEX, "2 elements from 8");
    expect_refusal(s, nde_batch_from_dense(s, &scalars, &data, -1, 2), NDE_ERROR_INDEX, "from -1");
    expect_refusal(s, nde_batch_from_dense(s, &scalars, &data, 2, INT64_MAX), NDE_ERROR_INDEX, "buffer of 9");
    expect_refusal(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT64, 1), &data, 0, 1), NDE_ERROR_DTYPE,
                   "float32, not float64");
    close_scope(s);
}
END_TEST

START_TEST(dense_sequences_keep_their_lengths_and_flags)
{
    nde_scope *s = open_scope(NULL);
    nde_host_data data[] = {NONE(NDE_FLOAT64), F64(1, 2, 3, 4), NONE(NDE_FLOAT64), F64(5, 6)};
    const nde_value_spec *spec = SPEC(NDE_FLOAT64, 1, 2);

    expect_batch(s, nde_sequences_from_dense(s, spec, data, (bool[]){true, false, false, true}, 4), false,
                 "f64<3 1 2>[1 2 3 4 5 6]", "i64[0 2 0 1]", "b[1 0 0 1]");
    expect_batch(s, nde_sequences_from_dense(s, spec, &data[1], (bool[]){false}, 1), false, "f64<2 1 2>[1 2 3 4]",
                 "i64[2]", "b[0]");
    expect_batch(s, nde_sequences_from_dense(s, spec, data, NULL, 1), false, "f64<0 1 2>[]", "i64[0]", "b[1]");
    expect_batch(s, nde_sequences_from_dense(s, spec, NULL, NULL, 0), false, "f64<0 1 2>[]", "i64[]", "b[]");

    expect_no_batch(s, nde_sequences_from_dense(s, SPEC(NDE_FLOAT64, 4), data, NULL, 4), NDE_ERROR_SHAPE,
                    "sequence 3: 2 elements are no multiple of the 4");
    expect_no_batch(s, nde_sequences_from_dense(s, spec, NULL, NULL, 2), NDE_ERROR_ARGUMENT, "NULL");
    expect_no_batch(s, nde_sequences_from_dense(s, spec, data, NULL, -1), NDE_ERROR_ARGUMENT, "-1");
    data[1].data = NULL;
    expect_no_batch(s, nde_sequences_from_dense(s, spec, data, NULL, 4), NDE_ERROR_ARGUMENT, "sequence 1: NULL");
    data[0].count = -2;
    expect_no_batch(s, nde_sequences_from_dense(s, spec, data, NULL, 4), NDE_ERROR_SHAPE, "-2");
    close_scope(s);
}
END_TEST

START_TEST(one_hot_values_take_an_index_for_each_line)
{
    nde_scope *s = open_scope(NULL);
    nde_host_data data[] = {I32(2, 0), NONE(NDE_INT32), I64(NDE_SKIP, 1, 1, 2)};

    nde_array *plain = nde_batch_from_one_hot(s, SPEC(NDE_FLOAT32, 3), &data[0]);
    ck_assert_int_eq(nde_is_sparse(plain), 1);
    expect_written(s, nde_to_dense(s, plain), "f32[[0 0 1] [1 0 0]]");
    expect_written(s, nde_to_dense(s, nde_batch_from_one_hot(s, SPEC(NDE_FLOAT64, 2, 3), &data[2])),
                   "f64[[[0 0 0] [0 1 0]] [[0 1 0] [0 0 1]]]");
    expect_batch(s, nde_sequences_from_one_hot(s, SPEC(NDE_FLOAT32, 3), data, (bool[]){false}, 1), true,
                 "f32[[0 0 1] [1 0 0]]", "i64[2]", "b[0]");
    expect_batch(s, nde_sequences_from_one_hot(s, SPEC(NDE_FLOAT32, 2, 3), data, NULL, 3), true,
                 "f32[[[0 0 1] [1 0 0]] [[0 0 0] [0 1 0]] [[0 1 0] [0 0 1]]]", "i64[1 0 2]", "b[1 1 1]");

    expect_refusal(s, nde_batch_from_one_hot(s, SPEC(NDE_FLOAT32, 2), &data[0]), NDE_ERROR_INDEX,
                   "index 2, at position 0, is out of range for a depth of 2");
    expect_refusal(s, nde_batch_from_one_hot(s, SPEC(NDE_FLOAT32, 2), &(nde_host_data)I64(0, -2)), NDE_ERROR_INDEX,
                   "-2");
    expect_refusal(s, nde_batch_from_one_hot(s, SPEC(NDE_FLOAT32, 2), &(nde_host_data)F32(0)), NDE_ERROR_DTYPE,
                   "float32, not int32 or int64");
    expect_no_batch(s, nde_sequences_from_one_hot(s, SPEC(NDE_FLOAT32, 4, 3), data, NULL, 3), NDE_ERROR_SHAPE,
                    "sequence 0: 2 indices are no multiple of the 4");
    nde_value_spec scalars = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SCALAR);
    expect_refusal(s, nde_batch_from_one_hot(s, &scalars, &data[0]), NDE_ERROR_SHAPE, "axis");
    expect_no_batch(s, nde_sequences_from_one_hot(s, &scalars, data, NULL, 1), NDE_ERROR_SHAPE, "axis");
    close_scope(s);
}
END_TEST

START_TEST(one_hot_values_are_never_stored_dense)
{
    const int64_t depth = INT64_C(1) << 40;
    nde_scope *s = open_scope_with(NULL);
    nde_host_data data[] = {I64(depth - 1, 0), I32(7, NDE_SKIP)};
    int64_t back[2][2] = {{0}};
    nde_host_buffer out[] = {{back[0], 2, NDE_INT64, 0}, {back[1], 2, NDE_INT64, 0}};
    nde_sparse_buffers columns[2] = {0};
    int64_t baseline = start_measuring_memory(s);

    nde_sequences *batch = nde_sequences_from_one_hot(s, SPEC(NDE_FLOAT32, 2, depth), data, NULL, 2);
    nde_sequences_read_one_hot(s, batch, out, 2);
    nde_sequences_read_csc(s, batch, columns, 2);

    ck_assert_int_lt(peak_bytes_above(s, baseline), 1 << 16);
    ck_assert(back[0][0] == depth - 1 && back[0][1] == 0 && back[1][0] == 7 && back[1][1] == NDE_SKIP);
    ck_assert(columns[0].values.count == 2 && columns[1].values.count == 1);
    close_scope(s);
}
END_TEST

START_TEST(a_column_of_csc_buffers_is_a_step)
{
    nde_scope *s = open_scope(NULL);
    nde_host_sparse data[] = {{I32(0, 2, 2, 3), I32(3, 0, 1), F32(5, 2, 7)},
                              {I64(0), NONE(NDE_INT64), NONE(NDE_FLOAT32)},
                              {I64(0, 2), I32(2, 2), F32(1, 8)}};
    nde_host_sparse scalars = {I32(0, 0, 1), I32(0), F32(9)};
    nde_value_spec scalar = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SCALAR);

    expect_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 4), data, (bool[]){false}, 1), true,
                 "f32[[2 0 0 5] [0 0 0 0] [0 7 0 0]]", "i64[3]", "b[0]");
    expect_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 2, 2), data, NULL, 3), true,
                 "f32<4 2 2>[2 0 0 5 0 0 0 0 0 7 0 0 0 0 9 0]", "i64[3 0 1]", "b[1 1 1]");
    expect_batch(s, nde_sequences_from_csc(s, &scalar, &scalars, NULL, 1), true, "f32[0 9]", "i64[2]", "b[1]");
    expect_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 4), NULL, NULL, 0), true, "f32<0 4>[]", "i64[]", "b[]");

    expect_no_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 3), data, NULL, 3), NDE_ERROR_INDEX,
                    "sequence 0: index 3");
    data[1].starts.count = 0;
    expect_no_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 4), data, NULL, 3), NDE_ERROR_SHAPE,
                    "sequence 1: there are 0 starts");
    close_scope(s);
}
END_TEST

START_TEST(matrices_come_from_either_compression)
{
    nde_scope *s = open_scope(NULL);
    nde_host_sparse data = {I32(0, 2, 3), I64(2, 0, 1), F64(5, 2, 7)};

    nde_array *by_rows = nde_csr_from_host(s, SPEC(NDE_FLOAT64, 2, 3), &data);
    nde_array *by_columns = nde_csc_from_host(s, SPEC(NDE_FLOAT64, 3, 2), &data);

    ck_assert(nde_layout_of(by_rows) == NDE_CSR && nde_layout_of(by_columns) == NDE_CSC);
    expect_written(s, nde_to_dense(s, by_rows), "f64[[2 0 5] [0 7 0]]");
    expect_written(s, nde_to_dense(s, by_columns), "f64[[2 0] [0 7] [5 0]]");
    expect_refusal(s, nde_csr_from_host(s, SPEC(NDE_FLOAT64, 6), &data), NDE_ERROR_SHAPE, "(6)");
    expect_refusal(s, nde_csr_from_host(s, SPEC(NDE_FLOAT64, 2, 3), NULL), NDE_ERROR_ARGUMENT, "NULL");
    close_scope(s);
}
END_TEST

START_TEST(the_structure_is_checked_at_the_call)
{
    const struct {
        nde_host_sparse data;
        nde_status status;
        const char *text;
    } cases[] = {
        {{I32(0, 1, 2), I32(0, 2), F32(1, 2)}, NDE_ERROR_SHAPE, "there are 3 starts, but shape"},
        {{I32(0, 1, 2, 2), I32(0), F32(1, 2)}, NDE_ERROR_SHAPE, "1 indices but 2 values"},
        {{I32(1, 1, 2, 2), I32(0, 2), F32(1, 2)}, NDE_ERROR_ARGUMENT, "begin at 1"},
        {{I32(0, 9, 2, 2), I32(0, 2), F32(1, 2)}, NDE_ERROR_ARGUMENT, "fall from 9 to 2"},
        {{I64(0, 1, 1, 1), I32(0, 2), F32(1, 2)}, NDE_ERROR_ARGUMENT, "end at 1, but there are 2"},
        {{I32(0, 1, 2, 2), I32(0, 4), F32(1, 2)}, NDE_ERROR_INDEX, "index 4, at position 1"},
        {{I32(0, 1, 2, 2), I64(-1, 0), F32(1, 2)}, NDE_ERROR_INDEX, "index -1"},
        {{I32(0, 1, 2, 2), I64(INT64_C(1) << 32, 0), F32(1, 2)}, NDE_ERROR_INDEX, "4294967296"},
        {{I32(0, 1, 2, 2), I32(0, 2), F64(1, 2)}, NDE_ERROR_DTYPE, "float64, not float32"},
        {{F32(0, 1, 2, 2), I32(0, 2), F32(1, 2)}, NDE_ERROR_DTYPE, "starts are float32"},
    };
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(cases); i++) {
        expect_refusal(s, nde_csr_from_host(s, SPEC(NDE_FLOAT32, 3, 4), &cases[i].data), cases[i].status,
                       cases[i].text);
        expect_refusal(s, nde_csc_from_host(s, SPEC(NDE_FLOAT32, 4, 3), &cases[i].data), cases[i].status,
                       cases[i].text);
        if (i > 0) /* a sequence may have any number of columns */
            expect_no_batch(s, nde_sequences_from_csc(s, SPEC(NDE_FLOAT32, 4), &cases[i].data, NULL, 1),
                            cases[i].status, cases[i].text);
    }
    close_scope(s);
}
END_TEST

static nde_graph *graph_of_sums(nde_scope *s)
{
    nde_array *sums[] = {nde_sequences_sum(s, nde_sequences_input(s, "frames", NDE_FLOAT32, NDE_SHAPE(2, 2), false)),
                         nde_sequences_sum(s, nde_sequences_input(s, "words", NDE_FLOAT32, NDE_SHAPE(3), true))};
    return nde_graph_create(s, sums, 2);
}

enum { N_FORMS = 9 };

static nde_array *value_of_form(nde_scope *s, int form, const nde_value_spec *spec)
{
    nde_host_data elements = F32(1, 2, 3, 4), indices = I32(1, 0);
    nde_host_sparse sparse = {I32(0, 1, 1), I32(1), F32(3)};
    nde_array *arrays[] = {nde_batch_from_dense(s, spec, &elements, 0, 4), nde_batch_from_one_hot(s, spec, &indices),
                           nde_csr_from_host(s, spec, &sparse), nde_csc_from_host(s, spec, &sparse)};
    nde_sequences *batches[] = {nde_sequences_from_dense(s, spec, &elements, NULL, 1),
                                nde_sequences_from_one_hot(s, spec, &indices, NULL, 1),
                                nde_sequences_from_csc(s, spec, &sparse, NULL, 1),
                                nde_sequences_for_input(s, graph_of_sums(s), "frames", spec, &elements, NULL, 1),
                                nde_sequences_for_input(s, graph_of_sums(s), "words", spec, &indices, NULL, 1)};
    if (form < COUNT(arrays))
        return arrays[form];
    nde_sequences *batch = batches[form - COUNT(arrays)];
    ck_assert_int_eq(nde_device_of(nde_sequences_lengths(s, batch)), nde_device_of(nde_sequences_steps(s, batch)));
    return nde_sequences_steps(s, batch);
}

START_TEST(every_form_honours_the_device_and_the_read_only_flag)
{
    nde_scope *on_cpu = nde_scope_open(NULL), *on_device = open_scope(NULL);
    for (int read_only = 0; read_only < 2; read_only++) {
        nde_value_spec spec = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SHAPE(2, 2));
        spec.read_only = read_only;
        ck_assert_int_eq(nde_device_of(value_of_form(on_device, _i, &spec)), test_device());
        spec.device = NDE_CPU;
        ck_assert_int_eq(nde_device_of(value_of_form(on_device, _i, &spec)), NDE_CPU);
        spec.device = test_device();
        nde_array *x = value_of_form(on_cpu, _i, &spec);

        ck_assert_int_eq(nde_device_of(x), test_device());
        ck_assert_int_eq(nde_device_of(nde_zeros(on_cpu, NDE_FLOAT32, NDE_SCALAR)), NDE_CPU);
        ck_assert_int_eq(nde_is_read_only(x), read_only);
        nde_assign(on_cpu, nde_is_sparse(x) ? nde_sparse_values(on_cpu, x) : x, nde_int(on_cpu, 1));
        expect_error(on_cpu, read_only ? NDE_ERROR_READ_ONLY : NDE_OK, "");
    }
    close_scope(on_cpu);
    close_scope(on_device);
}
END_TEST

START_TEST(a_bad_spec_is_refused)
{
    nde_scope *s = open_scope(NULL);
    nde_host_data data = F32(1, 2);
    nde_value_spec spec = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SHAPE(2));
    struct {
        nde_value_spec known;
        int64_t newer;
    } longer = {spec, 0};
    longer.known.size = sizeof longer;

    expect_written(s, nde_batch_from_dense(s, &longer.known, &data, 0, 2), "f32[[1 2]]");
    longer.newer = 1;
    expect_refusal(s, nde_batch_from_dense(s, &longer.known, &data, 0, 2), NDE_ERROR_ARGUMENT, "NDE_VALUE_SPEC");
    expect_refusal(s, nde_batch_from_dense(s, &(nde_value_spec){0}, &data, 0, 2), NDE_ERROR_ARGUMENT, "size is 0");
    expect_refusal(s, nde_batch_from_dense(s, NULL, &data, 0, 2), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_batch_from_dense(s, &spec, NULL, 0, 2), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_batch_from_dense(s, SPEC(99, 2), &data, 0, 2), NDE_ERROR_DTYPE, "99");
    expect_refusal(s, nde_batch_from_dense(s, SPEC(NDE_FLOAT32, NDE_OPEN), &data, 0, 2), NDE_ERROR_SHAPE, "");
    ck_assert_ptr_null(nde_batch_from_dense(NULL, &spec, &data, 0, 2));
    spec.device = NDE_CPU;
    spec.device_id = 5;
    expect_refusal(s, nde_batch_from_dense(s, &spec, &data, 0, 2), NDE_ERROR_DEVICE, "batch_from_dense");
    close_scope(s);
}
END_TEST

START_TEST(a_graph_input_gives_the_dtype_and_the_sample_shape)
{
    nde_scope *s = open_scope(NULL);
    nde_graph *graph = graph_of_sums(s);
    nde_host_data frames[] = {F32(1, 2, 3, 4, 10, 20, 30, 40), NONE(NDE_FLOAT32)}, words[] = {I32(2, 0, 2)};
    nde_array *inputs[2 * NDE_SEQUENCE_INPUTS], *arrays[2 * NDE_SEQUENCE_INPUTS], *sums[2];

    nde_sequences *dense = nde_sequences_for_input(s, graph, "frames", NULL, frames, NULL, 2);
    nde_sequences *sparse = nde_sequences_for_input(s, graph, "words", NULL, words, NULL, 1);
    int32_t count = nde_sequences_bind(s, graph, "frames", dense, inputs, arrays);
    ck_assert_msg(count == NDE_SEQUENCE_INPUTS, "%d: %s", count, nde_scope_message(s));
    count += nde_sequences_bind(s, graph, "words", sparse, inputs + count, arrays + count);
    nde_graph_run(s, graph, inputs, arrays, count, sums, 2);

    expect_written(s, sums[0], "f32<2 2 2>[11 22 33 44 0 0 0 0]");
    expect_written(s, sums[1], "f32[[1 0 2]]");
    frames[0].count = 7;
    expect_no_batch(s, nde_sequences_for_input(s, graph, "frames", NULL, frames, NULL, 2), NDE_ERROR_SHAPE,
                    "\"frames\": sequence 0: 7 elements are no multiple of the 4");
    expect_no_batch(s, nde_sequences_for_input(s, graph, "frames", NULL, words, NULL, 1), NDE_ERROR_DTYPE, "int32");
    expect_no_batch(s, nde_sequences_for_input(s, graph, "frame", NULL, frames, NULL, 2), NDE_ERROR_NOT_FOUND, "frame");
    expect_no_batch(s, nde_sequences_for_input(s, NULL, NULL, NULL, frames, NULL, 2), NDE_ERROR_ARGUMENT, "");
    ck_assert_int_eq(nde_sequences_bind(s, graph, "frame", dense, inputs, arrays), -1);
    expect_refusal(s, inputs[0], NDE_ERROR_NOT_FOUND, "\"frame\"");
    nde_array *open = nde_input(s, "open", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, NDE_OPEN));
    expect_no_batch(s, nde_sequences_for_input(s, nde_graph_create(s, &open, 1), "open", NULL, frames, NULL, 2),
                    NDE_ERROR_SHAPE, "(?, ?)");
    ck_assert_int_eq(nde_sequences_bind(s, nde_graph_create(s, &open, 1), "open", dense, inputs, arrays), 1);
    ck_assert(inputs[0] == open && arrays[0] == nde_sequences_steps(s, dense));
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_dense_batch_is_a_part_of_a_flat_buffer);
    tcase_add_test(tc, dense_sequences_keep_their_lengths_and_flags);
    tcase_add_test(tc, one_hot_values_take_an_index_for_each_line);
    tcase_add_test(tc, one_hot_values_are_never_stored_dense);
    tcase_add_test(tc, a_column_of_csc_buffers_is_a_step);
    tcase_add_test(tc, matrices_come_from_either_compression);
    tcase_add_test(tc, the_structure_is_checked_at_the_call);
    tcase_add_loop_test(tc, every_form_honours_the_device_and_the_read_only_flag, 0, N_FORMS);
    tcase_add_test(tc, a_bad_spec_is_refused);
    tcase_add_test(tc, a_graph_input_gives_the_dtype_and_the_sample_shape);
}
