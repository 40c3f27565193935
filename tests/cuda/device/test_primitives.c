/* Scans, sorts, selections, searches and sparse products against the CPU's, on both sides of their blocks' boundaries.
 * They are called as primitives, so that no operator changes the shape on the way. */
#include "backend/primitives/scan.h"
#include "backend/primitives/select.h"
#include "backend/primitives/sort.h"
#include "backend/primitives/sparse.h"
#include "cuda/jit/geometry.h"
#include "cuda/kernels/scan.cuh"
#include "cuda/kernels/sort.cuh"
#include "cuda/support/twins.h"

enum { CHUNK = NDE_SCAN_ITEMS * NDE_BLOCK_THREADS, TILE = NDE_SORT_TILE };

static const struct scan_case {
    int64_t shape[3];
    nde_dtype dtype, out;
    nde_reduction kind;
} scans[] = {
    {{1, 1, 1}, NDE_FLOAT32, NDE_FLOAT32, NDE_SUM},    {{300, 5, 1}, NDE_INT32, NDE_INT64, NDE_PROD},
    {{70, 29, 1}, NDE_FLOAT64, NDE_FLOAT64, NDE_PROD}, {{5, 300, 1}, NDE_BOOL, NDE_INT64, NDE_SUM},
    {{2, CHUNK, 1}, NDE_UINT64, NDE_UINT64, NDE_SUM},  {{3, 2 * CHUNK + 1, 1}, NDE_FLOAT32, NDE_FLOAT32, NDE_SUM},
    {{3, 700, 3}, NDE_INT32, NDE_INT64, NDE_SUM},      {{2, 7, 300}, NDE_FLOAT64, NDE_FLOAT64, NDE_SUM},
    {{2, 130, 37}, NDE_INT64, NDE_INT64, NDE_PROD},    {{1, 64 * 64 + 70, 17}, NDE_INT64, NDE_INT64, NDE_SUM},
};

/* Whole numbers, and for products odd ones, so that any order gives the same bits and none gives 0. */
START_TEST(scans_agree)
{
    const struct scan_case *c = &scans[_i];
    twins t = open_twins();
    values x =
        random_whole_values(1, c->dtype, c->kind == NDE_PROD ? -2 : -99, c->kind == NDE_PROD ? 1 : 99, c->shape, 3);
    for (int64_t i = 0; i < x.size && c->kind == NDE_PROD; i++)
        x.at[i] = 2 * x.at[i] + 1;
    for (int side = 0; side < 2; side++) {
        nde_array *in = to_array(t.scopes[side], &x);
        nde_job job;
        begin_twin(&job, &t, side, &nde_scan_primitive, c->shape, 3, c->out, c->shape, 3);
        add_whole_operand(&job, in);
        NDE_SET_PARAMETERS(&job.call, nde_scanning, c->kind);
        nde_job_submit(&job);
    }
    expect_twins_to_agree(&t, _i);
    free_values(&x);
}
END_TEST

static const int64_t mask_sizes[] = {1, 77, CHUNK, 3 * CHUNK + 5};

START_TEST(selections_agree)
{
    twins t = open_twins();
    values mask = random_whole_values(2, NDE_BOOL, 0, 1, NDE_SHAPE(mask_sizes[_i / 2]));
    mask.at[mask.size - 1] = 1;
    int64_t count = 0;
    for (int64_t i = 0; i < mask.size; i++)
        count += mask.at[i] != 0;
    count = _i % 2 ? count : (count + 1) / 2;
    for (int side = 0; side < 2; side++) {
        nde_array *in = to_array(t.scopes[side], &mask);
        nde_job job;
        begin_twin(&job, &t, side, &nde_select_primitive, mask.shape, 1, NDE_INT64, &count, 1);
        add_whole_operand(&job, in);
        NDE_SET_PARAMETERS(&job.call, nde_selecting, count);
        nde_job_submit(&job);
    }
    expect_twins_to_agree(&t, _i);
    free_values(&mask);
}
END_TEST

/* Many ties, with the dtype's extremes, zeros and NaNs among them. */
static values awkward_values(uint64_t seed, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    values x = random_whole_values(seed, dtype, -300, 300, shape, ndim), edges = edge_values(dtype);
    for (int64_t i = 0; i < x.size; i += 3)
        x.at[i] = edges.at[(i / 3 * 7 + (int64_t)seed) % edges.size];
    free_values(&edges);
    return x;
}

static nde_array *sort_twin(twins *t, int side, const values *x, int64_t kept, bool descending, bool gives_positions)
{
    nde_array *in = to_array(t->scopes[side], x);
    nde_job job;
    begin_twin(&job, t, side, &nde_sort_primitive, x->shape, 2, gives_positions ? NDE_INT64 : x->dtype,
               NDE_SHAPE(x->shape[0], kept));
    add_whole_operand(&job, in);
    NDE_SET_PARAMETERS(&job.call, nde_sorting, descending, gives_positions, kept);
    nde_job_submit(&job);
    return t->results[side];
}

