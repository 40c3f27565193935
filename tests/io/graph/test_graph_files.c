/* Saving graphs and loading them again. */
#include "io/file_bytes.h"
#include "support/notation.h"

#include <math.h>

#define FIXTURE "tests/io/graph/graph_version_1.safetensors"

static nde_graph *graph_of(nde_scope *s, nde_array *output)
{
    return nde_graph_create(s, &output, 1);
}

static nde_graph *reloaded(nde_scope *s, nde_graph *graph, int64_t n_tensors)
{
    size_t size;
    void *saved = nde_graph_save_memory(s, &size, graph, NULL);
    nde_file *file = nde_file_open_memory(s, saved, size, NULL);
    nde_graph *again = nde_file_load_graph(s, file);
    ck_assert_msg(again != NULL, "%s", nde_scope_message(s));
    ck_assert_int_eq(nde_file_count(file), n_tensors);
    ck_assert_int_eq(nde_graph_node_count(again), nde_graph_node_count(graph));
    nde_file_close(file);
    nde_free_saved(saved);
    return again;
}

static nde_array *value_at(nde_scope *s, nde_graph *graph, int32_t output)
{
    return nde_value(s, nde_graph_output(s, graph, output));
}

static nde_array *run_on(nde_scope *s, nde_graph *graph, nde_array *x)
{
    nde_array *y;
    nde_graph_run_named(s, graph, (const char *[]){"x"}, &x, 1, &y, 1);
    return y;
}

/* The fixture's graph: y = sum((x @ w + b) @ m @ w.T * 0.5, axis 1), where m is sparse. */
static nde_graph *model(nde_scope *s)
{
    nde_array *w = written(s, "f32[[1 2] [3 4]]");
    nde_array *h = nde_matmul(s, nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2)), nde_parameter(s, "w", w));
    h = nde_add(s, h, nde_parameter(s, "\xff", written(s, "f32[1 -1]")));
    h = nde_matmul(s, h, nde_constant(s, "m", nde_to_sparse(s, written(s, "f32[[0 1] [2 0]]"))));
    h = nde_multiply(s, nde_matmul(s, h, nde_matrix_transpose(s, w)), nde_float(s, 0.5));
    return graph_of(s, nde_named(s, "y", nde_sum(s, h, NDE_AXES(1), false)));
}

static void expect_model(nde_scope *s, nde_graph *graph)
{
    static const char *const names[] = {"x", "w", "", "\xff", "", "m", "", "", "", "", "", "y"};
    ck_assert_msg(nde_graph_node_count(graph) == COUNT(names), "%s", nde_scope_message(s));
    for (int i = 0; i < COUNT(names); i++) {
        const nde_array *node = nde_graph_node(s, graph, i);
        ck_assert_str_eq(nde_node_name(node), names[i]);
        ck_assert_int_eq(nde_node_kind_of(node), "124243434444"[i] - '0');
    }
    ck_assert_int_eq(nde_shape(nde_graph_output(s, graph, 0))[0], NDE_OPEN);
    ck_assert_int_eq(nde_device_of(nde_value(s, nde_graph_find(s, graph, "m"))), test_device());
    expect_written(s, run_on(s, graph, written(s, "f32[[1 0] [0 1] [0 0]]")), "f32[10 24 -1]");
}

/* Never write this file again: every release must load what the first one saved. */
START_TEST(the_first_version_still_loads)
{
    nde_scope *s = open_scope(NULL);
    expect_model(s, nde_graph_load(s, FIXTURE, &(nde_load_options){sizeof(nde_load_options), .map = _i}));
    close_scope(s);
}
END_TEST

