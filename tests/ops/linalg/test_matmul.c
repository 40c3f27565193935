#include "support/engines.h"
#include "support/reference_setups.h"
#include "support/values.h"

START_TEST(gives_the_answers_worked_by_hand)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = array_of(s, NDE_FLOAT32, NUMBERS(1, 2, 3, 4, 5, 6), NDE_SHAPE(2, 3));
    nde_array *two = vector_of(s, NDE_FLOAT32, 1, -1), *three = vector_of(s, NDE_FLOAT32, 1, 0, 2);

    expect_array(s, nde_matmul(s, a, nde_matrix_transpose(s, a)), NDE_FLOAT32, NUMBERS(14, 32, 32, 77),
                 NDE_SHAPE(2, 2));
    expect_vector(s, nde_matmul(s, a, three), NDE_FLOAT32, 7, 16);
    expect_vector(s, nde_matmul(s, two, a), NDE_FLOAT32, -3, -3, -3);
    expect_scalar(s, nde_matmul(s, three, three), NDE_FLOAT32, 5);
    close_scope(s);
}
END_TEST

static const struct dot_case {
    const char *name;
    nde_dtype a_dtype, b_dtype, result;
    number a[3], b[3], want;
} dot_cases[] = {
    {"int64 is exact", NDE_INT64, NDE_INT64, NDE_INT64, {3037000499, 1}, {3037000499, 2}, 9223372030926249003},
    {"int32 is exact", NDE_INT32, NDE_INT32, NDE_INT32, {16777217, 2}, {3, 1}, 50331653},
    {"int8 wraps", NDE_INT8, NDE_INT8, NDE_INT8, {100, 100}, {2, 1}, 44},
    {"uint64 wraps", NDE_UINT64, NDE_UINT64, NDE_UINT64, {UINT64_MAX, 3}, {UINT64_MAX, 1}, 4},
    {"bools are any of and", NDE_BOOL, NDE_BOOL, NDE_BOOL, {1, 1, 0}, {1, 1, 1}, 1},
    {"int8 and uint8 promote", NDE_INT8, NDE_UINT8, NDE_INT16, {-100, 1}, {200, 255}, -19745},
    {"int32 and float32 promote", NDE_INT32, NDE_FLOAT32, NDE_FLOAT64, {16777217}, {0.5}, 8388608.5},
    {"float16 accumulates in float32", NDE_FLOAT16, NDE_FLOAT16, NDE_FLOAT16, {1024, 1, 1024}, {1024, 1, -1024}, 1},
    {"bfloat16 accumulates in float32", NDE_BFLOAT16, NDE_BFLOAT16, NDE_BFLOAT16, {64, 1, 64}, {64, 1, -64}, 1},
    {"0 times infinity is NaN", NDE_FLOAT32, NDE_FLOAT32, NDE_FLOAT32, {0, 1}, {INFINITY, 1}, NAN},
};

START_TEST(multiplies_two_vectors)
{
    const struct dot_case *c = &dot_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = array_of(s, c->a_dtype, c->a, NDE_SHAPE(3)), *b = array_of(s, c->b_dtype, c->b, NDE_SHAPE(3));
    expect_named(s, c->name, nde_matmul(s, a, b), c->result, &c->want, NDE_SCALAR);
    close_scope(s);
}
END_TEST

/* A count of matches that is kept in a byte would come round to 0. */
START_TEST(a_product_of_256_true_pairs_is_true)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_ones(s, NDE_BOOL, NDE_SHAPE(256));
    expect_scalar(s, nde_matmul(s, x, x), NDE_BOOL, 1);
    close_scope(s);
}
END_TEST

static number dot(nde_dtype dtype, const number *a, const number *b, int64_t b_stride, int64_t count)
{
    number real = 0;
    uint64_t wrapping = 0;
    if (is_float(dtype)) {
        for (int64_t i = 0; i < count; i++)
            real += a[i] * b[i * b_stride];
        return real;
    }
    for (int64_t i = 0; i < count; i++)
        wrapping += integer_bits(a[i]) * integer_bits(b[i * b_stride]);
    return wrapped_to(dtype, wrapping);
}

/* Stretches x over the batch, whose extents are the first of `shape`. */
static values batch_of(const values *x, int64_t *shape, int32_t batch_ndim, int64_t rows, int64_t columns)
{
    values matrices = *x;
    if (x->ndim == 1)
        matrices = (values){x->dtype, 2, {rows, columns}, x->size, x->at};
    shape[batch_ndim] = rows;
    shape[batch_ndim + 1] = columns;
    return broadcast_values(&matrices, shape, batch_ndim + 2);
}

