/* Calls on symbols, graphs, batches and host values. */
#include "robustness/fuzz_turns.h"

static nde_sequences *any_batch(fuzzer *f)
{
    return one_in(&f->dice, 30) ? NULL : f->batches[roll(&f->dice, FEW)];
}

static nde_graph *any_graph(fuzzer *f)
{
    return one_in(&f->dice, 30) ? NULL : f->graphs[roll(&f->dice, FEW)];
}

static nde_array *likely_symbol(fuzzer *f)
{
    nde_array *a = any_array(f);
    for (int tries = 0; tries < 8 && nde_is_symbol(a) != 1; tries++)
        a = any_array(f);
    return a;
}

static nde_array *value_for(fuzzer *f, const nde_array *input)
{
    int64_t shape[NDE_MAX_NDIM], size = 1;
    if (!is_small(input) || one_in(&f->dice, 10))
        return any_array(f);
    for (int32_t axis = 0; axis < nde_ndim(input); axis++) {
        shape[axis] =
            nde_shape(input)[axis] == NDE_OPEN ? 3 - roll(&f->dice, 4) * roll(&f->dice, 2) : nde_shape(input)[axis];
        size = shape[axis] > LARGEST_KEPT ? 0 : size * shape[axis];
    }
    const nde_dtype dtype = nde_dtype_of(input);
    nde_array *value = nde_from_host(f->s, any_elements(f, size, dtype), size, dtype, shape, nde_ndim(input));
    return nde_ndim(value) > 0 && one_in(&f->dice, nde_is_sparse(input) ? 2 : 12) ? nde_to_sparse(f->s, value) : value;
}

static nde_status run_graph(fuzzer *f, nde_graph *graph)
{
    nde_array *inputs[MOST_ARGUMENTS], *values[MOST_ARGUMENTS];
    int32_t count = 0;
    for (int64_t i = 0; i < nde_graph_node_count(graph) && count < MOST_ARGUMENTS; i++) {
        nde_array *node = nde_graph_node(f->s, graph, i);
        if (nde_node_kind_of(node) == NDE_NODE_INPUT) {
            inputs[count] = node;
            values[count++] = value_for(f, node);
        }
    }
    const int32_t n_outputs = nde_graph_output_count(graph);
    nde_array **outputs = any_places(f, n_outputs);
    nde_status status = nde_graph_run(f->s, graph, inputs, values, count, outputs, n_outputs);
    check_places(f, outputs, n_outputs);
    return status;
}

/* With respect to a few of the nodes that it depends on. */
static nde_graph *gradient_graph(fuzzer *f, nde_array *y)
{
    nde_scope *s = f->s;
    nde_array *loss = nde_sum(s, y, NDE_ALL_AXES, false), *variables[2], *gradients[2];
    nde_graph *graph = nde_graph_create(s, &loss, 1);
    for (int i = 0; i < 2; i++)
        variables[i] = nde_graph_node(s, graph, roll(&f->dice, nde_graph_node_count(graph)));
    nde_grad(s, loss, variables, 2, gradients);
    check_places(f, gradients, 2);
    return nde_graph_create(s, gradients, 2);
}

static nde_graph *save_and_load(nde_scope *s, nde_graph *graph)
{
    size_t size = 0;
    void *bytes = nde_graph_save_memory(s, &size, graph, NULL);
    nde_file *file = nde_file_open_memory(s, bytes, size, NULL);
    nde_graph *again = nde_file_load_graph(s, file);
    nde_file_close(file);
    nde_free_saved(bytes);
    return again;
}