START_TEST(a_file_is_ordinary_safetensors)
{
    nde_scope *s = open_scope(NULL);
    temp_file path = temp_file_of("", 0);
    nde_save_options options = {sizeof options, .metadata_keys = (const char *[]){"epoch"},
                                .metadata_values = (const char *[]){"3"}, .metadata_count = 1};
    nde_graph_save(s, path.path, model(s), &options);
    expect_model(s, nde_graph_load(s, path.path, NULL));
    nde_file *file = nde_file_open(s, path.path, NULL);
    ck_assert_str_eq(nde_file_metadata(file, "epoch"), "3");
    expect_written(s, nde_file_load(s, file, "w"), "f32[[1 2] [3 4]]");
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

START_TEST(names_may_repeat_and_be_any_bytes)
{
    enum { LONG = 100000 };
    char *long_name = memset(calloc(LONG + 1, 1), '"', LONG);
    const char *names[] = {"a", "a", "#0", "#1", "", "__metadata__", "\xc0\x80", "\x01\n\\\xc3\xa9", "\xc3", long_name};
    nde_scope *s = open_scope(NULL);
    nde_array *outputs[COUNT(names)];
    for (int i = 0; i < COUNT(names); i++)
        outputs[i] = nde_named(s, names[i], nde_parameter(s, names[i], vector_of(s, NDE_INT32, i)));
    nde_graph *graph = reloaded(s, nde_graph_create(s, outputs, COUNT(names)), COUNT(names));
    for (int i = 0; i < 2 * COUNT(names); i++)
        ck_assert(strcmp(nde_node_name(nde_graph_node(s, graph, i)), names[i / 2]) == 0);
    for (int i = 0; i < COUNT(names); i++)
        expect_vector(s, value_at(s, graph, i), NDE_INT32, i);
    free(long_name);
    close_scope(s);
}
END_TEST

START_TEST(an_array_and_its_views_are_stored_once_and_shared_again)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = nde_slice(s, written(s, "i32[[9 9] [1 2] [3 4]]"), 0, 1, 3, 1);
    nde_array *sparse = nde_to_sparse(s, w), *row = nde_slice(s, w, 0, 1, 2, 1);
    nde_array *outputs[] = {
        nde_flip(s, w, NDE_AXES(1)), w, nde_alias(s, w), nde_broadcast_to(s, row, NDE_SHAPE(2, 2)), sparse,
        nde_alias(s, sparse)};
    for (int i = 0; i < COUNT(outputs); i++)
        outputs[i] = nde_parameter(s, "p", outputs[i]);
    nde_graph *graph = reloaded(s, nde_graph_create(s, outputs, COUNT(outputs)), 1 + 3);
    nde_assign(s, value_at(s, graph, 0), written(s, "i32[[5 6] [7 8]]"));
    expect_written(s, value_at(s, graph, 1), "i32[[6 5] [8 7]]");
    expect_written(s, value_at(s, graph, 2), "i32[[6 5] [8 7]]");
    expect_written(s, value_at(s, graph, 3), "i32[[8 7] [8 7]]");
    ck_assert(nde_is_read_only(value_at(s, graph, 3)));
    ck_assert_ptr_eq(value_at(s, graph, 4), value_at(s, graph, 5));
    expect_written(s, w, "i32[[1 2] [3 4]]");
    close_scope(s);
}
END_TEST

START_TEST(sparse_values_keep_their_layout_and_order)
{
    nde_scope *s = open_scope(NULL);
    nde_array *outputs[] = {
        nde_from_csc(s, written(s, "i64[0 3 3]"), written(s, "i64[1 0 1]"), written(s, "f32[1 0 4]"), 2, 2),
        nde_from_rows(s, written(s, "i64[2 0]"), written(s, "f32[[1] [2]]"), 3),
        nde_one_hot(s, written(s, "i64[[1 -1] [-1 0]]"), 2, NDE_FLOAT32)};
    for (int i = 0; i < COUNT(outputs); i++)
        outputs[i] = nde_constant(s, "", outputs[i]);
    nde_graph *graph = reloaded(s, nde_graph_create(s, outputs, COUNT(outputs)), 8);
    ck_assert_int_eq(nde_layout_of(value_at(s, graph, 0)), NDE_CSC);
    ck_assert_int_eq(nde_layout_of(value_at(s, graph, 1)), NDE_ROW_SPARSE);
    expect_written(s, nde_sparse_values(s, value_at(s, graph, 0)), "f32[1 0 4]");
    expect_written(s, nde_to_dense(s, value_at(s, graph, 0)), "f32[[0 0] [5 0]]");
    expect_written(s, nde_to_dense(s, value_at(s, graph, 1)), "f32[[2] [0] [1]]");
    expect_written(s, nde_to_dense(s, value_at(s, graph, 2)), "f32[[[0 1] [0 0]] [[0 0] [1 0]]]");
    close_scope(s);
}
END_TEST

