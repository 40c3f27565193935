#include "ndarray/exec/job.h"

#include "base/integers.h"
#include "ndarray/context/tracing.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/pins.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/release.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/speculation.h"
#include "ndarray/exec/staging.h"

#include <string.h>

/* Up to this many grains, handing work to another thread costs more than it saves the caller. */
enum { SMALL_GRAINS = 8 };

/* The dtype is not known yet, so the job is taken to have the widest. */
static void review_memory(const nde_job *job)
{
    const int64_t bytes = nde_saturating_product(nde_call_size(&job->call), sizeof(nde_scalar));
    if (job->engine->keeps_to_limit)
        nde_ration_prepare(job->engine, bytes);
    nde_pins_note_call(job->engine, bytes, job->scope->patience);
}

void nde_job_begin(nde_job *job, nde_scope *s, const char *name, nde_device *device, const nde_primitive *primitive,
                   const int64_t *shape, int32_t ndim)
{
    job->work.ledger = s->ledger;
    job->engine = s->engine;
    job->scope = s;
    job->device = device;
    job->work.name = name;
    job->output = NULL;
    job->is_overdue = false;
    job->keeps_contents = job->clears_mark = job->is_fused = job->has_new_output = false;
    job->is_planned = device->type == NDE_CPU;
    job->verdict = NULL;
    job->handed_over = 0;
    job->n_inputs = job->n_absorbed = 0;
    nde_call_init(&job->call, primitive, shape, ndim);
    job->call.out.buffer = NULL;
    nde_scheduler_lock(s->engine->scheduler);
    if (s->engine->pins.count || !nde_list_is_empty(&s->engine->pins.overdue.accesses))
        review_memory(job);
}

void nde_broadcast_strides(int64_t *strides, int32_t ndim, const int64_t *shape, const int64_t *own_strides,
                           int32_t own_ndim)
{
    for (int32_t axis = 0, own = own_ndim - ndim; axis < ndim; axis++, own++)
        strides[axis] = own < 0 || shape[own] == 1 ? 0 : own_strides[own];
}

static nde_view *add_view(nde_job *job, nde_storage *storage, nde_dtype dtype, int64_t offset)
{
    nde_view *view = &job->call.operands[job->call.n_operands++];
    job->inputs[job->n_inputs++] = storage ? nde_storage_use(storage) : NULL;
    view->buffer = NULL;
    view->dtype = dtype;
    view->offset = offset;
    return view;
}

static bool same_strides(const int64_t *a, const int64_t *b, int32_t ndim)
{
    for (int32_t axis = 0; axis < ndim; axis++)
        if (a[axis] != b[axis])
            return false;
    return true;
}

nde_value_id nde_job_load(nde_job *job, nde_storage *storage, nde_dtype dtype, int64_t offset, const int64_t *strides)
{
    nde_call *call = &job->call;
    int32_t i = 0;
    while (i < call->n_operands &&
           !(job->inputs[i] == storage && call->operands[i].offset == offset && call->operands[i].dtype == dtype &&
             same_strides(call->operands[i].strides, strides, call->ndim)))
        i++;
    if (i == call->n_operands) {
        nde_view *view = add_view(job, storage, dtype, offset);
        for (int32_t axis = 0; axis < call->ndim; axis++)
            view->strides[axis] = strides[axis];
    }
    return nde_emit_load(&call->program, i, dtype);
}

static nde_value_id emit_weak_complex(nde_program *program, const nde_array *a, nde_dtype dtype)
{
    const nde_dtype part = nde_is_complex(dtype) ? nde_part_dtype(dtype) : NDE_FLOAT64;
    const nde_scalar imaginary = nde_cast_scalar((nde_scalar){.float64 = a->imaginary}, NDE_FLOAT64, part);
    const nde_value_id re = nde_emit_constant(program, nde_cast_scalar(a->value, NDE_FLOAT64, part), part);
    return nde_emit_cast(program, nde_emit_complex(program, re, nde_emit_constant(program, imaginary, part)), dtype);
}

