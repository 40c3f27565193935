/* The gradient of every listed operator, against finite differences. */
#include "support/differences.h"
#include "support/engines.h"

#include <stdio.h>
#include <string.h>

/* No two elements are equal, and none is near a kink or a jump of the operators that get it. */
#define SCALAR "f64<>[0.73]"
#define V2 "f64[1.37 -0.62]"
#define V3 "f64[-0.83 1.56 0.41]"
#define COLUMN "f64[[0.67] [-1.42]]"
#define ROW "f64[[-0.37 0.93 1.21]]"
#define M23 "f64[[0.31 -1.23 0.77] [1.87 -0.44 0.58]]"
#define N23 "f64[[-0.71 0.52 1.33] [0.29 -1.61 -0.96]]"
#define M32 "f64[[0.89 -0.27] [1.14 0.63] [-1.72 0.35]]"
#define M22 "f64[[-1.09 0.47] [0.82 1.65]]"
#define CUBE "f64<2 3 2>[0.21 -0.93 1.41 0.66 -0.38 1.07 -1.52 0.84 0.49 -0.17 1.76 -0.74]"
#define POSITIVE "f64[[0.31 1.23 0.77] [1.87 2.44 0.58]]"
#define WITHIN_ONE "f64[[0.31 -0.83 0.77] [0.07 -0.44 0.58]]"
#define HOLLOW "f64[[0 -1.23 0] [1.87 0 0.58]]"
#define EMPTY "f64<0 3>[]"

#define UNARY(name, x) name "(" x ")"
#define BINARY_OF(name, a, column)                                                                                     \
    name "(" a ", " N23 ")", name "(" column ", " V3 ")", name "(" a ", " SCALAR ")", name "(" a ", 0.7)",             \
        name "(0.7, " N23 ")", name "(" a ", 1)", name "(i8[2 1 1], " N23 ")"
#define BINARY(name) BINARY_OF(name, M23, COLUMN)
#define REDUCTION(name)                                                                                                \
    name "(" M23 ")", name "(" M23 ", axes=(0))", name "(" CUBE ", axes=(-1 0), keepdims=true)",                       \
        name "(" CUBE ", axes=(1))", name "(" CUBE ", axes=(2 0))"

