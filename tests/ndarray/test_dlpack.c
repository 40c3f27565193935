/* DLPack tensors on the host, in both directions. */
#include "ndarray/interop/dlpack_1.h"
#include "support/engines.h"
#include "support/gate.h"
#include "support/ramp.h"
#include "support/values.h"

#include <string.h>

static nde_scope *on_cpu(nde_scope *s)
{
    nde_scope_set_device(s, NDE_CPU, 0);
    return s;
}

static void count_deletion(DLManagedTensorVersioned *tensor)
{
    counter_raise(tensor->manager_ctx);
}

static DLManagedTensorVersioned int32_tensor(void *data, const int64_t *shape, int32_t ndim, counter *deleted)
{
    return (DLManagedTensorVersioned){
        .version = {1, 0},
        .manager_ctx = deleted,
        .deleter = count_deletion,
        .dl_tensor = {data, {kDLCPU, 0}, ndim, {kDLInt, 32, 1}, (int64_t *)shape, NULL, 0}};
}

static const struct layout_case {
    const char *name;
    int_list shape, strides;
    int first;
    number want[6];
    bool read_only;
} layouts[] = {
    {"NULL strides", LIST(2, 3), EMPTY_LIST, 0, {10, 20, 30, 40, 50, 60}, false},
    {"by columns", LIST(2, 3), LIST(1, 2), 0, {10, 30, 50, 20, 40, 60}, false},
    {"reversed with gaps", LIST(3), LIST(-2), 4, {50, 30, 10}, false},
    {"mixed signs", LIST(2, 2), LIST(-3, 2), 3, {40, 60, 10, 30}, false},
    {"zero stride", LIST(2, 2), LIST(0, 1), 1, {20, 30, 20, 30}, true},
    {"sliding window", LIST(3, 2), LIST(1, 1), 0, {10, 20, 20, 30, 30, 40}, true},
    {"wild unit axes", LIST(1, 2, 1), LIST(INT64_MIN, 1, 0), 2, {30, 40}, false},
    {"rank 0", EMPTY_LIST, EMPTY_LIST, 5, {60}, false},
    {"empty", LIST(2, 0), LIST(INT64_MAX, 7), 0, {0}, false},
};

START_TEST(every_layout_goes_both_ways)
{
    const struct layout_case *c = &layouts[_i / 2];
    const size_t misalignment = _i % 2;
    _Alignas(int32_t) char bytes[6 * sizeof(int32_t) + 1];
    memcpy(bytes + misalignment, (int32_t[]){10, 20, 30, 40, 50, 60}, 6 * sizeof(int32_t));
    counter deleted = {0};
    DLManagedTensorVersioned in = int32_tensor(bytes, ITEMS(c->shape), &deleted);
    in.dl_tensor.strides = c->strides.count ? (int64_t *)c->strides.at : NULL;
    in.dl_tensor.byte_offset = misalignment + (size_t)c->first * sizeof(int32_t);
    nde_scope *s = open_scope(NULL);

    nde_array *x = nde_from_dlpack(s, &in, -1, 0);
    expect_named(s, c->name, x, NDE_INT32, c->want, ITEMS(c->shape));
    ck_assert_msg(nde_is_read_only(x) == c->read_only, "%s", c->name);

    DLManagedTensorVersioned *out = nde_to_dlpack(s, x, -1, 0);
    ck_assert_ptr_eq(nde_dlpack_data(out), nde_size(x) ? bytes + in.dl_tensor.byte_offset : NULL);
    ck_assert_ptr_nonnull(out->dl_tensor.strides);
    ck_assert_int_eq(out->version.major, 1);
    ck_assert_int_eq(out->flags, c->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0);
    nde_scope_reset(s);
    expect_named(s, c->name, nde_from_dlpack(s, out, -1, 0), NDE_INT32, c->want, ITEMS(c->shape));
    ck_assert_int_eq(counter_value(&deleted), 0);
    close_scope(s);
    ck_assert_int_eq(counter_value(&deleted), 1);
}
END_TEST

