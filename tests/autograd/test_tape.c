/* What a tape does with memory, threads and mistakes. tests/support/differences.c checks each operator's values. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/notation.h"

static nde_array *attached(nde_scope *s, nde_array *x, uint32_t flags)
{
    nde_attach_grad(s, x, flags);
    return x;
}

static nde_array *total(nde_scope *s, nde_array *x)
{
    return nde_sum(s, x, NDE_ALL_AXES, false);
}

static nde_array *filled(nde_scope *s, double value, int64_t count)
{
    nde_array *x = nde_full(s, nde_float(s, value), NDE_FLOAT32, NDE_SHAPE(count));
    nde_wait(s, x);
    return x;
}

static bool is_all(nde_scope *s, nde_array *x, double value)
{
    bool all = false;
    nde_read(s, nde_all(s, nde_equal(s, x, nde_float(s, value)), NDE_ALL_AXES, false), &all, 1, NDE_BOOL);
    return all;
}

static void step_on(nde_scope *s, nde_array **held, nde_array *next)
{
    nde_retain(next);
    nde_release(*held);
    *held = next;
    nde_scope_reset(s);
}

START_TEST(writes_before_and_after)
{
    nde_scope *s = open_scope_in_mode(_i);
    const int64_t count = engine_modes[_i].count;
    nde_array *x = attached(s, filled(s, 3, count), NDE_GRAD_WRITE), *c = filled(s, 2, count);
    nde_array *buffer = filled(s, 1, 2 * count), *evens = nde_slice(s, buffer, 0, 0, NDE_NONE, 2);
    nde_set_recording(s, NDE_RECORDING);
    nde_update(s, evens, nde_multiply, nde_multiply(s, x, c));
    nde_update(s, buffer, nde_multiply, buffer);
    nde_array *loss = total(s, evens);
    nde_set_recording(s, NDE_NOT_RECORDING);
    nde_assign(s, nde_slice(s, c, 0, 1, NDE_NONE, 1), nde_float(s, 9));
    nde_assign(s, x, c);
    nde_assign(s, buffer, nde_float(s, 0));
    nde_backward(s, loss);
    ck_assert(is_all(s, nde_grad_of(s, x), 24));
    close_scope(s);
}
END_TEST

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    return NDE_OK;
}

START_TEST(writes_that_are_no_operators)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = attached(s, written(s, "f32[1 2]"), NDE_GRAD_WRITE);
    nde_set_recording(s, NDE_RECORDING);
    nde_array *y = nde_multiply(s, x, x);
    nde_write(s, nde_slice(s, y, 0, 0, 1, 1), (float[]){7}, 1, NDE_FLOAT32);
    nde_push(s, do_nothing, NULL, NULL, NULL, 0, &y, 1);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "push: cannot be recorded");
    nde_to_dlpack(s, y, -1, 0);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "to_dlpack: cannot be recorded");
    nde_backward(s, total(s, y));
    expect_written(s, nde_grad_of(s, x), "f32[0 4]");
    close_scope(s);
}
END_TEST

START_TEST(scatters)
{
    static const struct {
        nde_status (*write)(nde_scope *, nde_array *, nde_array *, nde_array *, int64_t);
        const char *of_target, *of_values;
    } cases[] = {{nde_put, "f32[0 20 0]", "f32[0 10 30]"},
                 {nde_put_along_axis, "f32[0 20 0]", "f32[0 10 30]"},
                 {nde_scatter_add, "f32[10 20 30]", "f32[30 10 30]"}};
    nde_scope *s = open_scope(NULL);
    nde_array *x = attached(s, written(s, "f32[1 2 3]"), 0), *given = attached(s, written(s, "f32[4 5 6]"), 0);
    nde_set_recording(s, NDE_RECORDING);
    nde_array *y = nde_copy(s, x), *reversed = nde_flip(s, y, NDE_ALL_AXES);
    cases[_i].write(s, y, written(s, "i64[2 0 -1]"), given, 0);
    nde_backward_from(s, &reversed, (nde_array *[]){written(s, "f32[30 20 10]")}, 1, 0);
    expect_written(s, nde_grad_of(s, x), cases[_i].of_target);
    expect_written(s, nde_grad_of(s, given), cases[_i].of_values);
    close_scope(s);
}
END_TEST

/* ---- Memory ---- */

