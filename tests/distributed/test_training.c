/* An optimiser with a group against one process on the whole batch. Holds for 1, 2, 3 and 6 ranks. */
#include "support/gate.h"
#include "support/temp_file.h"
#include "support/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nde_scope *s;
static nde_group *group;
static int rank, size;

static void join(void)
{
    s = open_scope(NULL);
    group = nde_distributed_init(s);
    rank = nde_group_rank(group);
    size = nde_group_size(group);
}

static void leave(void)
{
    nde_wait_all(s);
    close_scope(s);
}

/* The first two weights fill a bucket together, and the third is sent alone. Only sample 0 uses RARE, and none UNUSED.
 */
enum { TABLE, FIRST, SECOND, THIRD, BIAS, RARE, UNUSED, N_PARAMETERS };
enum { BATCH = 6, WORDS = 11, WIDTH = 264, OUTPUTS = 512 };

typedef struct network {
    nde_array *parameters[N_PARAMETERS];
    nde_optimizer *optimizer;
} network;

static nde_array *random_floats(uint64_t seed, const int64_t *shape, int32_t ndim)
{
    values v = random_values(seed, NDE_FLOAT64, -0.1, 0.1, shape, ndim);
    nde_array *x = to_array(s, &v);
    free_values(&v);
    return x;
}

static network make_network(uint64_t seed, bool is_adam, nde_group *replicas)
{
    static const int64_t shapes[N_PARAMETERS][2] = {{WORDS, WIDTH}, {WIDTH, WIDTH}, {WIDTH, WIDTH}, {WIDTH, OUTPUTS},
                                                    {1, OUTPUTS},   {1, OUTPUTS},   {2, 2}};
    network net;
    for (int i = 0; i < N_PARAMETERS; i++) {
        net.parameters[i] = random_floats(seed * N_PARAMETERS + (uint64_t)i, shapes[i], 2);
        nde_attach_grad(s, net.parameters[i], NDE_GRAD_WRITE);
    }
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = 0.05;
    options.weight_decay = 0.1;
    options.momentum = is_adam ? 0 : 0.9;
    options.max_norm = is_adam ? 0 : 0.5;
    options.group = replicas;
    net.optimizer = (is_adam ? nde_adamw : nde_sgd)(s, net.parameters, N_PARAMETERS, &options);
    return net;
}

/* The mean loss of the samples from `first` on, whose words repeat, and leave some rows of the table out. */
static void go_back(const network *net, int step, int first, int count, int64_t bad_word)
{
    nde_array *const *p = net->parameters;
    int64_t words[BATCH];
    for (int i = 0; i < count; i++)
        words[i] = bad_word ? bad_word : 1 + ((first + i) * (first + i) + step) % 7;
    nde_set_recording(s, NDE_RECORDING);
    nde_array *x = nde_take(s, p[TABLE], nde_from_host(s, words, count, NDE_INT64, NDE_SHAPE(count)), 0);
    for (int layer = FIRST; layer <= THIRD; layer++)
        x = nde_matmul(s, x, p[layer]);
    nde_array *loss = nde_sum(s, nde_square(s, nde_add(s, x, p[BIAS])), NDE_ALL_AXES, false);
    if (first == 0 && step != 1)
        loss = nde_add(s, loss, nde_sum(s, nde_square(s, p[RARE]), NDE_ALL_AXES, false));
    loss = nde_divide(s, loss, nde_int(s, count));
    nde_set_recording(s, NDE_NOT_RECORDING);
    nde_backward(s, loss);
}

static void step_both(const network *shared, const network *whole, int step)
{
    go_back(shared, step, rank * (BATCH / size), BATCH / size, 0);
    nde_optimizer_step(s, shared->optimizer);
    go_back(whole, step, 0, BATCH, 0);
    nde_optimizer_step(s, whole->optimizer);
}