nde_value_id nde_job_value(nde_job *job, const nde_array *a, nde_dtype dtype)
{
    nde_program *program = &job->call.program;
    if (nde_is_weak(a))
        return nde_is_complex(a->dtype) ? emit_weak_complex(program, a, dtype)
                                        : nde_emit_constant(program, nde_cast_scalar(a->value, a->dtype, dtype), dtype);

    int64_t strides[NDE_MAX_CALL_NDIM];
    nde_broadcast_strides(strides, job->call.ndim, a->shape, a->strides, a->ndim);
    nde_value_id value = a->storage->fusion ? nde_fusion_absorb_or_launch(job, a, strides) : -1;
    if (value < 0)
        value = nde_job_load(job, a->storage, a->dtype, a->offset, strides);
    return nde_emit_cast(program, value, dtype);
}

nde_view *nde_job_add_operand(nde_job *job, const nde_array *a)
{
    nde_fusion_launch(a->storage);
    nde_view *view = add_view(job, a->storage, a->dtype, a->offset);
    memset(view->strides, 0, (size_t)job->call.ndim * sizeof(int64_t));
    return view;
}

void nde_job_add_dependency(nde_job *job, const nde_array *a)
{
    nde_fusion_launch(a->storage);
    job->inputs[job->n_inputs++] = nde_storage_use(a->storage);
}

void nde_job_release_inputs(nde_job *job, int32_t first)
{
    while (job->n_inputs > first) {
        nde_storage *input = job->inputs[--job->n_inputs];
        if (input)
            nde_storage_end_use(input);
    }
}

void nde_job_set_result(nde_job *job, const nde_array *result)
{
    nde_view *out = &job->call.out;
    job->output = result->storage;
    job->has_new_output = true;
    out->dtype = result->dtype;
    out->offset = result->offset;
    nde_broadcast_strides(out->strides, job->call.ndim, result->shape, result->strides, result->ndim);
}

void nde_job_add_result(nde_job *job, const nde_array *result)
{
    job->call.further[job->call.n_further] = NULL;
    job->further[job->call.n_further++] = nde_storage_use(result->storage);
}

static void end_further_writes(nde_job *job, bool happened)
{
    for (int32_t i = 0; i < job->call.n_further; i++) {
        if (job->call.further[i])
            nde_storage_end_write(job->further[i], job->call.further[i], happened);
        job->call.further[i] = NULL;
    }
}

void nde_job_set_target(nde_job *job, const nde_array *target)
{
    nde_fusions_before_write(target->storage);
    nde_job_set_result(job, target);
    job->has_new_output = false;
    job->clears_mark = nde_array_is_whole(target);
    job->keeps_contents = !job->clears_mark;
}

static nde_status run_primitive(nde_job *job, nde_work *later, nde_error *error)
{
    nde_backend *backend = job->device->backend;
    return job->may_be_staged ? nde_run_staged(job, later, error) : nde_run_kernel(backend, &job->call, later, error);
}

static nde_status follow_owner(nde_backend *backend, nde_buffer *buffer, nde_error *error)
{
    return backend->type->handover.receive(buffer, NDE_LEGACY_STREAM, error);
}

static nde_status await_use(nde_backend *backend, nde_buffer *buffer, nde_error *error)
{
    return backend->type->synchronize(backend, buffer, error);
}

static nde_status for_each_handed_over(const nde_job *job, nde_status (*act)(nde_backend *, nde_buffer *, nde_error *),
                                       nde_error *error)
{
    nde_status status = NDE_OK;
    for (int32_t i = 0; i <= job->n_inputs && status == NDE_OK; i++) {
        const nde_storage *storage = i < job->n_inputs ? job->inputs[i] : job->output;
        nde_buffer *buffer = storage && (job->handed_over >> i & 1) ? storage->buffer : NULL;
        if (buffer)
            status = act(buffer->backend, buffer, error);
    }
    return status;
}