/* clang-format off */
static const char *const sloped[] = {
    BINARY("add"), BINARY("subtract"), BINARY("multiply"), BINARY("divide"), BINARY("remainder"), BINARY("minimum"),
    BINARY("maximum"), BINARY("atan2"), BINARY("hypot"), BINARY("logaddexp"),
    BINARY_OF("pow", POSITIVE, "f64[[0.67] [1.42]]"), "pow(" M23 ", 2)", "pow(f64[0 -1.5], 3)", "pow(" POSITIVE ", 0.5)",
    "pow(f64[0 -1.5], i8[1 2])", "pow(" M23 ", -1)", "copysign(" M23 ", " N23 ")", "copysign(" COLUMN ", " V3 ")",
    "copysign(" M23 ", -1.0)", "nextafter(" M23 ", " V3 ")",

    UNARY("negative", M23), UNARY("positive", M23), UNARY("real", M23), UNARY("conj", M23), UNARY("abs", M23),
    UNARY("square", M23), UNARY("sqrt", POSITIVE), UNARY("reciprocal", M23), UNARY("exp", M23), UNARY("expm1", M23),
    UNARY("log", POSITIVE), UNARY("log1p", WITHIN_ONE), UNARY("log2", POSITIVE), UNARY("log10", POSITIVE),
    UNARY("erf", M23), UNARY("sin", M23), UNARY("cos", M23), UNARY("tan", WITHIN_ONE), UNARY("asin", WITHIN_ONE),
    UNARY("acos", WITHIN_ONE), UNARY("atan", M23), UNARY("sinh", M23), UNARY("cosh", M23), UNARY("tanh", M23),
    UNARY("asinh", M23), UNARY("acosh", "f64[1.3 2.7]"), UNARY("atanh", WITHIN_ONE), UNARY("relu", M23),
    UNARY("sigmoid", M23), UNARY("gelu", M23), UNARY("exp", SCALAR), UNARY("copy", M23), UNARY("as_read_only", M23),
    UNARY("alias", M23), "astype(" M23 ", dtype=f64)", "to_device_like(" M23 ", " V2 ")",
    "to_device(" M23 ", device=1, device_id=0)",

    "where(b[1 0 1], " M23 ", " COLUMN ")", "where(b[[1] [0]], " V3 ", 2.0)", "where(b[[1 0 0] [0 1 0]], 2, " SCALAR ")",
    "clip(" M23 ", -0.5, 0.7)", "clip(" M23 ", f64[0.5 -1 0], f64[[0.6] [1.5]])", "clip(" V3 ", f64[[0] [2]], 1.0)",
    "full(" V3 ", shape=(2 3), dtype=f64)", "full_like(" M23 ", " COLUMN ")", "tril(" CUBE ", k=-1)", "triu(" M23 ", k=1)",

    REDUCTION("sum"), REDUCTION("prod"), REDUCTION("mean"), REDUCTION("min"), REDUCTION("max"), REDUCTION("var"),
    REDUCTION("std"), REDUCTION("logsumexp"), "sum(" M23 ", axes=())", "sum(" SCALAR ")", "sum(" M23 ", dtype=f64)",
    "prod(f64[[0 2 3] [0 0 5] [2 3 4]], axes=(1))", "var(" M23 ", axes=(1), correction=1.0)",
    "std(" M23 ", axes=(1), correction=1.0)", "cumulative_sum(" V3 ", axis=none)", "cumulative_sum(" CUBE ", axis=1)",
    "cumulative_sum(" M23 ", axis=-1, include_initial=true)", "cumulative_prod(" M23 ", axis=1)",
    "cumulative_prod(" M23 ", axis=0, include_initial=true)", "cumulative_prod(f64[[2 0 3 4] [0 2 0 3]], axis=1)",
    "diff(" M23 ", axis=1, n=2)", "diff(" M23 ", " COLUMN ", " SCALAR ", prepend=true, append=true)",
    "softmax(" M23 ", axis=-1)", "softmax(" CUBE ", axis=1)", "log_softmax(" M23 ", axis=0)",
    "layer_norm(" M23 ", " V3 ", " COLUMN ", epsilon=0.01)", "layer_norm(" M23 ", 1, 0, epsilon=0.0)",
    "rms_norm(" M23 ", " V3 ", epsilon=0.01)", "sloped_relu(" M23 ", " COLUMN ")",

    "matmul(" M23 ", " M32 ")", "matmul(" V3 ", " M32 ")", "matmul(" M23 ", " V3 ")", "matmul(" V3 ", " V3 ")",
    "matmul(" CUBE ", " M22 ")", "matmul(" M23 ", " CUBE ")", "matmul(" V3 ", " CUBE ")", "matmul(" CUBE ", " V2 ")",
    "matmul(f64<2 1 1 3>[1 2 3 -1 0.5 2], " CUBE ")", "matmul(i8[[1 2]], " M23 ")",
    "tensordot(" CUBE ", " M23 ", a_axes=(1 2), b_axes=(1 0))", "tensordot(" M23 ", " CUBE ", a_axes=(0), b_axes=(-1))",
    "tensordot(" V2 ", " V3 ", a_axes=(), b_axes=())", "vecdot(" M23 ", " V3 ", axis=-1)", "vecdot(" M23 ", " COLUMN ", axis=-2)",
    "vecdot(" V2 ", " CUBE ", axis=0)",

    "reshape(" M23 ", shape=(3 -1))", "reshape(" CUBE ", shape=(-2 6))", "permute_dims(" CUBE ", axes=(1 2 0))",
    "matrix_transpose(" CUBE ")", "moveaxis(" CUBE ", source=(0), destination=(-1))", "flip(" M23 ", axes=(1))",
    "flip(" M23 ", axes=all)", "expand_dims(" M23 ", axes=(1 -1))", "squeeze(" ROW ", axes=(0))",
    "broadcast_to(" COLUMN ", shape=(2 2 3))", "broadcast_arrays(" COLUMN ", " V3 ")",
    "meshgrid(" V2 ", " V3 ", cartesian=true)", "unstack(" M23 ", axis=1)", "slice(" M23 ", axis=1, start=1, stop=none, step=1)",
    "slice(" CUBE ", axis=-2, start=none, stop=none, step=-2)",

    "concat(" M23 ", " ROW ", " EMPTY ", " N23 ", axis=0)", "concat(" COLUMN ", " M23 ", axis=-1)",
    "concat(" M23 ", " SCALAR ", " V2 ", axis=none)", "concat(i8[1 2], " V3 ", axis=0)", "stack(" M23 ", " N23 ", axis=1)",
    "tile(" M23 ", repetitions=(2 1 2))", "repeat(" M23 ", 2, axis=1)", "repeat(" M23 ", i64[2 0 1], axis=1)",
    "repeat(" M23 ", 2, axis=none)", "roll(" M23 ", shifts=(1 -1), axes=(0 1))", "roll(" M23 ", shifts=(2), axes=all)",

    "take(" M32 ", i64[2 0 -1], axis=0)", "take(" CUBE ", i32[[1 1] [0 2]], axis=1)", "take(" M23 ", i64<>[1], axis=-1)",
    "take(" M32 ", i64[[1 0] [1 1]], axis=0)", "take(" V3 ", 2, axis=0)", "take(" M32 ", u8[1 1], axis=-2)",
    "take_along_axis(" M23 ", i64[[2 2] [-1 0]], axis=1)", "take_along_axis(" ROW ", i64[[2] [0]], axis=1)",
    "getitem(" CUBE ", index={-1 ::-2 new})", "getitem(" M32 ", i64[1 1 0], index={by})",
    "getitem(" CUBE ", i64[1 0 1], i64[0 1 0], index={by : by})", "getitem(" M23 ", b[[1 0 1] [0 1 1]], index={by})",
    "sort(" M23 ", axis=1)", "sort(" CUBE ", axis=1, descending=true)", "top_k(" M23 ", k=2, axis=1, largest=true)",
    "unique_values(" M23 ")", "unique_counts(" M23 ")", "unique_inverse(" M23 ")", "unique_all(" M23 ")",

    "sum_like(" M23 ", " COLUMN ")", "broadcast_like(" COLUMN ", " V3 ")", "reshape_like(" M23 ", " M32 ")",
    "concat_part(" V2 ", " V3 ", f64[1 2 3 4 5], k=1)", "take_adjoint(" M32 ", i64[2 2], " M22 ")",
    "take_along_axis_adjoint(" M23 ", i64[[1 1] [0 2]], " M22 ", axis=1)", "getitem_adjoint(" V3 ", " V2 ", index={::-2})",
    "getitem_adjoint(" V3 ", " V2 ", i64[1 1], index={by})", "concat_part(" COLUMN ", " M22 ", " M23 ", axis=1, k=0)",
    "concat_part(" M22 ", " V2 ", f64[1 2 3 4 5 6], axis=none, k=0)",

    "added_at(" V3 ", " V2 ", i64[1 1], index={by})", "added_at(" M23 ", " V3 ", index={-1})", UNARY("tanh_slope", M23),
    UNARY("one_less_square", M23), BINARY("hypot_slope"), "power_term(" M23 ", " POSITIVE ", " V3 ", n=2)",
    "power_term(1.5, " POSITIVE ", 2, n=1)", "power_term(" HOLLOW ", " N23 ", 1)", "recurrence(" M23 ", " V3 ")",
    "recurrence(" V3 ", " HOLLOW ")", "other_products(f64[[0 2 3 -1] [0 0 5 2] [2 3 4 0.5]])",
    "dynamic_reshape(" M23 ", i64<>[3], -1)", "dynamic_broadcast_to(" COLUMN ", 2, i64<>[3])",
    "dynamic_full(" V3 ", i64<>[2], 3)", "dynamic_slice(" M23 ", i64<>[2], -9, -2, axis=1)",

    "from_csr(i64[0 2 2 3], i32[1 1 0], " V3 ", rows=3, cols=2)", "from_csc(i32[0 0 3], i64[2 0 1], " V3 ", rows=3, cols=2)",
    "from_rows(i64[2 2], " M23 ", rows=3)", UNARY("to_dense", M23), UNARY("to_sparse", M23),
    "sparse_reshape(" M23 ", shape=(3 2))", "rows_of_take(" M32 ", i64[-1 2], " M22 ")",
    "rows_of_product(" M23 ", " M22 ")", "add_rows(" M23 ", " N23 ")", "segment_sum(" M32 ", i64[0 2 0 1])",
    "segment_max(" M32 ", i64[1 2])", "segment_pad(" M32 ", i64[1 0 2])",

    /* Those that read one triangle have symmetric gradients, which the Python tests compare with PyTorch's. */
    "solve(" M22 ", " M23 ")", "solve(" M22 ", " V2 ")", UNARY("inv", M22), UNARY("det", M22), UNARY("cofactors", M22),
    UNARY("slogdet", M22), UNARY("qr", M32), UNARY("qr_r", M23), "svd(" M23 ", full_matrices=false)", UNARY("svdvals", M32),
    UNARY("pinv", M32), "least_squares(" M32 ", " V3 ")", "lstsq(" M32 ", " V3 ")", "matrix_power(" M22 ", n=-2)", "matrix_power(" M22 ", n=5)",
    "cross(" V3 ", " M32 ", axis=0)",
    "vector_norm(" M23 ", ord=3.0)", "matrix_norm(" M23 ", ord=2)", UNARY("norm", CUBE), "diagonal(" CUBE ", offset=-1)",
    UNARY("trace", M23), "outer(" V2 ", " V3 ")", "cross(" M23 ", " V3 ")",

    /* An input after $ is made sparse first. */
    "matmul($" HOLLOW ", " M32 ")", "matmul($" HOLLOW ", " V3 ")", "matmul($" V3 ", " M32 ")", "matmul($" CUBE ", " M22 ")",
    "matmul($" CUBE ", " V2 ")", "matmul(" M32 ", $" HOLLOW ")", "matmul(" V2 ", $" HOLLOW ")", "matmul(" CUBE ", $" HOLLOW ")",
    "matmul(" M23 ", $" V3 ")", "matmul($" V3 ", " V3 ")", "multiply($" HOLLOW ", " V3 ")", "multiply(" COLUMN ", $" HOLLOW ")",
    "multiply($" HOLLOW ", $" N23 ")", "multiply(1.7, $" HOLLOW ")", "sum($" HOLLOW ", axes=(0))", "sum($" CUBE ")",
    "matrix_transpose($" HOLLOW ")", "permute_dims($" HOLLOW ", axes=(1 0))", "take($" HOLLOW ", i64[1 1 0], axis=0)",
    "slice($" HOLLOW ", axis=0, start=1, stop=none, step=1)", "getitem($" HOLLOW ", index={::-1})", "copy($" HOLLOW ")",
    "sparse_reshape($" HOLLOW ", shape=(3 2))", "segment_sum($" HOLLOW ", i64[0 2])", "segment_pad($" HOLLOW ", i64[0 2])",
};