/* The numbers are those of DLPack's specification. */
static const struct {
    nde_dtype dtype;
    int code, bits;
} types[] = {{NDE_INT8, 0, 8},     {NDE_INT16, 0, 16},   {NDE_INT32, 0, 32},   {NDE_INT64, 0, 64},
             {NDE_UINT8, 1, 8},    {NDE_UINT16, 1, 16},  {NDE_UINT32, 1, 32},  {NDE_UINT64, 1, 64},
             {NDE_FLOAT16, 2, 16}, {NDE_FLOAT32, 2, 32}, {NDE_FLOAT64, 2, 64}, {NDE_BFLOAT16, 4, 16},
             {NDE_BOOL, 6, 8}};

START_TEST(every_dtype_goes_both_ways_unversioned)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    DLManagedTensor *tensor = nde_to_dlpack_unversioned(s, vector_of(s, types[_i].dtype, 0, 1, 1), -1, 0);
    ck_assert_int_eq(tensor->dl_tensor.dtype.code, types[_i].code);
    ck_assert_int_eq(tensor->dl_tensor.dtype.bits, types[_i].bits);
    ck_assert_int_eq(tensor->dl_tensor.dtype.lanes, 1);
    ck_assert_int_eq(tensor->dl_tensor.device.device_type, kDLCPU);
    expect_vector(s, nde_from_dlpack_unversioned(s, tensor, -1, 0), types[_i].dtype, 0, 1, 1);
    close_scope(s);
}
END_TEST

static const struct refusal {
    const char *text;
    nde_status status;
    uint32_t major;
    DLDataType type;
    DLDevice device;
    int32_t ndim;
    int64_t stream;
    uint64_t byte_offset;
} refusals[] = {
    {"version is 2.0", NDE_ERROR_UNSUPPORTED, 2, {kDLInt, 32, 1}, {kDLCPU, 0}, 1, -1, 0},
    {"complex32", NDE_ERROR_DTYPE, 1, {kDLComplex, 32, 1}, {kDLCPU, 0}, 1, -1, 0},
    {"(int) with 4 bits", NDE_ERROR_DTYPE, 1, {kDLInt, 4, 1}, {kDLCPU, 0}, 1, -1, 0},
    {"float8_e5m2", NDE_ERROR_DTYPE, 1, {12, 8, 1}, {kDLCPU, 0}, 1, -1, 0},
    {"code 200", NDE_ERROR_DTYPE, 1, {200, 8, 1}, {kDLCPU, 0}, 1, -1, 0},
    {"4 lanes", NDE_ERROR_DTYPE, 1, {kDLFloat, 32, 4}, {kDLCPU, 0}, 1, -1, 0},
    {"ROCm", NDE_ERROR_DEVICE, 1, {kDLInt, 32, 1}, {kDLROCM, 0}, 1, -1, 0},
    {"CPU device 3", NDE_ERROR_DEVICE, 1, {kDLInt, 32, 1}, {kDLCPU, 3}, 1, -1, 0},
    {"is 33", NDE_ERROR_SHAPE, 1, {kDLInt, 32, 1}, {kDLCPU, 0}, 33, -1, 0},
    {"is -1", NDE_ERROR_ARGUMENT, 1, {kDLInt, 32, 1}, {kDLCPU, 0}, -1, -1, 0},
    {"only -1", NDE_ERROR_ARGUMENT, 1, {kDLInt, 32, 1}, {kDLCPU, 0}, 1, 1, 0},
    {"byte offset", NDE_ERROR_ARGUMENT, 1, {kDLInt, 32, 1}, {kDLCPU, 0}, 1, -1, UINT64_MAX},
};

START_TEST(a_refused_tensor_is_deleted_once)
{
    const struct refusal *c = &refusals[_i];
    int32_t data[4];
    int64_t extent = 1;
    counter deleted = {0};
    DLManagedTensorVersioned tensor = int32_tensor(data, &extent, c->ndim, &deleted);
    tensor.version.major = c->major;
    tensor.dl_tensor.dtype = c->type;
    tensor.dl_tensor.device = c->device;
    tensor.dl_tensor.byte_offset = c->byte_offset;
    nde_scope *s = open_scope(NULL);
    expect_refusal(s, nde_from_dlpack(s, &tensor, c->stream, 0), c->status, c->text);
    close_scope(s);
    ck_assert_int_eq(counter_value(&deleted), 1);
}
END_TEST