static values reference_matmul(const values *a, const values *b)
{
    int64_t m = a->ndim > 1 ? a->shape[a->ndim - 2] : 1, k = a->shape[a->ndim - 1];
    int64_t n = b->ndim > 1 ? b->shape[b->ndim - 1] : 1, shape[NDE_MAX_NDIM];
    int32_t ndim =
        common_shape(a->shape, a->ndim > 1 ? a->ndim - 2 : 0, b->shape, b->ndim > 1 ? b->ndim - 2 : 0, shape);
    values left = batch_of(a, shape, ndim, m, k), right = batch_of(b, shape, ndim, k, n);
    if (a->ndim > 1)
        shape[ndim++] = m;
    if (b->ndim > 1)
        shape[ndim++] = n;

    values out = zero_values(a->dtype, shape, ndim);
    for (int64_t i = 0; i < out.size; i++)
        out.at[i] = dot(out.dtype, left.at + i / n * k, right.at + i / (m * n) * k * n + i % n, n, k);
    free_values(&left);
    free_values(&right);
    return out;
}

static const struct shape_case {
    const char *name;
    int_list a, b;
} shape_cases[] = {
    {"small matrices", LIST(5, 7), LIST(7, 3)},
    {"batches", LIST(3, 9, 17), LIST(3, 17, 11)},
    {"matrix by vector", LIST(37, 53), LIST(53)},
    {"vector by matrix", LIST(53), LIST(53, 37)},
    {"vectors", LIST(1009), LIST(1009)},
    {"single elements", LIST(1, 1), LIST(1, 1)},
    {"row by column", LIST(1, 19), LIST(19, 1)},
    {"column by row", LIST(23, 1), LIST(1, 19)},
    {"row by matrix", LIST(1, 19), LIST(19, 5)},
    {"matrix by column", LIST(5, 19), LIST(19, 1)},
    {"batch by matrix", LIST(4, 3, 5, 7), LIST(7, 6)},
    {"batch of rows by matrix", LIST(67, 1, 23), LIST(23, 29)},
    {"matrix by batch", LIST(5, 7), LIST(4, 7, 6)},
    {"batch by vector", LIST(4, 5, 7), LIST(7)},
    {"vector by batch", LIST(7), LIST(2, 3, 7, 6)},
    {"batches that both stretch", LIST(3, 1, 4, 5), LIST(2, 5, 6)},
    {"many tiny matrices", LIST(2003, 3, 3), LIST(2003, 3, 3)},
    {"no rows", LIST(0, 4), LIST(4, 3)},
    {"no columns", LIST(3, 4), LIST(4, 0)},
    {"nothing to add up", LIST(2, 3, 0), LIST(0, 4)},
    {"empty vectors", LIST(0), LIST(0)},
    {"an empty batch", LIST(0, 2, 3), LIST(1, 3, 2)},
    {"large enough to be split", LIST(263, 131), LIST(131, 197)},
    {"tall", LIST(5003, 33), LIST(33, 10)},
    {"wide", LIST(3, 67), LIST(67, 5003)},
    {"deep", LIST(9, 10007), LIST(10007, 7)},
    {"a few large batches", LIST(3, 101, 89), LIST(3, 89, 97)},
};

enum { N_SHAPES_FOR_EVERY_DTYPE = 4 };

/* Floats get small whole numbers, whose products add up exactly in any order. Bools are mostly false. */
static values operand_values(uint64_t seed, nde_dtype dtype, const int_list *shape)
{
    number limit = is_float(dtype) ? 8 : INFINITY;
    values v = random_whole_values(seed, dtype, -limit, limit, ITEMS(*shape));
    for (int64_t i = 0; dtype == NDE_BOOL && i < v.size; i++)
        v.at[i] = v.at[i] && i % 3 == 0;
    return v;
}

static void expect_product_in_every_layout(const struct shape_case *c, nde_dtype dtype)
{
    values a = operand_values(1, dtype, &c->a), b = operand_values(2, dtype, &c->b);
    values want = reference_matmul(&a, &b);

    for (int kind = 0; kind < engine_kinds(); kind++) {
        nde_scope *s = open_scope_of_kind(kind);
        nde_array *left = to_array(s, &a), *right = to_array(s, &b);
        for (int pair = 0; pair < N_LAYOUTS * N_LAYOUTS; pair++) {
            int a_layout = pair / N_LAYOUTS, b_layout = pair % N_LAYOUTS;
            /* The engines share out the pairs. */
            if ((a_layout + b_layout) % engine_kinds() != kind || skips_turn(pair + dtype + a.size))
                continue;
            nde_array *got = nde_matmul(s, with_layout(s, left, a_layout), with_layout(s, right, b_layout));
            expect_values(s, got, &want, (tolerance){0, true}, "%s, %s, %s by %s, %s", c->name, nde_dtype_name(dtype),
                          layout_names[a_layout], layout_names[b_layout], engine_kind_name(kind));
        }
        close_scope(s);
    }
    free_values(&a);
    free_values(&b);
    free_values(&want);
}

START_TEST(multiplies_every_shape)
{
    expect_product_in_every_layout(&shape_cases[_i], NDE_FLOAT32);
    expect_product_in_every_layout(&shape_cases[_i], NDE_FLOAT64);
    expect_product_in_every_layout(&shape_cases[_i], NDE_INT64);
}
END_TEST

START_TEST(multiplies_every_dtype)
{
    for (int i = 0; i < N_SHAPES_FOR_EVERY_DTYPE; i++)
        expect_product_in_every_layout(&shape_cases[i], _i);
}
END_TEST