void call_on_objects(fuzzer *f)
{
    nde_scope *s = f->s;
    nde_array *a = any_array(f), *b = any_array(f), *c = any_array(f), *symbol = likely_symbol(f);
    nde_sequences *batch = any_batch(f);
    nde_graph *graph = any_graph(f);
    const int64_t i = any_integer(f);
    const int32_t n = any_count(f), m = any_count(f);
    const nde_dtype dtype = any_dtype(f);
    const list shape = any_shape(f), lengths = any_list(f);
    const char *name = any_name(f), *names[] = {name, "y", "x", "", NULL, "x", "y", "w", "z"};
    nde_array **arrays = any_arrays(f, n), **others = any_arrays(f, n), **places = any_places(f, m);
    nde_array **one = any_places(f, 1), **for_each = any_places(f, n);
    const bool flag = one_in(&f->dice, 2), *starts = flag ? NULL : scratch(f, lengths.count, sizeof(bool));

    ARRAY(nde_input(s, name, dtype, shape.items, shape.count))
    ARRAY(nde_sparse_input(s, name, dtype, shape.items, shape.count))
    ARRAY(nde_parameter(s, name, a))
    ARRAY(nde_constant(s, name, a))
    ARRAY(nde_named(s, name, a))
    ARRAY(nde_value(s, symbol))
    ARRAY(nde_node_input(s, symbol, (int32_t)i))
    STATUS(nde_node_attribute(s, symbol, (int32_t)i, scratch_or_null(f, 1, sizeof(nde_attribute))))
    ANYTHING(!nde_node_name(a) + !nde_node_operator(a) + nde_node_input_count(a) + nde_graph_position(graph, a))
    GIVING(for_each, n, STATUS(nde_grad(s, symbol, arrays, n, for_each)))
    GRAPH(nde_graph_create(s, arrays, n))
    GRAPH(nde_graph_create(s, &symbol, 1))
    GRAPH(gradient_graph(f, symbol))
    STATUS(run_graph(f, gradient_graph(f, symbol)))
    STATUS(run_graph(f, nde_graph_create(s, &symbol, 1)))
    STATUS(run_graph(f, graph))
    GIVING(places, m, STATUS(nde_graph_run(s, graph, arrays, others, n, places, m)))
    GIVING(places, m, STATUS(nde_graph_run_named(s, graph, flag ? names : NULL, arrays, n, places, m)))
    GRAPH(save_and_load(s, graph))
    GRAPH(nde_graph_load(s, flag ? "" : NULL, NULL))
    STATUS(nde_graph_save(s, flag ? "" : NULL, graph, NULL))
    ARRAY(nde_graph_node(s, graph, i))
    ARRAY(nde_graph_output(s, graph, (int32_t)i))
    ARRAY(nde_graph_find(s, graph, name))
    ARRAY(nde_graph_find_input(s, graph, name))
    GIVING(places, m, NUMBER(nde_graph_find_all(s, graph, name, places, m)))
    NUMBER(nde_graph_to_dot(s, graph, scratch_or_null(f, n, 1), n))

    BATCH(nde_sequences_create(s, a, lengths.items, starts, lengths.count))
    BATCH(nde_sequences_create(s, a, (int64_t[]){2, 0, 1}, (bool[]){true, flag, false}, 3))
    BATCH(nde_sequences_from_arrays(s, a, b, c))
    BATCH(nde_sequences_from_arrays(s, a, b, nde_bool(s, flag)))
    BATCH(nde_sequences_input(s, name, dtype, shape.items, shape.count, flag))
    BATCH(nde_sequences_with_steps(s, batch, a))
    BATCH(nde_sequences_unpad(s, a, b, flag ? c : nde_bool(s, true)))
    GIVING(one, 1, BATCH(nde_sequences_shift(s, batch, a, flag ? b : nde_int(s, 1), one)))
    BATCH(nde_sequences_shift_back(s, batch, a))
    GIVING(one, 1, ARRAY(nde_sequences_pad(s, batch, one)))
    ARRAY(nde_sequences_steps(s, batch))
    ARRAY(nde_sequences_lengths(s, batch))
    ARRAY(nde_sequences_starts(s, batch))
    ARRAY(nde_sequences_sum(s, batch))
    ARRAY(nde_sequences_mean(s, batch))
    ARRAY(nde_sequences_max(s, batch))
    ARRAY(nde_sequences_first(s, batch))
    ARRAY(nde_sequences_last(s, batch))
}

/* ---- Values ---- */

static nde_host_data any_data(fuzzer *f, nde_dtype dtype)
{
    nde_host_data data = {.dtype = one_in(&f->dice, 15) ? any_dtype(f) : dtype};
    data.count = one_in(&f->dice, 5) ? any_count(f) : 3 * roll(&f->dice, 4);
    data.data = one_in(&f->dice, 30) ? NULL : any_elements(f, data.count, data.dtype);
    return data;
}

static nde_host_sparse any_sparse_data(fuzzer *f, nde_dtype dtype)
{
    static const int64_t starts[] = {0, 2, 2, 3};
    if (one_in(&f->dice, 3))
        return (nde_host_sparse){any_data(f, NDE_INT32), any_data(f, NDE_INT64), any_data(f, dtype)};
    return (nde_host_sparse){
        {starts, 4, NDE_INT64}, {any_elements(f, 3, NDE_INT32), 3, NDE_INT32}, {any_elements(f, 3, dtype), 3, dtype}};
}

