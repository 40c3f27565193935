/* Recording nodes, listing them, finding them by name, and drawing them. */
#include "support/notation.h"

#include <stdlib.h>
#include <string.h>

static void expect_shape(const nde_array *x, const int64_t *shape, int32_t ndim)
{
    ck_assert_int_eq(nde_ndim(x), ndim);
    for (int32_t axis = 0; axis < ndim; axis++)
        ck_assert_int_eq(nde_shape(x)[axis], shape[axis]);
}

START_TEST(shapes_and_dtypes_are_checked_as_a_node_is_recorded)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 3));

    nde_array *y = nde_matmul(s, x, nde_zeros(s, NDE_FLOAT64, NDE_SHAPE(3, 2)));

    ck_assert(nde_is_symbol(y) == 1 && nde_dtype_of(y) == NDE_FLOAT64 && nde_size(y) == NDE_OPEN);
    expect_shape(y, NDE_SHAPE(NDE_OPEN, 2));
    expect_shape(nde_add(s, x, nde_input(s, "b", NDE_FLOAT32, NDE_SHAPE(5, 1))), NDE_SHAPE(5, 3));
    expect_refusal(s, nde_add(s, x, y), NDE_ERROR_SHAPE, "(?, 3) and (?, 2)");
    expect_refusal(s, nde_bitwise_and(s, x, x), NDE_ERROR_DTYPE, "bitwise_and");
    expect_refusal(s, nde_sum(s, x, NDE_AXES(2), false), NDE_ERROR_ARGUMENT, "sum");
    expect_refusal(s, nde_exp(s, nde_sparse_input(s, "w", NDE_FLOAT32, NDE_SHAPE(2, 2))), NDE_ERROR_UNSUPPORTED,
                   "sparse");
    expect_refusal(s, nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(-1)), NDE_ERROR_SHAPE, "input");
    expect_refusal(s, nde_input(s, "x", 99, NDE_SCALAR), NDE_ERROR_DTYPE, "99");
    expect_refusal(s, nde_input(s, NULL, NDE_FLOAT32, NDE_SCALAR), NDE_ERROR_ARGUMENT, "NULL");
    ck_assert(!nde_parameter(s, "w", x) && nde_scope_status(s) != NDE_OK);
    nde_scope_close(s);
}
END_TEST

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task;
    (void)payload;
    return NDE_OK;
}

START_TEST(a_symbol_has_no_elements)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(1)), *array = written(s, "f32[1]");
    float element = 5;
    ck_assert(nde_device_of(x) == -1 && nde_layout_of(x) == -1 && nde_is_sparse(x) == 0);
    for (int i = 0; i < 7; i++) {
        nde_status status = i == 0   ? nde_read(s, x, &element, 1, NDE_FLOAT32)
                            : i == 1 ? nde_write(s, x, &element, 1, NDE_FLOAT32)
                            : i == 2 ? nde_assign(s, x, array)
                            : i == 3 ? nde_assign(s, array, x)
                            : i == 4 ? nde_wait(s, x)
                            : i == 5 ? nde_accumulate(s, array, x)
                                     : nde_push(s, do_nothing, NULL, NULL, &x, 1, NULL, 0);
        ck_assert_int_ne(status, NDE_OK);
        expect_error(s, status, "graph");
    }
    ck_assert_ptr_null(nde_to_dlpack(s, x, -1, 0));
    nde_scope_clear_error(s);
    ck_assert(element == 5);
    expect_written(s, array, "f32[1]");
    close_scope(s);
}
END_TEST

