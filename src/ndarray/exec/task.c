/* The caller's own tasks. */
#include "base/integers.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"

#include <ndengine/task.h>

typedef struct task_array {
    nde_array *handle; /* held, since the payload will name it */
    bool is_written;
} task_array;

struct nde_task {
    nde_work work;
    nde_engine *engine;
    nde_task_fn run;
    void *payload;
    void (*free_payload)(void *);
    nde_error *error;
    nde_status refusal; /* by nde_task_elements */
    int64_t n_arrays;
    task_array arrays[]; /* and after them, as many accesses, and one each for aliases and for memory */
};

void *nde_task_data(nde_task *task, const nde_array *a)
{
    for (int64_t i = 0; task && i < task->n_arrays; i++)
        if (task->arrays[i].handle == a)
            return a->storage->buffer->data + a->offset * nde_itemsize(a->dtype);
    return NULL;
}

void *nde_task_elements(nde_task *task, const nde_array *a, nde_dtype dtype)
{
    if (!task)
        return NULL;
    void *data = nde_task_data(task, a);
    if (data && a->dtype == dtype)
        return data;
    if (data)
        nde_error_set(task->error, NDE_ERROR_DTYPE, "task_elements: the array is %s, not %s", nde_dtype_name(a->dtype),
                      nde_is_dtype(dtype) ? nde_dtype_name(dtype) : "that dtype");
    else
        nde_error_set(task->error, NDE_ERROR_ARGUMENT, "task_elements: the array is not one of the task's");
    task->refusal = task->error->status;
    return NULL;
}

nde_status nde_task_fail(nde_task *task, nde_status status, const char *message)
{
    if (task && message && task->refusal == NDE_OK)
        nde_error_set(task->error, status, "%s", message);
    return status;
}

static nde_status run_task(nde_work *work, nde_error *error)
{
    nde_task *task = (nde_task *)work;
    for (int64_t i = 0; i < task->n_arrays; i++) {
        nde_storage *storage = task->arrays[i].handle->storage;
        if (!task->arrays[i].is_written)
            continue;
        nde_buffer *buffer = nde_storage_begin_write(storage, true, error);
        if (!buffer)
            return nde_starve_or_fail(task->engine, work, error->status);
        nde_storage_end_write(storage, buffer, true);
    }

    nde_error_clear(error);
    task->error = error;
    nde_status status = task->run(task, task->payload);
    if (task->refusal != NDE_OK || status == NDE_OK)
        return task->refusal;
    if (!error->message[0])
        nde_error_set(error, status, "failed with status %d", status);
    /* Negative numbers are the scheduler's own. */
    error->status = status < 0 ? NDE_ERROR_TASK : status;
    return error->status;
}

static void retire(nde_work *work, bool succeeded)
{
    (void)succeeded;
    nde_task *task = (nde_task *)work;
    for (int64_t i = 0; i < task->n_arrays; i++)
        nde_array_release_locked(task->arrays[i].handle);
}

static void dispose(nde_work *work)
{
    nde_task *task = (nde_task *)work;
    nde_engine_free_task(task->engine, work, work->is_abandoned ? NULL : task->free_payload, task->payload);
}

static bool check_arrays(nde_scope *s, nde_array *const *arrays, int32_t count, bool written)
{
    const char *role = written ? "writes" : "reads";
    if (count < 0 || (count > 0 && !arrays))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "push: %s is %s, with a count of %d", role, arrays ? "given" : "NULL",
                       count);
    for (int32_t i = 0; arrays && i < count && nde_scope_is_ok(s); i++) {
        const nde_array *a = arrays[i];
        if (!nde_check_array(s, "push", a) || (written && !nde_check_writable(s, "push", a)))
            break;
        if (nde_is_weak(a))
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "push: %s[%d] is a weak scalar, which has no memory", role, i);
        else if (a->storage->device->type != NDE_CPU)
            nde_scope_fail(s, NDE_ERROR_DEVICE, "push: %s[%d] is on %s, not the CPU", role, i,
                           NDE_DEVICE_TEXT(a->storage->device));
        else if (!nde_is_contiguous(a))
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "push: %s[%d] is not contiguous", role, i);
    }
    return nde_scope_is_ok(s);
}

/* A task that writes nothing can lose no gradient. */
static bool check_untracked(nde_scope *s, nde_array *const *reads, int32_t n_reads, nde_array *const *writes,
                            int32_t n_writes)
{
    for (int64_t i = 0; s->recorder && n_writes > 0 && i < (int64_t)n_reads + n_writes; i++)
        if (!nde_check_untracked(s, "push", i < n_reads ? reads[i] : writes[i - n_reads]))
            return false;
    return true;
}

static void add_arrays(nde_task *task, nde_array *const *arrays, int32_t count, bool written)
{
    for (int32_t i = 0; i < count; i++) {
        nde_array *a = arrays[i];
        if (written)
            nde_fusions_before_write(a->storage);
        else
            nde_fusion_launch(a->storage);
        task->arrays[task->n_arrays++] = (task_array){nde_retain(a), written};
        const int write_mode = NDE_WRITES | (nde_is_shared_synchronously(a->storage) ? NDE_UNMARKED : 0);
        nde_add_storage_access(&task->work, a->storage, written ? write_mode : NDE_READS);
    }
}