START_TEST(null_is_handled_everywhere)
{
    nde_scope *s = open_scope(NULL);
    counter deleted = {0};
    const int64_t none = 0;
    DLManagedTensorVersioned empty = int32_tensor(NULL, &none, 1, &deleted);
    ck_assert_ptr_null(nde_from_dlpack(NULL, &empty, -1, 0));
    ck_assert_int_eq(counter_value(&deleted), 1);
    empty.deleter = NULL;
    expect_scalar(s, nde_sum(s, nde_from_dlpack(s, &empty, -1, 0), NDE_ALL_AXES, false), NDE_INT64, 0);
    expect_refusal(s, nde_from_dlpack(s, NULL, -1, 0), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_from_dlpack_unversioned(s, NULL, -1, 0), NDE_ERROR_ARGUMENT, "NULL");
    ck_assert_ptr_null(nde_to_dlpack(s, NULL, -1, 0));
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    ck_assert_ptr_null(nde_dlpack_data(NULL));
    nde_dlpack_delete(NULL);
    nde_dlpack_delete_unversioned(NULL);
    ck_assert_int_eq(nde_dlpack_stream(s, NDE_CPU, 0), -1);
    close_scope(s);
}
END_TEST

START_TEST(the_read_only_flag_is_kept)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    nde_array *writable = vector_of(s, NDE_INT32, 4, 5);
    nde_array *x = nde_from_dlpack(s, nde_to_dlpack(s, writable, -1, NDE_READ_ONLY), -1, 0);
    nde_assign(s, x, nde_int(s, 0));
    expect_error(s, NDE_ERROR_READ_ONLY, "read-only");
    ck_assert_ptr_null(nde_to_dlpack_unversioned(s, x, -1, 0));
    expect_error(s, NDE_ERROR_READ_ONLY, "unversioned");
    nde_assign(s, writable, plus(s, x, 1));
    expect_vector(s, x, NDE_INT32, 5, 6);
    close_scope(s);
}
END_TEST

START_TEST(copies_are_flagged_and_apart)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    nde_array *x = vector_of(s, NDE_INT32, 1, 2);
    DLManagedTensorVersioned *copy = nde_to_dlpack(s, nde_as_read_only(s, reversed(s, x)), -1, NDE_EXPORT_COPY);
    DLManagedTensorVersioned *weak = nde_to_dlpack(s, nde_float(s, 2.5), -1, 0);
    nde_assign(s, x, nde_int(s, 0));
    close_scope(s);
    ck_assert_int_eq(copy->flags, DLPACK_FLAG_BITMASK_IS_COPIED);
    ck_assert_mem_eq(nde_dlpack_data(copy), ((int32_t[]){2, 1}), 2 * sizeof(int32_t));
    ck_assert_int_eq(weak->flags, DLPACK_FLAG_BITMASK_IS_COPIED | DLPACK_FLAG_BITMASK_READ_ONLY);
    ck_assert_int_eq(weak->dl_tensor.ndim, 0);
    ck_assert(*(double *)nde_dlpack_data(weak) == 2.5);
    nde_dlpack_delete(copy);
    nde_dlpack_delete(weak);
}
END_TEST

static void delete_tensor(void *tensor)
{
    nde_dlpack_delete(tensor);
}

START_TEST(an_export_keeps_its_address_and_outlives_its_engine)
{
    const int64_t count = engine_modes[_i].count, last = count - 1;
    nde_scope *s = on_cpu(open_scope_in_mode(_i));
    nde_array *x = plus(s, ramp(s, -1, 1, count), 1);
    nde_start(s, x);
    nde_array *before = scaled(s, x, 2);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, -1, 0);
    nde_dlpack_delete(nde_to_dlpack(s, x, -1, 0));
    int32_t *data = nde_dlpack_data(tensor);
    ck_assert_int_eq(data[last], last);

    nde_array *during = scaled(s, x, 3);
    for (int32_t i = 0; i < count; i++)
        data[i] = -i;
    nde_assign(s, x, plus(s, x, 1));
    ck_assert_int_eq(data[last], 1 - last);
    expect_ramp(s, before, 0, 2);
    expect_ramp(s, during, 0, 3);

    nde_scope_reset(s);
    expect_ramp(s, ramp(s, 7, 0, count), 7, 0);
    close_scope(s);
    ck_assert_int_eq(data[last], 1 - last);
    side_thread other;
    side_thread_start(&other, delete_tensor, tensor);
    side_thread_join(&other);
}
END_TEST

