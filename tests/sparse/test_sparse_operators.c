/* Each operator on seeded sparse arrays must give what it gives on dense ones. Whole numbers keep sums exact. */
#include "support/notation.h"
#include "support/reference_setups.h"

typedef struct pair {
    nde_array *sparse, *dense;
} pair;

typedef struct trial {
    nde_scope *s;
    nde_dtype dtype;
    nde_sparse_layout layout;
    int64_t rows, cols;
    uint64_t seed;
    pair x;
} trial;

static nde_array *moved_to_array(nde_scope *s, values v)
{
    nde_array *a = to_array(s, &v);
    free_values(&v);
    return a;
}

static nde_array *random_dense(trial *t, const int64_t *shape, int32_t ndim)
{
    return moved_to_array(t->s, random_whole_values(t->seed++, t->dtype, -3, 3, shape, ndim));
}

/* Unordered, with repeats and empty lines. The dense twin is added up here, on the host. */
static pair random_compressed(trial *t, bool by_rows)
{
    int64_t lines = by_rows ? t->rows : t->cols, extent = by_rows ? t->cols : t->rows;
    values counts = random_whole_values(t->seed++, NDE_INT64, 0, extent ? 3 : 0, &lines, 1);
    values starts = zero_values(NDE_INT64, NDE_SHAPE(lines + 1));
    values dense = zero_values(t->dtype, NDE_SHAPE(t->rows, t->cols));
    for (int64_t i = 0; i < lines; i++)
        starts.at[i + 1] = starts.at[i] + counts.at[i];
    int64_t entries = (int64_t)starts.at[lines];
    values indices = random_whole_values(t->seed++, NDE_INT64, 0, extent ? extent - 1 : 0, &entries, 1);
    values data = random_whole_values(t->seed++, t->dtype, -3, 3, &entries, 1);
    for (int64_t i = 0; i < lines; i++)
        for (int64_t j = (int64_t)starts.at[i]; j < starts.at[i + 1]; j++) {
            int64_t index = (int64_t)indices.at[j];
            dense.at[by_rows ? i * t->cols + index : index * t->cols + i] += data.at[j];
        }
    free_values(&counts);
    nde_array *sparse =
        (by_rows ? nde_from_csr : nde_from_csc)(t->s, moved_to_array(t->s, starts), moved_to_array(t->s, indices),
                                                moved_to_array(t->s, data), t->rows, t->cols);
    return (pair){sparse, moved_to_array(t->s, dense)};
}

static pair random_rows(trial *t)
{
    int64_t count = (t->rows + 1) / 2;
    values indices = random_whole_values(t->seed++, NDE_INT64, 0, t->rows ? t->rows - 1 : 0, &count, 1);
    values data = random_whole_values(t->seed++, t->dtype, -3, 3, NDE_SHAPE(count, t->cols));
    values dense = zero_values(t->dtype, NDE_SHAPE(t->rows, t->cols));
    for (int64_t i = 0; i < data.size; i++)
        dense.at[(int64_t)indices.at[i / t->cols] * t->cols + i % t->cols] += data.at[i];
    nde_array *sparse = nde_from_rows(t->s, moved_to_array(t->s, indices), moved_to_array(t->s, data), t->rows);
    return (pair){sparse, moved_to_array(t->s, dense)};
}

static pair random_pair(trial *t, nde_sparse_layout layout)
{
    return layout == NDE_ROW_SPARSE ? random_rows(t) : random_compressed(t, layout == NDE_CSR);
}

static void expect_same(const trial *t, const char *what, nde_array *got, nde_array *want, bool sparse)
{
    if (!got || !want || nde_is_sparse(got) != sparse)
        ck_abort_msg("%s, layout %d, %d by %d: not %s: %s", what, t->layout, (int)t->rows, (int)t->cols,
                     sparse ? "sparse" : "dense", nde_scope_message(t->s));
    values v = read_values(t->s, want);
    expect_values(t->s, nde_to_dense(t->s, got), &v, (tolerance){0, true}, "%s, layout %d, %d by %d", what, t->layout,
                  (int)t->rows, (int)t->cols);
    free_values(&v);
}

