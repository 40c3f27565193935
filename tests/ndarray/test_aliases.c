/* Imports that come and go over one block of memory, against a plain copy of it. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK = 400, LENGTH = 24, N_WINDOWS = 8, ROUNDS = 400, N_THREADS = 3 };

typedef struct window {
    nde_array *array;
    int64_t first, step;
} window;

typedef struct trial {
    nde_engine *engine;
    unsigned seed;
    counter released;
    int n_wrapped;
    bool agrees;
    int32_t memory[BLOCK], model[BLOCK];
} trial;

static void count_release(void *context)
{
    counter_raise(context);
}

static window open_window(nde_scope *s, trial *t)
{
    static const int64_t steps[] = {1, 1, -1, 2, -3}, length = LENGTH;
    int64_t step = steps[rand_r(&t->seed) % COUNT(steps)], reach = llabs(step) * (LENGTH - 1);
    int64_t first = rand_r(&t->seed) % (BLOCK - reach) + (step < 0 ? reach : 0);
    uint32_t flags = rand_r(&t->seed) % 8 ? NDE_ASYNC : 0;
    t->n_wrapped++;
    return (window){
        nde_wrap_strided(s, t->memory + first, NDE_INT32, &length, &step, 1, flags, count_release, &t->released), first,
        step};
}

/* dst = src + term */
static void assign_both_ways(nde_scope *s, trial *t, const window *dst, const window *src, int32_t term)
{
    int32_t read[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        read[i] = t->model[src->first + i * src->step] + term;
    for (int i = 0; i < LENGTH; i++)
        t->model[dst->first + i * dst->step] = read[i];
    if (dst == src && dst->step == 1 && term == 1)
        push_increment(s, dst->array);
    else
        nde_assign(s, dst->array, term ? plus(s, src->array, term) : src->array);
}

static void run_trial(void *argument)
{
    trial *t = argument;
    nde_scope *s = nde_scope_open(t->engine);
    window windows[N_WINDOWS];
    for (int32_t i = 0; i < BLOCK; i++)
        t->memory[i] = t->model[i] = i;
    for (int i = 0; i < N_WINDOWS; i++)
        nde_retain((windows[i] = open_window(s, t)).array);
    for (int round = 0; round < ROUNDS; round++) {
        window *dst = &windows[rand_r(&t->seed) % N_WINDOWS], *src = &windows[rand_r(&t->seed) % N_WINDOWS];
        int choice = rand_r(&t->seed) % 8;
        if (choice < 2) {
            nde_release(dst->array);
            nde_retain((*dst = open_window(s, t)).array);
        } else if (choice == 2) {
            nde_scope_reset(s);
        } else {
            assign_both_ways(s, t, dst, choice == 3 ? dst : src, choice % 2);
        }
    }
    t->agrees = nde_wait_all(s) == NDE_OK && memcmp(t->memory, t->model, sizeof t->model) == 0;
    for (int i = 0; i < N_WINDOWS; i++)
        nde_release(windows[i].array);
    nde_scope_close(s);
    counter_await(&t->released, t->n_wrapped);
}

START_TEST(overlapping_imports_act_as_one_memory)
{
    /* A grain of 1 queues every call, and makes fusions. */
    nde_engine_config config = {.size = sizeof config, .threads = 2, .grain = 1, .synchronous = _i == 0};
    nde_engine *engine = create_engine(&config);
    trial trials[N_THREADS];
    side_thread threads[N_THREADS];
    for (int i = 0; i < N_THREADS; i++) {
        trials[i] = (trial){.engine = engine, .seed = (unsigned)(_i * N_THREADS + i)};
        side_thread_start(&threads[i], run_trial, &trials[i]);
    }
    for (int i = 0; i < N_THREADS; i++) {
        side_thread_join(&threads[i]);
        ck_assert_msg(trials[i].agrees, "seed %d", _i * N_THREADS + i);
        ck_assert_int_eq(counter_value(&trials[i].released), trials[i].n_wrapped);
    }
    nde_engine_release(engine);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, overlapping_imports_act_as_one_memory, 0, 5);
}
