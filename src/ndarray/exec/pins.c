#include "ndarray/exec/pins.h"

#include "base/integers.h"
#include "ndarray/exec/fusion.h"

enum { MOST_EXCESS = 32 << 20 };

/* A review looks at every recipe, so the work in between must grow with their number. */
enum { BYTES_BETWEEN_REVIEWS = 4 << 20, MORE_FOR_EACH_RECIPE = 4 << 10 };

/* Sizes count up to this, so that sums of them can be taken apart again. */
#define LARGEST_COUNTED (INT64_C(1) << 38)

void nde_pins_add(nde_job *recipe)
{
    nde_engine *engine = recipe->engine;
    bool reads = false;
    for (int32_t i = 0; i < recipe->n_inputs; i++) {
        nde_storage *input = recipe->inputs[i];
        if (input && input->n_recipe_reads++ == 0)
            engine->pins.unreviewed_bytes = nde_saturating_sum(engine->pins.unreviewed_bytes, input->var.bytes);
        reads |= input != NULL;
    }
    nde_list_init(&recipe->pending.in_pins);
    if (!reads)
        return;
    nde_list_append(&engine->pins.recipes, &recipe->pending.in_pins);
    recipe->pending.made_at = engine->pins.n_calls;
    engine->pins.count++;
    engine->pins.deferred_bytes += nde_lesser(recipe->output->var.bytes, LARGEST_COUNTED);
}

void nde_pins_remove(nde_job *recipe)
{
    if (nde_list_is_empty(&recipe->pending.in_pins))
        return;
    for (int32_t i = 0; i < recipe->n_inputs; i++)
        if (recipe->inputs[i])
            recipe->inputs[i]->n_recipe_reads--;
    nde_list_remove(&recipe->pending.in_pins);
    recipe->engine->pins.count--;
    recipe->engine->pins.deferred_bytes -= nde_lesser(recipe->output->var.bytes, LARGEST_COUNTED);
}

/* Queued work does not count as keeping it alive, or the answer would depend on how far that has come. */
int64_t nde_pinned_bytes(const nde_job *recipe, bool counts_imports)
{
    int64_t bytes = 0;
    for (int32_t i = 0; i < recipe->n_inputs; i++) {
        const nde_storage *input = recipe->inputs[i];
        if (input && input->references == input->n_job_uses && (counts_imports || !input->import))
            bytes += nde_pieces(nde_lesser(input->var.bytes, LARGEST_COUNTED), input->n_recipe_reads);
    }
    return bytes;
}

typedef enum { AT_WAIT, AT_CALL, AT_RELEASE } occasion;

/* The result of the last call is about to be used, if ever it is, and storing it would undo `sum(f(x) + g(x))`. One
 * that has been used is often released just after its inputs. */
static int64_t excess_of(const nde_job *recipe, occasion at)
{
    if ((at != AT_WAIT && recipe->pending.made_at == recipe->engine->pins.n_calls) ||
        (at == AT_RELEASE && recipe->pending.n_uses))
        return 0;
    return nde_larger(nde_pinned_bytes(recipe, true) - recipe->output->var.bytes, 0);
}

static void review(nde_engine *engine, occasion at)
{
    nde_link *recipes = &engine->pins.recipes;
    int64_t excess = 0;
    engine->pins.unreviewed_bytes = 0;
    for (const nde_link *link = recipes->next; link != recipes && excess <= MOST_EXCESS; link = link->next)
        excess += excess_of(nde_pinning_recipe_at(link), at);
    if (excess <= MOST_EXCESS)
        return;
    for (nde_link *link = recipes->next, *next; link != recipes; link = next) {
        nde_job *recipe = nde_pinning_recipe_at(link);
        next = link->next;
        if (excess_of(recipe, at)) {
            recipe->is_overdue = nde_job_has_its_turn(recipe);
            nde_recipe_launch(recipe->output);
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
    if (engine->pins.unreviewed_bytes > BYTES_BETWEEN_REVIEWS + engine->pins.count * MORE_FOR_EACH_RECIPE)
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