static const struct sort_case {
    int64_t shape[2], kept;
    nde_dtype dtype;
} sorts[] = {
    {{1, 1}, 1, NDE_INT8},
    {{300, NDE_SORT_ITEMS}, NDE_SORT_ITEMS, NDE_UINT8},
    {{130, NDE_SORT_ITEMS + 1}, 3, NDE_INT16},
    {{3, 100}, 100, NDE_BOOL},
    {{2, 333}, 333, NDE_UINT64},
    {{1, TILE}, TILE, NDE_UINT32},
    {{2, TILE + 1}, TILE + 1, NDE_INT64},
    {{1, 4 * TILE + 9}, 4 * TILE + 9, NDE_FLOAT32},
    {{2, 2 * TILE + 7}, 10, NDE_INT32},
    {{1, 3 * TILE + 7}, TILE + 100, NDE_FLOAT64},
};

/* Ascending values, and descending positions. */
START_TEST(sorts_agree)
{
    const struct sort_case *c = &sorts[_i / 2];
    twins t = open_twins();
    values x = awkward_values(3, c->dtype, c->shape, 2);
    for (int side = 0; side < 2; side++)
        sort_twin(&t, side, &x, c->kept, _i % 2, _i % 2);
    expect_twins_to_agree(&t, _i);
    free_values(&x);
}
END_TEST

static const nde_dtype searched[] = {NDE_INT8, NDE_UINT16, NDE_FLOAT32, NDE_INT64, NDE_FLOAT64};

START_TEST(searches_agree)
{
    enum { EXTENT = 201, SOUGHT = 2 * NDE_BLOCK_THREADS + 1 };
    twins t = open_twins();
    values x = awkward_values(4, searched[_i / 2], NDE_SHAPE(1, EXTENT));
    values sought = awkward_values(5, x.dtype, NDE_SHAPE(SOUGHT));
    for (int side = 0; side < 2; side++) {
        nde_array *sorted = sort_twin(&t, side, &x, EXTENT, false, false), *in = to_array(t.scopes[side], &sought);
        nde_job job;
        begin_twin(&job, &t, side, &nde_search_primitive, sought.shape, 1, NDE_INT64, sought.shape, 1);
        add_whole_operand(&job, in);
        nde_job_add_operand(&job, sorted);
        NDE_SET_PARAMETERS(&job.call, nde_searching, EXTENT, _i % 2);
        nde_job_submit(&job);
    }
    expect_twins_to_agree(&t, _i);
    free_values(&x);
    free_values(&sought);
}
END_TEST

static const struct sparse_case {
    int64_t rows, cols, longest, giant;
    nde_dtype dtype, columns;
} sparse_products[] = {
    {1, 1, 0, 0, NDE_FLOAT32, NDE_INT32},      {600, 1, 4, 0, NDE_FLOAT32, NDE_INT32},
    {40, 1, 700, 0, NDE_FLOAT64, NDE_INT64},   {70, 3, 40, 0, NDE_FLOAT32, NDE_INT64},
    {19, 70, 30, 0, NDE_FLOAT64, NDE_INT32},   {900, 1, 2, 700, NDE_FLOAT32, NDE_INT32},
    {500, 33, 2, 300, NDE_FLOAT64, NDE_INT64},
};

/* Every third row is empty, two are giants, and some entries at each end belong to no row. */
START_TEST(sparse_products_agree)
{
    enum { DEPTH = 23, UNUSED = 3 };
    const struct sparse_case *c = &sparse_products[_i];
    twins t = open_twins();
    values starts = random_whole_values(6, NDE_INT64, 0, c->longest, NDE_SHAPE(c->rows + 1));
    starts.at[0] = UNUSED;
    for (int64_t row = 0; row < c->rows; row++)
        starts.at[row + 1] = starts.at[row] + (row % 3 == 1           ? 0
                                               : row == 3 || row == 5 ? starts.at[row + 1] + c->giant
                                                                      : starts.at[row + 1]);
    const int64_t capacity = (int64_t)starts.at[c->rows] + UNUSED;
    values parts[] = {starts, random_whole_values(7, c->columns, 0, DEPTH - 1, &capacity, 1),
                      random_whole_values(8, c->dtype, -9, 9, &capacity, 1),
                      random_whole_values(9, c->dtype, -9, 9, NDE_SHAPE(DEPTH, c->cols))};
    for (int side = 0; side < 2; side++) {
        nde_array *operands[COUNT(parts)];
        for (int i = 0; i < COUNT(parts); i++)
            operands[i] = to_array(t.scopes[side], &parts[i]);
        nde_job job;
        begin_twin(&job, &t, side, &nde_sparse_matmul_primitive, NDE_SHAPE(c->rows, c->cols), c->dtype,
                   NDE_SHAPE(c->rows, c->cols));
        for (int i = 0; i < COUNT(parts); i++)
            nde_job_add_operand(&job, operands[i]);
        NDE_SET_PARAMETERS(&job.call, int64_t, capacity);
        nde_job_submit(&job);
    }
    expect_twins_to_agree(&t, _i);
    for (int i = 0; i < COUNT(parts); i++)
        free_values(&parts[i]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, scans_agree, 0, COUNT(scans));
    tcase_add_loop_test(tc, selections_agree, 0, 2 * COUNT(mask_sizes));
    tcase_add_loop_test(tc, sorts_agree, 0, 2 * COUNT(sorts));
    tcase_add_loop_test(tc, searches_agree, 0, 2 * COUNT(searched));
    tcase_add_loop_test(tc, sparse_products_agree, 0, COUNT(sparse_products));
}