enum { COUNT_OF_WEIGHTS = 1 << 17, WEIGHT_BYTES = COUNT_OF_WEIGHTS * sizeof(float) };

static int64_t live_bytes(nde_scope *s)
{
    return start_measuring_memory(s);
}

START_TEST(memory_is_flat)
{
    const bool goes_back = _i;
    nde_scope *s = open_scope_with_threads(2);
    nde_array *w = nde_retain(attached(s, filled(s, 0.5, COUNT_OF_WEIGHTS), NDE_GRAD_ADD)), *loss = NULL;
    int64_t settled = 0;
    for (int step = 0; step < 8; step++) {
        nde_set_recording(s, NDE_RECORDING);
        nde_array *buffer = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(COUNT_OF_WEIGHTS));
        nde_assign(s, buffer, nde_exp(s, w));
        nde_update(s, nde_slice(s, buffer, 0, 0, 9, 1), nde_multiply, total(s, nde_multiply(s, buffer, w)));
        nde_update(s, w, nde_multiply, nde_float(s, 1));
        step_on(s, &loss, total(s, nde_multiply(s, buffer, buffer)));
        nde_set_recording(s, NDE_NOT_RECORDING);
        if (goes_back)
            nde_backward(s, loss);
        settled = step == 2 ? live_bytes(s) : settled;
    }
    ck_assert_int_eq(live_bytes(s), settled);
    if (goes_back)
        ck_assert_int_lt(settled, 2 * WEIGHT_BYTES + 1024);
    nde_release(loss);
    nde_release(w);
    ck_assert_int_eq(live_bytes(s), 0);
    close_scope(s);
}
END_TEST

typedef struct sighting {
    int64_t live_bytes;
    int order, *n_seen;
} sighting;

static void note_sighting(nde_scope *s, void *context)
{
    sighting *own = context;
    own->live_bytes = live_bytes(s);
    own->order = (*own->n_seen)++;
}

START_TEST(a_pass_frees_as_it_goes_and_tells_of_each_gradient)
{
    enum { LAYERS = 8 };
    nde_scope *s = open_scope_in_mode(0);
    nde_array *weights[LAYERS], *h = nde_retain(filled(s, 0, COUNT_OF_WEIGHTS));
    sighting seen[LAYERS];
    int n_seen = 0;
    nde_set_recording(s, NDE_RECORDING);
    for (int i = 0; i < LAYERS; i++) {
        weights[i] = nde_retain(attached(s, filled(s, 0, 1), NDE_GRAD_WRITE));
        seen[i].n_seen = &n_seen;
        nde_on_grad(s, weights[i], note_sighting, &seen[i]);
        step_on(s, &h, nde_exp(s, nde_negative(s, nde_add(s, weights[i], h))));
    }
    step_on(s, &h, total(s, h));
    /* Of three results in each layer, only the last is needed. */
    ck_assert_int_eq(live_bytes(s) / WEIGHT_BYTES, LAYERS);
    nde_backward(s, h);
    for (int i = 0; i < LAYERS; i++) {
        ck_assert_int_eq(seen[i].order, LAYERS - 1 - i);
        ck_assert_int_le(seen[i].live_bytes / WEIGHT_BYTES, i + 1);
        ck_assert_int_eq(nde_grad_count(weights[i]), 1);
        nde_release(weights[i]);
    }
    nde_release(h);
    close_scope(s);
}
END_TEST

START_TEST(an_update_after_the_pass_copies_nothing)
{
    nde_scope *s = open_scope_with_threads(2);
    nde_array *w = attached(s, filled(s, 2, COUNT_OF_WEIGHTS), NDE_GRAD_WRITE);
    nde_set_recording(s, NDE_RECORDING);
    nde_array *squares = nde_square(s, w), *loss = total(s, squares);
    nde_drop(s, squares);
    nde_set_recording(s, NDE_NOT_RECORDING);
    const int64_t baseline = start_measuring_memory(s);
    nde_backward(s, loss);
    nde_assign(s, nde_slice(s, w, 0, 1, NDE_NONE, 1), nde_float(s, 0));
    nde_wait_all(s);
    ck_assert_int_eq(peak_bytes_above(s, baseline) / WEIGHT_BYTES, 1);
    ck_assert(is_all(s, nde_grad_of(s, w), 4));
    close_scope(s);
}
END_TEST

