/* To add a row, add a line to `rows` here and one to bench/peers/expressions.py. */
#include "rows.h"

#include <inttypes.h>
#include <stdio.h>

static nde_array *add(nde_scope *s, nde_array *const *x)
{
    return nde_add(s, x[0], x[1]);
}

static nde_array *divide(nde_scope *s, nde_array *const *x)
{
    return nde_divide(s, x[0], x[1]);
}

static nde_array *times_scalar(nde_scope *s, nde_array *const *x)
{
    return nde_multiply(s, x[0], nde_float(s, 2.5));
}

static nde_array *add_transposed(nde_scope *s, nde_array *const *x)
{
    return nde_add(s, nde_matrix_transpose(s, x[0]), x[1]);
}

static nde_array *even_plus_odd(nde_scope *s, nde_array *const *x)
{
    return nde_add(s, nde_slice(s, x[0], 0, 0, NDE_NONE, 2), nde_slice(s, x[0], 0, 1, NDE_NONE, 2));
}

static nde_array *column_differences(nde_scope *s, nde_array *const *x)
{
    return nde_subtract(s, nde_slice(s, x[0], 1, 1, NDE_NONE, 1), nde_slice(s, x[0], 1, 0, -1, 1));
}

static nde_array *outer_difference(nde_scope *s, nde_array *const *x)
{
    return nde_subtract(s, nde_expand_dims(s, x[0], NDE_AXES(1)), x[1]);
}

/* The part of a matrix that lies one step from its inner elements, in some direction. */
static nde_array *neighbours(nde_scope *s, nde_array *x, int64_t down, int64_t right)
{
    const nde_index items[] = {NDE_RANGE(1 + down, down > 0 ? NDE_NONE : down - 1, 1),
                               NDE_RANGE(1 + right, right > 0 ? NDE_NONE : right - 1, 1)};
    return nde_getitem(s, x, items, 2);
}

static nde_array *stencil(nde_scope *s, nde_array *const *x)
{
    nde_array *vertical = nde_add(s, neighbours(s, x[0], -1, 0), neighbours(s, x[0], 1, 0));
    nde_array *sum = nde_add(s, nde_add(s, vertical, neighbours(s, x[0], 0, -1)), neighbours(s, x[0], 0, 1));
    return nde_multiply(s, sum, nde_float(s, 0.25));
}

static nde_array *normalize_rows(nde_scope *s, nde_array *const *x)
{
    return nde_divide(s, x[0], nde_sqrt(s, nde_sum(s, nde_multiply(s, x[0], x[0]), NDE_AXES(1), true)));
}

static nde_array *squared_error(nde_scope *s, nde_array *const *x)
{
    return nde_mean(s, nde_square(s, nde_subtract(s, x[0], x[1])), NDE_ALL_AXES, false);
}

static nde_array *complex_product(nde_scope *s, nde_array *const *x)
{
    return nde_view_as_real(s, nde_multiply(s, nde_view_as_complex(s, x[0]), nde_view_as_complex(s, x[1])));
}

static nde_array *sevenths(nde_scope *s, nde_array *const *x)
{
    return nde_floor_divide(s, x[0], nde_int(s, 7));
}

static nde_array *sin_of(nde_scope *s, nde_array *const *x)
{
    return nde_sin(s, x[0]);
}

static nde_array *sigmoid(nde_scope *s, nde_array *const *x)
{
    return nde_sigmoid(s, x[0]);
}

static nde_array *where_positive(nde_scope *s, nde_array *const *x)
{
    return nde_where(s, nde_greater(s, x[0], nde_int(s, 0)), x[0], x[1]);
}

static nde_array *to_int32(nde_scope *s, nde_array *const *x)
{
    return nde_astype(s, x[0], NDE_INT32);
}

/* (a * b + c) * (a - b) * 0.5 + 1 */
static nde_array *chain(nde_scope *s, nde_array *const *x)
{
    nde_array *product = nde_multiply(s, nde_add(s, nde_multiply(s, x[0], x[1]), x[2]), nde_subtract(s, x[0], x[1]));
    return nde_add(s, nde_multiply(s, product, nde_float(s, 0.5)), nde_float(s, 1));
}

