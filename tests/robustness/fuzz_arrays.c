/* Calls on arrays. Of the operators' functions, those are here that do more than pass their arguments on. */
#include "robustness/fuzz_turns.h"

#include <dlpack/dlpack.h>
#include <string.h>

void call_operator(fuzzer *f)
{
    operator_call c = any_operator_call(f);
    const int32_t capacity = one_in(&f->dice, 20) ? any_count(f) : MOST_ARGUMENTS;
    if (one_in(&f->dice, 30))
        c.n_inputs = any_count(f);
    if (c.n_attributes > 0 && one_in(&f->dice, 30))
        c.attributes->name = any_name(f);
    if (c.n_attributes > 0 && one_in(&f->dice, 30))
        c.attributes->type = (nde_attribute_type)roll(&f->dice, 7);
    nde_array **inputs = any_arrays(f, c.n_inputs), **outputs = any_places(f, capacity);
    f->call = nde_operator_name(c.op);
    check_number(f,
                 nde_invoke_operator(f->s, c.op, inputs, c.n_inputs, c.attributes, c.n_attributes, outputs, capacity));
    check_places(f, outputs, capacity);
}

static nde_index *any_items(fuzzer *f, int32_t count)
{
    nde_index *items = scratch_or_null(f, count, sizeof *items);
    for (int32_t i = 0; items && i < count; i++) {
        items[i].kind = (nde_index_kind)(one_in(&f->dice, 20) ? any_integer(f) : 1 + roll(&f->dice, 5));
        items[i].start = any_integer(f);
        items[i].stop = any_integer(f);
        items[i].step = any_integer(f);
        items[i].array = any_array(f);
    }
    return items;
}

void call_on_arrays(fuzzer *f)
{
    nde_scope *s = f->s;
    nde_array *a = any_array(f), *b = any_array(f);
    const int64_t i = any_integer(f), j = any_integer(f), k = any_integer(f);
    const int32_t n = any_count(f), rank = nde_ndim(a);
    const nde_dtype dtype = any_dtype(f);
    const list shape = any_shape(f), axes = any_list(f);
    const bool flag = one_in(&f->dice, 2);
    const double x = any_real(f), y = any_real(f);
    nde_array **arrays = any_arrays(f, n), **places = any_places(f, n), **three = any_places(f, 3);
    nde_array **one = three ? three + 2 : NULL, **for_axes = any_places(f, rank);
    const nde_index *items = any_items(f, n);

    ANYTHING(!nde_strides(a) + nde_is_contiguous(a) + nde_is_read_only(a) + nde_device_of(a) + nde_device_id(a))
    ANYTHING(nde_can_cast(dtype, (nde_dtype)i) + nde_isdtype(dtype, (uint32_t)j) + nde_dtype_size((nde_dtype)i))
    const nde_operator *op = nde_operator_at((int32_t)i);
    ANYTHING(!nde_operator_summary(op) + !nde_operator_input_names(op) + nde_operator_output_count(op))
    NUMBER(nde_result_type(s, arrays, n, &dtype, flag))
    NUMBER(nde_broadcast_shapes(s, shape.items, shape.count, axes.items, axes.count,
                                scratch_or_null(f, NDE_MAX_NDIM, sizeof(int64_t))))
    STATUS(nde_finfo(s, dtype, flag ? NULL : &(nde_float_info){.size = i ? sizeof(nde_float_info) : 0}))
    STATUS(nde_iinfo(s, dtype, flag ? NULL : &(nde_integer_info){.size = i ? sizeof(nde_integer_info) : 0}))
    GIVING(places, n, NUMBER(nde_invoke(s, flag ? "add" : any_name(f), arrays, n, NULL, (int32_t)i, places, n)))

    ARRAY(nde_create(s, shape.items, shape.count, i == NDE_CUDA ? NDE_CPU : (int32_t)i, (int32_t)j, flag, dtype))
    ARRAY(nde_empty(s, dtype, shape.items, shape.count))
    ARRAY(nde_full(s, a, dtype, shape.items, shape.count))
    ARRAY(nde_arange(s, i, j, k, dtype))
    ARRAY(nde_arange_float(s, x, y, (double)k, dtype))
    ARRAY(nde_linspace(s, x, y, i, flag, dtype))
    ARRAY(nde_eye(s, i, j, k, dtype))
    ARRAY(nde_random_integers(s, (uint64_t)k, i, j, dtype, shape.items, shape.count))
    ARRAY(nde_getitem(s, a, items, n))
    STATUS(nde_setitem(s, a, items, n, b))
    STATUS(nde_add_at(s, a, items, n, b))
    STATUS(nde_assign(s, a, b))
    STATUS(nde_update(s, a, n ? nde_add : NULL, b))
    ARRAY(nde_concat(s, arrays, n, i))
    ARRAY(nde_stack(s, arrays, n, i))
    ARRAY(nde_roll(s, a, shape.items, shape.count, axes.items, axes.count))
    ARRAY(nde_tensordot(s, a, b, axes.items, axes.count, axes.items, axes.count))
    GIVING(places, n, STATUS(nde_meshgrid(s, arrays, n, flag, places)))
    GIVING(places, n, STATUS(nde_broadcast_arrays(s, arrays, n, places)))
    GIVING(places, n, NUMBER(nde_unstack(s, a, i, places, n)))
    GIVING(for_axes, rank, STATUS(nde_nonzero(s, a, for_axes)))
    GIVING(one, 1, ARRAY(nde_top_k(s, a, i, j, flag, one)))
    GIVING(one, 1, ARRAY(nde_unique_counts(s, a, one)))
    GIVING(one, 1, ARRAY(nde_unique_inverse(s, a, one)))
    GIVING(three, 3, ARRAY(nde_unique_all(s, a, three, three ? three + 1 : NULL, one)))
    GIVING(three, 3, STATUS(nde_to_csr(s, a, three, three ? three + 1 : NULL, one)))
    GIVING(three, 3, STATUS(nde_to_csc(s, a, three, three ? three + 1 : NULL, one)))
    GIVING(three, 2, STATUS(nde_to_rows(s, a, three, three ? three + 1 : NULL)))
    ARRAY(nde_sparse_values(s, a))
}

