/* Holds for any number of ranks: `make test` runs it alone, and `make test-distributed` under mpirun. Every rank can
 * work out the others' inputs, and so the answer. */
#include "support/gate.h"
#include "support/values.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static nde_scope *s;
static nde_group *group;
static int rank, size, last;

static void join(void)
{
    s = open_scope(NULL);
    group = nde_distributed_init(s);
    ck_assert_msg(group, "%s", nde_scope_message(s));
    rank = nde_group_rank(group);
    size = nde_group_size(group);
    last = size - 1;
}

static void leave(void)
{
    nde_wait_all(s);
    close_scope(s);
}

static nde_array *sum(nde_array *x)
{
    return nde_all_reduce(s, group, x, NDE_REDUCE_SUM);
}

static void expect_group_to_work(void)
{
    expect_vector(s, sum(vector_of(s, NDE_INT32, 1, rank)), NDE_INT32, size, size * last / 2.0);
}

START_TEST(the_group_is_the_launchers)
{
    const char *launched = getenv("NDE_TEST_RANKS");
    ck_assert_int_eq(size, launched ? strtol(launched, NULL, 10) : 1);
    ck_assert_ptr_eq(nde_distributed_init(s), group);
    ck_assert(nde_group_local_rank(group) >= 0 && nde_group_local_rank(group) <= rank);
    values ranks = counting_values(NDE_INT64, NDE_SHAPE(size));
    expect_values(s, nde_all_gather(s, group, nde_int(s, rank)), &ranks, EXACTLY, "the ranks");
    free_values(&ranks);
    ck_assert_int_eq(nde_group_rank(NULL) + nde_group_size(NULL) + nde_group_local_rank(NULL), -3);
}
END_TEST

static values input_of(int owner, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return random_whole_values(100 * (uint64_t)dtype + (uint64_t)owner, dtype, -4, 4, shape, ndim);
}

static values reduced(nde_reduce_op op, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    values want = input_of(0, dtype, shape, ndim);
    for (int owner = 1; owner < size; owner++) {
        values next = input_of(owner, dtype, shape, ndim);
        for (int64_t i = 0; i < want.size; i++) {
            const number a = want.at[i], b = next.at[i];
            want.at[i] = op == NDE_REDUCE_PROD  ? a * b
                         : op == NDE_REDUCE_MIN ? fminl(a, b)
                         : op == NDE_REDUCE_MAX ? fmaxl(a, b)
                                                : a + b;
        }
        free_values(&next);
    }
    for (int64_t i = 0; i < want.size; i++)
        want.at[i] = op == NDE_REDUCE_MEAN ? want.at[i] / size : dtype == NDE_BOOL ? want.at[i] != 0 : want.at[i];
    return want;
}

/* The same elements, transposed and reversed in memory. */
static nde_array *as_view(nde_array *x)
{
    nde_array *stored = nde_copy(s, nde_flip(s, nde_matrix_transpose(s, x), NDE_AXES(0)));
    return nde_matrix_transpose(s, nde_flip(s, stored, NDE_AXES(0)));
}

static void check_collectives(nde_dtype dtype, nde_reduce_op most, int64_t rows, int64_t cols, bool is_view)
{
    values own = input_of(rank, dtype, NDE_SHAPE(rows, cols)), all = zero_values(dtype, NDE_SHAPE(size * rows, cols));
    nde_array *x = is_view ? as_view(to_array(s, &own)) : to_array(s, &own);
    for (nde_reduce_op op = NDE_REDUCE_SUM; op <= most; op++) {
        values want = reduced(op, dtype, NDE_SHAPE(rows, cols));
        const tolerance within = {op == NDE_REDUCE_MEAN, true};
        expect_values(s, nde_all_reduce(s, group, x, op), &want, within, "op %d of %s", op, nde_dtype_name(dtype));
        free_values(&want);
    }
    for (int root = 0; root < size; root++) {
        values want = input_of(root, dtype, NDE_SHAPE(rows, cols));
        expect_values(s, nde_broadcast(s, group, x, root), &want, EXACTLY, "broadcast of %s", nde_dtype_name(dtype));
        for (int64_t i = 0; i < want.size; i++)
            all.at[root * want.size + i] = want.at[i];
        free_values(&want);
    }
    expect_values(s, nde_all_gather(s, group, x), &all, EXACTLY, "all_gather of %s", nde_dtype_name(dtype));
    free_values(&own);
    free_values(&all);
}