static void expect_same_scalar(nde_scope *s, nde_array *x, nde_array *weak)
{
    nde_graph *graph = reloaded(s, graph_of(s, nde_equal(s, x, weak)), 0);
    uint64_t want = 0, got = 0;
    nde_read(s, weak, &want, 1, nde_dtype_of(weak));
    nde_read(s, nde_node_input(s, nde_graph_output(s, graph, 0), 1), &got, 1, nde_dtype_of(weak));
    ck_assert_uint_eq(got, want);
}

START_TEST(numbers_keep_every_bit)
{
    const double reals[] = {0.1, -0.0, INFINITY, -INFINITY, 0x1p-1074, NAN, -__builtin_nan("0x123")};
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT64, NDE_SHAPE(3));
    for (int i = 0; i < COUNT(reals); i++) {
        expect_same_scalar(s, x, nde_float(s, reals[i]));
        nde_array *y;
        nde_attribute correction = {.name = "correction", .type = NDE_ATTRIBUTE_FLOAT, .real = reals[i]}, got;
        if (nde_invoke(s, "var", &x, 1, &correction, 1, &y, 1) < 0) {
            ck_assert(reals[i] < 0 || !isfinite(reals[i]));
            nde_scope_clear_error(s);
            continue;
        }
        y = nde_graph_output(s, reloaded(s, graph_of(s, y), 0), 0);
        for (int32_t k = 0; nde_node_attribute(s, y, k, &got) == NDE_OK && strcmp(got.name, "correction") != 0;)
            k++;
        ck_assert_mem_eq(&got.real, &reals[i], sizeof(double));
    }
    expect_same_scalar(s, x, nde_int(s, INT64_MIN));
    expect_same_scalar(s, x, nde_int(s, INT64_MAX - 1));
    expect_same_scalar(s, x, nde_uint(s, UINT64_MAX - 1));
    expect_same_scalar(s, x, nde_bool(s, true));
    nde_graph *graph = reloaded(s, graph_of(s, nde_slice(s, x, 0, INT64_MAX, NDE_NONE, -1)), 0);
    expect_written(s, run_on(s, graph, written(s, "f64[1 2 3]")), "f64[3 2 1]");
    close_scope(s);
}
END_TEST

START_TEST(a_long_chain_and_a_wide_node)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    const int length = 20000;
#else
    const int length = test_device() == NDE_CPU ? 200000 : 20000;
#endif
    nde_scope *s = nde_scope_open(NULL);
    nde_array **chain = (nde_array **)malloc((size_t)length * sizeof(nde_array *));
    chain[0] = nde_input(s, "x", NDE_INT32, NDE_SHAPE(1));
    for (int i = 1; i < length; i++)
        chain[i] = nde_negative(s, chain[i - 1]);
    nde_graph *graph = reloaded(s, graph_of(s, nde_concat(s, chain + length - 20000, 20000, 0)), 0);
    nde_array *y = run_on(s, graph, written(s, "i32[7]"));
    expect_written(s, nde_slice(s, y, 0, -2, NDE_NONE, 1), "i32[7 -7]");
    free((void *)chain);
    close_scope(s);
}
END_TEST