/* ---- The host's memory, tasks and the engine ---- */

static nde_status meddle(nde_task *task, void *payload)
{
    (void)payload;
    return nde_task_data(task, NULL) ? NDE_OK : nde_task_fail(task, NDE_ERROR_TASK, NULL);
}

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    return NDE_OK;
}

static void count_callback(void *f)
{
    ((fuzzer *)f)->callbacks--;
}

static fuzzer *expect_callback(fuzzer *f)
{
    f->callbacks++;
    return f;
}

static nde_array *wrap_briefly(fuzzer *f, nde_dtype dtype, uint32_t flags)
{
    enum { REACH = 512 };
    static int64_t memory[2 * REACH];
    list shape = any_shape(f);
    int64_t *strides = scratch_or_null(f, shape.count, sizeof(int64_t));
    bool fits = shape.items;
    for (int32_t axis = 0; fits && axis < shape.count; axis++) {
        const int64_t stride = any_integer(f);
        fits = shape.items[axis] <= 9 && stride >= -6 && stride <= 6;
        if (strides)
            strides[axis] = stride;
    }
    nde_array *a = nde_wrap_strided(f->s, one_in(&f->dice, 20) ? NULL : memory + REACH, dtype, shape.items, strides,
                                    shape.count, flags & ~(uint32_t)NDE_ASYNC, count_callback, expect_callback(f));
    /* A claim to more memory than there is cannot be detected, so such an array is never touched. */
    return fits || !a ? nde_copy(f->s, a) : nde_int(f->s, 0);
}