/* Another owner may use any stream as soon as the call returns, so only the host's waiting keeps the two apart. */
static nde_status run_on_streams(nde_job *job, nde_error *error)
{
    nde_backend *backend = job->device->backend;
    const bool synchronizes = job->engine->config.synchronous || job->engine->is_tracing;
    job->call.check = job->verdict ? nde_verdict_check(job->verdict) : NULL;
    nde_status status = for_each_handed_over(job, follow_owner, error);
    if (status == NDE_OK)
        status = run_primitive(job, job->work.runs_here || synchronizes || job->handed_over ? NULL : &job->work, error);
    if (status != NDE_OK)
        return status;
    return synchronizes ? backend->type->synchronize(backend, NULL, error)
                        : for_each_handed_over(job, await_use, error);
}

static nde_status attempt(nde_job *job, nde_error *error)
{
    nde_call *call = &job->call;
    if (job->output)
        call->out.buffer = nde_storage_begin_write(job->output, job->keeps_contents, error);
    if (!call->out.buffer)
        return error->status;
    for (int32_t i = 0; i < call->n_further; i++) {
        call->further[i] = nde_storage_begin_write(job->further[i], call->primitive->reads_output, error);
        if (!call->further[i])
            return error->status;
    }
    if (nde_call_size(call) == 0 || (call->out.buffer->is_zeroed && nde_call_writes_zeros(call)))
        return NDE_OK;

    /* An input with no buffer is another part of the output, whose zeros have only now been stored. */
    for (int32_t i = 0; i < call->n_operands; i++)
        if (job->inputs[i])
            call->operands[i].buffer = job->inputs[i]->buffer ? job->inputs[i]->buffer : call->out.buffer;
    return job->work.is_remote ? run_on_streams(job, error) : run_primitive(job, NULL, error);
}

/* A scatter cannot start again. So if it may lack working space, it begins with its last try. */
static bool has_one_chance(const nde_job *job)
{
    enum { BYTES_A_PICK = 64, OTHER_BYTES = 1 << 20 };
    const nde_budget *budget = &job->device->backend->budget;
    if (!job->call.primitive->reads_output || !job->engine->keeps_to_limit || job->work.starved_at)
        return false;
    nde_memory_stats stats;
    nde_cache_stats(&job->device->cache, &stats);
    const int64_t room = budget->limit - budget->spent + stats.cached_bytes;
    return (room - (int64_t)job->engine->config.threads * OTHER_BYTES) / BYTES_A_PICK <
           nde_larger(nde_call_size(&job->call), job->output->var.bytes / 16);
}

static nde_status run(nde_work *work, nde_error *error)
{
    nde_job *job = (nde_job *)work;
    if (has_one_chance(job))
        return NDE_STARVED;
    nde_status status = attempt(job, error);
    if (status != NDE_ERROR_MEMORY)
        return status;
    /* Only a scatter reads its output, so any other job can start again. */
    nde_buffer *begun = job->output ? job->call.out.buffer : NULL;
    if (begun && begun == job->output->buffer && job->call.primitive->reads_output)
        return status;
    if (begun) {
        job->call.out.buffer = NULL;
        nde_storage_end_write(job->output, begun, false);
    }
    end_further_writes(job, false);
    return nde_starve_or_fail(job->engine, work, status);
}

static void retire_from_stack(nde_work *work, bool succeeded)
{
    nde_job *job = (nde_job *)work;
    if (job->output && job->call.out.buffer)
        nde_storage_end_write(job->output, job->call.out.buffer, succeeded);
    end_further_writes(job, succeeded);
    for (int32_t i = 0; i < job->call.n_further; i++)
        nde_storage_end_use(job->further[i]);
    nde_job_release_inputs(job, 0);
}

static void retire_from_heap(nde_work *work, bool succeeded)
{
    retire_from_stack(work, succeeded);
    nde_storage_end_use(((nde_job *)work)->output);
}

static void dispose(nde_work *work)
{
    nde_engine_recycle_job(((nde_job *)work)->engine, work, sizeof(nde_job));
}

static inline void plan(nde_job *job, bool is_queued)
{
    if (!job->is_planned)
        nde_plan_speculation(job, is_queued);
    job->is_planned = true;
}