/* `call` is made twice, with x the sparse array of the pair and then the dense one. */
#define EXPECT_SAME(of, is_sparse, call)                                                                               \
    do {                                                                                                               \
        nde_array *x = (of).sparse, *got = call;                                                                       \
        x = (of).dense;                                                                                                \
        expect_same(t, #call, got, call, is_sparse);                                                                   \
    } while (0)

static void check_rows(trial *t)
{
    nde_scope *s = t->s;
    EXPECT_SAME(t->x, true, x);
    EXPECT_SAME(t->x, true, nde_matrix_transpose(s, x));
    EXPECT_SAME(t->x, true, nde_permute_dims(s, x, NDE_AXES(1, 0)));
    EXPECT_SAME(t->x, true, nde_permute_dims(s, x, NDE_AXES(0, 1)));
    EXPECT_SAME(t->x, true, nde_slice(s, x, 0, 1, -1, 1));
    EXPECT_SAME(t->x, true, nde_slice(s, x, -2, NDE_NONE, NDE_NONE, -2));
    EXPECT_SAME(t->x, true, nde_slice(s, x, 0, 3, 2, 1));
    EXPECT_SAME(t->x, true, nde_slice(s, nde_matrix_transpose(s, x), 0, 1, 4, 1));
    EXPECT_SAME(t->x, true, nde_getitem(s, x, (nde_index[]){NDE_RANGE(1, NDE_NONE, 2)}, 1));
    if (t->rows < 3)
        return;
    nde_array *picks = written(s, "i64[2 -1 2 0]");
    EXPECT_SAME(t->x, true, nde_take(s, x, picks, 0));
    EXPECT_SAME(t->x, true, nde_take(s, x, nde_reshape(s, picks, NDE_SHAPE(2, 2)), 0));
    EXPECT_SAME(t->x, true, nde_getitem(s, x, (nde_index[]){NDE_BY(picks)}, 1));
    EXPECT_SAME(t->x, true, nde_getitem(s, x, (nde_index[]){NDE_AT(-2)}, 1));
    nde_wait(s, nde_take(s, t->x.sparse, vector_of(s, NDE_INT64, t->rows), 0));
    expect_error(s, NDE_ERROR_INDEX, "");
}

static void check_sums(trial *t)
{
    nde_scope *s = t->s;
    EXPECT_SAME(t->x, false, nde_sum(s, x, NDE_ALL_AXES, false));
    EXPECT_SAME(t->x, false, nde_sum(s, x, NDE_AXES(0), false));
    EXPECT_SAME(t->x, false, nde_sum(s, x, NDE_AXES(-1), true));
    EXPECT_SAME(t->x, false, nde_sum(s, x, NDE_AXES(1, 0), true));
    nde_array *target = random_dense(t, NDE_SHAPE(t->cols, t->rows));
    nde_array *want = nde_add(s, nde_matrix_transpose(s, target), t->x.dense);
    nde_accumulate(s, nde_matrix_transpose(s, target), t->x.sparse);
    expect_same(t, "accumulate", nde_matrix_transpose(s, target), want, false);
}

static void check_multiply(trial *t)
{
    nde_scope *s = t->s;
    nde_array *whole = random_dense(t, NDE_SHAPE(t->rows, t->cols)), *row = random_dense(t, NDE_SHAPE(t->cols));
    nde_array *column = random_dense(t, NDE_SHAPE(t->rows, 1));
    EXPECT_SAME(t->x, true, nde_multiply(s, x, whole));
    EXPECT_SAME(t->x, true, nde_multiply(s, row, x));
    EXPECT_SAME(t->x, true, nde_multiply(s, x, column));
    EXPECT_SAME(t->x, true, nde_multiply(s, nde_float(s, 0.5), x));
    EXPECT_SAME(t->x, true, nde_multiply(s, x, x));
    for (nde_sparse_layout layout = NDE_CSR; layout <= NDE_ROW_SPARSE; layout++) {
        pair y = random_pair(t, layout);
        expect_same(t, "sparse times sparse", nde_multiply(s, t->x.sparse, y.sparse),
                    nde_multiply(s, t->x.dense, y.dense), true);
    }
}

static void check_matmul(trial *t)
{
    static const int64_t widths[] = {0, 1, 5, 67};
    nde_scope *s = t->s;
    for (int i = 0; i < COUNT(widths); i++) {
        nde_array *right = random_dense(t, NDE_SHAPE(t->cols, widths[i]));
        nde_array *left = random_dense(t, NDE_SHAPE(widths[i], t->rows));
        EXPECT_SAME(t->x, false, nde_matmul(s, x, right));
        EXPECT_SAME(t->x, false, nde_matmul(s, left, x));
        EXPECT_SAME(t->x, false, nde_matmul(s, nde_matrix_transpose(s, x), nde_matrix_transpose(s, left)));
    }
    nde_array *right = random_dense(t, NDE_SHAPE(t->cols)), *left = random_dense(t, NDE_SHAPE(t->rows));
    nde_array *stacked = random_dense(t, NDE_SHAPE(2, 3, t->rows));
    EXPECT_SAME(t->x, false, nde_matmul(s, x, right));
    EXPECT_SAME(t->x, false, nde_matmul(s, left, x));
    EXPECT_SAME(t->x, false, nde_matmul(s, stacked, x));
    EXPECT_SAME(t->x, false, nde_matmul(s, x, nde_astype(s, right, NDE_FLOAT64)));
    expect_refusal(s, nde_matmul(s, t->x.sparse, random_dense(t, NDE_SHAPE(t->cols + 1))), NDE_ERROR_SHAPE, "matmul");
}

static void check_more_axes(trial *t)
{
    if (t->rows % 2 || t->cols % 3)
        return;
    nde_scope *s = t->s;
    int64_t shape[] = {2, t->rows / 2, 3, t->cols / 3};
    pair blocks = {nde_sparse_reshape(s, t->x.sparse, shape, 4), nde_reshape(s, t->x.dense, shape, 4)};
    nde_array *right = random_dense(t, NDE_SHAPE(shape[3], 4)), *factors = random_dense(t, NDE_SHAPE(shape[1], 1, 1));
    EXPECT_SAME(blocks, true, x);
    EXPECT_SAME(blocks, true, nde_slice(s, x, 0, 1, 2, 1));
    EXPECT_SAME(blocks, true, nde_multiply(s, x, factors));
    EXPECT_SAME(blocks, false, nde_sum(s, x, NDE_AXES(0, 2), false));
    EXPECT_SAME(blocks, false, nde_sum(s, x, NDE_AXES(1, 3), true));
    EXPECT_SAME(blocks, false, nde_matmul(s, x, right));
}

static void (*const checks[])(trial *) = {check_rows, check_sums, check_multiply, check_matmul, check_more_axes};

static const struct {
    int64_t rows, cols;
    nde_dtype dtype;
    int engine;
    bool also_on_gpu;
} setups[] = {
    {6, 9, NDE_FLOAT32, DEFAULT_ENGINE, true},       {0, 3, NDE_FLOAT32, DEFAULT_ENGINE, true},
    {4, 0, NDE_FLOAT32, DEFAULT_ENGINE, true},       {1, 1, NDE_FLOAT64, SYNCHRONOUS_ENGINE, false},
    {40, 33, NDE_FLOAT64, TINY_GRAIN_ENGINE, false}, {4, 6, NDE_INT32, SYNCHRONOUS_ENGINE, false},
    {4, 6, NDE_FLOAT16, DEFAULT_ENGINE, false},
};

START_TEST(gives_the_dense_result)
{
    for (int i = 0; i < COUNT(setups); i++) {
        if (test_device() != NDE_CPU && !setups[i].also_on_gpu)
            continue;
        trial t = {open_scope_of_kind(setups[i].engine),
                   setups[i].dtype,
                   NDE_CSR + _i % 3,
                   setups[i].rows,
                   setups[i].cols,
                   (uint64_t)_i * 1000,
                   {0}};
        t.x = random_pair(&t, t.layout);
        checks[_i / 3](&t);
        close_scope(t.s);
    }
}
END_TEST

START_TEST(absent_elements_stay_zero_beside_nan)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_to_sparse(s, written(s, "f32[[0 2] [3 0]]"));
    nde_array *y = nde_to_sparse(s, written(s, "f32[[nan 4] [0 inf]]"));
    expect_written(s, nde_to_dense(s, nde_multiply(s, x, written(s, "f32[nan 5]"))), "f32[[0 10] [nan 0]]");
    expect_written(s, nde_to_dense(s, nde_multiply(s, x, y)), "f32[[0 8] [0 0]]");
    expect_written(s, nde_to_dense(s, nde_multiply(s, y, x)), "f32[[0 8] [0 0]]");
    expect_written(s, nde_matmul(s, x, written(s, "f32[nan 5]")), "f32[10 nan]");
    close_scope(s);
}
END_TEST