/* Floats come out of these, but do not move with the inputs. */
static const char *const flat[] = {
    UNARY("floor", M23), UNARY("ceil", M23), UNARY("trunc", M23), UNARY("round", M23), UNARY("sign", M23),
    UNARY("imag", M23), UNARY("zeros_like", M23), UNARY("ones_like", M23), UNARY("empty_like", M23),
    "matrix_power(" M22 ", n=0)",
    "floor_divide(" M23 ", " V3 ")", "pow(f64[0 2], 0)", "copysign(1.7, " M23 ")", "size(" M23 ", dtype=f64)",
    "add(" EMPTY ", " V3 ")", "sum(" EMPTY ", axes=(0))", "matmul(" EMPTY ", " M32 ")", "take(" M23 ", i64[], axis=0)",
};

static const char *const without_float_results[] = {
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or", "logical_xor",
    "logical_not", "isfinite", "isinf", "isnan", "signbit", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert",
    "bitwise_left_shift", "bitwise_right_shift", "any", "all", "argmin", "argmax", "count_nonzero", "argsort",
    "argwhere", "nonzero", "searchsorted", "isin", "positions_like", "segment_lengths", "segment_nonempty", "segment_ids",
    "segment_mask", "dynamic_arange", "checked_labels",
};

/* The first two disagree with finite differences on purpose, the third takes no floats, and the rest take no symbols. */
static const char *const by_rule[] = {"stop_gradient", "gelu_slope", "one_hot", "to_csr", "to_csc", "to_rows"};
/* clang-format on */

