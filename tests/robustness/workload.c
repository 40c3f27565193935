/* The list of chapters, and those on dense arrays. */
#include "robustness/workload.h"

#include <math.h>
#include <string.h>

void claim(trial *t, const char *text, bool holds)
{
    if (!holds && !t->wrong && nde_scope_status(t->s) == NDE_OK)
        t->wrong = text;
}

bool has_values(nde_scope *s, nde_array *a, const float *want, int count)
{
    enum { MOST = 32 };
    float got[MOST];
    a = nde_is_sparse(a) == 1 ? nde_to_dense(s, a) : a;
    a = nde_dtype_of(a) == NDE_FLOAT32 ? a : nde_astype(s, a, NDE_FLOAT32);
    bool same = count <= MOST && NDE_READ(s, a, got, count) == NDE_OK;
    for (int i = 0; same && i < count; i++)
        same = fabsf(got[i] - want[i]) < 1e-4F;
    return same;
}

nde_array *one_to_six(nde_scope *s)
{
    return nde_from_host(s, FLOATS(1, 2, 3, 4, 5, 6), NDE_FLOAT32, NDE_SHAPE(3, 2));
}

static void use_fusion(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = one_to_six(s), *odd = nde_add(s, nde_multiply(s, x, nde_int(s, 2)), nde_int(s, 1));
    nde_assign(s, x, nde_flip(s, x, NDE_AXES(0)));
    CLAIM_VALUES(t, nde_sum(s, odd, NDE_AXES(0), false), 21, 27);
    CLAIM_VALUES(t, nde_matmul(s, nde_matrix_transpose(s, x), x), 35, 44, 44, 56);
    CLAIM_VALUES(t, x, 5, 6, 3, 4, 1, 2);
}

static void use_dense(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = one_to_six(s), *ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(50, 50));
    CLAIM_VALUES(t, nde_max(s, nde_matmul(s, ones, ones), NDE_ALL_AXES, false), 50);
    CLAIM_VALUES(t, nde_var(s, x, NDE_AXES(0), false, 1), 4, 4);
    CLAIM_VALUES(t, nde_sum(s, nde_softmax(s, x, 1), NDE_ALL_AXES, false), 3);
    CLAIM_VALUES(t, nde_layer_norm(s, x, nde_int(s, 1), nde_int(s, 0), 0), -1, 1, -1, 1, -1, 1);
    CLAIM_VALUES(t, nde_cumulative_sum(s, nde_concat(s, (nde_array *[]){x, x}, 2, 1), 0, false), 1, 2, 1, 2, 4, 6, 4, 6,
                 9, 12, 9, 12);
    CLAIM_VALUES(t, nde_sort(s, nde_random_permutation(s, 1, 4), 0, false), 0, 1, 2, 3);
}

static nde_status double_first(nde_task *task, void *array)
{
    *(float *)nde_task_data(task, array) *= 2;
    return NDE_OK;
}

static nde_status give_up(nde_task *task, void *payload)
{
    (void)payload;
    return nde_task_fail(task, NDE_ERROR_TASK, "gave up");
}

static void count_callback(void *t)
{
    ((trial *)t)->callbacks--;
}

static void use_tasks(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = nde_to_device(s, one_to_six(s), NDE_CPU, 0), *before = nde_negative(s, x);
    nde_push(s, double_first, x, NULL, NULL, 0, &x, 1);
    t->callbacks++;
    nde_push(s, give_up, t, count_callback, NULL, 0, &x, 1);
    nde_array *spoiled = nde_negative(s, x);
    if (nde_scope_status(s) == NDE_OK && nde_wait(s, spoiled) == NDE_ERROR_TASK)
        nde_scope_clear_error(s);
    else
        CLAIM(t, !"the task's failure is reported");
    nde_clear_failure(s, x);
    CLAIM_VALUES(t, x, 2, 2, 3, 4, 5, 6);
    CLAIM_VALUES(t, before, -1, -2, -3, -4, -5, -6);
}

static void use_sharing(trial *t)
{
    nde_scope *s = t->s;
    _Alignas(float) char memory[1 + 6 * sizeof(float)];
    t->callbacks++;
    nde_array *wrapped = nde_wrap(s, memory + 1, 6, NDE_FLOAT32, NDE_SHAPE(3, 2), 0, count_callback, t);
    nde_array *x = one_to_six(s);
    nde_assign(s, wrapped, nde_to_device(s, x, NDE_CPU, 0));
    nde_array *mirror = nde_from_dlpack(s, nde_to_dlpack(s, nde_flip(s, wrapped, NDE_ALL_AXES), -1, 0), -1, 0);
    nde_assign(s, wrapped, mirror);
    CLAIM_VALUES(t, wrapped, 6, 5, 4, 3, 2, 1);
    nde_update(s, wrapped, nde_add, mirror);
    nde_wait_for(s, wrapped, 60);
    CLAIM_VALUES(t, wrapped, 7, 7, 7, 7, 7, 7);
    const int64_t stream = nde_dlpack_stream(s, nde_device_of(x), 0);
    struct DLManagedTensor *tensor = nde_to_dlpack_unversioned(s, x, stream, NDE_EXPORT_COPY);
    CLAIM_VALUES(t, nde_from_dlpack_unversioned(s, tensor, stream, NDE_ASYNC), 1, 2, 3, 4, 5, 6);
}