START_TEST(float32_sums_accumulate_in_float64)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_to_sparse(s, written(s, "f32[[16777216 1 1] [1 0 0] [1 0 0]]"));
    expect_written(s, nde_sum(s, x, NDE_AXES(0), false), "f32[16777218 1 1]");
    expect_written(s, nde_sum(s, x, NDE_AXES(1), false), "f32[16777218 1 1]");
    expect_written(s, nde_sum(s, x, NDE_ALL_AXES, false), "f32<>[16777220]");
    close_scope(s);
}
END_TEST

START_TEST(accumulate_checks_its_target)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_to_sparse(s, written(s, "f32[[0 2]]")), *target = written(s, "f32[[1 1]]");
    nde_accumulate(s, target, written(s, "f32[[3 4]]"));
    nde_accumulate(s, nde_as_read_only(s, target), x);
    expect_error(s, NDE_ERROR_READ_ONLY, "accumulate");
    nde_accumulate(s, written(s, "f32[[1] [1]]"), x);
    expect_error(s, NDE_ERROR_SHAPE, "accumulate");
    nde_accumulate(s, written(s, "i32[[1 1]]"), x);
    expect_error(s, NDE_ERROR_DTYPE, "");
    nde_accumulate(s, x, x);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "accumulate");
    expect_written(s, target, "f32[[4 5]]");
    close_scope(s);
}
END_TEST

