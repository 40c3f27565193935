/* DLPack tensors on a GPU. The stand-in aborts on any access that the streams leave unordered. */
#include "cuda/support/peer.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/values.h"

enum { N_STREAM_KINDS = 3 };

/* The legacy default stream, the per-thread one, or a handle. */
static int64_t stream_of_kind(int kind)
{
    return kind < 2 ? kind + 1 : peer_create_stream();
}

START_TEST(a_consumers_stream_sees_pending_work)
{
    const int64_t stream = stream_of_kind(_i);
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = scaled(s, ramp(s, 0, 1, PEER_COUNT), 3);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, stream, 0);
    close_scope(s);
    ck_assert_int_eq(tensor->dl_tensor.device.device_type, kDLCUDA);
    ck_assert(peer_reads(nde_dlpack_data(tensor), stream, 0, 3));
    nde_dlpack_delete(tensor);
}
END_TEST

START_TEST(a_consumers_write_comes_after_our_reads_and_before_our_next_use)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, PEER_COUNT), *started = scaled(s, x, 3), *deferred = scaled(s, x, 2);
    nde_start(s, started);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, 1, 0);
    peer_write(nde_dlpack_data(tensor), 1, 5, -1);
    nde_dlpack_delete(tensor);
    expect_ramp(s, x, 5, -1);
    expect_ramp(s, started, 0, 3);
    expect_ramp(s, deferred, 0, 2);
    close_scope(s);
}
END_TEST

START_TEST(an_import_comes_after_its_producers_stream)
{
    const int64_t stream = stream_of_kind(_i / 2);
    char *memory = peer_allocate() + _i % 2; /* aligned or not */
    peer_tensor tensor;
    nde_scope *s = open_scope_with(NULL);
    peer_write(memory, stream, 1, 2);
    nde_array *x = nde_from_dlpack(s, peer_offer(&tensor, memory), stream, 0);
    ck_assert_int_eq(nde_device_of(x), NDE_CUDA);

    nde_assign(s, x, scaled(s, x, 3));
    expect_vector(s, nde_take(s, x, vector_of(s, NDE_INT64, 2, 0), 0), NDE_INT32, 15, 3);
    nde_assign(s, x, scaled(s, x, 2));
    close_scope(s);

    counter_await(&tensor.deleted, 1);
    ck_assert(peer_reads(memory, stream, 6, 12));
}
END_TEST

/* As `y = from_dlpack(t) * 2; t.zero_()`, on whichever stream the owner likes. */
START_TEST(an_owner_may_write_as_soon_as_a_call_returns)
{
    const int64_t stream = stream_of_kind(_i / 2);
    char *memory = peer_allocate();
    peer_tensor tensor;
    nde_scope *s = open_scope_with(NULL);
    peer_write(memory, 1, 1, 1);
    nde_array *x = nde_from_dlpack(s, peer_offer(&tensor, memory), 1, 0);
    nde_array *y = _i % 2 ? nde_take(s, x, ramp(s, 0, 1, PEER_COUNT), 0) : x;
    y = scaled(s, y, 2);
    peer_write(memory, stream, 0, 0);
    expect_ramp(s, y, 2, 2);
    ck_assert(peer_reads(memory, stream, 0, 0));
    close_scope(s);
    counter_await(&tensor.deleted, 1);
}
END_TEST

START_TEST(both_sides_see_each_others_writes_for_as_long_as_they_share)
{
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, PEER_COUNT);
    DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, 1, 0);
    for (int32_t round = 1; round < 4; round++) {
        peer_write(nde_dlpack_data(tensor), 1, round, 1);
        nde_assign(s, x, scaled(s, x, 3));
        ck_assert(peer_reads(nde_dlpack_data(tensor), peer_create_stream(), 3 * round, 3));
    }
    nde_dlpack_delete(tensor);
    close_scope(s);
}
END_TEST