/* y[t] = y[t - 1] * a, whose every write would otherwise leave a copy of y behind. */
START_TEST(a_loop_over_parts_takes_memory_for_each_part)
{
    enum { STEPS = 64, WIDTH = COUNT_OF_WEIGHTS / STEPS };
    nde_scope *s = open_scope_with_threads(1);
    nde_array *a = attached(s, filled(s, 1, 1), NDE_GRAD_WRITE);
    nde_array *y = nde_reshape(s, filled(s, 1, COUNT_OF_WEIGHTS), NDE_SHAPE(STEPS, WIDTH));
    const int64_t baseline = start_measuring_memory(s);
    nde_set_recording(s, NDE_RECORDING);
    for (int64_t t = 1; t < STEPS; t++)
        nde_assign(s, nde_slice(s, y, 0, t, t + 1, 1), nde_multiply(s, nde_slice(s, y, 0, t - 1, t, 1), a));
    nde_backward(s, total(s, y));
    ck_assert(is_all(s, nde_grad_of(s, a), WIDTH * (STEPS - 1) * STEPS / 2.0));
    ck_assert_int_lt(peak_bytes_above(s, baseline), 8 * (int64_t)WEIGHT_BYTES);
    close_scope(s);
}
END_TEST

/* Frames for each step would take megabytes. */
enum { LONG_CHAIN = 20000, SMALL_STACK = 256 << 10 };

/* Links by results, and by the storages of buffers. One chain is gone back through, and one dropped. */
static void *make_long_chains(void *result)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = nde_retain(attached(s, filled(s, 1, 1), NDE_GRAD_WRITE)), *y = NULL;
    nde_set_recording(s, NDE_RECORDING);
    for (int round = 0; round < 2; round++) {
        step_on(s, &y, x);
        for (int i = 0; i < LONG_CHAIN; i++) {
            nde_array *buffer = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1));
            nde_assign(s, buffer, nde_multiply(s, y, x));
            step_on(s, &y, buffer);
        }
        if (round == 0)
            nde_backward(s, y);
    }
    nde_release(y);
    nde_read(s, nde_grad_of(s, x), result, 1, NDE_FLOAT32);
    nde_release(x);
    nde_scope_close(s);
    return NULL;
}

START_TEST(a_long_chain_needs_no_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    float gradient = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_SANITIZED ? 8 * SMALL_STACK : SMALL_STACK);
    ck_assert_int_eq(pthread_create(&thread, &attributes, make_long_chains, &gradient), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_float_eq(gradient, LONG_CHAIN + 1);
}
END_TEST

/* ---- Threads ---- */

enum { ROUNDS = 400, THREADS = 3 };

typedef struct shared_work {
    nde_array *trunk, *factor;
    atomic_int n_wrong;
} shared_work;

/* The loss is linear in x, which is 1, so its gradient equals it whichever factor the call saw. */
static void train_and_write(void *argument)
{
    shared_work *work = argument;
    nde_scope *s = nde_scope_open(NULL);
    for (int round = 0; round < ROUNDS; round++) {
        nde_array *x = attached(s, filled(s, 1, 1), NDE_GRAD_WRITE);
        nde_set_recording(s, NDE_RECORDING);
        nde_array *product = nde_multiply(s, x, work->factor), *loss = nde_add(s, product, work->trunk);
        nde_set_recording(s, NDE_NOT_RECORDING);
        nde_backward_from(s, &loss, NULL, 1, NDE_RETAIN_GRAPH);
        work->n_wrong += !is_all(s, nde_subtract(s, nde_grad_of(s, x), product), 0);
        nde_update(s, work->factor, nde_add, nde_float(s, 1));
        nde_scope_reset(s);
    }
    nde_scope_close(s);
}

START_TEST(threads_share_a_tape)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *w = attached(s, filled(s, 0, 1), NDE_GRAD_ADD);
    nde_set_recording(s, NDE_RECORDING);
    shared_work work = {nde_exp(s, w), filled(s, 0, 1), 0};
    side_thread threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        side_thread_start(&threads[i], train_and_write, &work);
    for (int i = 0; i < THREADS; i++)
        side_thread_join(&threads[i]);
    ck_assert_int_eq(work.n_wrong, 0);
    ck_assert(is_all(s, nde_grad_of(s, w), THREADS * ROUNDS));
    close_scope(s);
}
END_TEST

/* ---- Custom gradients, and mistakes ---- */

