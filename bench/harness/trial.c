#include "trial.h"
#include "inputs.h"
#include "support.h"
#include "timing.h"

#include <stdlib.h>

int64_t array_bytes(const nde_array *a)
{
    return nde_size(a) * nde_dtype_size(nde_dtype_of(a));
}

static void load_operands(bench_trial *trial)
{
    for (int i = 0; i < row_operand_count(&trial->row); i++) {
        const bench_operand *operand = &trial->row.operands[i];
        void *data = generate_input(&trial->row, i);
        trial->operands[i] = nde_retain(nde_from_host(trial->scope, data, operand_size(operand), operand->dtype,
                                                      operand->shape, operand_rank(operand)));
        free(data);
        trial->compulsory_bytes += array_bytes(trial->operands[i]);
    }
    nde_wait_all(trial->scope);
}

static void run_once(bench_trial *trial)
{
    nde_scope *s = trial->scope;
    nde_memory_stats before = {.size = sizeof before}, after = {.size = sizeof after};
    nde_reset_peak_memory(s);
    nde_get_memory_stats(s, &before);
    trial->result = nde_retain(trial->row.expression(s, trial->operands));
    nde_wait(s, trial->result);
    nde_get_memory_stats(s, &after);
    nde_scope_reset(s);
    trial->compulsory_bytes += array_bytes(trial->result);
    trial->allocated_only_result = after.peak_live_bytes - before.live_bytes <= array_bytes(trial->result);
}

bench_trial trial_open(const bench_row *row, nde_engine *engine, nde_device_type device)
{
    bench_trial trial = {.row = *row, .device = device, .scope = nde_scope_open(engine)};
    nde_scope_set_device(trial.scope, device, 0);
    load_operands(&trial);
    run_once(&trial);
    require_ok(trial.scope, row->name);
    return trial;
}

void trial_close(bench_trial *trial)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        nde_release(trial->operands[i]);
    nde_release(trial->result);
    nde_scope_close(trial->scope);
}

static double finish_each(void *state, int64_t count)
{
    bench_trial *trial = state;
    nde_scope *s = trial->scope;
    double start = now();
    for (int64_t i = 0; i < count; i++) {
        nde_wait(s, trial->row.expression(s, trial->operands));
        nde_scope_reset(s);
    }
    double seconds = now() - start;
    require_ok(s, trial->row.name);
    return seconds / (double)count;
}

static int calls_per_wait(const bench_trial *trial)
{
    return trial->row.kind == KIND_QUEUEING ? QUEUED_CALLS_PER_WAIT : GPU_CALLS_PER_WAIT;
}

/* A count here is one group of queued calls and its wait. */
static double queue_in_groups(void *state, int64_t count)
{
    bench_trial *trial = state;
    nde_scope *s = trial->scope;
    int calls = calls_per_wait(trial);
    double seconds = 0;
    for (int64_t group = 0; group < count; group++) {
        double start = now();
        for (int i = 0; i < calls; i++) {
            nde_start(s, trial->row.expression(s, trial->operands));
            nde_scope_reset(s);
        }
        double queued = now();
        /* The calls are independent, so the last may not be the last to end. */
        nde_wait_all(s);
        seconds += (trial->row.kind == KIND_QUEUEING ? queued : now()) - start;
    }
    require_ok(s, trial->row.name);
    return seconds / (double)count;
}

double trial_time(bench_trial *trial)
{
    if (trial->device == NDE_CPU)
        return time_round(finish_each, trial);
    return time_round(queue_in_groups, trial) / calls_per_wait(trial);
}