/* Only the tensor's label differs, since a kernel treats both kinds of memory alike. */
START_TEST(a_managed_tensor_is_on_its_gpu)
{
    peer_tensor tensor;
    char *memory = peer_allocate();
    nde_scope *s = open_scope_with(NULL);
    peer_write(memory, 1, 3, 2);
    peer_offer(&tensor, memory)->dl_tensor.device.device_type = kDLCUDAManaged;
    nde_array *x = nde_from_dlpack(s, &tensor.managed, 1, 0);
    ck_assert_int_eq(nde_device_of(x), NDE_CUDA);
    expect_ramp(s, plus(s, x, 1), 4, 2);
    close_scope(s);
    counter_await(&tensor.deleted, 1);
}
END_TEST

START_TEST(overlapping_imports_keep_their_order)
{
    char *memory = peer_allocate();
    peer_tensor tensors[2];
    nde_scope *s = open_scope_with(NULL);
    nde_array *head = nde_from_dlpack(s, peer_offer(&tensors[0], memory), -1, 0);
    write_ramp(s, head, 0, 1);
    nde_array *tail = nde_from_dlpack(s, peer_offer(&tensors[1], memory + sizeof(int32_t)), -1, 0);
    nde_assign(s, tail, head);
    nde_array *before = scaled(s, tail, 2);
    write_ramp(s, head, 7, 1);
    expect_ramp(s, part(s, tail, 0, PEER_COUNT - 1), 8, 1);
    expect_ramp(s, before, 0, 2);

    write_ramp(s, head, 9, 1);
    nde_wait(s, tail);
    ck_assert(peer_reads(memory, 1, 9, 1));
    close_scope(s);
    counter_await(&tensors[0].deleted, 1);
    counter_await(&tensors[1].deleted, 1);
}
END_TEST

START_TEST(an_export_can_be_imported_again)
{
    nde_scope *s = open_scope_in_mode(_i);
    const int64_t stream = nde_dlpack_stream(s, NDE_CUDA, 0);
    ck_assert_int_gt(stream, 0);
    nde_array *x = ramp(s, 0, 1, engine_modes[_i].count);
    nde_array *mirror = nde_from_dlpack(s, nde_to_dlpack(s, reversed(s, x), stream, 0), stream, 0);
    nde_assign(s, x, mirror);
    expect_ramp(s, mirror, 0, 1);
    close_scope(s);
}
END_TEST

START_TEST(zero_is_not_a_stream)
{
    nde_scope *s = open_scope(NULL);
    for (int64_t stream = 0; stream >= -2; stream -= 2) {
        peer_tensor tensor;
        expect_refusal(s, nde_from_dlpack(s, peer_offer(&tensor, peer_allocate()), stream, 0), NDE_ERROR_ARGUMENT,
                       "not a stream");
        ck_assert_int_eq(counter_value(&tensor.deleted), 1);
        ck_assert_ptr_null(nde_to_dlpack(s, ramp(s, 0, 1, SMALL), stream, 0));
        expect_error(s, NDE_ERROR_ARGUMENT, "not a stream");
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, a_consumers_stream_sees_pending_work, 0, N_STREAM_KINDS);
    tcase_add_test(tc, a_consumers_write_comes_after_our_reads_and_before_our_next_use);
    tcase_add_loop_test(tc, an_import_comes_after_its_producers_stream, 0, 2 * N_STREAM_KINDS);
    tcase_add_loop_test(tc, an_owner_may_write_as_soon_as_a_call_returns, 0, 2 * N_STREAM_KINDS);
    tcase_add_test(tc, both_sides_see_each_others_writes_for_as_long_as_they_share);
    tcase_add_test(tc, a_managed_tensor_is_on_its_gpu);
    tcase_add_test(tc, overlapping_imports_keep_their_order);
    tcase_add_loop_test(tc, an_export_can_be_imported_again, 0, N_MODES);
    tcase_add_test(tc, zero_is_not_a_stream);
}