/* With ' for ". The file has the tensors w = f32[1 2], i = [0 1] and s = [0 2]. */
#define GRAPH(nodes) "{'version':1,'nodes':[" nodes "],'outputs':[0]}"
#define TYPE "'dtype':'float32','shape':[2]"
#define X "{'kind':'input'," TYPE "}"
#define OP(members) GRAPH(X ",{'kind':'operator'," TYPE "," members "}")
#define HOLDER(value) "{'kind':'constant'," TYPE ",'value':{" value "}}"
#define CSR(shape, starts) "'layout':'csr','shape':" shape ",'row_axes':0,'values':'w','indices':'i','starts':" starts

static const struct bad_graph {
    const char *json, *cause;
} bad_graphs[] = {
    {NULL, "no graph"},
    {"[]", "expected an object"},
    {GRAPH(X) "x", "expected only padding"},
    {"{'version':3,'layers':{}}", "has version 3, and this library knows only 1 to 2"},
    {"{'version':'1'}", "version is not an integer"},
    {"{'nodes':[]}", "in that order"},
    {"{'version':1,'nodes':[" X "]}", "in that order"},
    {"{'version':1,'nodes':[" X "],'outputs':[]}", "no outputs"},
    {"{'version':1,'nodes':[" X "],'outputs':[1]}", "output 0 is not one of the 1 nodes"},
    {GRAPH("{'kind':'layer'," TYPE "}"), "node 0: its kind is missing or bad"},
    {GRAPH("{'kind':'input','dtype':'float8','shape':[]}"), "its dtype is"},
    {GRAPH("{'kind':'input','dtype':'int8','shape':[-2]}"), "its shape is"},
    {GRAPH("{'kind':'input','kind':'input'}"), "\"kind\" is repeated"},
    {GRAPH("{'colour':1}"), "\"colour\" is unknown"},
    {GRAPH("{'kind':'input','op':'add'," TYPE "}"), "no input has \"op\""},
    {GRAPH("{'kind':'input','name':'a\\u0000'," TYPE "}"), "its name is not"},
    {GRAPH("{'kind':'input','name_hex':'6'," TYPE "}"), "its name is not"},
    {OP("'op':'frobnicate','inputs':[0]"), "node 1: the operator \"frobnicate\" is unknown"},
    {OP("'op':'exp','inputs':[1]"), "input 0 is neither an earlier node"},
    {OP("'op':'add','inputs':[0,-1]"), "input 1 is neither"},
    {OP("'op':'add','inputs':[0,{'float64':1.5}]"), "input 1 is neither"},
    {OP("'op':'add','inputs':[0]"), "1 inputs were given"},
    {OP("'op':'exp','inputs':[{'int64':1}]"), "no input is a node"},
    {OP("'op':'assign','inputs':[0,0]"), "cannot write in place"},
    {OP("'op':'result','inputs':[0],'attributes':{'index':1}"), "not a call with a later result"},
    {OP("'op':'unstack','inputs':[0]"), "never a node"},
    {OP("'op':'exp','name':'e','inputs':[0]"), "only alias has a name"},
    {OP("'op':'sort','inputs':[0],'attributes':{'axis':true}"), "attribute \"axis\" has the wrong type"},
    {OP("'op':'sort','inputs':[0],'attributes':{'axis':1}"), "out of range"},
    {OP("'op':'sort','inputs':[0],'attributes':{'axes':[0]}"), "an attribute is unknown"},
    {OP("'op':'reshape','inputs':[0]"), "\"shape\" is missing"},
    {OP("'op':'reshape','inputs':[0],'attributes':{'shape':[3]}"), "node 1: reshape: "},
    {OP("'op':'sum','inputs':[0]"), "it is float32 (), but the file says float32 (2)"},
    {GRAPH(HOLDER("'tensor':'v'")), "there is no tensor 'v'"},
    {GRAPH(HOLDER("'tensor':'i'")), "it is int64 (2), but"},
    {GRAPH(X "," HOLDER("'same_as':0")), "not that of an earlier parameter"},
    {GRAPH(HOLDER("'tensor':'w','offset':1,'shape':[2],'strides':[1]")), "does not lie within"},
    {GRAPH(HOLDER("'tensor':'w','offset':0,'shape':[2],'strides':[-1]")), "does not lie within"},
    {GRAPH(HOLDER("'tensor':'w','offset':0,'shape':[4611686018427387904,4],'strides':[0,0]")), "node 0: view: "},
    {GRAPH(HOLDER(CSR("[1]", "'s'"))), "1 is out of range"},
    {GRAPH(HOLDER(CSR("[2]", "'i'"))), "the starts do not climb"},
    {GRAPH(HOLDER(CSR("[2]", "'s'")) "," HOLDER(CSR("[2]", "'s'"))), "node 1: tensor 'w' is part of a sparse array"},
};