static void wait_for_shared(nde_scheduler *scheduler, nde_array *const *arrays, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (nde_is_shared_synchronously(arrays[i]->storage))
            nde_scheduler_wait_var(scheduler, &arrays[i]->storage->var, NULL);
}

/* Returns with the lock, at a moment when no other thread is half-way through an update of one of them. */
static void lock_for_writing(nde_engine *engine, nde_array *const *writes, int32_t n_writes)
{
    nde_scheduler_lock(engine->scheduler);
    int64_t bytes = 0;
    for (int32_t i = 0; i < n_writes; i++)
        bytes = nde_saturating_sum(bytes, writes[i]->storage->var.bytes);
    if (engine->keeps_to_limit)
        nde_ration_prepare(engine, bytes);
    for (int32_t i = 0; i < n_writes;) {
        if (!nde_is_claimed_by_another(writes[i++]->storage))
            continue;
        nde_scheduler_unlock(engine->scheduler);
        const nde_claim claim = nde_claim_begin(writes[i - 1]->storage);
        nde_scheduler_lock(engine->scheduler);
        nde_claim_end(claim);
        i = 0;
    }
}

/* Whether it has no buffer yet, or will share one with a snapshot. Earlier work that writes it sees to its own. */
static bool needs_buffer(const nde_storage *storage)
{
    return storage->fusion || storage->saved || !nde_list_is_empty(&storage->dependents) ||
           (nde_variable_is_free(&storage->var, NDE_READS) && !nde_storage_is_writable_in_place(storage));
}

/* Takes over the task, unless it returns false. */
static bool submit(nde_scope *s, nde_task *task, nde_array *const *reads, int32_t n_reads, nde_array *const *writes,
                   int32_t n_writes)
{
    nde_scheduler *scheduler = s->engine->scheduler;
    bool synchronous = s->engine->config.synchronous, writes_shared = false, allocates = false;
    lock_for_writing(s->engine, writes, n_writes);
    for (int32_t i = 0; i < n_writes; i++) {
        writes_shared |= nde_is_shared_synchronously(writes[i]->storage);
        allocates |= s->engine->keeps_to_limit && needs_buffer(writes[i]->storage);
    }
    /* As with an operator, a failed write to shared memory is this call's error. A ledger of its own tells it apart. */
    nde_ledger *own_ledger = writes_shared ? nde_ledger_create() : NULL;
    if (writes_shared && !own_ledger)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "push: out of memory for a task");
    if (!synchronous && !nde_scheduler_ensure_worker(scheduler))
        nde_scope_fail(s, NDE_ERROR_MEMORY, "push: no worker thread could be started");
    const bool queues = nde_scope_is_ok(s);
    if (queues) {
        task->work.ledger = own_ledger ? own_ledger : s->ledger;
        nde_ref(&s->engine->references);
        nde_ref(&task->work.ledger->references);
        add_arrays(task, reads, n_reads, false);
        add_arrays(task, writes, n_writes, true);
        if (allocates)
            nde_ration_add_access(s->engine, &task->work);
        if (synchronous)
            nde_scheduler_run_here(scheduler, &task->work, NULL);
        else
            nde_scheduler_push(scheduler, &task->work);
        nde_scheduler_throttle(scheduler, s->patience);
        wait_for_shared(scheduler, reads, n_reads);
        wait_for_shared(scheduler, writes, n_writes);
    }
    if (queues && own_ledger)
        nde_ledger_report(own_ledger, &s->error);
    nde_scheduler_unlock(scheduler);
    nde_ledger_release(own_ledger);
    return queues;
}

static nde_task *new_task(nde_scope *s, nde_task_fn run, size_t n_arrays)
{
    static const nde_work_type type = {.foreign = true, .run = run_task, .retire = retire, .dispose = dispose};
    if (!run)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "push: the function is NULL");
    nde_task *task =
        nde_malloc(sizeof *task + 2 * sizeof(nde_access) + n_arrays * (sizeof(task_array) + sizeof(nde_access)));
    if (!task)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "push: out of memory for a task");
    *task = (nde_task){.work = {.type = &type, .name = "task", .has_effects = true, .checks_data = true},
                       .engine = s->engine,
                       .run = run};
    task->work.accesses = (nde_access *)(task->arrays + n_arrays);
    return task;
}

nde_status nde_push(nde_scope *s, nde_task_fn run, void *payload, void (*free_payload)(void *), nde_array *const *reads,
                    int32_t n_reads, nde_array *const *writes, int32_t n_writes)
{
    bool valid = nde_scope_enter(s, "push") && check_arrays(s, reads, n_reads, false) &&
                 check_arrays(s, writes, n_writes, true) && check_untracked(s, reads, n_reads, writes, n_writes);
    nde_task *task = valid ? new_task(s, run, (size_t)n_reads + (size_t)n_writes) : NULL;
    if (task) {
        task->payload = payload;
        task->free_payload = free_payload;
        if (submit(s, task, reads, n_reads, writes, n_writes))
            return s->error.status;
    }
    nde_free(task);
    if (free_payload)
        free_payload(payload);
    return nde_scope_status(s);
}