START_TEST(every_real_dtype_and_view)
{
    const bool is_float = _i == NDE_FLOAT32 || _i == NDE_FLOAT64 || _i == NDE_FLOAT16 || _i == NDE_BFLOAT16;
    /* The stand-in takes a good part of a second to compile each kernel. */
    if (getenv("NDE_TEST_STAND_IN") && _i != NDE_FLOAT32 && _i != NDE_INT64)
        return;
    check_collectives(_i, is_float ? NDE_REDUCE_MEAN : NDE_REDUCE_MAX, 3, 5, true);
    check_collectives(_i, NDE_REDUCE_SUM, 0, 5, false);
}
END_TEST

/* Large enough for several pieces, of which the last is short and no multiple of the ranks. */
START_TEST(large_arrays)
{
    static const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT32, NDE_INT64};
    check_collectives(dtypes[_i], _i < 2 ? NDE_REDUCE_MEAN : NDE_REDUCE_MAX, 1, 9001, false);
    const int64_t count = 600011;
    nde_array *ramp = nde_arange(s, 0, count, 1, dtypes[_i]), *total = sum(nde_add(s, ramp, nde_int(s, rank)));
    nde_array *want = nde_add(s, nde_multiply(s, ramp, nde_int(s, size)), nde_int(s, size * last / 2));
    expect_scalar(s, nde_count_nonzero(s, nde_equal(s, total, want), NDE_ALL_AXES, false), NDE_INT64, count);
}
END_TEST

START_TEST(a_view_at_an_offset_and_a_number)
{
    nde_array *x = vector_of(s, NDE_INT32, 9, 9, 1, rank);
    expect_vector(s, sum(nde_slice(s, x, 0, 2, NDE_NONE, 1)), NDE_INT32, size, size * last / 2.0);
    expect_scalar(s, nde_all_reduce(s, group, nde_float(s, rank), NDE_REDUCE_MEAN), NDE_FLOAT64, last / 2.0);
}
END_TEST

START_TEST(the_edges_of_each_dtype)
{
    const number nan_on_last = rank == last ? NAN : 1, nan_on_first = rank == 0 ? NAN : 1;
    nde_array *floats = vector_of(s, NDE_FLOAT32, nan_on_last, nan_on_first, INFINITY, -INFINITY, rank);
    expect_vector(s, nde_all_reduce(s, group, floats, NDE_REDUCE_MAX), NDE_FLOAT32, NAN, NAN, INFINITY, -INFINITY,
                  last);
    expect_vector(s, nde_all_reduce(s, group, floats, NDE_REDUCE_MIN), NDE_FLOAT32, NAN, NAN, INFINITY, -INFINITY, 0);
    nde_array *huge = vector_of(s, NDE_UINT64, rank == last ? (number)UINT64_MAX : 1);
    expect_vector(s, nde_all_reduce(s, group, huge, NDE_REDUCE_MAX), NDE_UINT64, UINT64_MAX);
    expect_vector(s, nde_all_reduce(s, group, huge, NDE_REDUCE_MIN), NDE_UINT64, last ? 1 : (number)UINT64_MAX);
    expect_vector(s, sum(huge), NDE_UINT64, last ? last - 1 : (number)UINT64_MAX);
    expect_vector(s, sum(vector_of(s, NDE_UINT8, 200)), NDE_UINT8, 200 * size % 256);
    expect_vector(s, nde_all_reduce(s, group, vector_of(s, NDE_FLOAT16, 60000), NDE_REDUCE_MEAN), NDE_FLOAT16, 60000);
}
END_TEST

