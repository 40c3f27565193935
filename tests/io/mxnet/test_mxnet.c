/* MXNet symbols from memory. tests/python/model/test_mxnet.py has each operator's values. */
#include "support/notation.h"

#include <stdlib.h>
#include <string.h>

/* JSON with ' for ". Nodes 0 to 2 are the input x, and the weights w and b. */
#define VARIABLE(name) "{'op':'null','name':'" name "','inputs':[]}"
#define NODE(op, attributes, inputs) ",{'op':'" op "','name':'n','attrs':{" attributes "},'inputs':[" inputs "]}"
#define SYMBOL(nodes, heads)                                                                                           \
    "{'nodes':[" VARIABLE("x") "," VARIABLE("w") "," VARIABLE("b") nodes "],'heads':[" heads "]}"
#define ONE(op, attributes, inputs) SYMBOL(NODE(op, attributes, inputs), "[3,0]")
#define XWB "[0,0],[1,0],[2,0]"

static const char classifier[] = SYMBOL(NODE("FullyConnected", "'num_hidden':'2','__lr_mult__':'2'", XWB)
                                            NODE("Reshape", "'shape':'(-2,1)'", "[3,0]")
                                                NODE("split", "'num_outputs':'2'", "[4,0]") "," VARIABLE("label")
                                                    NODE("LinearRegressionOutput", "", "[5,1],[6,0]"),
                                        "[7,0,0]");

/* The text is in a block of just its size, so that a sanitizer sees a read past the end. */
static nde_model *load_start(nde_scope *s, const char *symbol, size_t size)
{
    nde_model_options options = NDE_MODEL_OPTIONS_INIT;
    nde_array *weights[] = {written(s, "f32[[1 2 3] [4 5 6]]"), written(s, "f32[10 20]")};
    void *params = nde_save_memory(s, &options.params_size, (const char *[]){"arg:w", "aux:b"}, weights, 2,
                                   &(nde_save_options){sizeof(nde_save_options), .format = NDE_FILE_PARAMS});
    options.params = params;
    char *json = malloc(size);
    for (size_t i = 0; i < size; i++)
        json[i] = (char)(symbol[i] == '\'' ? '"' : symbol[i]);
    nde_model *model = nde_model_from_memory(s, json, size, &options);
    free(json);
    nde_free_saved(params);
    return model;
}

static nde_array *run(nde_scope *s, const char *symbol, const char *input)
{
    nde_array *x = written(s, input), *y;
    nde_model_run(s, load_start(s, symbol, strlen(symbol)), NULL, &x, 1, &y, 1);
    return y;
}

START_TEST(a_module_runs_without_its_label)
{
    nde_scope *s = open_scope(NULL);
    expect_written(s, run(s, classifier, "f32[[1 0 -1] [0 1 0]]"), "f32[[[18]] [[25]]]");
    close_scope(s);
}
END_TEST