typedef struct marked_call {
    written_call call;
    bool is_sparse[MAX_OPERANDS];
} marked_call;

static int32_t invoke_marked(nde_scope *s, nde_array *const *given, const void *context, nde_array **outputs)
{
    const marked_call *m = context;
    const written_call *c = &m->call;
    nde_array *inputs[MAX_OPERANDS];
    for (int32_t i = 0; i < c->n_inputs; i++)
        inputs[i] = m->is_sparse[i] ? nde_to_sparse(s, given[i]) : given[i];
    return nde_invoke(s, c->name, inputs, c->n_inputs, c->attributes, c->n_attributes, outputs, MAX_OPERANDS);
}

/* The call between a slope, which a wrong mask of what reaches the loss would clear, and a choice of a few results. */
static int32_t invoke_masked(nde_scope *s, nde_array *const *given, const void *context, nde_array **outputs)
{
    const marked_call *m = context;
    nde_array *inputs[MAX_OPERANDS];
    for (int32_t i = 0; i < m->call.n_inputs; i++)
        inputs[i] = m->call.inputs[i].weak || !is_float(nde_dtype_of(given[i]))
                        ? given[i]
                        : nde_multiply(s, given[i], nde_int(s, 1));
    const int32_t count = invoke_marked(s, inputs, m, outputs);
    for (int32_t i = 0; i < count; i++) {
        nde_array *y = nde_to_dense(s, outputs[i]), *positions = NULL;
        nde_invoke(s, "positions_like", &y, 1, NULL, 0, &positions, 1);
        outputs[i] =
            nde_where(s, nde_remainder(s, nde_add(s, positions, nde_int(s, 5)), nde_int(s, 6)), nde_bool(s, false), y);
    }
    return count;
}

