/* A collective as the engine's work. All of them write one variable, so they run one at a time in the order of the
 * calls, whichever inputs are ready first. */
#include "base/thread.h"
#include "distributed/group.h"
#include "engine/pollers.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/speculation.h"

#include <stdio.h>

typedef struct task {
    nde_work work;
    nde_engine *engine;
    nde_group *group;
    nde_storage *input, *output; /* NULL if the call failed */
    int64_t offset;              /* of the input's elements, in bytes */
    nde_access accesses[4];
    nde_collective collective;
} task;

/* Held while a collective is queued, and until it ends if it runs on the caller. It comes before the scheduler's lock.
 */
static pthread_mutex_t calling = PTHREAD_MUTEX_INITIALIZER;

/* The variable serves one engine at a time. This lock comes after the scheduler's. */
static struct {
    pthread_mutex_t mutex;
    nde_engine *engine;
    int64_t n_unfinished;
    nde_variable var;
} order = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* With `calling`: waits for the collectives that are queued, unless they are that engine's, and gives it the variable.
 */
static void hand_order_to(nde_engine *heir)
{
    pthread_mutex_lock(&order.mutex);
    nde_engine *busy = order.n_unfinished ? order.engine : NULL;
    const bool stays = busy && busy == heir;
    if (busy && !stays)
        nde_ref(&busy->references);
    order.engine = heir;
    pthread_mutex_unlock(&order.mutex);
    if (stays)
        return;
    if (busy) {
        nde_scheduler_lock(busy->scheduler);
        nde_scheduler_wait_var(busy->scheduler, &order.var, NULL);
        nde_scheduler_unlock(busy->scheduler);
        nde_engine_release(busy);
    }
    nde_variable_init(&order.var, 0);
}

static void count_unfinished(int64_t change)
{
    pthread_mutex_lock(&order.mutex);
    order.n_unfinished += change;
    pthread_mutex_unlock(&order.mutex);
}

/* A caller that has been given its own error needs no second one. */
static nde_status carry_out(task *t, nde_error *error)
{
    nde_collective *collective = &t->collective;
    const bool was_lost = t->group->is_lost;
    nde_carry_out(t->group, collective);
    if (t->group->is_lost && !was_lost && collective->target) {
        nde_ref(&collective->source->references);
        nde_ref(&collective->target->references);
        nde_ref(&t->engine->references);
    }
    nde_error_clear(error);
    if (t->output && collective->error.status != NDE_OK)
        *error = collective->error;
    return error->status;
}

/* The scheduler traces only what ends on the thread that began it. */
static void trace(const task *t, int64_t started_at)
{
    nde_span span = {.category = "task",
                     .is_task = true,
                     .queued_at = t->work.queued_at,
                     .started_at = started_at,
                     .ended_at = nde_nanoseconds(),
                     .bytes = t->output ? t->input->var.bytes + t->output->var.bytes : 0};
    (void)snprintf(span.label, sizeof span.label, "%s", t->work.name);
    nde_scheduler_lock_briefly(t->engine->scheduler);
    if (t->engine->is_tracing)
        nde_trace_add(t->engine->trace, &span);
    nde_scheduler_unlock_briefly(t->engine->scheduler);
}

static void run_on_driver(void *argument)
{
    task *t = argument;
    nde_error error;
    const int64_t started_at = t->engine->is_tracing ? nde_nanoseconds() : 0;
    t->group->scheduler = t->engine->scheduler;
    carry_out(t, &error);
    t->group->scheduler = NULL;
    if (started_at)
        trace(t, started_at);
    nde_scheduler_finish(t->engine->scheduler, &t->work, &error);
}

/* Leaves the buffers in the collective, or else the reason why there are none. */
static void take_buffers(task *t)
{
    nde_collective *collective = &t->collective;
    nde_scheduler_lock_briefly(t->engine->scheduler);
    const nde_status status = nde_failure_report(t->input->var.failure, &collective->error);
    nde_scheduler_unlock_briefly(t->engine->scheduler);
    collective->target = status == NDE_OK ? nde_storage_begin_write(t->output, false, &collective->error) : NULL;
    if (!collective->target)
        return;
    nde_error_clear(&collective->error);
    collective->source = t->input->buffer;
    collective->data = collective->count ? collective->source->data + t->offset : NULL;
}

static nde_status run(nde_work *work, nde_error *error)
{
    task *t = (task *)work;
    if (t->output) {
        take_buffers(t);
        if (!t->collective.target && !t->input->var.failure &&
            nde_starve_or_fail(t->engine, work, t->collective.error.status) == NDE_STARVED)
            return NDE_STARVED;
    }
    return !work->runs_here && nde_drive(run_on_driver, t) ? NDE_FINISHES_LATER : carry_out(t, error);
}

