/* Copying a fusion's steps into a job that uses it. */
#include "base/integers.h"
#include "ndarray/exec/fusion.h"

/* An operator has up to three inputs. Each may be a load and a cast, after the steps absorbed so far. */
enum {
    MOST_ABSORBED_STEPS = NDE_MAX_STEPS - NDE_STEPS_OF_AN_OPERATOR - 6,
    MOST_ABSORBED_OPERANDS = NDE_MAX_OPERANDS - 2,
};

/* Storing a value and loading it again costs about this many plain adds. */
enum { COST_OF_STORING = 4, MOST_USES = 8 };

/* A fusion may keep alive this fraction of what the whole queue may. */
enum { PINNED_SHARE_OF_QUEUE = 2 };

/* Notes one more use, and says whether the fusion would now have been computed too often. */
static bool is_overused(nde_job *fusion)
{
    uint64_t now = fusion->engine->n_fused_runs;
    fusion->pending.n_reruns += fusion->pending.n_uses > 0 && fusion->pending.used_at != now;
    fusion->pending.used_at = now;
    return ++fusion->pending.n_uses > MOST_USES ||
           fusion->pending.n_reruns * nde_program_cost(&fusion->call.program) > COST_OF_STORING;
}

static bool operands_step_as_one(const nde_call *fusion, int32_t outer, int32_t inner, int64_t inner_extent)
{
    for (const nde_view *view = fusion->operands; view < fusion->operands + fusion->n_operands; view++)
        if (view->strides[outer] != view->strides[inner] * inner_extent)
            return false;
    return true;
}

/* The innermost of the run of a fusion's axes that one axis of its result covers; -1 if there is no such run. */
static int32_t match_axis(const nde_call *fusion, int64_t extent, int64_t stride, uint64_t *matched)
{
    int32_t inner = fusion->ndim - 1;
    while (inner >= 0 && (fusion->shape[inner] == 1 || fusion->out.strides[inner] != stride))
        inner--;
    int64_t covered = 1;
    for (int32_t own = inner; own >= 0 && covered < extent; own--) {
        if (fusion->shape[own] == 1)
            continue;
        if ((*matched >> own & 1) || !operands_step_as_one(fusion, own, inner, covered))
            return -1;
        *matched |= UINT64_C(1) << own;
        covered *= fusion->shape[own];
    }
    return covered == extent ? inner : -1;
}

/* Finds the fusion's axis behind each of the job's (-1 for a unit one). Fails unless the job visits each element
 * exactly once: through a slice the work is not all needed, and through a broadcast it would be repeated. */
static bool match_axes(int32_t *axes, const nde_call *job, const int64_t *strides, const nde_call *fusion)
{
    if (nde_call_size(job) != nde_call_size(fusion))
        return false;
    uint64_t matched = 0;
    for (int32_t axis = 0; axis < job->ndim; axis++) {
        axes[axis] = job->shape[axis] == 1 ? -1 : match_axis(fusion, job->shape[axis], strides[axis], &matched);
        if (axes[axis] < 0 && job->shape[axis] != 1)
            return false;
    }
    return true;
}

static bool pins_too_much(const nde_job *job)
{
    int64_t bytes = 0, largest = 0;
    for (int32_t i = 0; i < job->n_inputs; i++) {
        bool counts = job->inputs[i];
        for (int32_t earlier = 0; counts && earlier < i; earlier++)
            counts = job->inputs[earlier] != job->inputs[i];
        if (counts) {
            bytes = nde_saturating_sum(bytes, job->inputs[i]->var.bytes);
            largest = nde_larger(largest, job->inputs[i]->var.bytes);
        }
    }
    /* Launching it would pin a result instead, so a few operands are always allowed. */
    return bytes > job->engine->config.max_queued_bytes / PINNED_SHARE_OF_QUEUE && bytes / 3 > largest;
}

static nde_value_id copy_load(nde_job *job, const nde_job *fusion, int operand, const int32_t *axes)
{
    const nde_view *view = &fusion->call.operands[operand];
    int64_t strides[NDE_MAX_CALL_NDIM];
    for (int32_t axis = 0; axis < job->call.ndim; axis++)
        strides[axis] = axes[axis] < 0 ? 0 : view->strides[axes[axis]];
    return nde_job_load(job, fusion->inputs[operand], view->dtype, view->offset, strides);
}

/* -1, with the job as it was, if the result would be too large. */
static nde_value_id copy_steps(nde_job *job, const nde_job *fusion, const int32_t *axes)
{
    nde_call *call = &job->call;
    const nde_program *steps = &fusion->call.program;
    const int32_t had_steps = call->program.n_steps, had_operands = call->n_operands;
    uint8_t renumbered[NDE_MAX_STEPS] = {0};
    bool fits = had_operands < NDE_MAX_OPERANDS;

    for (int32_t i = 0; fits && i < steps->n_steps; i++) {
        nde_step step = steps->steps[i];
        for (int input = 0; input < step.n_inputs; input++)
            step.in[input] = renumbered[step.in[input]];
        renumbered[i] = (uint8_t)(step.kind == NDE_STEP_LOAD ? copy_load(job, fusion, step.in[0], axes)
                                                             : nde_emit(&call->program, step));
        fits = call->program.n_steps <= MOST_ABSORBED_STEPS && call->n_operands <= MOST_ABSORBED_OPERANDS;
    }
    if (fits && !pins_too_much(job))
        return renumbered[steps->result];
    call->program.n_steps = had_steps;
    call->n_operands = had_operands;
    nde_job_release_inputs(job, had_operands);
    return -1;
}

static void note_absorbed(nde_job *job, const char *name)
{
    for (int32_t i = 0; i < job->n_absorbed; i++)
        if (job->absorbed[i] == name)
            return;
    if (job->n_absorbed < NDE_MOST_ABSORBED_NAMES)
        job->absorbed[job->n_absorbed++] = name;
}

nde_value_id nde_fusion_absorb_or_launch(nde_job *job, const nde_array *a, const int64_t *strides)
{
    nde_job *fusion = a->storage->fusion;
    int32_t axes[NDE_MAX_CALL_NDIM] = {0};
    nde_value_id value = -1;
    /* The dtypes differ for a view of complex numbers as their parts, or the reverse. */
    if (!fusion->pending.must_be_stored && a->dtype == fusion->call.out.dtype) {
        if (nde_call_is_constant(&fusion->call))
            value = nde_emit(&job->call.program, fusion->call.program.steps[0]);
        else if (match_axes(axes, &job->call, strides, &fusion->call) && !is_overused(fusion))
            value = copy_steps(job, fusion, axes);
    }
    if (value < 0) {
        nde_fusion_launch(a->storage);
        return -1;
    }
    nde_list_remove(&fusion->pending.unconsumed);
    job->is_fused = true;
    for (int32_t i = 0; i < fusion->n_absorbed; i++)
        note_absorbed(job, fusion->absorbed[i]);
    note_absorbed(job, fusion->work.name);
    return value;
}