static nde_host_buffer any_buffer(fuzzer *f, nde_dtype dtype)
{
    nde_host_buffer buffer = {.dtype = one_in(&f->dice, 15) ? any_dtype(f) : dtype};
    buffer.capacity = one_in(&f->dice, 6) ? any_count(f) : 30;
    buffer.data =
        scratch_or_null(f, buffer.capacity, nde_dtype_size(buffer.dtype) > 0 ? nde_dtype_size(buffer.dtype) : 1);
    return one_in(&f->dice, 6) ? (nde_host_buffer){0} : buffer;
}

void call_on_values(fuzzer *f)
{
    nde_scope *s = f->s;
    nde_array *a = any_array(f);
    nde_sequences *batch = any_batch(f);
    nde_graph *graph = any_graph(f);
    const char *name = any_name(f);
    const list shape = any_shape(f);
    const int64_t i = any_integer(f), j = any_integer(f), in_batch = nde_sequences_count(batch);
    const int64_t n = in_batch <= 3 && one_in(&f->dice, 2) ? in_batch : any_count(f);
    const nde_dtype dtype = one_in(&f->dice, 3) ? any_dtype(f) : NDE_FLOAT32, index_dtype = i ? NDE_INT32 : NDE_INT64;
    nde_value_spec given = NDE_VALUE_SPEC(dtype, shape.items, shape.count),
                   *spec = one_in(&f->dice, 30) ? NULL : &given;
    given.read_only = one_in(&f->dice, 4);
    given.device = one_in(&f->dice, 20) ? -1 : 0;
    given.size = one_in(&f->dice, 30) ? 0 : given.size;
    nde_host_data *dense = scratch_or_null(f, n, sizeof *dense), *indices = scratch_or_null(f, n, sizeof *indices);
    nde_host_sparse *sparse = scratch_or_null(f, n, sizeof *sparse);
    nde_host_buffer *out = scratch_or_null(f, n, sizeof *out);
    nde_sparse_buffers *parts = scratch_or_null(f, n, sizeof *parts);
    for (int64_t k = 0; dense && indices && sparse && out && parts && k < n; k++) {
        dense[k] = any_data(f, dtype);
        indices[k] = any_data(f, index_dtype);
        sparse[k] = any_sparse_data(f, dtype);
        out[k] = any_buffer(f, j ? dtype : index_dtype);
        parts[k] = (nde_sparse_buffers){any_buffer(f, index_dtype), any_buffer(f, index_dtype), any_buffer(f, dtype)};
    }
    const bool *starts = one_in(&f->dice, 2) ? NULL : scratch(f, n, sizeof(bool));
    nde_array **inputs = any_places(f, NDE_SEQUENCE_INPUTS), **values = any_places(f, NDE_SEQUENCE_INPUTS);

    ARRAY(nde_batch_from_dense(s, spec, n > 0 ? dense : NULL, i, j))
    ARRAY(nde_batch_from_one_hot(s, spec, n > 0 ? indices : NULL))
    ARRAY(nde_csr_from_host(s, spec, n > 0 ? sparse : NULL))
    ARRAY(nde_csc_from_host(s, spec, n > 0 ? sparse : NULL))
    BATCH(nde_sequences_from_dense(s, spec, dense, starts, n))
    BATCH(nde_sequences_from_one_hot(s, spec, indices, starts, n))
    BATCH(nde_sequences_from_csc(s, spec, sparse, starts, n))
    BATCH(nde_sequences_for_input(s, graph, name, spec, i ? dense : indices, starts, n))
    GIVING(values, NDE_SEQUENCE_INPUTS, NUMBER(nde_sequences_bind(s, graph, name, batch, inputs, values)))
    STATUS(nde_read_one_hot(s, a, n > 0 ? out : NULL))
    STATUS(nde_read_csr(s, a, n > 0 ? parts : NULL))
    STATUS(nde_read_csc(s, a, n > 0 ? parts : NULL))
    STATUS(nde_sequences_read_dense(s, batch, out, n))
    STATUS(nde_sequences_read_one_hot(s, batch, out, n))
    STATUS(nde_sequences_read_csc(s, batch, parts, n))
}