START_TEST(two_inputs_may_share_a_name)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_input(s, "i", NDE_FLOAT32, NDE_SHAPE(1)), *b = nde_input(s, "i", NDE_FLOAT32, NDE_SHAPE(1));
    nde_array *c = nde_named(s, "c", nde_add(s, a, b)), *found[3] = {NULL};
    nde_graph *graph = nde_graph_create(s, &c, 1);

    ck_assert_int_eq(nde_graph_find_all(s, graph, "i", NULL, 0), 2);
    ck_assert(nde_graph_find_all(s, graph, "i", found, 1) == 2 && found[0] == a && !found[1]);
    ck_assert(nde_graph_find_all(s, graph, "i", found, 3) == 2 && found[0] == a && found[1] == b);
    ck_assert_int_eq(nde_graph_find_all(s, graph, "j", found, 3), 0);
    ck_assert_ptr_eq(nde_graph_find(s, graph, "c"), c);
    expect_refusal(s, nde_graph_find(s, graph, "i"), NDE_ERROR_AMBIGUOUS, "\"i\"");
    expect_refusal(s, nde_graph_find_input(s, graph, "i"), NDE_ERROR_AMBIGUOUS, "2");
    expect_refusal(s, nde_graph_find(s, graph, "j"), NDE_ERROR_NOT_FOUND, "\"j\"");
    expect_refusal(s, nde_graph_find_input(s, graph, "c"), NDE_ERROR_NOT_FOUND, "\"c\"");
    expect_refusal(s, nde_graph_find(s, graph, NULL), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_graph_find(s, NULL, "c"), NDE_ERROR_ARGUMENT, "NULL");
    close_scope(s);
}
END_TEST

START_TEST(one_name_finds_an_input_and_an_operator)
{
    nde_scope *s = open_scope(NULL);
    nde_array *p = nde_input(s, "p", NDE_FLOAT32, NDE_SHAPE(1));
    nde_array *y = nde_named(s, "p", nde_multiply(s, p, nde_int(s, 2))), *found[2];
    nde_graph *graph = nde_graph_create(s, &y, 1);

    ck_assert(nde_graph_find_all(s, graph, "p", found, 2) == 2 && found[0] == p && found[1] == y);
    ck_assert_ptr_eq(nde_graph_find_input(s, graph, "p"), p);
    ck_assert_ptr_null(nde_graph_find(s, graph, "p"));
    ck_assert_msg(strchr(nde_scope_message(s), '2'), "%s", nde_scope_message(s));
    expect_error(s, NDE_ERROR_AMBIGUOUS, "\"p\"");
    close_scope(s);
}
END_TEST

START_TEST(nodes_are_listed_after_their_inputs)
{
    nde_scope *s = open_scope(NULL);
    char name[] = "w";
    nde_array *k = nde_constant(s, "k", written(s, "f64[5 6]")), *w = nde_parameter(s, name, written(s, "f32[[1 2]]"));
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 1)), *product = nde_matmul(s, x, w);
    nde_array *outputs[] = {nde_sum(s, product, NDE_AXES(-1), true), nde_add(s, product, k), w};
    const nde_array *order[] = {x, w, product, outputs[0], k, outputs[1]};
    name[0] = '?';
    nde_graph *graph = nde_graph_retain(nde_graph_create(s, outputs, 3));
    nde_scope_reset(s);

    static const struct {
        nde_node_kind kind;
        const char *name, *op;
        nde_dtype dtype;
        int32_t n_inputs;
    } want[] = {{NDE_NODE_INPUT, "x", NULL, NDE_FLOAT32, 0},       {NDE_NODE_PARAMETER, "w", NULL, NDE_FLOAT32, 0},
                {NDE_NODE_OPERATOR, "", "matmul", NDE_FLOAT32, 2}, {NDE_NODE_OPERATOR, "", "sum", NDE_FLOAT32, 1},
                {NDE_NODE_CONSTANT, "k", NULL, NDE_FLOAT64, 0},    {NDE_NODE_OPERATOR, "", "add", NDE_FLOAT64, 2}};
    ck_assert_int_eq(nde_graph_node_count(graph), COUNT(want));
    for (int i = 0; i < COUNT(want); i++) {
        nde_array *node = nde_graph_node(s, graph, i);
        ck_assert(node == order[i] && nde_graph_position(graph, node) == i);
        ck_assert(nde_node_kind_of(node) == want[i].kind && nde_dtype_of(node) == want[i].dtype);
        ck_assert_str_eq(nde_node_name(node), want[i].name);
        ck_assert_ptr_eq(nde_node_operator(node), nde_operator_find(want[i].op));
        ck_assert_int_eq(nde_node_input_count(node), want[i].n_inputs);
    }
    expect_shape(outputs[0], NDE_SHAPE(NDE_OPEN, 1));
    ck_assert(nde_graph_output_count(graph) == 3 && nde_graph_output(s, graph, 2) == w);
    ck_assert_ptr_eq(nde_node_input(s, product, 1), w);
    nde_attribute axes;
    ck_assert_int_eq(nde_node_attribute(s, outputs[0], 0, &axes), NDE_OK);
    ck_assert(strcmp(axes.name, "axes") == 0 && axes.count == 1 && axes.integers[0] == -1);
    expect_written(s, nde_value(s, nde_graph_find(s, graph, "w")), "f32[[1 2]]");
    expect_written(s, nde_value(s, nde_named(s, "again", k)), "f64[5 6]");

    nde_array *array = written(s, "f32[1]");
    ck_assert(nde_graph_position(graph, nde_exp(s, x)) == -1 && nde_graph_position(graph, array) == -1);
    ck_assert(nde_node_kind_of(array) == -1 && !nde_node_name(array) && nde_is_symbol(NULL) == -1);
    ck_assert_int_eq(nde_node_kind_of(nde_named(s, "array", array)), NDE_NODE_CONSTANT);
    expect_refusal(s, nde_value(s, x), NDE_ERROR_ARGUMENT, "value");
    expect_refusal(s, nde_graph_node(s, graph, COUNT(want)), NDE_ERROR_INDEX, "6");
    expect_refusal(s, nde_graph_output(s, graph, -1), NDE_ERROR_INDEX, "-1");
    expect_refusal(s, nde_node_input(s, product, 2), NDE_ERROR_ARGUMENT, "2");
    expect_refusal(s, (void *)nde_graph_create(s, &array, 1), NDE_ERROR_ARGUMENT, "symbol");
    nde_graph_release(graph);
    nde_graph_release(nde_graph_retain(NULL));
    close_scope(s);
}
END_TEST