static void expect_complex(nde_array *got, double real, double imaginary)
{
    double parts[2] = {0};
    nde_read(s, nde_astype(s, nde_slice(s, got, 0, -1, NDE_NONE, 1), NDE_COMPLEX128), parts, 1, NDE_COMPLEX128);
    ck_assert_msg(parts[0] == real && parts[1] == imaginary, "%g%+gi %s", parts[0], parts[1], nde_scope_message(s));
}

START_TEST(complex_numbers)
{
    static const double products[][2] = {{1, 1}, {-1, 3}, {-10, 0}, {-10, -40}}; /* (1 + i)(1 + 2i)... */
    const double parts[] = {7, 7, 1, rank + 1};
    const nde_dtype dtype = _i ? NDE_COMPLEX128 : NDE_COMPLEX64;
    nde_array *x = nde_astype(s, nde_from_host(s, parts, 2, NDE_COMPLEX128, NDE_SHAPE(2)), dtype);
    ck_assert_int_eq(nde_dtype_of(sum(x)), dtype);
    expect_complex(sum(x), size, size * (size + 1) / 2.0);
    expect_complex(nde_all_reduce(s, group, x, NDE_REDUCE_MEAN), 1, (size + 1) / 2.0);
    if (size <= COUNT(products))
        expect_complex(nde_all_reduce(s, group, x, NDE_REDUCE_PROD), products[last][0], products[last][1]);
    expect_complex(nde_broadcast(s, group, x, last), 1, size);
    expect_complex(nde_all_gather(s, group, x), 1, size);
    expect_refusal(s, nde_all_reduce(s, group, x, NDE_REDUCE_MAX), NDE_ERROR_DTYPE, "no order");
}
END_TEST

START_TEST(later_writes_change_nothing)
{
    nde_array *x = vector_of(s, NDE_INT32, 1, 2), *total = sum(x);
    nde_assign(s, x, nde_int(s, 50));
    int32_t memory[] = {3, 4};
    nde_array *shared = sum(nde_wrap(s, memory, 2, NDE_INT32, NDE_SHAPE(2), 0, NULL, NULL));
    memory[0] = 50;
    expect_vector(s, total, NDE_INT32, size, 2 * size);
    expect_vector(s, shared, NDE_INT32, 3 * size, 4 * size);
    nde_assign(s, total, nde_int(s, 0));
    expect_vector(s, x, NDE_INT32, 50, 50);
}
END_TEST

static void use_engine(int32_t threads, bool synchronous)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.threads = threads;
    config.synchronous = synchronous;
    close_scope(s);
    s = open_scope_with(&config);
}

START_TEST(inputs_that_are_ready_in_opposite_orders)
{
    use_engine(2, false);
    static gate late;
    late = (gate){0};
    nde_array *held = gated_ramp(s, &late, 3), *ready = vector_of(s, NDE_INT32, 0, 1, 2), *ten = nde_int(s, 10);
    nde_array *inputs[] = {rank % 2 ? held : ready, nde_multiply(s, rank % 2 ? ready : held, ten)};
    nde_array *first = sum(inputs[0]), *second = sum(inputs[1]);
    ck_assert_int_eq(nde_wait_for(s, second, 0.01), 0);
    gate_open(&late);
    expect_vector(s, second, NDE_INT32, 0, 10 * size, 20 * size);
    expect_vector(s, first, NDE_INT32, 0, size, 2 * size);
}
END_TEST

static nde_status raise_counter(nde_task *task, void *payload)
{
    (void)task;
    counter_raise(payload);
    return NDE_OK;
}

static bool always(void *context)
{
    (void)context;
    return true;
}