static nde_array *exp_of(nde_scope *s, nde_array *const *x)
{
    return nde_exp(s, x[0]);
}

static nde_array *log_of(nde_scope *s, nde_array *const *x)
{
    return nde_log(s, x[0]);
}

static nde_array *tanh_of(nde_scope *s, nde_array *const *x)
{
    return nde_tanh(s, x[0]);
}

static nde_array *sum_all(nde_scope *s, nde_array *const *x)
{
    return nde_sum(s, x[0], NDE_ALL_AXES, false);
}

static nde_array *sum_axis0(nde_scope *s, nde_array *const *x)
{
    return nde_sum(s, x[0], NDE_AXES(0), false);
}

static nde_array *sum_axis1(nde_scope *s, nde_array *const *x)
{
    return nde_sum(s, x[0], NDE_AXES(1), false);
}

static nde_array *max_all(nde_scope *s, nde_array *const *x)
{
    return nde_max(s, x[0], NDE_ALL_AXES, false);
}

static nde_array *argmax_axis1(nde_scope *s, nde_array *const *x)
{
    return nde_argmax(s, x[0], NDE_AXES(1), false);
}

static nde_array *var_axis1(nde_scope *s, nde_array *const *x)
{
    return nde_var(s, x[0], NDE_AXES(1), false, 0);
}

static nde_array *take_rows(nde_scope *s, nde_array *const *x)
{
    return nde_take(s, x[0], x[1], 0);
}

static nde_array *sort_rows(nde_scope *s, nde_array *const *x)
{
    return nde_sort(s, x[0], -1, false);
}

static nde_array *argsort_rows(nde_scope *s, nde_array *const *x)
{
    return nde_argsort(s, x[0], -1, false);
}

static nde_array *top_ten(nde_scope *s, nde_array *const *x)
{
    return nde_top_k(s, x[0], 10, -1, true, NULL);
}

static nde_array *cumulative_sum(nde_scope *s, nde_array *const *x)
{
    return nde_cumulative_sum(s, x[0], 0, false);
}

static nde_array *concat_columns(nde_scope *s, nde_array *const *x)
{
    return nde_concat(s, x, 2, -1);
}

static nde_array *linear(nde_scope *s, nde_array *const *x)
{
    return nde_linear(s, x[0], x[1], x[2]);
}

static nde_array *convolve(nde_scope *s, nde_array *const *x)
{
    return nde_conv(s, x[0], x[1], NULL, NULL, 0, NULL, 0, NULL, 0, 1);
}

static nde_array *attend(nde_scope *s, nde_array *const *x)
{
    return nde_attention(s, x[0], x[1], x[2], NULL, false, 0.125);
}

/* The diagonal keeps the matrix far from singular. */
static nde_array *solve(nde_scope *s, nde_array *const *x)
{
    const int64_t n = nde_shape(x[0])[0];
    return nde_solve(s, nde_add(s, x[0], nde_multiply(s, nde_eye(s, n, n, 0, NDE_FLOAT32), nde_int(s, n))), x[1]);
}

static nde_array *singular_values(nde_scope *s, nde_array *const *x)
{
    return nde_svdvals(s, x[0]);
}

static nde_array *spectrum(nde_scope *s, nde_array *const *x)
{
    return nde_abs(s, nde_rfft(s, x[0], NDE_NONE, -1, NDE_FFT_BACKWARD));
}

static nde_array *softmax(nde_scope *s, nde_array *const *x)
{
    return nde_softmax(s, x[0], -1);
}

static nde_array *layer_norm(nde_scope *s, nde_array *const *x)
{
    return nde_layer_norm(s, x[0], x[1], x[2], 1e-5);
}

static nde_array *uniform_like(nde_scope *s, nde_array *const *x)
{
    return nde_random_uniform(s, 1, 0, 1, nde_dtype_of(x[0]), nde_shape(x[0]), nde_ndim(x[0]));
}

