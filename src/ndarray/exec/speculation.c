#include "ndarray/exec/speculation.h"

#include "backend/primitives/index.h"
#include "ndarray/exec/share.h"

/* One for each input of a job, and for the earlier parts of its output. */
enum { MOST_EARLIER = NDE_MAX_OPERANDS + 1 };

/* It fails if its own check does, or an earlier verdict. */
struct nde_verdict {
    nde_work work;
    nde_refcount references; /* its work, later verdicts' work, and speculations */
    nde_device *device;
    nde_variable gate, outcome;
    nde_index_check check;
    int32_t n_earlier;
    nde_verdict *earlier[MOST_EARLIER];
    nde_access accesses[MOST_EARLIER + 2];
};

/* It holds the work of confirming, so that confirming cannot fail. */
struct nde_speculation {
    nde_work work;
    nde_access accesses[2];
    nde_verdict *verdict;
    nde_engine *engine;
    nde_storage *storage;
    bool is_new; /* without the verdict it has no contents */
};

/* ---- Verdicts ---- */

static void release_verdict(nde_verdict *verdict)
{
    if (!nde_unref(&verdict->references))
        return;
    nde_failure_release(verdict->outcome.failure);
    nde_ledger_release(verdict->work.ledger);
    nde_free(verdict);
}

static nde_status run_verdict(nde_work *work, nde_error *error)
{
    nde_verdict *verdict = (nde_verdict *)work;
    nde_backend *backend = verdict->device->backend;
    return verdict->check.pending ? backend->type->conclude_check(backend, &verdict->check, work, error) : NDE_OK;
}

static void dispose_verdict(nde_work *work)
{
    nde_verdict *verdict = (nde_verdict *)work;
    nde_device *device = verdict->device;
    if (verdict->check.pending)
        device->backend->type->end_check(device->backend, &verdict->check);
    for (int32_t i = 0; i < verdict->n_earlier; i++)
        release_verdict(verdict->earlier[i]);
    release_verdict(verdict);
    nde_engine_release_locked(device->engine);
}

typedef struct verdicts {
    int32_t count;
    nde_verdict *items[MOST_EARLIER];
} verdicts;

/* The reference that it starts with is its work's. */
static nde_verdict *create_verdict(const nde_job *job, const verdicts *earlier)
{
    static const nde_work_type type = {.run = run_verdict, .dispose = dispose_verdict};
    nde_verdict *verdict = nde_malloc(sizeof *verdict);
    if (!verdict)
        return NULL;
    verdict->work = (nde_work){.type = &type,
                               .name = job->call.primitive->checks_indices ? job->work.name : NULL,
                               .ledger = job->work.ledger,
                               .accesses = verdict->accesses,
                               .is_remote = true,
                               .checks_data = true};
    atomic_init(&verdict->references, 1);
    verdict->device = job->device;
    verdict->check.pending = NULL;
    verdict->n_earlier = earlier->count;
    nde_variable_init(&verdict->gate, 0);
    nde_variable_init(&verdict->outcome, 0);
    nde_ref(&job->work.ledger->references);
    nde_ref(&job->engine->references);
    nde_work_add_access(&verdict->work, &verdict->gate, NDE_READS);
    nde_work_add_access(&verdict->work, &verdict->outcome, NDE_WRITES);
    for (int32_t i = 0; i < earlier->count; i++) {
        verdict->earlier[i] = earlier->items[i];
        nde_ref(&earlier->items[i]->references);
        nde_work_add_access(&verdict->work, &earlier->items[i]->outcome, NDE_READS);
    }
    return verdict;
}

void nde_verdict_push(nde_verdict *verdict)
{
    nde_scheduler_push(verdict->device->engine->scheduler, &verdict->work);
}

nde_variable *nde_verdict_gate(nde_verdict *verdict)
{
    return &verdict->gate;
}

nde_index_check *nde_verdict_check(nde_verdict *verdict)
{
    return &verdict->check;
}

static bool is_pending(const nde_verdict *verdict)
{
    return !nde_variable_is_free(&verdict->outcome, NDE_READS);
}

/* ---- Confirming ---- */

void nde_speculation_free(nde_speculation *speculation)
{
    release_verdict(speculation->verdict);
    nde_free(speculation);
}

static nde_status do_nothing(nde_work *work, nde_error *error)
{
    (void)work, (void)error;
    return NDE_OK;
}

static void retire_confirmation(nde_work *work, bool succeeded)
{
    nde_speculation *speculation = (nde_speculation *)work;
    nde_storage *storage = speculation->storage;
    if (!succeeded && speculation->is_new) {
        nde_buffer *unfounded = storage->buffer;
        storage->buffer = NULL;
        nde_cache_release(&storage->device->cache, unfounded);
    }
    nde_storage_release_locked(storage);
}