static void use_sorting(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = VECTOR(s, float, 5, 1, 5, 3, 0), *places, *counts;
    CLAIM_VALUES(t, nde_top_k(s, x, 3, 0, true, &places), 5, 5, 3);
    CLAIM_VALUES(t, places, 0, 2, 3);
    nde_array *distinct = nde_unique_counts(s, x, &counts);
    CLAIM_VALUES(t, counts, 1, 1, 1, 2);
    CLAIM_VALUES(t, nde_searchsorted(s, distinct, x, false), 3, 1, 3, 2, 0);
}

static void use_indexing(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = one_to_six(s), *rows = VECTOR(s, int64_t, 2, 0, 2);
    CLAIM_VALUES(t, nde_getitem(s, x, &(nde_index)NDE_BY(nde_greater(s, x, nde_int(s, 4))), 1), 5, 6);
    nde_scatter_add(s, x, rows, nde_int(s, 10), 0);
    nde_setitem(s, x, (nde_index[]){NDE_BY(rows), NDE_AT(1)}, 2, nde_int(s, 0));
    CLAIM_VALUES(t, nde_take(s, x, rows, 0), 25, 0, 11, 0, 25, 0);
}

/* z is [1 + 2i, 3 + 4i, 5 + 6i]. */
static void use_complex(trial *t)
{
    nde_scope *s = t->s;
    nde_array *z = nde_view_as_complex(s, one_to_six(s));
    nde_array *outer = nde_matmul(s, nde_reshape(s, z, NDE_SHAPE(3, 1)), nde_reshape(s, z, NDE_SHAPE(1, 3)));
    nde_array *squares = nde_pow(s, z, nde_int(s, 2));
    CLAIM_VALUES(t, nde_view_as_real(s, nde_sum(s, outer, NDE_ALL_AXES, false)), -63, 216);
    CLAIM_VALUES(t, nde_view_as_real(s, nde_matmul(s, z, outer)), -197, 46, -415, 180, -633, 314);
    CLAIM_VALUES(t, nde_view_as_real(s, nde_prod(s, z, NDE_ALL_AXES, false)), -85, 20);
    CLAIM_VALUES(t, nde_view_as_real(s, nde_cumulative_prod(s, z, 0, false)), 1, 2, -5, 10, -85, 20);
    CLAIM_VALUES(t, nde_view_as_real(s, nde_unique_values(s, squares)), -11, 60, -7, 24, -3, 4);
    CLAIM_VALUES(t, nde_isin(s, z, nde_slice(s, z, 0, 1, 3, 1), false), 0, 1, 1);
}

static void use_text(trial *t)
{
    nde_scope *s = t->s;
    char text[64] = "";
    nde_array *reversed = NULL;
    const nde_attribute descending = {.name = "descending", .type = NDE_ATTRIBUTE_BOOL, .integer = 1};
    nde_invoke(s, "sort", (nde_array *[]){one_to_six(s)}, 1, &descending, 1, &reversed, 1);
    nde_format(s, reversed, text, sizeof text);
    CLAIM(t, strcmp(text, "[[2. 1.]\n [4. 3.]\n [6. 5.]]") == 0);
    nde_format(s, nde_arange(s, 0, 2000, 1, NDE_INT64), text, sizeof text);
    CLAIM(t, strcmp(text, "[   0    1    2 ... 1997 1998 1999]") == 0);
}

const chapter chapters[] = {
    {"fusion", use_fusion, false},
    {"dense", use_dense, false},
    {"tasks", use_tasks, false},
    {"sharing", use_sharing, false},
    {"sorting", use_sorting, false},
    {"indexing", use_indexing, false},
    {"complex", use_complex, false},
    {"text", use_text, false},
    {"sparse structure", use_sparse_structure, false},
    {"sparse arithmetic", use_sparse_arithmetic, false},
    {"sequences", use_sequences, false},
    {"values", use_values, false},
    {"graph", use_graph, false},
    {"embedding gradient", use_embedding_gradient, false},
    {"sequence graph", use_sequence_graph, false},
    {"tape", use_tape, false},
    {"recorded writes", use_recorded_writes, false},
    {"second gradient", use_second_gradient, false},
    {"training layers", use_training_layers, false},
    {"custom gradient", use_custom_gradient, false},
    {"model", use_model, false},
    {"npy", use_npy, true},
    {"npz", use_npz, true},
    {"safetensors", use_safetensors, true},
    {"params", use_params, true},
    {"graph file", use_graph_file, true},
    {"trace", use_trace, true},
    {"checkpoint", use_checkpoint, true},
    {"saved ONNX", use_saved_onnx, true},
    {"exported graph", use_exported_graph, true},
};
const int n_chapters = COUNT(chapters);