/* An export that its consumer has damaged. */
static nde_array *import_damaged(fuzzer *f, nde_array *a)
{
    DLManagedTensor *tensor = nde_to_dlpack_unversioned(f->s, a, -1, NDE_EXPORT_COPY);
    const int64_t damage = tensor ? roll(&f->dice, 6) : -1;
    if (damage == 0)
        tensor->dl_tensor.dtype.lanes = 2;
    if (damage == 1)
        tensor->dl_tensor.dtype.code = (uint8_t)any_integer(f);
    if (damage == 2)
        tensor->dl_tensor.ndim = -1;
    if (damage == 3)
        tensor->dl_tensor.shape = NULL;
    if (damage == 4)
        tensor->dl_tensor.data = NULL;
    return nde_from_dlpack_unversioned(f->s, tensor, -1, 0);
}

static nde_status create_engine(fuzzer *f)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.size = one_in(&f->dice, 8) ? (size_t)roll(&f->dice, sizeof config) : sizeof config;
    config.threads = (int32_t)any_integer(f);
    config.isa = one_in(&f->dice, 4) ? any_name(f) : NULL;
    config.max_queued_tasks = any_integer(f);
    config.max_cached_bytes = any_integer(f);
    config.max_memory_bytes = any_integer(f);
    config.grain = any_integer(f);
    nde_engine *engine = NULL;
    const size_t capacity = (size_t)roll(&f->dice, 20);
    nde_status status = nde_engine_create(&config, &engine, scratch_or_null(f, (int64_t)capacity, 1), capacity);
    require(f, (status == NDE_OK) == (engine != NULL), "an engine must be NULL exactly if there is an error");
    nde_engine_release(engine);
    return status;
}

void call_on_memory(fuzzer *f)
{
    nde_scope *s = f->s;
    nde_array *a = any_array(f);
    const int64_t i = any_integer(f), stream = one_in(&f->dice, 8) ? any_integer(f) : -1;
    const int64_t count = is_small(a) && !one_in(&f->dice, 8) ? nde_size(a) : any_count(f);
    const int32_t n = any_count(f), m = any_count(f), device = i == NDE_CUDA ? NDE_CPU : (int32_t)i;
    const nde_dtype dtype = one_in(&f->dice, 8) ? any_dtype(f) : nde_dtype_of(a);
    const uint32_t flags = (uint32_t)roll(&f->dice, 9);
    const list shape = any_shape(f);
    void *elements = one_in(&f->dice, 20) ? NULL : any_elements(f, count, dtype);
    nde_array **reads = any_arrays(f, n), **writes = any_arrays(f, m);
    const nde_task_fn tasks[] = {NULL, meddle, do_nothing, do_nothing};

    ARRAY(nde_from_host(s, elements, count, dtype, shape.items, shape.count))
    STATUS(nde_write(s, a, elements, count, dtype))
    STATUS(nde_read(s, a, elements, count, dtype))
    NUMBER(nde_format(s, is_small(a) ? a : NULL, scratch_or_null(f, n, 1), n))
    ARRAY(wrap_briefly(f, dtype, flags))
    ARRAY(nde_from_dlpack(s, nde_to_dlpack(s, a, stream, flags), stream, flags >> 1))
    ARRAY(import_damaged(f, a))
    ANYTHING(nde_dlpack_delete(nde_to_dlpack(s, a, stream, flags)))
    ANYTHING(nde_dlpack_delete_unversioned(nde_to_dlpack_unversioned(s, a, stream, flags)))
    ANYTHING(nde_dlpack_stream(s, device, n) == 0 || nde_dlpack_data(NULL))
    STATUS(nde_push(s, tasks[flags % 4], expect_callback(f), count_callback, reads, n, writes, m))
    STATUS(nde_start(s, a))
    STATUS(nde_wait(s, a))
    STATUS(nde_wait_all(s))
    NUMBER(nde_wait_for(s, a, n - 1.0))
    NUMBER(nde_wait_all_for(s, n - 1.0))
    NUMBER(nde_is_ready(s, a))
    STATUS(nde_find_failure(s))
    STATUS(nde_clear_failure(s, a))
    ANYTHING(nde_drop(s, a))
    ANYTHING(create_engine(f))
    STATUS(nde_get_engine_config(s, n ? &(nde_engine_config){.size = m ? sizeof(nde_engine_config) : 0} : NULL))
    STATUS(nde_scope_set_device(s, device, n - 1 * (n > 0)))
    NUMBER(nde_device_count(s, device))
    STATUS(nde_get_device_info(s, device, n, n ? NULL : &(nde_device_info){.size = m ? sizeof(nde_device_info) : 0}))
    STATUS(nde_get_memory_stats(s, n ? &(nde_memory_stats){.size = m ? sizeof(nde_memory_stats) : 0} : NULL))
    STATUS(nde_reset_peak_memory(s))
    STATUS(nde_empty_cache(s))
    STATUS(nde_trace_start(s))
    STATUS(nde_trace_stop(s))
    STATUS(nde_trace_save(s, n ? "/dev/null" : NULL))
    NUMBER(nde_trace_summary(s, scratch_or_null(f, n, 1), n))
    ANYTHING(require(f, nde_shutdown(NULL, 0) == NDE_ERROR_ARGUMENT, "an engine in use was shut down"))
}