static nde_array *normal_like(nde_scope *s, nde_array *const *x)
{
    return nde_random_normal(s, 1, 0, 1, nde_dtype_of(x[0]), nde_shape(x[0]), nde_ndim(x[0]));
}

static nde_array *scatter_add(nde_scope *s, nde_array *const *x)
{
    nde_array *sums = nde_copy(s, x[0]);
    nde_scatter_add(s, sums, x[1], x[2], 0);
    return sums;
}

static nde_array *matmul(nde_scope *s, nde_array *const *x)
{
    return nde_matmul(s, x[0], x[1]);
}

static nde_array *matmul_transposed(nde_scope *s, nde_array *const *x)
{
    return nde_matmul(s, nde_matrix_transpose(s, x[0]), x[1]);
}

/* Extents that follow the scale. A GPU's are larger: 16M floats nearly fit its L2 cache. A check's are small, but
 * still enough to be fused. */
enum { LARGE = -1, LARGE_ODD = -2, SIDE = -3, SIDE_ODD = -4, POINTS = -5, RECORDS = -6, SLABS = -7, MATH = -8 };

static const int64_t scaled_extents[][3] = {
    [-LARGE] = {[SCALE_CPU] = 1 << 24, [SCALE_GPU] = 1 << 26, [SCALE_CHECK] = 20002},
    [-LARGE_ODD] = {8000003, 32000003, 10007},
    [-SIDE] = {4096, 8192, 132},
    [-SIDE_ODD] = {4001, 8001, 131},
    [-POINTS] = {5000011, 20000003, 5003},
    [-RECORDS] = {1 << 18, 1 << 20, 301},
    [-SLABS] = {256, 1024, 3},
    [-MATH] = {1 << 20, 1 << 26, 10007},
};

enum { LONGEST_CHECKED_EXTENT = 100 };

/* clang-format off */
#define RANGE(type, from, to, ...) {.dtype = type, .low = from, .high = to, .shape = {__VA_ARGS__}}
#define F32(...) RANGE(NDE_FLOAT32, -1, 1, __VA_ARGS__)
#define F64(...) RANGE(NDE_FLOAT64, -1, 1, __VA_ARGS__)
#define I32(...) RANGE(NDE_INT32, -1000, 1000, __VA_ARGS__)
#define INDICES(...) {.dtype = NDE_INT64, .shape = {__VA_ARGS__}, .indexes_first = true}
#define ON(...) .operands = {__VA_ARGS__}