/* The one worker is free, and a wait can be given up, while the ranks wait for rank 0. */
START_TEST(no_worker_blocks)
{
    use_engine(1, false);
    const pid_t own = getpid();
    pid_t first = 0;
    nde_read(s, nde_broadcast(s, group, nde_from_host(s, &own, 1, NDE_INT32, NDE_SCALAR), last), &first, 1, NDE_INT32);
    char path[64];
    snprintf(path, sizeof path, "/tmp/nde-test-worker-%d", first);
    while (rank == 0 && last > 0 && unlink(path) != 0)
        usleep(1000);
    nde_array *total = sum(vector_of(s, NDE_INT32, 1));
    if (rank == last && last > 0) {
        counter ran = {0};
        nde_push(s, raise_counter, &ran, NULL, NULL, 0, NULL, 0);
        counter_await(&ran, 1);
        nde_set_interrupt(s, always, NULL);
        nde_wait(s, total);
        expect_error(s, NDE_ERROR_INTERRUPTED, "");
        nde_set_interrupt(s, NULL, NULL);
        fclose(fopen(path, "wx"));
    }
    expect_vector(s, total, NDE_INT32, size);
}
END_TEST

START_TEST(engines_take_turns)
{
    nde_scope *earlier = s;
    nde_array *queued = sum(vector_of(s, NDE_INT32, 7));
    s = open_scope(NULL);
    use_engine(1, rank % 2 == 0);
    expect_group_to_work();
    expect_vector(earlier, queued, NDE_INT32, 7 * size);
    close_scope(earlier);
}
END_TEST

static void expect_failure(nde_array *result, nde_status status, const char *text)
{
    nde_wait(s, result);
    expect_error(s, status, text);
}

START_TEST(ranks_that_differ_all_fail)
{
    if (size == 1)
        return;
    const bool is_odd = rank == last;
    nde_array *x = nde_zeros(s, NDE_INT32, NDE_SHAPE(2, 3));
    char message[200];
    snprintf(message, sizeof message,
             "rank 0 called all_reduce (sum) of int32 (2, 3) on %s, and rank %d all_reduce (sum) "
             "of int32 (3, 2)",
             test_device() == NDE_CPU ? "the CPU" : "a GPU", last);
    expect_failure(sum(is_odd ? nde_reshape(s, x, NDE_SHAPE(3, 2)) : x), NDE_ERROR_SHAPE, message);
    expect_failure(nde_all_gather(s, group, nde_slice(s, x, 0, 0, is_odd ? 0 : 2, 1)), NDE_ERROR_SHAPE, "(0, 3)");
    expect_failure(sum(nde_astype(s, x, is_odd ? NDE_INT16 : NDE_INT32)), NDE_ERROR_DTYPE, "int16");
    expect_failure(nde_all_reduce(s, group, x, is_odd ? NDE_REDUCE_MAX : NDE_REDUCE_SUM), NDE_ERROR_ARGUMENT, "(max)");
    expect_failure(nde_broadcast(s, group, x, is_odd), NDE_ERROR_ARGUMENT, "(root 1)");
    expect_failure(is_odd ? nde_all_gather(s, group, x) : sum(x), NDE_ERROR_ARGUMENT, "all_gather of");
    if (is_odd)
        nde_barrier(s, group);
    expect_failure(is_odd ? NULL : sum(x), NDE_ERROR_ARGUMENT, " barrier");
    if (test_device() != NDE_CPU)
        expect_failure(sum(is_odd ? nde_to_device(s, x, NDE_CPU, 0) : x), NDE_ERROR_DEVICE, "on the CPU");
    expect_group_to_work();
}
END_TEST

/* The last rank has the error as it is, and the others with its rank. */
static void expect_failure_of_last(nde_array *result, nde_status status, const char *text)
{
    char blame[32];
    snprintf(blame, sizeof blame, "rank %d failed: ", last);
    nde_wait(s, result);
    ck_assert_msg(rank == last || strstr(nde_scope_message(s), blame), "%s", nde_scope_message(s));
    expect_error(s, status, text);
}