/* ---- Files. Damaged ones are left to the parsers' own fuzzers. ---- */

static nde_status stop_at_once(void *context, int64_t done, int64_t total)
{
    (void)context, (void)done, (void)total;
    return NDE_ERROR_TASK;
}

static nde_array *load_any(fuzzer *f, nde_file *file)
{
    const int64_t i = any_integer(f);
    const char *name = any_name(f);
    require(f, !nde_file_name(file, i) == (i < 0 || i >= nde_file_count(file)), "an array of a file has no name");
    (void)(!nde_file_format_name(nde_file_format_of(file)) + !nde_file_refusal(file, i) + nde_file_layout(file, i));
    (void)(nde_file_has_names(file) + nde_file_find(file, name) + nde_file_dtype(file, i) + nde_file_ndim(file, i));
    (void)(!nde_file_shape(file, i) + !nde_file_metadata_key(file, i) + !nde_file_metadata(file, name));
    (void)(nde_file_metadata_count(file) + nde_file_bytes(file, i) + nde_file_format_for_path(name));
    nde_array *a = one_in(&f->dice, 2) ? nde_file_load(f->s, file, name) : nde_file_load_at(f->s, file, i);
    nde_file_close(file);
    return a;
}

static nde_array *save_and_load(fuzzer *f, const char **names, nde_array **arrays, int32_t count,
                                const nde_save_options *options)
{
    size_t size = 0;
    void *bytes = nde_save_memory(f->s, one_in(&f->dice, 30) ? NULL : &size, names, arrays, count, options);
    nde_array *a = load_any(f, nde_file_open_memory(f->s, bytes, size, NULL));
    nde_free_saved(bytes);
    return a;
}

void call_on_files(fuzzer *f)
{
    nde_scope *s = f->s;
    const int32_t n = any_count(f);
    nde_array **arrays = any_arrays(f, n);
    const char **names = one_in(&f->dice, 2) ? NULL : scratch(f, n, sizeof(char *));
    for (int32_t i = 0; names && i < n; i++)
        names[i] = any_name(f);
    nde_save_options options = NDE_SAVE_OPTIONS_INIT;
    options.format = (nde_file_format)roll(&f->dice, 6);
    options.compress = one_in(&f->dice, 8);
    options.progress = one_in(&f->dice, 8) ? stop_at_once : NULL;
    options.metadata_keys = options.metadata_values = names;
    options.metadata_count = one_in(&f->dice, 8) ? n : 0;
    const char *const paths[] = {NULL, "", "/", "/dev/null/no.npy"}, *path = paths[roll(&f->dice, COUNT(paths))];

    ARRAY(save_and_load(f, names, arrays, n, &options))
    ARRAY(save_and_load(f, NULL, arrays, n > 0, &options))
    STATUS(nde_save(s, path, names, arrays, n, &options))
    ARRAY(load_any(f, nde_file_open(s, path, NULL)))
    ARRAY(nde_load_npy(s, path))
}
