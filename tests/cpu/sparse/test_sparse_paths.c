/* The sparse matmul primitive at every width of strip, with empty and long rows. */
#include "backend/primitives/sparse.h"
#include "cpu/backend.h"
#include "cpu/kernels.h"

enum { ROWS = 23, DEPTH = 17, SKIPPED = 3, MOST_ENTRIES = 400, WIDEST = 139 };

static void *as_dtype(const double *x, int64_t count, nde_dtype dtype)
{
    void *items = malloc((size_t)(count * nde_itemsize(dtype)));
    for (int64_t i = 0; items && i < count; i++) {
        nde_scalar value = nde_cast_scalar((nde_scalar){.float64 = x[i]}, NDE_FLOAT64, dtype);
        memcpy((char *)items + i * nde_itemsize(dtype), &value, (size_t)nde_itemsize(dtype));
    }
    return items;
}

/* Small whole numbers, whose sums are exact in any order. */
static void expect_product(nde_backend *backend, nde_dtype dtype, nde_dtype index_dtype, int64_t n)
{
    static double starts[ROWS + 1] = {SKIPPED}, columns[MOST_ENTRIES], values[MOST_ENTRIES], dense[DEPTH * WIDEST];
    double *want = new_items(ROWS * n, sizeof *want);
    uint64_t state = (uint64_t)n;
    for (int64_t i = 0; i < DEPTH * n; i++)
        dense[i] = (double)(next_random(&state) % 15) - 7;
    int64_t entry = SKIPPED;
    for (int64_t row = 0; row < ROWS; starts[++row] = (double)entry) {
        for (int64_t end = entry + (row == 5 ? 150 : row % 11); entry < end; entry++) {
            columns[entry] = (double)(next_random(&state) % DEPTH);
            values[entry] = (double)(next_random(&state) % 9) - 4;
            for (int64_t col = 0; col < n; col++)
                want[row * n + col] += values[entry] * dense[(int64_t)columns[entry] * n + col];
        }
    }

    const nde_dtype dtypes[] = {NDE_INT64, index_dtype, dtype, dtype};
    nde_buffer buffers[] = {{.data = as_dtype(starts, ROWS + 1, NDE_INT64)},
                            {.data = as_dtype(columns, entry, index_dtype)},
                            {.data = as_dtype(values, entry, dtype)},
                            {.data = as_dtype(dense, DEPTH * n, dtype)}};
    nde_buffer out = {.data = as_dtype(want, ROWS * n, dtype)};
    void *expected = as_dtype(want, ROWS * n, dtype);
    const size_t bytes = (size_t)(ROWS * n * nde_itemsize(dtype));
    memset(out.data, 0xff, bytes);
    nde_call call;
    nde_call_init(&call, &nde_sparse_matmul_primitive, NDE_SHAPE(ROWS, n));
    NDE_SET_PARAMETERS(&call, int64_t, entry);
    call.out = (nde_view){&out, dtype, 0, {n, 1}};
    for (; call.n_operands < COUNT(buffers); call.n_operands++)
        call.operands[call.n_operands] =
            (nde_view){.buffer = &buffers[call.n_operands], .dtype = dtypes[call.n_operands]};

    nde_error error;
    ck_assert_int_eq(nde_run_kernel(backend, &call, NULL, &error), NDE_OK);
    ck_assert_msg(memcmp(out.data, expected, bytes) == 0, "%d columns of %s", (int)n, nde_dtype_name(dtype));
    for (int i = 0; i < COUNT(buffers); i++)
        free(buffers[i].data);
    free(out.data);
    free(expected);
    free(want);
}

START_TEST(every_width_is_exact)
{
    nde_error error;
    nde_engine_config config = {.isa = nde_cpu_choose_isa(isa_names[_i], &error), .threads = 1, .grain = 8192};
    if (!config.isa)
        return;
    nde_backend *backend = nde_cpu_create(NULL, &config);
    ck_assert_ptr_nonnull(backend);
    for (int64_t n = 1; n <= WIDEST; n += n < 20 ? 1 : 7)
        for (int i = 0; i < 4; i++)
            expect_product(backend, i / 2 ? NDE_FLOAT64 : NDE_FLOAT32, i % 2 ? NDE_INT64 : NDE_INT32, n);
    backend->type->destroy(backend);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, every_width_is_exact, 0, N_ISAS);
}
