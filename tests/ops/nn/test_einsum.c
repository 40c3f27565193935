#include "ops/nn/calls.h"

#define M "f32[[1 2] [3 4]]"
#define V "f32[1 10]"

static const struct {
    const char *equation, *operands, *want;
    nde_status status;
} cases[] = {
    {"ij,j", M ", " V, "f32[21 43]", NDE_OK},
    {"ji", M, "f32[[1 3] [2 4]]", NDE_OK},
    {"ii", M, "f32<>[5]", NDE_OK},
    {"ii->i", M, "f32[1 4]", NDE_OK},
    {"i,j", V ", " V, "f32[[1 10] [10 100]]", NDE_OK},
    {"i,ij,j->", V ", " M ", " V, "f32<>[451]", NDE_OK},
    {"...i,...i->...", M ", " V, "f32[21 43]", NDE_OK},
    {"i,i", V ", f32[3]", "f32<>[33]", NDE_OK},
    {"ij,j", "f32<2 0>[], f32[]", "f32[0 0]", NDE_OK},
    {"ij", V, "operand 0 has shape (2), but 2 subscripts", NDE_ERROR_SHAPE},
    {"i,i", V ", f32[1 2 3]", "subscript i has extent 3", NDE_ERROR_SHAPE},
    {"ii", "f32[[1 2]]", "subscript i", NDE_ERROR_SHAPE},
    {"...,...", V ", f32[1 2 3]", "ellipsis", NDE_ERROR_SHAPE},
    {"i,i", V, "more operands", NDE_ERROR_ARGUMENT},
    {"i->i", V ", " V, "fewer operands", NDE_ERROR_ARGUMENT},
    {"i->j", V, "no operand has", NDE_ERROR_ARGUMENT},
    {"i->ii", V, "repeats", NDE_ERROR_ARGUMENT},
    {"i-", V, "position 1", NDE_ERROR_ARGUMENT},
    {"......", V, "position 3", NDE_ERROR_ARGUMENT},
    {"i->i,", V, "position 4", NDE_ERROR_ARGUMENT},
    {NULL, V, "NULL", NDE_ERROR_ARGUMENT},
};

START_TEST(gives_what_the_row_says)
{
    nde_scope *s = open_scope(NULL);
    operand operands[MAX_OPERANDS];
    nde_array *arrays[MAX_OPERANDS];
    const int32_t count = parse_operands(cases[_i].operands, operands);
    for (int32_t i = 0; i < count; i++)
        arrays[i] = operand_array(s, &operands[i]);
    free_operands(operands, count);
    nde_array *got = nde_einsum(s, cases[_i].equation, arrays, count);
    if (cases[_i].status == NDE_OK)
        expect_named_written(s, cases[_i].equation, got, cases[_i].want);
    else
        expect_named_refusal(s, cases[_i].want, got, cases[_i].status, cases[_i].want);
    close_scope(s);
}
END_TEST

START_TEST(is_never_a_view)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, M), *same = nde_einsum(s, "ij", &x, 1);
    nde_assign(s, x, nde_int(s, 0));
    expect_written(s, same, M);
    close_scope(s);
}
END_TEST

#define M23 "f64[[0.31 -1.23 0.77] [1.87 -0.44 0.58]]"
#define CUBE "f64<2 3 2>[0.21 -0.93 1.41 0.66 -0.38 1.07 -1.52 0.84 0.49 -0.17 1.76 -0.74]"

static const char *const sloped[][2] = {{"ij,kjl->lik", M23 ", " CUBE},
                                        {"iji,kj->k", CUBE ", " M23},
                                        {"...j,ij,i->...", CUBE ", f64[[0.7] [-0.2]], f64[1.1 0.4]"}};

static int32_t contract(nde_scope *s, nde_array *const *inputs, const void *context, nde_array **outputs)
{
    const formula *f = context;
    outputs[0] = nde_einsum(s, f->name, inputs, f->n_inputs);
    return 1;
}

START_TEST(has_gradients)
{
    operand operands[MAX_OPERANDS];
    const formula f = {sloped[_i][0], contract, &f, operands, parse_operands(sloped[_i][1], operands), false};
    ck_assert(expect_gradients(&f) > 0.01);
    free_operands(operands, f.n_inputs);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_what_the_row_says, 0, COUNT(cases));
    tcase_add_test(tc, is_never_a_view);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
}