static void note_handed_over(nde_job *job)
{
    for (int32_t i = 0; i <= job->n_inputs; i++) {
        const nde_storage *storage = i < job->n_inputs ? job->inputs[i] : job->output;
        if (storage && storage->device->type != NDE_CPU && nde_is_shared_synchronously(storage))
            job->handed_over |= 1U << i;
    }
}

bool nde_job_is_long(const nde_job *job)
{
    /* About 10 ms: a caller that does less itself spares waking a worker, and still answers in time. On large float64
     * numbers, a sine or a remainder takes many times its cost. */
    enum { LONG_COST = 1 << 25, MARGIN = 4 };
    const bool may_take_longer = !job->call.primitive->cost && job->call.out.dtype == NDE_FLOAT64;
    return job->device->type == NDE_CPU &&
           nde_call_cost(&job->call) > (may_take_longer ? LONG_COST / MARGIN : LONG_COST);
}

static void list_accesses(nde_job *job, const nde_work_type *type)
{
    nde_work *work = &job->work;
    work->type = type;
    work->accesses = job->accesses;
    work->n_accesses = 0;
    work->is_remote = job->device->type != NDE_CPU;
    work->checks_data = job->call.primitive->checks_indices;
    job->may_be_staged = work->has_effects = job->output && job->output->share;
    for (int32_t i = 0; i < job->n_inputs; i++) {
        if (job->inputs[i]) {
            nde_add_storage_access(work, job->inputs[i], NDE_READS);
            job->may_be_staged |= job->inputs[i]->share || job->inputs[i]->has_loose_bools;
        }
    }
    if (job->output)
        nde_add_storage_access(work, job->output, NDE_WRITES | (job->clears_mark ? NDE_CLEARS : 0));
    for (int32_t i = 0; i < job->call.n_further; i++)
        nde_add_storage_access(work, job->further[i], NDE_WRITES);
    if (job->verdict)
        nde_work_add_access(work, nde_verdict_gate(job->verdict), NDE_WRITES | NDE_UNMARKED);
    if (job->is_overdue)
        nde_work_add_access(work, &job->engine->pins.overdue, 0);
    if (job->engine->keeps_to_limit && job->output)
        nde_ration_add_access(job->engine, work);
    if (work->is_remote)
        note_handed_over(job);
    job->engine->n_fused_runs += job->is_fused;
}

nde_job *nde_job_to_heap(const nde_job *job)
{
    nde_job *copy = nde_spares_take(&job->engine->spare_jobs, sizeof *copy);
    if (!copy)
        return NULL;
    memcpy(copy, job, offsetof(nde_job, pending));
    nde_call_copy(&copy->call, &job->call);
    nde_ref(&copy->work.ledger->references);
    return copy;
}

void nde_job_push(nde_job *job)
{
    static const nde_work_type on_heap = {
        .run = run, .retire = retire_from_heap, .dispose = dispose, .describe = nde_describe_job};
    nde_ref(&job->engine->references);
    plan(job, true);
    list_accesses(job, &on_heap);
    job->work.is_long = nde_job_is_long(job);
    nde_scheduler_push(job->engine->scheduler, &job->work);
    if (job->verdict)
        nde_verdict_push(job->verdict);
}

static void unlock(const nde_job *job)
{
    nde_scheduler_throttle(job->engine->scheduler, job->scope->patience);
    nde_scheduler_unlock(job->engine->scheduler);
}

static nde_status run_here(nde_job *job, bool may_be_long, nde_error *error)
{
    static const nde_work_type on_stack = {.run = run, .retire = retire_from_stack, .describe = nde_describe_job};
    plan(job, false);
    if (error)
        job->work.ledger = NULL;
    list_accesses(job, &on_stack);
    job->work.is_long = may_be_long && nde_job_is_long(job);
    nde_status status = nde_scheduler_run_here(job->engine->scheduler, &job->work, error);
    nde_scheduler_unlock(job->engine->scheduler);
    return status;
}