static const bench_row rows[] = {
    {"add_tiny",          KIND_CACHED,    add,                ON(F32(16), F32(16))},
    {"add_small",         KIND_CACHED,    add,                ON(F32(1000), F32(1000))},
    {"add_cached",        KIND_CACHED,    add,                ON(F32(65536), F32(65536))},
    {"add_int32",         KIND_CACHED,    add,                ON(I32(1000003), I32(1000003))},
    {"add_large",         KIND_STREAMING, add,                ON(F32(LARGE), F32(LARGE))},
    {"add_float64",       KIND_STREAMING, add,                ON(F64(LARGE_ODD), F64(LARGE_ODD))},
    {"multiply_scalar",   KIND_STREAMING, times_scalar,       ON(F32(LARGE))},
    {"broadcast_row",     KIND_STREAMING, add,                ON(F32(SIDE, SIDE), F32(SIDE))},
    {"broadcast_column",  KIND_CACHED,    divide,             ON(F32(1000, 784), RANGE(NDE_FLOAT32, 1, 2, 1000, 1))},
    {"broadcast_nx3",     KIND_STREAMING, add,                ON(F32(POINTS, 3), F32(3))},
    {"outer_difference",  KIND_STREAMING, outer_difference,   ON(F32(SIDE_ODD), F32(SIDE_ODD))},
    {"add_transposed",    KIND_STREAMING, add_transposed,     ON(F32(SIDE_ODD, SIDE_ODD), F32(SIDE_ODD, SIDE_ODD))},
    {"slice_stepped",     KIND_STREAMING, even_plus_odd,      ON(F32(LARGE))},
    {"slice_shifted",     KIND_CACHED,    column_differences, ON(F64(500, 501))},
    {"stencil",           KIND_STREAMING, stencil,            ON(F32(SIDE_ODD, SIDE_ODD)), .tolerance = 1e-6},
    {"where",             KIND_STREAMING, where_positive,     ON(F32(LARGE), F32(LARGE))},
    {"cast_to_int32",     KIND_STREAMING, to_int32,           ON(RANGE(NDE_FLOAT32, -1000, 1000, LARGE))},
    {"floor_divide",      KIND_CACHED,    sevenths,           ON(I32(1000003))},
    {"chain_cached",      KIND_CACHED,    chain,              ON(F32(262144), F32(262144), F32(262144)),
                          .tolerance = 1e-6},
    {"chain_large",       KIND_STREAMING, chain,              ON(F32(LARGE), F32(LARGE), F32(LARGE)),
                          .tolerance = 1e-6, .allocates_only_result = true},
    {"exp",               KIND_MATH,      exp_of,             ON(RANGE(NDE_FLOAT32, -4, 4, MATH)), .tolerance = 1e-6},
    {"log",               KIND_MATH,      log_of,             ON(RANGE(NDE_FLOAT32, 0.1, 9, MATH)), .tolerance = 1e-6},
    {"tanh",              KIND_MATH,      tanh_of,            ON(RANGE(NDE_FLOAT32, -4, 4, MATH)), .tolerance = 1e-6},
    {"sin",               KIND_MATH,      sin_of,             ON(RANGE(NDE_FLOAT64, -4, 4, MATH)), .tolerance = 1e-15},
    {"sigmoid",           KIND_MATH,      sigmoid,            ON(RANGE(NDE_FLOAT32, -4, 4, MATH)), .tolerance = 1e-6},
    {"sum_small",         KIND_CACHED,    sum_all,            ON(F64(1000)), .tolerance = 1e-13},
    {"sum_cached",        KIND_CACHED,    sum_all,            ON(F32(262144)), .tolerance = 1e-5},
    {"sum_large",         KIND_REDUCTION, sum_all,            ON(F32(LARGE)), .tolerance = 1e-5},
    {"sum_axis0",         KIND_REDUCTION, sum_axis0,          ON(F32(SIDE, SIDE)), .tolerance = 1e-5},
    {"sum_axis1",         KIND_REDUCTION, sum_axis1,          ON(F32(SIDE, SIDE)), .tolerance = 1e-5},
    {"sum_middle",        KIND_REDUCTION, sum_axis1,          ON(F32(SLABS, 256, 256)), .tolerance = 1e-5},
    {"sum_nx3_axis0",     KIND_REDUCTION, sum_axis0,          ON(F32(POINTS, 3)), .tolerance = 1e-5},
    {"sum_nx3_axis1",     KIND_STREAMING, sum_axis1,          ON(F32(POINTS, 3)), .tolerance = 1e-6},
    {"max",               KIND_REDUCTION, max_all,            ON(F32(LARGE))},
    {"argmax_axis1",      KIND_REDUCTION, argmax_axis1,       ON(F32(SIDE_ODD, SIDE_ODD))},
    {"var_axis1",         KIND_REDUCTION, var_axis1,          ON(F32(SIDE, SIDE)), .tolerance = 1e-5},
    {"squared_error",     KIND_REDUCTION, squared_error,      ON(F64(LARGE_ODD), F64(LARGE_ODD)),
                          .tolerance = 1e-11, .only_on = NDE_CPU},
    {"normalize_rows",    KIND_CACHED,    normalize_rows,     ON(F32(10007, 128)), .tolerance = 1e-6},
    {"take_rows",         KIND_GATHER,    take_rows,          ON(F32(RECORDS, 64), INDICES(RECORDS))},
    {"take_elements",     KIND_CACHED,    take_rows,          ON(F32(1000003), INDICES(1000003))},
    {"scatter_add_bins",  KIND_CACHED,    scatter_add,        ON(F32(1000), INDICES(2000003), F32(2000003)),
                          .tolerance = 1e-5},
    {"scatter_add_large", KIND_CACHED,    scatter_add,        ON(F32(4000037), INDICES(2000003), F32(2000003)),
                          .tolerance = 1e-6},
    {"scatter_add_rows",  KIND_CACHED,    scatter_add,        ON(F32(30000, 64), INDICES(100003), F32(100003, 64)),
                          .tolerance = 1e-6},
    {"concat",            KIND_STREAMING, concat_columns,     ON(F32(RECORDS, 40), F32(RECORDS, 24)),
                          .only_on = NDE_CPU},
    {"sort",              KIND_CACHED,    sort_rows,          ON(F32(1000003))},
    {"sort_rows",         KIND_CACHED,    sort_rows,          ON(F64(10000, 100))},
    {"argsort",           KIND_CACHED,    argsort_rows,       ON(F64(1000003))},
    {"top_k",             KIND_CACHED,    top_ten,            ON(F32(256, 10000))},
    {"cumulative_sum",    KIND_STREAMING, cumulative_sum,     ON(F64(LARGE_ODD)), .tolerance = 1e-11},
    {"cumulative_axis0",  KIND_CACHED,    cumulative_sum,     ON(F32(1000, 784)), .tolerance = 1e-5},
    {"softmax",           KIND_CACHED,    softmax,            ON(RANGE(NDE_FLOAT32, -4, 4, 1000, 1000)),
                          .tolerance = 2e-6},
    {"softmax_short",     KIND_CACHED,    softmax,            ON(RANGE(NDE_FLOAT32, -4, 4, 60000, 10)),
                          .tolerance = 2e-6},
    {"layer_norm",        KIND_CACHED,    layer_norm,         ON(F32(4096, 384), F32(384), F32(384)),
                          .tolerance = 2e-6},
    {"softmax_large",     KIND_STREAMING, softmax,            ON(RANGE(NDE_FLOAT32, -4, 4, SIDE, SIDE)),
                          .tolerance = 2e-6, .only_on = NDE_CUDA},
    {"layer_norm_large",  KIND_STREAMING, layer_norm,         ON(F32(SIDE, SIDE), F32(SIDE), F32(SIDE)),
                          .tolerance = 2e-6, .only_on = NDE_CUDA},
    {"spectrum_large",    KIND_CACHED,    spectrum,           ON(F32(SIDE, SIDE)),
                          .tolerance = 5e-6, .only_on = NDE_CUDA},
    {"solve_1024",        KIND_CACHED,    solve,              ON(F32(1024, 1024), F32(1024, 1024)),
                          .tolerance = 1e-4, .only_on = NDE_CUDA},
    {"svdvals_tiny",      KIND_CACHED,    singular_values,    ON(F32(100000, 3, 3)),
                          .tolerance = 1e-5, .only_on = NDE_CUDA},
    {"random_uniform",    KIND_CACHED,    uniform_like,       ON(F32(1000003))},
    {"random_normal",     KIND_CACHED,    normal_like,        ON(F32(1000003))},
    {"matmul_256",        KIND_MATMUL,    matmul,             ON(F32(256, 256), F32(256, 256)),
                          .tolerance = 2e-5, .only_on = NDE_CPU},
    {"matmul_1024",       KIND_MATMUL,    matmul,             ON(F32(1024, 1024), F32(1024, 1024)),
                          .tolerance = 2e-5, .only_on = NDE_CPU},
    {"matmul_transposed", KIND_MATMUL,    matmul_transposed,  ON(F32(2000, 784), F32(2000, 300)),
                          .tolerance = 2e-5, .only_on = NDE_CPU, .transposes_first = true},
    {"matmul_skinny",     KIND_MATMUL,    matmul,             ON(F32(20000, 256), F32(256, 10)),
                          .tolerance = 2e-5, .only_on = NDE_CPU},
    {"matmul_vector",     KIND_CACHED,    matmul,             ON(F32(2000, 2000), F32(2000)), .tolerance = 2e-5},
    {"matmul_batched",    KIND_CACHED,    matmul,             ON(F32(512, 32, 32), F32(512, 32, 32)),
                          .tolerance = 2e-5},
    {"matmul_4096",       KIND_MATMUL,    matmul,             ON(F32(4096, 4096), F32(4096, 4096)),
                          .tolerance = 5e-5, .only_on = NDE_CUDA},
    {"complex_product",   KIND_STREAMING, complex_product,    ON(F32(LARGE_ODD, 2), F32(LARGE_ODD, 2)),
                          .tolerance = 1e-6, .only_on = NDE_CUDA},
    {"linear_large",      KIND_CACHED,    linear,             ON(F32(4096, 768), F32(3072, 768), F32(3072)),
                          .tolerance = 5e-5, .only_on = NDE_CUDA},
    {"conv_large",        KIND_CACHED,    convolve,           ON(F32(8, 128, 3000), F32(128, 128, 3)),
                          .tolerance = 5e-5, .only_on = NDE_CUDA},
    {"attention_large",   KIND_CACHED,    attend,             ON(F32(12, 1024, 64), F32(12, 1024, 64),
                                                                 F32(12, 1024, 64)),
                          .tolerance = 5e-5, .only_on = NDE_CUDA},
    {"queue_add",         KIND_QUEUEING,  add,                ON(F32(16), F32(16))},
};
/* clang-format on */