static void retire(nde_work *work, bool succeeded)
{
    task *t = (task *)work;
    if (t->collective.target)
        nde_storage_end_write(t->output, t->collective.target, succeeded);
    if (t->output) {
        nde_storage_end_use(t->input);
        nde_storage_end_use(t->output);
    }
    nde_scheduler_count_polled(t->engine->scheduler, -1);
    if (!work->is_abandoned)
        count_unfinished(-1);
}

static void dispose(nde_work *work)
{
    nde_engine_free_work(((task *)work)->engine, work);
}

/* With the scheduler's lock. The input is not named as read, since then its failure would skip the work. */
static void add_arrays(task *t, const nde_array *source, const nde_array *target)
{
    if (t->engine->keeps_to_limit)
        nde_ration_prepare(t->engine, target->storage->var.bytes);
    nde_fusion_launch(source->storage);
    nde_storage_confirm(source->storage);
    t->input = nde_storage_use(source->storage);
    t->output = nde_storage_use(target->storage);
    t->offset = source->offset * nde_itemsize(source->dtype);
    nde_work_add_access(&t->work, &t->input->var, 0);
    nde_add_storage_access(&t->work, t->output, NDE_WRITES);
    if (t->engine->keeps_to_limit)
        nde_ration_add_access(t->engine, &t->work);
}

static void queue(nde_scope *s, task *t, const nde_array *source, const nde_array *target)
{
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_ref(&s->engine->references);
    nde_ref(&s->ledger->references);
    hand_order_to(s->engine);
    nde_scheduler_lock(scheduler);
    count_unfinished(1);
    nde_scheduler_count_polled(scheduler, 1);
    nde_work_add_access(&t->work, &order.var, NDE_WRITES | NDE_UNMARKED);
    if (target)
        add_arrays(t, source, target);
    if (s->engine->config.synchronous || t->group->thread_level < NDE_MPI_THREAD_MULTIPLE ||
        !nde_scheduler_ensure_worker(scheduler)) {
        nde_scheduler_run_here(scheduler, &t->work, NULL);
    } else {
        nde_scheduler_push(scheduler, &t->work);
        nde_scheduler_hasten(scheduler, &t->work);
    }
    /* Before the throttle, whose patience may call a collective itself. */
    pthread_mutex_unlock(&calling);
    nde_scheduler_throttle(scheduler, s->patience);
    nde_scheduler_unlock(scheduler);
}

void nde_submit_collective(nde_scope *s, nde_group *group, const nde_collective *collective, nde_array *source,
                           nde_array *target)
{
    static const nde_work_type type = {.run = run, .retire = retire, .dispose = dispose};
    static const char *const names[] = {"all_reduce", "broadcast", "all_gather", "barrier"};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* CUDA's exit handlers may come before the group's, and wait only for work that has effects. */
    const bool is_on_gpu = target && target->storage->device->type == NDE_CUDA;
    if (is_on_gpu)
        pthread_once(&once, nde_renew_exit_handler);
    task *t = s && s->engine ? nde_malloc(sizeof *t) : NULL;
    pthread_mutex_lock(&calling);
    if (t) {
        *t = (task){.work = {.type = &type,
                             .name = names[collective->signature.kind],
                             .ledger = s->ledger,
                             .accesses = t->accesses,
                             .is_remote = true,
                             .has_effects = is_on_gpu,
                             .checks_data = true},
                    .engine = s->engine,
                    .group = group,
                    .collective = *collective};
        if (!target)
            nde_error_set(&t->collective.error, s->error.status, "%s", s->error.message);
        queue(s, t, source, target);
        return;
    }
    /* The others are waiting all the same, and telling them takes no memory. */
    nde_collective refusal = {.signature = collective->signature};
    if (s)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a task", refusal.signature.call);
    nde_error_set(&refusal.error, nde_scope_status(s), "%s", nde_scope_message(s));
    hand_order_to(NULL);
    nde_carry_out(group, &refusal);
    pthread_mutex_unlock(&calling);
}

/* Those that are still at work may yet fail, and Open MPI's launcher can hang if one does so while another is inside
 * MPI_Finalize. */
static void await_other_farewells(nde_group *group)
{
    nde_error error = {0};
    nde_mpi_handle request = 0;
    (void)nde_await_request(group, NDE_MPI(&error, Ibarrier, group->ranks, &request), &request, true, &error);
}

void nde_leave_group(nde_group *group)
{
    /* A signal handler may have called exit in the middle of a collective. */
    const struct timespec deadline = nde_deadline_for_exit();
    if (pthread_mutex_timedlock(&calling, &deadline) != 0) {
        group->is_abandoned = true;
        return;
    }
    hand_order_to(NULL);
    nde_collective farewell = {.signature = {.call = "exit", .kind = NDE_EXIT}};
    nde_carry_out(group, &farewell);
    if (group->closure.status == NDE_OK)
        nde_error_set(&group->closure, NDE_ERROR_IO, "this rank has left the group");
    else if (!group->is_lost && !group->is_abandoned)
        await_other_farewells(group);
    pthread_mutex_unlock(&calling);
}