/* BLAS takes no leading dimension of 0. */
START_TEST(multiplies_broadcast_rows_and_columns)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *rows = nde_broadcast_to(s, vector_of(s, NDE_FLOAT32, 1, 2, 3), NDE_SHAPE(2, 3));
    nde_array *columns = nde_matrix_transpose(s, rows);

    expect_array(s, nde_matmul(s, rows, columns), NDE_FLOAT32, NUMBERS(14, 14, 14, 14), NDE_SHAPE(2, 2));
    expect_array(s, nde_matmul(s, columns, rows), NDE_FLOAT32, NUMBERS(2, 4, 6, 4, 8, 12, 6, 12, 18), NDE_SHAPE(3, 3));
    close_scope(s);
}
END_TEST

/* A BLAS that scales the old contents of its output by 0 keeps any NaN among them. */
START_TEST(a_result_does_not_inherit_from_a_reused_buffer)
{
    const struct shape_case *c = &shape_cases[_i];
    nde_scope *s = open_scope_of_kind(SYNCHRONOUS_ENGINE);
    values a = operand_values(1, NDE_FLOAT32, &c->a), b = operand_values(2, NDE_FLOAT32, &c->b);
    values want = reference_matmul(&a, &b);
    nde_array *left = to_array(s, &a), *right = to_array(s, &b);

    nde_drop(s, nde_full(s, nde_float(s, NAN), NDE_FLOAT32, want.shape, want.ndim));

    expect_values(s, nde_matmul(s, left, right), &want, (tolerance){0, true}, "%s", c->name);
    free_values(&a);
    free_values(&b);
    free_values(&want);
    close_scope(s);
}
END_TEST

static const int layouts_used_in_place[] = {ROW_MAJOR, LAST_TWO_SWAPPED, PADDED_ROWS};

START_TEST(uses_transposed_and_sliced_operands_in_place)
{
    enum { THIN = 8, DEPTH = 4096, OPERAND_BYTES = THIN * DEPTH * 4 };
    int a_layout = layouts_used_in_place[_i / COUNT(layouts_used_in_place)];
    int b_layout = layouts_used_in_place[_i % COUNT(layouts_used_in_place)];
    /* Synchronous, so that no buffer of the preparations is freed during the measurement. */
    nde_scope *s = open_scope_of_kind(SYNCHRONOUS_ENGINE);
    nde_array *a = with_layout(s, counting_array(s, NDE_FLOAT32, NDE_SHAPE(3, THIN, DEPTH)), a_layout);
    nde_array *b = with_layout(s, counting_array(s, NDE_FLOAT32, NDE_SHAPE(DEPTH, THIN)), b_layout);
    int64_t baseline = start_measuring_memory(s);

    nde_wait(s, nde_matmul(s, a, b));

    int64_t taken = peak_bytes_above(s, baseline);
    ck_assert_msg(0 < taken && taken < OPERAND_BYTES, "%s by %s took %d bytes", layout_names[a_layout],
                  layout_names[b_layout], (int)taken);
    close_scope(s);
}
END_TEST

static const struct shape_case clash_cases[] = {
    {"inner extents differ", LIST(2, 3), LIST(2, 3)},
    {"an inner extent of 1 does not stretch", LIST(2, 1), LIST(3, 2)},
    {"vectors differ", LIST(3), LIST(4)},
    {"a vector misses the rows", LIST(4), LIST(3, 4)},
    {"batches clash", LIST(2, 3, 4), LIST(3, 4, 3)},
    {"rank 0 on the left", EMPTY_LIST, LIST(1, 1)},
    {"rank 0 on the right", LIST(1), EMPTY_LIST},
    {"a result too large to count", LIST(1LL << 32, 0), LIST(0, 1LL << 32)},
};

START_TEST(refuses_shapes_that_clash)
{
    const struct shape_case *c = &clash_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_zeros(s, NDE_FLOAT32, ITEMS(c->a)), *b = nde_zeros(s, NDE_FLOAT32, ITEMS(c->b));
    expect_named_refusal(s, c->name, nde_matmul(s, a, b), NDE_ERROR_SHAPE, "matmul");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, gives_the_answers_worked_by_hand);
    tcase_add_loop_test(tc, multiplies_two_vectors, 0, COUNT(dot_cases));
    tcase_add_test(tc, a_product_of_256_true_pairs_is_true);
    tcase_add_loop_test(tc, multiplies_every_shape, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, multiplies_every_dtype, 0, N_DTYPES);
    tcase_add_loop_test(tc, multiplies_broadcast_rows_and_columns, 0, engine_kinds());
    tcase_add_loop_test(tc, a_result_does_not_inherit_from_a_reused_buffer, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, uses_transposed_and_sliced_operands_in_place, 0,
                        COUNT(layouts_used_in_place) * COUNT(layouts_used_in_place));
    tcase_add_loop_test(tc, refuses_shapes_that_clash, 0, COUNT(clash_cases));
}
