/* An engine's recent plans, newest first. The list holds each, and so does every call that is using it. The latch is
 * never held while one is made, so two threads may make the same plan, and then the older one ages out. */
#include "cpu/fft/plan.h"

enum { MOST_PLANS = 64 };

static bool is_same(const nde_fft_key *a, const nde_fft_key *b)
{
    return a->points == b->points && a->points_in == b->points_in && a->points_out == b->points_out &&
           a->loops == b->loops && a->lanes_filled == b->lanes_filled && a->is_paired == b->is_paired &&
           a->is_strided == b->is_strided;
}

void nde_give_fft_plan(nde_cpu *cpu, nde_fft_plan *plan)
{
    nde_latch_lock(&cpu->backend.latch);
    const bool was_last = --plan->n_holders == 0;
    nde_latch_unlock(&cpu->backend.latch);
    if (was_last)
        nde_cpu_free(&cpu->backend, plan->buffer);
}

static void keep_within(nde_cpu *cpu, int64_t bytes)
{
    nde_latch_lock(&cpu->backend.latch);
    nde_fft_plan **place = &cpu->fft_plans;
    for (int count = 0; *place && count < MOST_PLANS && (*place)->buffer->capacity <= bytes; count++) {
        bytes -= (*place)->buffer->capacity;
        place = &(*place)->next;
    }
    nde_fft_plan *dropped = *place;
    *place = NULL;
    nde_latch_unlock(&cpu->backend.latch);
    for (nde_fft_plan *next; dropped; dropped = next) {
        next = dropped->next;
        nde_give_fft_plan(cpu, dropped);
    }
}

static void drop_all(nde_cpu *cpu)
{
    keep_within(cpu, 0);
}

/* With the latch. */
static void put_first(nde_cpu *cpu, nde_fft_plan *plan)
{
    plan->n_holders++;
    plan->next = cpu->fft_plans;
    cpu->fft_plans = plan;
}

nde_fft_plan *nde_take_fft_plan(nde_cpu *cpu, const nde_fft_key *key)
{
    nde_latch_lock(&cpu->backend.latch);
    nde_fft_plan **place = &cpu->fft_plans;
    while (*place && !is_same(&(*place)->key, key))
        place = &(*place)->next;
    nde_fft_plan *plan = *place;
    if (plan) {
        *place = plan->next;
        put_first(cpu, plan);
    }
    nde_latch_unlock(&cpu->backend.latch);
    if (plan)
        return plan;

    plan = nde_make_fft_plan(cpu, key);
    if (!plan)
        return NULL;
    plan->n_holders = 1;
    if (plan->buffer->capacity > cpu->max_spare_bytes)
        return plan;
    nde_latch_lock(&cpu->backend.latch);
    cpu->drop_fft_plans = drop_all;
    put_first(cpu, plan);
    nde_latch_unlock(&cpu->backend.latch);
    keep_within(cpu, cpu->max_spare_bytes);
    return plan;
}