/* Close to the whole batch's, and bit for bit those of rank 0. */
static void expect_alike(const network *shared, const network *whole)
{
    for (int i = 0; i < N_PARAMETERS; i++) {
        values got = read_values(s, shared->parameters[i]), want = read_values(s, whole->parameters[i]);
        number worst = 0;
        for (int64_t at = 0; at < got.size; at++)
            worst = fabsl(got.at[at] - want.at[at]) <= worst ? worst : fabsl(got.at[at] - want.at[at]);
        ck_assert_msg(worst < 1e-9, "parameter %d is off by %Lg", i, worst);
        expect_values(s, nde_broadcast(s, group, shared->parameters[i], 0), &got, EXACTLY, "parameter %d", i);
        free_values(&got);
        free_values(&want);
    }
}

START_TEST(ranks_match_one_process)
{
    const network shared = make_network((uint64_t)rank, _i, group), whole = make_network(0, _i, NULL);
    for (int step = 0; step < 3; step++)
        step_both(&shared, &whole, step);
    expect_alike(&shared, &whole);
}
END_TEST

START_TEST(a_step_that_fails_on_one_rank_changes_none)
{
    const network shared = make_network((uint64_t)rank, true, group), whole = make_network(0, true, NULL);
    const bool fails = rank == size - 1;
    go_back(&shared, 0, 0, 2, fails ? 99 : 0);
    nde_optimizer_step(s, shared.optimizer);
    expect_error(s, NDE_ERROR_INDEX, "99");

    go_back(&shared, 0, 0, 2, 0);
    nde_reshape(s, shared.parameters[UNUSED], NDE_SHAPE(fails ? 5 : 4));
    nde_optimizer_step(s, shared.optimizer);
    expect_error(s, NDE_ERROR_SHAPE, "reshape");

    nde_array *gradients[N_PARAMETERS] = {[BIAS] = shared.parameters[fails ? UNUSED : RARE]};
    nde_optimizer_step_with(s, shared.optimizer, gradients, N_PARAMETERS);
    expect_error(s, NDE_ERROR_SHAPE, "its shape is (2, 2)");
    nde_optimizer_step_with(s, shared.optimizer, (nde_array *[N_PARAMETERS]){0}, N_PARAMETERS - fails);
    expect_error(s, NDE_ERROR_ARGUMENT, "6 gradients");

    ck_assert_int_eq(nde_optimizer_step_count(shared.optimizer), 0);
    step_both(&shared, &whole, 0);
    expect_alike(&shared, &whole);
}
END_TEST

static nde_optimizer *plain_sgd(nde_array *const *parameters, int32_t count, double lr)
{
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = lr;
    options.group = group;
    return nde_sgd(s, parameters, count, &options);
}

START_TEST(optimisers_that_differ_are_refused)
{
    const bool is_odd = rank == size - 1;
    nde_array *w = nde_zeros(s, NDE_FLOAT64, NDE_SHAPE(2)), *other = nde_zeros(s, NDE_FLOAT64, NDE_SHAPE(2 + is_odd));
    ck_assert_ptr_null(plain_sgd(&w, 1, is_odd ? -1 : 1));
    expect_error(s, NDE_ERROR_ARGUMENT, "lr is -1");
    if (size == 1)
        return;
    ck_assert_ptr_null(plain_sgd(&other, 1, 1));
    expect_error(s, NDE_ERROR_ARGUMENT, "differ in their parameters");
    nde_optimizer *sgd = plain_sgd(&w, 1, 1);
    nde_optimizer_set_lr(s, sgd, 1 + is_odd);
    nde_optimizer_step_with(s, sgd, (nde_array *[]){nde_ones_like(s, w, NDE_DEFAULT_DTYPE)}, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "their settings");
    expect_vector(s, w, NDE_FLOAT64, 0, 0);
}
END_TEST

