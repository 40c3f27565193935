#include "ndarray/exec/pins.h"

#include "base/integers.h"
#include "ndarray/exec/fusion.h"

enum { MOST_EXCESS = 32 << 20 };

/* A review looks at every fusion, so the work in between must grow with their number. */
enum { BYTES_BETWEEN_REVIEWS = 4 << 20, MORE_FOR_EACH_FUSION = 4 << 10 };

/* Sizes count up to this, so that sums of them can be taken apart again. */
#define LARGEST_COUNTED (INT64_C(1) << 38)

void nde_pins_add(nde_job *fusion)
{
    nde_engine *engine = fusion->engine;
    bool reads = false;
    for (int32_t i = 0; i < fusion->n_inputs; i++) {
        nde_storage *input = fusion->inputs[i];
        if (input && input->n_fusion_reads++ == 0)
            engine->pins.unreviewed_bytes = nde_saturating_sum(engine->pins.unreviewed_bytes, input->var.bytes);
        reads |= input != NULL;
    }
    nde_list_init(&fusion->pending.in_pins);
    if (!reads)
        return;
    nde_list_append(&engine->pins.fusions, &fusion->pending.in_pins);
    fusion->pending.made_at = engine->pins.n_calls;
    engine->pins.count++;
    engine->pins.deferred_bytes += nde_lesser(fusion->output->var.bytes, LARGEST_COUNTED);
}

void nde_pins_remove(nde_job *fusion)
{
    if (nde_list_is_empty(&fusion->pending.in_pins))
        return;
    for (int32_t i = 0; i < fusion->n_inputs; i++)
        if (fusion->inputs[i])
            fusion->inputs[i]->n_fusion_reads--;
    nde_list_remove(&fusion->pending.in_pins);
    fusion->engine->pins.count--;
    fusion->engine->pins.deferred_bytes -= nde_lesser(fusion->output->var.bytes, LARGEST_COUNTED);
}

/* Queued work does not count as keeping it alive, or the answer would depend on how far that has come. */
int64_t nde_pinned_bytes(const nde_job *fusion, bool counts_imports)
{
    int64_t bytes = 0;
    for (int32_t i = 0; i < fusion->n_inputs; i++) {
        const nde_storage *input = fusion->inputs[i];
        if (input && input->references == input->n_job_uses && (counts_imports || !input->import))
            bytes += nde_pieces(nde_lesser(input->var.bytes, LARGEST_COUNTED), input->n_fusion_reads);
    }
    return bytes;
}

typedef enum { AT_WAIT, AT_CALL, AT_RELEASE } occasion;

/* The result of the last call is about to be used, if ever it is, and storing it would undo `sum(f(x) + g(x))`. One
 * that has been used is often released just after its inputs. */
static int64_t excess_of(const nde_job *fusion, occasion at)
{
    if ((at != AT_WAIT && fusion->pending.made_at == fusion->engine->pins.n_calls) ||
        (at == AT_RELEASE && fusion->pending.n_uses))
        return 0;
    return nde_larger(nde_pinned_bytes(fusion, true) - fusion->output->var.bytes, 0);
}

static void review(nde_engine *engine, occasion at)
{
    nde_link *fusions = &engine->pins.fusions;
    int64_t excess = 0;
    engine->pins.unreviewed_bytes = 0;
    for (const nde_link *link = fusions->next; link != fusions && excess <= MOST_EXCESS; link = link->next)
        excess += excess_of(nde_pinning_fusion_at(link), at);
    if (excess <= MOST_EXCESS)
        return;
    for (nde_link *link = fusions->next, *next; link != fusions; link = next) {
        nde_job *fusion = nde_pinning_fusion_at(link);
        next = link->next;
        if (excess_of(fusion, at)) {
            fusion->is_overdue = nde_job_has_its_turn(fusion);
            nde_fusion_launch(fusion->output);
        }
    }
}

void nde_pins_review(nde_engine *engine)
{
    review(engine, AT_WAIT);
}

static void review_if_due(nde_engine *engine, int64_t bytes, occasion at)
{
    engine->pins.unreviewed_bytes = nde_saturating_sum(engine->pins.unreviewed_bytes, bytes);
    if (engine->pins.unreviewed_bytes > BYTES_BETWEEN_REVIEWS + engine->pins.count * MORE_FOR_EACH_FUSION)
        review(engine, at);
}

void nde_pins_note_call(nde_engine *engine, int64_t bytes, nde_patience *patience)
{
    review_if_due(engine, bytes, AT_CALL);
    engine->pins.n_calls++;
    /* Or the caller could make new arrays faster than workers free the old. */
    nde_scheduler_wait_var(engine->scheduler, &engine->pins.overdue, patience);
}

void nde_pins_note_release(nde_storage *storage)
{
    nde_scheduler_lock(storage->engine->scheduler);
    /* Counted as a job's, the reference no longer keeps the storage from being pinned. */
    if (storage->references == ++storage->n_job_uses)
        review_if_due(storage->engine, storage->var.bytes, AT_RELEASE);
    storage->n_job_uses--;
    nde_scheduler_unlock(storage->engine->scheduler);
}