static void expect_rows(nde_scope *s, const char *name, nde_array *const *inputs, int32_t count, const char *want)
{
    nde_array *result;
    nde_invoke(s, name, inputs, count, NULL, 0, &result, 1);
    ck_assert_msg(nde_layout_of(result) == NDE_ROW_SPARSE, "%s: %s", name, nde_scope_message(s));
    expect_written(s, nde_to_dense(s, result), want);
}

START_TEST(the_parts_of_an_embedding_gradient_are_row_sparse)
{
    nde_scope *s = open_scope(NULL);
    nde_array *like = written(s, "f32[[9] [9] [9]]"), *upstream = written(s, "f32[[1] [10]]");
    nde_array *left = written(s, "f32[[2 0 0] [3 0 4]]"), *sparse = nde_to_sparse(s, left);
    expect_rows(s, "rows_of_take", (nde_array *[]){like, written(s, "i64[-1 2]"), upstream}, 3, "f32[[0] [0] [11]]");
    expect_rows(s, "rows_of_product", (nde_array *[]){left, upstream}, 2, "f32[[32] [0] [40]]");
    expect_rows(s, "rows_of_product", (nde_array *[]){sparse, upstream}, 2, "f32[[32] [0] [40]]");
    expect_rows(s, "add_rows", (nde_array *[]){sparse, left}, 2, "f32[[4 0 0] [6 0 8]]");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_the_dense_result, 0, 3 * COUNT(checks));
    tcase_add_test(tc, absent_elements_stay_zero_beside_nan);
    tcase_add_test(tc, float32_sums_accumulate_in_float64);
    tcase_add_test(tc, the_parts_of_an_embedding_gradient_are_row_sparse);
    tcase_add_test(tc, accumulate_checks_its_target);
}