static double check_row(const char *text, bool is_masked)
{
    marked_call m = {0};
    char plain[512] = "";
    for (int from = 0, to = 0, input = 0; text[from]; from++) {
        input += text[from] == ',';
        if (text[from] == '$')
            m.is_sparse[input] = true;
        else
            plain[to++] = text[from];
    }
    parse_call(plain, &m.call);
    formula f = {text,
                 is_masked ? invoke_masked : invoke_marked,
                 &m,
                 m.call.inputs,
                 m.call.n_inputs,
                 strcmp(m.call.name, "unstack") == 0};
    double largest = expect_gradients(&f);
    free_operands(m.call.inputs, m.call.n_inputs);
    return largest;
}

/* A sanitized process takes longer to start than many rows to run. A gradient is made of operators that have their
 * own tests on the GPU, where each kernel costs a compile. */
enum { ROWS_A_TEST = SANITIZED ? 64 : 1, ROWS_APART_ON_GPU = 29 };

START_TEST(agrees_with_finite_differences)
{
    for (int i = _i * ROWS_A_TEST; i < (_i + 1) * ROWS_A_TEST && i < COUNT(sloped); i++)
        if (test_device() == NDE_CPU || i % ROWS_APART_ON_GPU == 0)
            ck_assert_msg(check_row(sloped[i], false) > 0.01, "%s is too flat to show anything", sloped[i]);
}
END_TEST

START_TEST(agrees_where_most_results_are_left_out)
{
    for (int i = _i * ROWS_A_TEST; i < (_i + 1) * ROWS_A_TEST && i < COUNT(sloped); i++)
        check_row(sloped[i], true);
}
END_TEST

START_TEST(is_zero_where_the_result_is_flat)
{
    for (int i = 0; i < COUNT(flat); i++)
        ck_assert_msg(check_row(flat[i], false) == 0, "%s is not flat", flat[i]);
}
END_TEST

static bool is_among(const char *name, const char *const *rows, int count)
{
    for (int i = 0; i < count; i++)
        if (strcspn(rows[i], "(") == strlen(name) && strncmp(rows[i], name, strlen(name)) == 0)
            return true;
    return false;
}

#define IS_AMONG(name, rows) is_among(name, rows, COUNT(rows))

START_TEST(every_listed_operator_has_a_row)
{
    char missing[1024] = "";
    for (int32_t i = 0; i < nde_operator_count(); i++) {
        const nde_operator *op = nde_operator_at(i);
        const char *name = nde_operator_name(op);
        bool makes_or_writes = nde_operator_max_inputs(op) == 0 || nde_operator_output_count(op) == 0;
        if (!makes_or_writes && !has_own_tests(name) && !IS_AMONG(name, sloped) && !IS_AMONG(name, flat) &&
            !IS_AMONG(name, without_float_results) && !IS_AMONG(name, by_rule))
            snprintf(missing + strlen(missing), sizeof missing - strlen(missing), " %s", name);
    }
    ck_assert_msg(!*missing, "add a row in tests/graph/test_gradients.c for:%s", missing);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, agrees_with_finite_differences, 0, (COUNT(sloped) + ROWS_A_TEST - 1) / ROWS_A_TEST);
    tcase_add_test(tc, every_listed_operator_has_a_row);
    if (test_device() == NDE_CPU) {
        tcase_add_test(tc, is_zero_where_the_result_is_flat);
        tcase_add_loop_test(tc, agrees_where_most_results_are_left_out, 0,
                            (COUNT(sloped) + ROWS_A_TEST - 1) / ROWS_A_TEST);
    }
}