START_TEST(an_export_copies_nothing_and_its_deleter_ends_the_sharing)
{
    nde_scope *s = on_cpu(open_scope_with_threads(2));
    static gate g;
    nde_array *x = ramp(s, 0, 1, LARGE);
    int64_t baseline = start_measuring_memory(s);
    nde_drop(s, nde_from_dlpack(s, nde_to_dlpack(s, x, -1, 0), -1, 0));
    ck_assert_int_eq(peak_bytes_above(s, baseline), 0);
    hold_as_writer(s, &g, x);
    nde_assign(s, x, plus(s, x, 1));
    gate_open(&g);
    expect_ramp(s, x, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(an_export_imported_again_overlaps_its_array)
{
    const int64_t count = engine_modes[_i / 2].count;
    const uint32_t flags = _i % 2 ? NDE_ASYNC : 0;
    nde_scope *s = on_cpu(open_scope_in_mode(_i / 2));
    nde_array *x = ramp(s, 0, 1, count);
    nde_array *mirror = nde_from_dlpack(s, nde_to_dlpack(s, reversed(s, x), -1, flags), -1, flags);
    push_increment(s, x);
    nde_assign(s, x, mirror);
    expect_ramp(s, mirror, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(zeros_that_were_never_stored_are_exported)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_create(s, NDE_SHAPE(3), NDE_CPU, 0, true, NDE_INT32);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, -1, 0);
    ck_assert_mem_eq(nde_dlpack_data(tensor), (int32_t[3]){0}, 3 * sizeof(int32_t));
    nde_dlpack_delete(tensor);
    close_scope(s);
}
END_TEST

START_TEST(a_consumers_bool_bytes_stay_true)
{
    nde_scope *s = on_cpu(open_scope(NULL));
    nde_array *x = nde_zeros(s, NDE_BOOL, NDE_SHAPE(LARGE));
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, -1, 0);
    memset(nde_dlpack_data(tensor), 2, LARGE);
    nde_dlpack_delete(tensor);
    nde_array *numbers = nde_astype(s, x, NDE_INT32);
    nde_assign(s, part(s, x, 0, 1), nde_bool(s, false));
    expect_ramp(s, numbers, 1, 0);
    expect_scalar(s, nde_sum(s, x, NDE_ALL_AXES, false), NDE_INT64, LARGE - 1);
    close_scope(s);
}
END_TEST

START_TEST(a_failed_array_is_not_exported)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = failed_take(s, SMALL, 99);
    for (uint32_t flags = 0; flags <= NDE_EXPORT_COPY; flags += NDE_EXPORT_COPY) {
        ck_assert_ptr_null(nde_to_dlpack(s, x, -1, flags));
        expect_error(s, NDE_ERROR_INDEX, "99");
    }
    nde_assign(s, x, nde_int(s, 3));
    expect_ramp(s, nde_from_dlpack(s, nde_to_dlpack(s, x, -1, 0), -1, 0), 3, 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, every_layout_goes_both_ways, 0, 2 * COUNT(layouts));
    tcase_add_loop_test(tc, every_dtype_goes_both_ways_unversioned, 0, COUNT(types));
    tcase_add_loop_test(tc, a_refused_tensor_is_deleted_once, 0, COUNT(refusals));
    tcase_add_test(tc, null_is_handled_everywhere);
    tcase_add_test(tc, the_read_only_flag_is_kept);
    tcase_add_test(tc, copies_are_flagged_and_apart);
    tcase_add_loop_test(tc, an_export_keeps_its_address_and_outlives_its_engine, 0, N_MODES);
    tcase_add_test(tc, an_export_copies_nothing_and_its_deleter_ends_the_sharing);
    tcase_add_loop_test(tc, an_export_imported_again_overlaps_its_array, 0, 2 * N_MODES);
    tcase_add_test(tc, zeros_that_were_never_stored_are_exported);
    tcase_add_test(tc, a_consumers_bool_bytes_stay_true);
    tcase_add_test(tc, a_failed_array_is_not_exported);
}
