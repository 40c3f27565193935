#include "timeline.h"

#include "memory.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

/* A real launch queue is finite too. */
enum { MAX_QUEUED = 1024 };

struct stream {
    int device;
    bool open;
    vector_clock clock;
    operation *first, *last;
    uint32_t last_kernel, last_pinned_copy;
};

vector_clock host_clock, settled_clock;

static stream streams[MAX_STREAMS];
static uint32_t stream_count;
static vector_clock finished;
static size_t queued_count;

static bool holding;
static stamp newest_kernel, held_from; /* all work comes after tick 0 */

void merge_clock(vector_clock *into, const vector_clock *from)
{
    for (uint32_t i = 0; i < stream_count; i++)
        if (into->ticks[i] < from->ticks[i])
            into->ticks[i] = from->ticks[i];
}

bool host_has_seen(const vector_clock *clock)
{
    for (uint32_t i = 0; i < stream_count; i++)
        if (clock->ticks[i] > host_clock.ticks[i])
            return false;
    return true;
}

static bool is_ready(const operation *op)
{
    for (uint32_t i = 0; i < stream_count; i++)
        if (i != op->stamp.stream && op->clock.ticks[i] > finished.ticks[i])
            return false;
    return true;
}

/* Copies to and from pinned memory run only when needed, so that a host which does not wait for one gets wrong data.
 * All else runs at the first chance, so that a race is reported before its result is read. */
static stream *choose_stream(const vector_clock *needed)
{
    stream *chosen = NULL;
    uint32_t candidates = 0;
    for (uint32_t i = 0; i < stream_count; i++) {
        const operation *op = streams[i].first;
        if (!op || (op->kind == WORK_PINNED_COPY && needed && !comes_before(op->stamp, needed)) || !is_ready(op))
            continue;
        if (random_below(++candidates) == 0)
            chosen = &streams[i];
    }
    return chosen;
}

/* A GPU knows nothing of the rounding mode of the thread that happens to wait for it. */
static void run_with_default_rounding(const operation *op)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    op->run(op);
    fesetenv(&callers);
}

/* `needed` is NULL for everything. */
static void run_queued(const vector_clock *needed)
{
    for (stream *s; (s = choose_stream(needed));) {
        operation *op = s->first;
        s->first = op->next;
        if (op->run)
            run_with_default_rounding(op);
        close_allocations();
        finished.ticks[op->stamp.stream] = op->stamp.tick;
        queued_count--;
        free(op);
    }
}

void run_everything(void)
{
    run_queued(NULL);
}

static void run_and_observe(const vector_clock *clock)
{
    run_queued(clock);
    merge_clock(&host_clock, clock);
    if (queued_count == 0)
        settled_clock = host_clock;
}

bool is_held(const vector_clock *clock)
{
    return holding && comes_before(held_from, clock);
}

static void set_hold(bool held, const stamp *from)
{
    lock_state();
    holding = held;
    held_from = *from;
    announce_change_of_hold();
    leave(0);
}

void standin_hold(bool held)
{
    set_hold(held, &(stamp){0});
}

void standin_hold_newest_kernel(void)
{
    set_hold(true, &newest_kernel);
}

void synchronise(const vector_clock *clock)
{
    /* The original may change, or be freed, while the lock is released. */
    vector_clock target = *clock;
    while (!host_has_seen(&target) && is_held(&target))
        await_change_of_hold();
    run_and_observe(&target);
}

/* A closed stream's place in the clocks is reused last, because that orders its work before all later work. */
stream *open_stream(int device)
{
    static uint32_t next_reused;
    stream *s = stream_count < MAX_STREAMS ? &streams[stream_count++] : NULL;
    for (int tries = 0; !s && tries < MAX_STREAMS; tries++) {
        stream *candidate = &streams[next_reused++ % MAX_STREAMS];
        if (!candidate->open) {
            run_and_observe(&candidate->clock);
            s = candidate;
        }
    }
    if (s)
        *s = (stream){.device = device, .open = true, .clock = host_clock};
    return s;
}

void close_stream(stream *s)
{
    s->open = false;
}

vector_clock *stream_clock(stream *s)
{
    merge_clock(&s->clock, &host_clock);
    return &s->clock;
}

static void count_overlaps(stream *s, const operation *op)
{
    bool with_kernel = false, with_copy = false;
    for (uint32_t i = 0; i < stream_count; i++) {
        if (streams[i].device == s->device) {
            with_kernel |= streams[i].last_kernel > op->clock.ticks[i];
            with_copy |= streams[i].last_pinned_copy > op->clock.ticks[i];
        }
    }
    if (op->kind == WORK_KERNEL) {
        counters[STANDIN_KERNEL_KERNEL_OVERLAPS] += with_kernel;
        counters[STANDIN_KERNEL_COPY_OVERLAPS] += with_copy;
        counters[STANDIN_STREAMS_WITH_KERNELS] += s->last_kernel == 0;
        s->last_kernel = op->stamp.tick;
        newest_kernel = op->stamp;
    } else if (op->kind == WORK_PINNED_COPY) {
        counters[STANDIN_KERNEL_COPY_OVERLAPS] += with_kernel;
        s->last_pinned_copy = op->stamp.tick;
    }
}

operation *enqueue(stream *s, work_kind kind, const char *name, void (*run)(const operation *), size_t payload_size)
{
    uint32_t index = (uint32_t)(s - streams);
    if (s->clock.ticks[index] - finished.ticks[index] >= MAX_QUEUED)
        run_queued(&s->clock);

    operation *op = allocate(sizeof *op + payload_size);
    op->kind = kind;
    op->device = s->device;
    op->stamp = (stamp){index, ++stream_clock(s)->ticks[index]};
    op->clock = s->clock;
    op->run = run;
    snprintf(op->name, sizeof op->name, "%s", name);
    *(s->first ? &s->last->next : &s->first) = op;
    s->last = op;
    queued_count++;
    count_overlaps(s, op);
    return op;
}