static nde_status times_saved(nde_scope *s, nde_array *const *upstreams, nde_array *const *saved, nde_array **grads,
                              void *context)
{
    (void)context;
    grads[0] = nde_multiply(s, upstreams[0], saved[0]);
    return NDE_OK;
}

static void count_release(void *count)
{
    ++*(int *)count;
}

START_TEST(a_custom_gradient)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = attached(s, written(s, "f32[1.5 2.5]"), NDE_GRAD_WRITE), *y = nde_floor(s, x), *result, *slope;
    int n_released = 0;
    nde_custom_call call = {&x, 1, &y, 1, &x, 1, times_saved, count_release, &n_released};
    nde_set_recording(s, NDE_RECORDING);
    nde_custom_gradient(s, &call, &result);
    nde_gradients(s, (nde_array *[]){total(s, result)}, NULL, 1, &x, 1, NDE_CREATE_GRAPH | NDE_RETAIN_GRAPH, &slope);
    expect_written(s, result, "f32[1 2]");
    expect_written(s, slope, "f32[1.5 2.5]");
    ck_assert_int_eq(n_released, 0);
    nde_backward(s, total(s, nde_add(s, result, slope)));
    expect_written(s, nde_grad_of(s, x), "f32[2.5 3.5]");
    ck_assert_int_eq(n_released, 1);
    call.n_saved = -1;
    nde_custom_gradient(s, &call, &result);
    expect_error(s, NDE_ERROR_ARGUMENT, "saved arrays");
    ck_assert(n_released == 2 && !result);
    close_scope(s);
}
END_TEST

START_TEST(mistakes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = attached(s, written(s, "f32[1 2]"), NDE_GRAD_WRITE), *got;
    ck_assert(!nde_grad_of(s, x) && nde_scope_status(s) == NDE_OK);
    nde_attach_grad(s, nde_float(s, 1), 0);
    expect_error(s, NDE_ERROR_ARGUMENT, "weak scalar");
    nde_attach_grad(s, x, 64);
    expect_error(s, NDE_ERROR_ARGUMENT, "flags");
    nde_set_recording(s, 7);
    expect_error(s, NDE_ERROR_ARGUMENT, "not a mode");
    nde_set_grad(s, x, written(s, "f32[1]"));
    expect_error(s, NDE_ERROR_SHAPE, "has shape (1), not (2)");
    nde_set_grad(s, nde_copy(s, x), NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "no gradient attached");
    nde_backward(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "is NULL");
    nde_set_recording(s, NDE_RECORDING);
    nde_array *view = nde_slice(s, x, 0, 0, 1, 1), *loss = total(s, view);
    nde_gradients(s, &loss, NULL, 1, &view, 1, 0, &got);
    expect_error(s, NDE_ERROR_ARGUMENT, "is a view");
    nde_exp(s, nde_slice(s, attached(s, nde_broadcast_to(s, x, NDE_SHAPE(2, 2)), 0), 0, 0, 1, 1));
    expect_error(s, NDE_ERROR_UNSUPPORTED, "elements overlap");
    nde_array *sparse = nde_to_sparse(s, written(s, "f32[3 4]"));
    nde_assign(s, nde_sparse_values(s, sparse), x);
    nde_to_dense(s, sparse);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "values of a sparse array");
    nde_sparse_values(s, nde_to_sparse(s, x));
    expect_error(s, NDE_ERROR_UNSUPPORTED, "cannot be recorded");
    nde_backward(s, total(s, nde_floor(s, x)));
    expect_written(s, nde_grad_of(s, x), "f32[0 0]");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, writes_before_and_after, 0, N_MODES);
    tcase_add_test(tc, writes_that_are_no_operators);
    tcase_add_loop_test(tc, scatters, 0, 3);
    tcase_add_loop_test(tc, memory_is_flat, 0, 2);
    tcase_add_test(tc, a_pass_frees_as_it_goes_and_tells_of_each_gradient);
    tcase_add_test(tc, an_update_after_the_pass_copies_nothing);
    tcase_add_test(tc, a_loop_over_parts_takes_memory_for_each_part);
    tcase_add_test(tc, a_long_chain_needs_no_stack);
    tcase_add_test(tc, threads_share_a_tape);
    tcase_add_test(tc, a_custom_gradient);
    tcase_add_test(tc, mistakes);
}
