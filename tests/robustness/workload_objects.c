/* The chapters on sparse arrays, sequences and graphs. */
#include "robustness/workload.h"

#include <string.h>

/* [[0 7 0] [8 0 9]] */
static nde_array *sparse_matrix(nde_scope *s)
{
    return nde_from_csr(s, VECTOR(s, int64_t, 0, 1, 3), VECTOR(s, int64_t, 1, 2, 0), VECTOR(s, float, 7, 9, 8), 2, 3);
}

void use_sparse_structure(trial *t)
{
    nde_scope *s = t->s;
    nde_array *m = sparse_matrix(s), *starts, *indices, *values;
    nde_to_csc(s, m, &starts, &indices, &values);
    CLAIM_VALUES(t, starts, 0, 1, 2, 3);
    CLAIM_VALUES(t, values, 8, 7, 9);
    CLAIM_VALUES(t, nde_slice(s, m, 0, 1, 2, 1), 8, 0, 9);
}

void use_sparse_arithmetic(trial *t)
{
    nde_scope *s = t->s;
    nde_array *m = sparse_matrix(s);
    CLAIM_VALUES(t, nde_matmul(s, m, one_to_six(s)), 21, 28, 53, 70);
    CLAIM_VALUES(t, nde_sum(s, nde_multiply(s, m, VECTOR(s, float, 1, 2, 3)), NDE_AXES(1), false), 14, 35);
}

void use_sequences(trial *t)
{
    nde_scope *s = t->s;
    nde_sequences *batch = nde_sequences_create(s, one_to_six(s), (int64_t[]){2, 1}, (bool[]){true, false}, 2);
    nde_array *mask, *state;
    CLAIM_VALUES(t, nde_sequences_pad(s, batch, &mask), 1, 2, 3, 4, 5, 6, 0, 0);
    CLAIM_VALUES(t, mask, 2, 1, 1, 0);
    batch = nde_sequences_shift(s, batch, nde_int(s, 0), nde_int(s, 9), &state);
    CLAIM_VALUES(t, nde_sequences_max(s, batch), 1, 2, 9, 9);
    CLAIM_VALUES(t, state, 3, 4, 5, 6);
}

void use_values(trial *t)
{
    nde_scope *s = t->s;
    const nde_value_spec spec = NDE_VALUE_SPEC(NDE_FLOAT32, NDE_SHAPE(3));
    const nde_host_data words[] = {{(int32_t[]){2, NDE_SKIP}, 2, NDE_INT32}, {(int32_t[]){1}, 1, NDE_INT32}};
    nde_sequences *batch = nde_sequences_from_one_hot(s, &spec, words, NULL, 2);
    int32_t got[3] = {0};
    nde_host_buffer out[] = {{got, 2, NDE_INT32, 0}, {got + 2, 1, NDE_INT32, 0}};
    nde_sequences_read_one_hot(s, batch, out, 2);
    CLAIM(t, got[0] == 2 && got[1] == NDE_SKIP && got[2] == 1);
}

/* The loss is the sum of the squares of x w, so its gradient is 2 x' x w. */
void use_graph(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2));
    nde_array *w = nde_parameter(s, "w", VECTOR(s, float, 1, -1)), *outputs[2], *results[2];
    outputs[0] = nde_named(s, "loss", nde_sum(s, nde_square(s, nde_matmul(s, x, w)), NDE_ALL_AXES, false));
    nde_grad(s, outputs[0], &w, 1, &outputs[1]);
    nde_graph *graph = nde_graph_create(s, outputs, 2);
    CLAIM(t, nde_graph_find(s, graph, "w") == w);
    nde_graph_run_named(s, graph, (const char *[]){"x"}, (nde_array *[]){one_to_six(s)}, 1, results, 2);
    CLAIM_VALUES(t, results[0], 3);
    CLAIM_VALUES(t, results[1], -18, -24);
    char dot[4096] = "";
    nde_graph_to_dot(s, graph, dot, sizeof dot);
    CLAIM(t, strstr(dot, "loss") && strstr(dot, "\n}\n"));
}

void use_embedding_gradient(trial *t)
{
    nde_scope *s = t->s;
    nde_array *ids = nde_input(s, "ids", NDE_INT64, NDE_SHAPE(NDE_OPEN)), *gradient, *rows;
    nde_array *table = nde_parameter(s, "table", one_to_six(s));
    nde_array *twice =
        nde_add(s, nde_take(s, table, ids, 0), nde_matmul(s, nde_one_hot(s, ids, 3, NDE_FLOAT32), table));
    nde_grad(s, nde_sum(s, twice, NDE_ALL_AXES, false), &table, 1, &gradient);
    nde_graph_run(s, nde_graph_create(s, &gradient, 1), &ids, (nde_array *[]){VECTOR(s, int64_t, 2, 0, 2)}, 1, &rows,
                  1);
    CLAIM(t, nde_layout_of(rows) == NDE_ROW_SPARSE);
    nde_accumulate(s, nde_value(s, table), rows);
    CLAIM_VALUES(t, nde_value(s, table), 3, 4, 3, 4, 9, 10);
}

void use_sequence_graph(trial *t)
{
    nde_scope *s = t->s;
    nde_sequences *input = nde_sequences_input(s, "x", NDE_FLOAT32, NDE_SCALAR, false);
    nde_array *steps = nde_sequences_steps(s, input), *gradient, *result;
    nde_grad(s, nde_sum(s, nde_sequences_mean(s, input), NDE_ALL_AXES, false), &steps, 1, &gradient);
    nde_graph *graph = nde_graph_create(s, &gradient, 1);
    const nde_host_data data[] = {{FLOATS(1, 2), NDE_FLOAT32}, {FLOATS(3), NDE_FLOAT32}};
    nde_array *inputs[NDE_SEQUENCE_INPUTS], *values[NDE_SEQUENCE_INPUTS];
    nde_sequences *batch = nde_sequences_for_input(s, graph, "x", NULL, data, NULL, 2);
    nde_graph_run(s, graph, inputs, values, nde_sequences_bind(s, graph, "x", batch, inputs, values), &result, 1);
    CLAIM_VALUES(t, result, 0.5F, 0.5F, 1);
}