static void dispose_confirmation(nde_work *work)
{
    nde_speculation *speculation = (nde_speculation *)work;
    release_verdict(speculation->verdict);
    nde_engine_free_work(speculation->engine, work);
}

void nde_storage_confirm(nde_storage *storage)
{
    static const nde_work_type type = {
        .run = do_nothing, .retire = retire_confirmation, .dispose = dispose_confirmation};
    nde_speculation *speculation = storage->speculation;
    if (!speculation)
        return;
    storage->speculation = NULL;
    nde_verdict *verdict = speculation->verdict;
    if (!is_pending(verdict) && !verdict->outcome.failure) {
        nde_speculation_free(speculation);
        return;
    }
    speculation->work = (nde_work){.type = &type, .ledger = verdict->work.ledger, .accesses = speculation->accesses};
    speculation->engine = storage->engine;
    speculation->storage = nde_storage_retain(storage);
    nde_ref(&verdict->work.ledger->references);
    nde_ref(&storage->engine->references);
    nde_work_add_access(&speculation->work, &verdict->outcome, NDE_READS);
    nde_work_add_access(&speculation->work, &storage->var, NDE_WRITES);
    nde_scheduler_push(storage->engine->scheduler, &speculation->work);
}

/* ---- Speculating ---- */

/* NULL once its verdict is known. */
static nde_verdict *pending_verdict(nde_storage *storage)
{
    if (storage->speculation && !is_pending(storage->speculation->verdict))
        nde_storage_confirm(storage);
    return storage->speculation ? storage->speculation->verdict : NULL;
}

static void collect(verdicts *found, nde_storage *storage)
{
    nde_verdict *verdict = storage ? pending_verdict(storage) : NULL;
    for (int32_t i = 0; verdict && i < found->count; i++)
        if (found->items[i] == verdict)
            return;
    if (verdict)
        found->items[found->count++] = verdict;
}

static void rest_on(nde_storage *storage, nde_speculation *speculation, nde_verdict *verdict, bool is_new)
{
    nde_ref(&verdict->references);
    if (storage->speculation)
        nde_speculation_free(storage->speculation);
    speculation->verdict = verdict;
    speculation->is_new = is_new;
    storage->speculation = speculation;
}

void nde_storage_inherit_speculation(nde_storage *heir, nde_storage *source)
{
    nde_verdict *verdict = pending_verdict(source);
    nde_speculation *speculation = verdict ? nde_malloc(sizeof *speculation) : NULL;
    if (speculation)
        rest_on(heir, speculation, verdict, true);
    else if (verdict)
        nde_storage_confirm(source);
}

static void confirm_all(const nde_job *job)
{
    for (int32_t i = 0; i < job->n_inputs; i++)
        if (job->inputs[i])
            nde_storage_confirm(job->inputs[i]);
    if (job->output)
        nde_storage_confirm(job->output);
}

/* As in `x += 1`: if the verdict fails, the target loses its contents anyway. */
static bool updates_itself(const nde_job *job, const verdicts *found)
{
    const nde_speculation *own = job->output->speculation;
    return job->call.primitive->is_map && own && own->is_new && found->count == 1 && found->items[0] == own->verdict &&
           own->verdict->work.ledger == job->work.ledger;
}

static bool speculate(nde_job *job, bool checks)
{
    verdicts found = {0};
    for (int32_t i = 0; i < job->n_inputs; i++)
        collect(&found, job->inputs[i]);
    if (!job->has_new_output && updates_itself(job, &found))
        return true;
    const bool is_new = job->has_new_output && !job->call.primitive->reads_output;
    if (is_new) {
        collect(&found, job->output);
    } else {
        confirm_all(job);
        found.count = 0;
    }
    if (found.count == 0 && !checks)
        return true;

    const bool reuses = !checks && found.count == 1 && found.items[0]->work.ledger == job->work.ledger;
    const int32_t n_results = 1 + job->call.n_further;
    nde_speculation *speculations[NDE_MAX_RESULTS];
    int32_t n_made = 0;
    while (n_made < n_results && (speculations[n_made] = nde_malloc(sizeof(nde_speculation))))
        n_made++;
    nde_verdict *verdict = n_made < n_results ? NULL : reuses ? found.items[0] : create_verdict(job, &found);
    for (int32_t i = 0; i < n_made; i++) {
        if (verdict)
            rest_on(i ? job->further[i - 1] : job->output, speculations[i], verdict, is_new);
        else
            nde_free(speculations[i]);
    }
    if (!verdict)
        return false;
    if (checks)
        job->verdict = verdict;
    else if (!reuses)
        nde_verdict_push(verdict);
    return true;
}

void nde_plan_speculation(nde_job *job, bool is_queued)
{
    const bool checks = job->call.primitive->checks_indices;
    const bool may = job->output && !job->output->share && !job->call.primitive->trusts_inputs &&
                     (!checks || (is_queued && !job->engine->is_tracing));
    if (!may || !speculate(job, checks))
        confirm_all(job);
}