/* Counts `wanted` outside DOT's quoted strings, all of which must end on their own line. */
static int count_unquoted(const char *text, const char *wanted)
{
    int count = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        ck_assert_msg(!(quoted && (unsigned char)*at < ' '), "%s", text);
        if (quoted && *at == '\\')
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted)
            count += strncmp(at, wanted, strlen(wanted)) == 0;
    }
    ck_assert_msg(!quoted, "%s", text);
    return count;
}

START_TEST(dot_escapes_names)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_input(s, "a\" -> \"b\"]; }\n\t", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN));
    nde_array *y = nde_add(s, a, nde_parameter(s, "\xc3\xa9\\N\\", written(s, "f32[1]")));
    nde_graph *graph = nde_graph_create(s, &y, 1);
    int64_t length = nde_graph_to_dot(s, graph, NULL, 0);
    char *text = malloc((size_t)length + 1), start[8];

    ck_assert_int_eq(nde_graph_to_dot(s, graph, text, length + 1), length);
    ck_assert_int_eq(nde_graph_to_dot(s, graph, start, sizeof start), length);

    ck_assert_str_eq(start, "digraph");
    ck_assert_int_eq((int64_t)strlen(text), length);
    ck_assert_msg(count_unquoted(text, "->") == 2 && count_unquoted(text, "}") == 1, "%s", text);
    ck_assert_msg(strstr(text, "a\\\" -") && strstr(text, "\xc3\xa9\\\\N\\\\") && strstr(text, "add"), "%s", text);
    free(text);
    close_scope(s);
}
END_TEST

/* An overlong form, a surrogate, a code above U+10FFFF, and a character that the name cuts short. */
START_TEST(dot_is_utf8_whatever_the_name)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "\xe0\x80\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82", NDE_FLOAT32, NDE_SCALAR);
    char text[256] = "";

    nde_graph_to_dot(s, nde_graph_create(s, &x, 1), text, sizeof text);

    ck_assert_msg(
        strstr(text, "\\\\xe0\\\\x80\\\\x80 \\\\xed\\\\xa0\\\\x80 \\\\xf4\\\\x90\\\\x80\\\\x80 \\\\xe2\\\\x82"), "%s",
        text);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, shapes_and_dtypes_are_checked_as_a_node_is_recorded);
    tcase_add_test(tc, a_symbol_has_no_elements);
    tcase_add_test(tc, two_inputs_may_share_a_name);
    tcase_add_test(tc, one_name_finds_an_input_and_an_operator);
    tcase_add_test(tc, nodes_are_listed_after_their_inputs);
    tcase_add_test(tc, dot_escapes_names);
    tcase_add_test(tc, dot_is_utf8_whatever_the_name);
}