static const struct bad_case {
    const char *symbol;
    nde_status status;
    const char *cause;
} bad_cases[] = {
    {"{'model_type':'bert'}", NDE_ERROR_FORMAT, "no \"nodes\""},
    {"{'nodes':[3]}", NDE_ERROR_FORMAT, "node 0: expected an object"},
    {"{'nodes':[{'name':'x'}]}", NDE_ERROR_FORMAT, "lacks an operator"},
    {"{'a':[[[[[[[[[[[[[[[[[[[[", NDE_ERROR_FORMAT, "nesting"},
    {ONE("relu", "", "[3,0]"), NDE_ERROR_FORMAT, "a cycle"},
    {SYMBOL(NODE("relu", "", "[4,0]") NODE("relu", "", "[3,0]"), "[4,0]"), NDE_ERROR_FORMAT, "a cycle"},
    {ONE("relu", "", "[-1,0]"), NDE_ERROR_FORMAT, "a reference"},
    {ONE("relu", "", "[0]"), NDE_ERROR_FORMAT, "a reference"},
    {ONE("relu", "", "[0,1]"), NDE_ERROR_FORMAT, "its output 1 is read"},
    {SYMBOL("", "[3,0]"), NDE_ERROR_FORMAT, "there are only 3"},
    {ONE("null", "", "[0,0]"), NDE_ERROR_FORMAT, "a variable"},
    {ONE("relu", "", XWB), NDE_ERROR_FORMAT, "cannot have 3 inputs"},
    {ONE("relu", "'a':1", "[0,0]"), NDE_ERROR_FORMAT, "not a string"},
    {ONE("FullyConnected", "", XWB), NDE_ERROR_FORMAT, "lacks the attribute num_hidden"},
    {ONE("FullyConnected", "'num_hidden':'2x'", XWB), NDE_ERROR_FORMAT, "'2x', which is not an integer"},
    {ONE("FullyConnected", "'num_hidden':'3'", XWB), NDE_ERROR_FORMAT, "'w' has shape (2, 3), not (3, ?)"},
    {ONE("FullyConnected", "'num_hidden':'2','no_bias':'True'", XWB), NDE_ERROR_FORMAT, "no_bias"},
    {ONE("FullyConnected", "'num_hidden':'2'", "[1,0],[0,0],[2,0]"), NDE_ERROR_FORMAT, "'x' is not among the 2"},
    {ONE("Convolution", "'num_filter':'2','kernel':'(3,)'", XWB), NDE_ERROR_FORMAT, "not (2, ?, 3)"},
    {ONE("Convolution", "'num_filter':'2','kernel':'(3,)','num_group':'0'", XWB), NDE_ERROR_FORMAT, "0 groups"},
    {ONE("Pooling", "'kernel':'(1,1)','stride':'(0,1)'", "[0,0]"), NDE_ERROR_FORMAT, "its stride"},
    {ONE("Pooling", "'kernel':'(1,1'", "[0,0]"), NDE_ERROR_FORMAT, "tuple"},
    {ONE("BatchNorm", "", "[0,0],[2,0],[2,0],[1,0],[2,0]"), NDE_ERROR_FORMAT, "'w' has shape"},
    {ONE("split", "'num_outputs':'99999999999999999999'", "[0,0]"), NDE_ERROR_FORMAT, "outputs"},
    {SYMBOL(NODE("Cast", "'dtype':'float16'", "[0,0]") NODE("_mul", "", "[3,0],[1,0]"), "[4,0]"), NDE_ERROR_FORMAT,
     "mixes float16 and float32"},
    {SYMBOL(NODE("Cast", "'dtype':'int32'", "[0,0]") NODE("exp", "", "[3,0]"), "[4,0]"), NDE_ERROR_UNSUPPORTED,
     "exp: dtype int32"},
    {ONE("_zeros", "'shape':'(0, 2)'", ""), NDE_ERROR_UNSUPPORTED, "an extent of 0"},
    {SYMBOL(NODE("_zeros", "'shape':'(0, 2)'", "") NODE("Concat", "'dim':'0'", "[0,0],[3,0]"), "[4,0]"),
     NDE_ERROR_UNSUPPORTED, "Concat: an input with an extent of 0"},
    {SYMBOL(NODE("Custom", "", "[0,0]") NODE("relu", "'colour':'red'", "[3,4]")
                NODE("Dropout", "'mode':'always'", "[4,0]"),
            "[5,0]"),
     NDE_ERROR_UNSUPPORTED, "operator Custom; relu: attribute colour; Dropout: mode=always"},

    /* These show only in a run. */
    {ONE("Reshape", "'shape':'(-3,-3)'", "[0,0]"), NDE_ERROR_SHAPE, "(-3, -3) do not suit an input of shape (1, 3)"},
    {ONE("Reshape", "'shape':'(0,-4,2,-1)'", "[0,0]"), NDE_ERROR_SHAPE, "do not suit"},
    {ONE("Reshape", "'shape':'(-4,1)'", "[0,0]"), NDE_ERROR_SHAPE, "do not suit"},
    {ONE("SwapAxis", "'dim1':'2'", "[0,0]"), NDE_ERROR_SHAPE, "no axis 2"},
    {ONE("slice_like", "", "[0,0],[1,0]"), NDE_ERROR_SHAPE, "cannot be cut like (2, 3)"},
    {ONE("Pooling", "'kernel':'(1,1)','pool_type':'sum'", "[0,0]"), NDE_ERROR_SHAPE, "does not fit"},
    {ONE("SequenceLast", "'use_sequence_length':'1'", "[0,0],[2,0]"), NDE_ERROR_SHAPE, "lengths of shape (2)"},
    {SYMBOL(NODE("expand_dims", "'axis':'0'", "[0,0]")
                NODE("RNN", "'mode':'gru','state_size':'1','num_layers':'1'", "[3,0],[2,0],[3,0]"),
            "[4,0]"),
     NDE_ERROR_SHAPE, "needs 18 parameters"},
};

START_TEST(a_bad_symbol_names_the_cause)
{
    nde_scope *s = open_scope(NULL);
    ck_assert_ptr_null(run(s, bad_cases[_i].symbol, "f32[[1 2 3]]"));
    expect_error(s, bad_cases[_i].status, bad_cases[_i].cause);
    close_scope(s);
}
END_TEST

START_TEST(a_symbol_cut_anywhere_is_refused)
{
    nde_scope *s = open_scope(NULL);
    for (size_t size = 1; size < strlen(classifier); size++) {
        ck_assert_ptr_null(load_start(s, classifier, size));
        expect_error(s, NDE_ERROR_FORMAT, "not a sound MXNet symbol");
        nde_scope_reset(s);
    }
    close_scope(s);
}
END_TEST

START_TEST(a_changed_digit_gives_a_result_or_an_error)
{
    nde_scope *s = open_scope(NULL);
    char symbol[sizeof classifier];
    int n_results = 0, n_errors = 0;
    for (size_t at = 0; classifier[at]; at++)
        for (char digit = '0'; strchr("0123456789", classifier[at]) && digit <= '9'; digit++) {
            memcpy(symbol, classifier, sizeof symbol);
            symbol[at] = digit;
            const bool ran = nde_wait(s, run(s, symbol, "f32[[1 2 3]]")) == NDE_OK;
            ck_assert_msg(ran || nde_scope_status(s) != NDE_ERROR_MEMORY, "%s", nde_scope_message(s));
            *(ran ? &n_results : &n_errors) += 1;
            nde_scope_clear_error(s);
            nde_scope_reset(s);
        }
    ck_assert(n_results > 20 && n_errors > 20);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_module_runs_without_its_label);
    tcase_add_loop_test(tc, a_bad_symbol_names_the_cause, 0, COUNT(bad_cases));
    tcase_add_test(tc, a_symbol_cut_anywhere_is_refused);
    tcase_add_test(tc, a_changed_digit_gives_a_result_or_an_error);
}