/* The other owner would never see a mark, which would only make later writes go missing too. */
__attribute__((noinline)) static nde_status write_shared(nde_job *job)
{
    nde_error error;
    const nde_status status = run_here(job, true, &error);
    if (status != NDE_OK)
        nde_scope_fail(job->scope, status, "%s", error.message);
    return status;
}

static nde_status finish_here(nde_job *job, bool may_be_long, nde_error *error)
{
    return job->output && nde_is_shared_synchronously(job->output) ? write_shared(job)
                                                                   : run_here(job, may_be_long, error);
}

nde_status nde_job_run_here(nde_job *job, nde_error *error)
{
    return finish_here(job, true, error);
}

static bool is_small(const nde_job *job)
{
    const nde_call *call = &job->call;
    /* These need a verdict or copy on the host. The rest only pass through this thread. */
    if (job->device->backend->type->uses_streams)
        return !call->primitive->checks_indices && call->primitive->touches != NDE_TOUCHES_BYTES;
    int64_t cost = nde_call_cost(call);
    if (job->keeps_contents && !nde_storage_is_writable_in_place(job->output))
        cost = nde_saturating_sum(cost, job->output->var.bytes / (int64_t)sizeof(float));
    return cost <= SMALL_GRAINS * job->engine->config.grain;
}

bool nde_job_has_its_turn(const nde_job *job)
{
    for (int32_t i = 0; i < job->n_inputs; i++)
        if (job->inputs[i] && !nde_storage_is_free(job->inputs[i], NDE_READS))
            return false;
    nde_engine *engine = job->engine;
    return nde_storage_is_free(job->output, NDE_WRITES) && (nde_list_is_empty(&engine->memory_order.accesses) ||
                                                            (nde_variable_is_free(&engine->memory_order, NDE_READS) &&
                                                             !nde_memory_is_tight(engine, job->output->var.bytes)));
}

static bool must_finish(const nde_job *job)
{
    for (int32_t i = 0; i < job->n_inputs; i++)
        if (job->inputs[i] && nde_is_shared_synchronously(job->inputs[i]))
            return true;
    return job->engine->config.synchronous || nde_is_shared_synchronously(job->output);
}

static bool may_be_fusion(const nde_job *job)
{
    for (int32_t i = 0; i < job->n_inputs; i++)
        if (job->inputs[i] && !nde_may_enter_fusion(job->inputs[i]))
            return false;
    return job->n_inputs == job->call.n_operands;
}

/* After an interruption nobody gets the result, so the other owner may change the inputs. But it must not free them. */
static bool may_be_left(const nde_job *job)
{
    for (int32_t i = 0; i < job->n_inputs; i++) {
        const nde_import *import = job->inputs[i] ? job->inputs[i]->import : NULL;
        if (import && import->is_synchronous && !import->is_held)
            return false;
    }
    return job->scope->patience && job->has_new_output && job->device->type == NDE_CPU &&
           !job->engine->config.synchronous && (!nde_job_has_its_turn(job) || nde_job_is_long(job));
}

void nde_job_submit(nde_job *job)
{
    if (!job->call.primitive->checks_indices)
        plan(job, false);
    if (nde_job_has_its_turn(job) && is_small(job)) {
        finish_here(job, false, NULL);
        return;
    }
    const bool finishes = must_finish(job);
    nde_job *queued = finishes && !may_be_left(job) ? NULL : nde_job_to_heap(job);
    if (!queued) {
        finish_here(job, true, NULL);
        return;
    }
    nde_storage_use(queued->output);
    plan(queued, true);
    /* It only passes through this thread, and the calls that follow then find it launched. */
    bool launches_now = queued->verdict && nde_job_has_its_turn(queued);
    nde_job_push(queued);
    if (finishes || launches_now)
        nde_scheduler_wait_var(job->engine->scheduler, &job->output->var, job->scope->patience);
    unlock(job);
}

void nde_job_submit_or_defer(nde_job *job)
{
    const nde_engine_config *config = &job->engine->config;
    if (!config->synchronous && nde_call_size(&job->call) >= config->grain && may_be_fusion(job) &&
        nde_fusion_create(job, false))
        unlock(job);
    else
        nde_job_submit(job);
}