const int row_count = (int)(sizeof rows / sizeof rows[0]);

static int64_t extent_at(int64_t extent, bench_scale scale)
{
    if (extent < 0)
        return scaled_extents[-extent][scale];
    return scale == SCALE_CHECK && extent > LONGEST_CHECKED_EXTENT ? LONGEST_CHECKED_EXTENT : extent;
}

bench_row row_at(int index, bench_scale scale)
{
    bench_row row = rows[index];
    for (int i = 0; i < MAX_OPERANDS; i++) {
        bench_operand *operand = &row.operands[i];
        for (int axis = 0; axis < MAX_RANK; axis++)
            operand->shape[axis] = extent_at(operand->shape[axis], scale);
        if (operand->indexes_first)
            operand->high = (double)row.operands[0].shape[0];
    }
    return row;
}

bool row_runs_on(const bench_row *row, nde_device_type device)
{
    if (row->only_on)
        return row->only_on == device;
    return row->kind != (device == NDE_CPU ? KIND_QUEUEING : KIND_CACHED);
}

int row_operand_count(const bench_row *row)
{
    int count = 0;
    while (count < MAX_OPERANDS && row->operands[count].shape[0])
        count++;
    return count;
}

int32_t operand_rank(const bench_operand *operand)
{
    int32_t rank = 0;
    while (rank < MAX_RANK && operand->shape[rank])
        rank++;
    return rank;
}

int64_t operand_size(const bench_operand *operand)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < operand_rank(operand); axis++)
        size *= operand->shape[axis];
    return size;
}

void row_label(const bench_row *row, char *label, size_t capacity)
{
    const bench_operand *first = &row->operands[0];
    char shape[MAX_RANK * 24] = "";
    size_t length = 0;
    for (int32_t axis = 0; axis < operand_rank(first); axis++) {
        int64_t extent = first->shape[axis];
        int shift = extent % (1 << 20) == 0 ? 20 : extent % (1 << 16) == 0 ? 10 : 0;
        const char *unit = shift == 20 ? "M" : shift == 10 ? "K" : "";
        length += (size_t)snprintf(shape + length, sizeof shape - length, "%s%" PRId64 "%s", axis ? "x" : "",
                                   extent >> shift, unit);
    }
    snprintf(label, capacity, "%s (%s %s)", row->name, nde_dtype_name(first->dtype), shape);
}