START_TEST(a_bad_graph_names_the_file_and_the_cause)
{
    const struct bad_graph *bad = &bad_graphs[_i];
    char json[1000];
    snprintf(json, sizeof json, "%s", bad->json ? bad->json : "");
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    nde_scope *s = nde_scope_open(NULL);
    temp_file path = temp_file_of("", 0);
    nde_save_options options = {sizeof options, NDE_FILE_SAFETENSORS,
                                .metadata_keys = (const char *[]){"ndengine.graph"},
                                .metadata_values = (const char *[]){json}, .metadata_count = bad->json != NULL};
    nde_array *tensors[] = {written(s, "f32[1 2]"), written(s, "i64[0 1]"), written(s, "i64[0 2]")};
    nde_save(s, path.path, (const char *[]){"w", "i", "s"}, tensors, 3, &options);

    ck_assert_msg(!nde_graph_load(s, path.path, NULL), "%s", json);

    remove_temp_file(&path);
    ck_assert_ptr_nonnull(strstr(nde_scope_message(s), path.path));
    expect_error(s, NDE_ERROR_FORMAT, bad->cause);
    nde_wait_all(s);
    close_scope(s);
}
END_TEST

START_TEST(bad_calls)
{
    nde_scope *s = nde_scope_open(NULL);
    size_t size;
    nde_graph *graph = model(s);
    nde_graph_save(s, NULL, graph, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the path is NULL");
    nde_graph_save_memory(s, &size, NULL, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the graph is NULL");
    nde_graph_save_memory(s, &size, graph, &(nde_save_options){sizeof(nde_save_options), .format = NDE_FILE_NPZ});
    expect_error(s, NDE_ERROR_ARGUMENT, "only .safetensors can hold a graph");
    nde_graph_save_memory(s, &size, graph, &(nde_save_options){sizeof(nde_save_options), .metadata_count = 1});
    expect_error(s, NDE_ERROR_ARGUMENT, "metadata key 0 is NULL");
    nde_file_load_graph(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "the file is NULL");
    nde_array *failed = nde_take(s, written(s, "f32[1]"), written(s, "i64[5]"), 0);
    nde_graph_save_memory(s, &size, graph_of(s, nde_parameter(s, "w", failed)), NULL);
    expect_error(s, NDE_ERROR_INDEX, "array 'w'");
    ck_assert_ptr_null(nde_graph_load(NULL, FIXTURE, NULL));
    ck_assert_int_eq(nde_graph_save(NULL, "x", graph, NULL), NDE_ERROR_MEMORY);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, the_first_version_still_loads, 0, 2);
    tcase_add_test(tc, a_file_is_ordinary_safetensors);
    tcase_add_test(tc, names_may_repeat_and_be_any_bytes);
    tcase_add_test(tc, an_array_and_its_views_are_stored_once_and_shared_again);
    tcase_add_test(tc, sparse_values_keep_their_layout_and_order);
    tcase_add_test(tc, numbers_keep_every_bit);
    tcase_add_test(tc, a_long_chain_and_a_wide_node);
    tcase_add_loop_test(tc, a_bad_graph_names_the_file_and_the_cause, 0, COUNT(bad_graphs));
    tcase_add_test(tc, bad_calls);
}