START_TEST(one_ranks_failure_is_everybodys)
{
    const bool fails = rank == last;
    nde_array *x = vector_of(s, NDE_INT32, 1, 2);
    nde_array *taken = nde_take(s, x, vector_of(s, NDE_INT64, fails ? 77 : 0), 0);
    expect_failure_of_last(sum(taken), NDE_ERROR_INDEX, "77");
    expect_failure_of_last(nde_broadcast(s, group, taken, 0), NDE_ERROR_INDEX, "77");
    expect_failure_of_last(nde_all_gather(s, group, fails ? NULL : x), NDE_ERROR_ARGUMENT, "is NULL");
    expect_failure_of_last(sum(nde_reshape(s, x, NDE_SHAPE(fails ? 5 : 2))), NDE_ERROR_SHAPE, "reshape");
    expect_failure_of_last(sum(fails ? nde_to_sparse(s, x) : x), NDE_ERROR_UNSUPPORTED, "sparse");
    expect_failure_of_last(nde_broadcast(s, group, x, fails ? size : 0), NDE_ERROR_ARGUMENT, "the root is");
    expect_failure_of_last(nde_all_reduce(s, group, x, fails ? 5 : 0), NDE_ERROR_ARGUMENT, "none of sum");
    expect_failure_of_last(nde_all_reduce(s, group, x, fails ? NDE_REDUCE_MEAN : 0), NDE_ERROR_DTYPE, "needs floats");
    nde_reshape(s, x, NDE_SHAPE(fails ? 5 : 2));
    nde_barrier(s, group);
    expect_failure_of_last(NULL, NDE_ERROR_SHAPE, "reshape");
    if (fails)
        ck_assert_ptr_null(nde_all_reduce(NULL, group, x, NDE_REDUCE_SUM));
    else
        expect_failure_of_last(sum(x), NDE_ERROR_MEMORY, "the scope is NULL");
    expect_refusal(s, nde_all_gather(s, NULL, x), NDE_ERROR_ARGUMENT, "the group is NULL");
    expect_group_to_work();
}
END_TEST

START_TEST(one_rank_lacks_memory_for_the_result)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.max_memory_bytes = rank == last ? 3 << 20 : 64 << 20;
    close_scope(s);
    s = open_scope_with(&config);
    nde_array *x = nde_zeros(s, NDE_INT32, NDE_SHAPE(1 << 19));
    nde_wait(s, x);
    expect_failure_of_last(sum(x), NDE_ERROR_MEMORY, "memory");
    expect_group_to_work();
}
END_TEST

START_TEST(a_forked_child_is_no_rank)
{
    if (size == 1)
        return;
    nde_array *x = nde_to_device(s, vector_of(s, NDE_INT32, 1), NDE_CPU, 0), *queued = sum(x);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        nde_wait(s, queued);
        nde_scope_clear_error(s);
        const bool is_refused = !sum(x) && nde_scope_status(s) == NDE_ERROR_UNSUPPORTED;
        nde_scope_clear_error(s);
        exit(is_refused && !nde_distributed_init(s) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    expect_vector(s, queued, NDE_INT32, size);
    expect_group_to_work();
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, join, leave);
    tcase_add_test(tc, the_group_is_the_launchers);
    tcase_add_loop_test(tc, every_real_dtype_and_view, 0, NDE_BFLOAT16 + 1);
    tcase_add_loop_test(tc, large_arrays, 0, 4);
    tcase_add_test(tc, a_view_at_an_offset_and_a_number);
    tcase_add_test(tc, the_edges_of_each_dtype);
    tcase_add_loop_test(tc, complex_numbers, 0, 2);
    tcase_add_test(tc, later_writes_change_nothing);
    tcase_add_test(tc, inputs_that_are_ready_in_opposite_orders);
    tcase_add_test(tc, no_worker_blocks);
    tcase_add_test(tc, engines_take_turns);
    tcase_add_test(tc, ranks_that_differ_all_fail);
    tcase_add_test(tc, one_ranks_failure_is_everybodys);
    tcase_add_test(tc, one_rank_lacks_memory_for_the_result);
    tcase_add_test(tc, a_forked_child_is_no_rank);
}