/* Rank r has r rows of the first, and only rank 0 a dense second. The third is float16, and a view. */
START_TEST(gradients_of_different_forms)
{
    nde_array *rows = nde_zeros(s, NDE_INT32, NDE_SHAPE(rank)), *w[3];
    for (int i = 0; i < 3; i++)
        w[i] = nde_zeros(s, i < 2 ? NDE_FLOAT64 : NDE_FLOAT16, NDE_SHAPE(2));
    nde_array *sparse = nde_from_rows(s, rows, nde_full(s, nde_int(s, -6), NDE_FLOAT64, NDE_SHAPE(rank)), 2);
    nde_array *gradients[] = {sparse, rank ? sparse : vector_of(s, NDE_FLOAT64, 0, -6),
                              nde_flip(s, vector_of(s, NDE_FLOAT16, -60000, -rank), NDE_ALL_AXES)};
    nde_optimizer_step_with(s, plain_sgd(w, 3, 1), gradients, 3);
    expect_vector(s, w[0], NDE_FLOAT64, 3 * (size - 1), 0);
    expect_vector(s, w[1], NDE_FLOAT64, 3 * (size - 1), 6.0 / size);
    expect_vector(s, w[2], NDE_FLOAT16, (size - 1) / 2.0, 60000);
}
END_TEST

/* A rank that has run out of samples makes no backward pass, and its last gradient must not count again. */
START_TEST(a_rank_sits_a_step_out)
{
    nde_array *w = nde_zeros(s, NDE_FLOAT64, NDE_SHAPE(1));
    nde_attach_grad(s, w, NDE_GRAD_WRITE);
    nde_optimizer *sgd = plain_sgd(&w, 1, 6);
    for (int step = 0; step < 2; step++) {
        nde_set_recording(s, NDE_RECORDING);
        if (step == 0 || rank == 0)
            nde_backward(s, nde_negative(s, w));
        nde_set_recording(s, NDE_NOT_RECORDING);
        nde_optimizer_step(s, sgd);
    }
    expect_vector(s, w, NDE_FLOAT64, 6 + 6.0 / size);
}
END_TEST

static nde_status raise_counter(nde_task *task, void *payload)
{
    (void)task;
    counter_raise(payload);
    return NDE_OK;
}

/* As with the last layer's bucket: it was queued after the rest of the pass, and its own work goes first. */
START_TEST(a_collective_overtakes_earlier_work)
{
    if (size == 1)
        return;
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.threads = 1;
    close_scope(s);
    s = open_scope_with(&config);
    nde_scope_set_device(s, NDE_CPU, 0);
    static gate held;
    static counter ended;
    nde_array *x = nde_ones(s, NDE_INT32, NDE_SHAPE(64));
    hold_as_writer(s, &held, x);
    nde_trace_start(s);
    nde_array *earlier = nde_cumulative_sum(s, x, 0, false);
    nde_all_reduce(s, group, nde_sort(s, x, 0, false), NDE_REDUCE_SUM);
    nde_push(s, raise_counter, &ended, NULL, &earlier, 1, NULL, 0);
    gate_open(&held);
    counter_await(&ended, 1);
    nde_wait_all(s);

    static char text[1 << 14];
    const temp_file trace = temp_file_of("", 0);
    nde_trace_save(s, trace.path);
    FILE *file = fopen(trace.path, "r");
    ck_assert(file && fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    remove_temp_file(&trace);
    const char *sort = strstr(text, "\"sort\"");
    ck_assert_msg(sort && strstr(sort, "\"cumulative_sum\"") && strstr(sort, "\"all_reduce\""), "%.3000s", text);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, join, leave);
    tcase_add_loop_test(tc, ranks_match_one_process, 0, 2);
    tcase_add_test(tc, a_step_that_fails_on_one_rank_changes_none);
    tcase_add_test(tc, optimisers_that_differ_are_refused);
    tcase_add_test(tc, gradients_of_different_forms);
    tcase_add_test(tc, a_rank_sits_a_step_out);
    tcase_add_test(tc, a_collective_overtakes_earlier_work);
}
