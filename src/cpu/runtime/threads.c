/* Sharing a kernel's work among the engine's threads. */
#include "cpu/runtime/cpu.h"

atomic_bool nde_cpu_is_exiting;

typedef struct shared_items {
    void (*body)(void *context, int64_t first, int64_t end);
    void *context;
    int64_t count, n_chunks;
} shared_items;

/* Threads take chunks from both ends. Those shrink towards the middle, so that the threads finish together. */
static int64_t first_item(const shared_items *items, int64_t chunk)
{
    const int64_t n = items->n_chunks, from_middle = 2 * chunk - n, spare = items->count - n;
    const int64_t part = n * n + from_middle * nde_magnitude(from_middle), whole = 2 * n * n;
    return chunk + spare / whole * part + spare % whole * part / whole;
}

static void run_chunk(void *context, int64_t chunk)
{
    const shared_items *items = context;
    items->body(items->context, first_item(items, chunk), first_item(items, chunk + 1));
}

void nde_cpu_share(const nde_cpu *cpu, int64_t count, int64_t item_cost,
                   void (*body)(void *context, int64_t first, int64_t end), void *context)
{
    /* With many chunks, a slow or late thread costs little. But each has a set-up, so more than a few must be ample. */
    enum { FEWEST_A_THREAD = 3, MOST_A_THREAD = 32, AMPLE = 8, MOST = 1 << 14 };
    const int64_t cost = nde_saturating_product(count, item_cost), least = nde_cpu_chunk_cost(cpu);
    if (count <= 1 || cpu->threads == 1 || !nde_cpu_is_worth_sharing(cpu, cost)) {
        body(context, 0, count);
        return;
    }
    const int64_t each = nde_clamp(cost / cpu->threads / (AMPLE * least), FEWEST_A_THREAD, MOST_A_THREAD);
    const int64_t n_chunks = nde_lesser(nde_lesser(each * cpu->threads, MOST), nde_lesser(count, cost / cpu->grain));
    nde_scheduler_parallel(cpu->backend.scheduler, n_chunks, run_chunk,
                           &(shared_items){body, context, count, n_chunks});
}

void nde_cpu_each(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context)
{
    if (count > 1 && cpu->threads > 1)
        nde_scheduler_parallel(cpu->backend.scheduler, count, body, context);
    else
        for (int64_t i = 0; i < count; i++)
            body(context, i);
}

typedef struct turns {
    void (*body)(void *context, int64_t i);
    void *context;
    _Atomic int64_t next;
} turns;

static void take_next_turn(void *context, int64_t i)
{
    (void)i;
    turns *t = context;
    t->body(t->context, atomic_fetch_add_explicit(&t->next, 1, memory_order_relaxed));
}

void nde_cpu_each_in_order(const nde_cpu *cpu, int64_t count, void (*body)(void *context, int64_t i), void *context)
{
    nde_cpu_each(cpu, count, take_next_turn, &(turns){body, context, 0});
}
