/* Creation, and copies between arrays and the caller's memory. */
#include "ndarray/exec/copy.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/small.h"
#include "ndarray/exec/speculation.h"
#include "ndarray/exec/wait.h"

#include <inttypes.h>

static bool allocate_now(nde_scope *s, const char *call, nde_storage *storage)
{
    storage->buffer = nde_device_take_buffer(storage->device, storage->var.bytes, &s->error);
    if (!storage->buffer)
        nde_scope_blame(s, call);
    return storage->buffer;
}

/* Every array that the caller makes by naming a shape and a dtype starts here. */
static nde_array *create(nde_scope *s, const char *call, const int64_t *shape, int32_t ndim, nde_device *device,
                         nde_dtype dtype)
{
    if (!nde_check_any_dtype(s, call, dtype) || !nde_check_list(s, call, "shape", shape, ndim))
        return NULL;
    return nde_array_new(s, call, device, dtype, shape, ndim);
}

nde_array *nde_create(nde_scope *s, const int64_t *shape, int32_t ndim, nde_device_type device, int32_t device_id,
                      bool delay_alloc, nde_dtype dtype)
{
    if (!nde_scope_enter(s, "create"))
        return NULL;
    nde_device *found = nde_engine_device(s->engine, device, device_id, &s->error);
    if (!found)
        return nde_scope_blame(s, "create");
    int64_t mark = s->n_handles;
    nde_array *a = create(s, "create", shape, ndim, found, dtype);
    if (a && !delay_alloc && nde_small_constant(a, (nde_scalar){0}))
        return a;
    if (!a || (!delay_alloc && !allocate_now(s, "create", a->storage)))
        return nde_scope_keep_only(s, mark, NULL);

    nde_job job;
    nde_job_begin(&job, s, "create", found, &nde_map_primitive, shape, ndim);
    job.call.program.result = nde_emit_constant(&job.call.program, (nde_scalar){0}, dtype);
    nde_job_set_result(&job, a);
    if (delay_alloc && nde_fusion_create(&job, true))
        nde_scheduler_unlock(s->engine->scheduler);
    else
        nde_job_submit(&job);
    return a;
}

static bool check_host_buffer(nde_scope *s, const char *call, const nde_array *a, const void *data, int64_t count,
                              nde_dtype dtype)
{
    if (!nde_check_any_dtype(s, call, dtype))
        return false;
    if (dtype != a->dtype)
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: the buffer is %s but the array is %s", call, nde_dtype_name(dtype),
                       nde_dtype_name(a->dtype));
    else if (count != a->size)
        nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: the buffer has %" PRId64 " elements but shape %s has %" PRId64, call,
                       count, NDE_LIST_TEXT(a->shape, a->ndim), a->size);
    else if (!data && count > 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the buffer is NULL", call);
    return nde_scope_is_ok(s);
}

static bool is_on_host(const nde_array *a)
{
    return nde_is_weak(a) || a->storage->device->type == NDE_CPU;
}

/* On the host a map does the copy, whatever the strides. A GPU takes only a run of bytes. */
static void begin_copy(nde_job *job, nde_scope *s, const char *call, const nde_array *a)
{
    bool on_host = is_on_host(a);
    nde_job_begin(job, s, call, on_host ? &s->engine->cpu : a->storage->device,
                  on_host ? &nde_map_primitive : &nde_transfer_primitive, a->shape, a->ndim);
}

static bool takes_host_copy(const nde_array *a)
{
    return is_on_host(a) || (nde_is_contiguous(a) && a->dtype != NDE_BOOL);
}

/* Ends a job that has its output, by copying the caller's memory into that. */
static void copy_in(nde_job *job, const nde_array *a, const void *data)
{
    nde_buffer host = {.data = (char *)data};
    nde_program *program = &job->call.program;
    int64_t strides[NDE_MAX_NDIM];
    nde_row_major_strides(strides, a->shape, a->ndim);
    /* Kernels rely on a bool being 0 or 1, which a byte from a file need not be. */
    nde_value_id element = nde_job_load(job, NULL, a->dtype == NDE_BOOL ? NDE_UINT8 : a->dtype, 0, strides);
    program->result = nde_emit_cast(program, element, a->dtype);
    job->call.operands[0].buffer = &host;
    nde_job_run_here(job, NULL);
}

static bool fill_from_host(nde_scope *s, const char *call, const nde_array *a, const void *data)
{
    if (!allocate_now(s, call, a->storage))
        return false;
    nde_job job;
    begin_copy(&job, s, call, a);
    nde_job_set_result(&job, a);
    copy_in(&job, a, data);
    return true;
}

/* Through a new array, and from there in queue order. */
static void write_staged(nde_scope *s, const char *call, const nde_array *a, const void *data)
{
    nde_dtype dtype = a->dtype == NDE_BOOL ? NDE_UINT8 : a->dtype;
    nde_array *staged = nde_array_new(s, call, a->storage->device, dtype, a->shape, a->ndim);
    if (staged && fill_from_host(s, call, staged, data))
        nde_array_assign(s, call, a, staged);
}

nde_array *nde_from_host(nde_scope *s, const void *data, int64_t count, nde_dtype dtype, const int64_t *shape,
                         int32_t ndim)
{
    if (!nde_scope_enter(s, "from_host"))
        return NULL;
    int64_t mark = s->n_handles;
    nde_array *a = create(s, "from_host", shape, ndim, s->device, dtype);
    if (a && check_host_buffer(s, "from_host", a, data, count, dtype) && !nde_small_from_host(a, data)) {
        if (takes_host_copy(a))
            fill_from_host(s, "from_host", a, data);
        else
            write_staged(s, "from_host", a, data);
    }
    return nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? a : NULL);
}

/* False if earlier work on the array is in the way, unless it `waits` for that. */
static bool write_directly(nde_scope *s, const nde_array *a, const void *data, bool waits)
{
    nde_job job;
    begin_copy(&job, s, "write", a);
    nde_job_set_target(&job, a);
    nde_storage_confirm(a->storage);
    if (!waits && !nde_storage_is_free(a->storage, NDE_WRITES)) {
        nde_scheduler_unlock(s->engine->scheduler);
        return false;
    }
    copy_in(&job, a, data);
    return true;
}

static void write_in_turn(nde_scope *s, const nde_array *a, const void *data)
{
    int64_t mark = s->n_handles;
    if (!takes_host_copy(a) || !write_directly(s, a, data, false))
        write_staged(s, "write", a, data);
    nde_scope_keep_only(s, mark, NULL);
    /* There was no room for a second copy. */
    if (s->error.status == NDE_ERROR_MEMORY && nde_engine_is_rationed(s->engine) && takes_host_copy(a)) {
        nde_error_clear(&s->error);
        write_directly(s, a, data, true);
    }
}

nde_status nde_write(nde_scope *s, nde_array *a, const void *data, int64_t count, nde_dtype dtype)
{
    if (!nde_scope_enter(s, "write") || !nde_check_array(s, "write", a) || !nde_check_writable(s, "write", a) ||
        !check_host_buffer(s, "write", a, data, count, dtype))
        return nde_scope_status(s);
    const nde_claim claim = nde_claim_begin(a->storage);
    if (s->recorder)
        s->recorder->note_overwrite(s, a);
    if (nde_scope_is_ok(s) && !nde_small_write(a, data))
        write_in_turn(s, a, data);
    nde_claim_end(claim);
    return s->error.status;
}

static void copy_out(nde_scope *s, const nde_array *a, void *out)
{
    nde_buffer host = {.data = out};
    nde_job job;
    begin_copy(&job, s, "read", a);
    if (is_on_host(a))
        job.call.program.result = nde_job_value(&job, a, a->dtype);
    else
        nde_job_add_operand(&job, a);
    job.call.out.buffer = &host;
    job.call.out.dtype = a->dtype;
    job.call.out.offset = 0;
    nde_row_major_strides(job.call.out.strides, a->shape, a->ndim);
    nde_job_run_here(&job, &s->error);
}

nde_status nde_read(nde_scope *s, nde_array *a, void *out, int64_t count, nde_dtype dtype)
{
    if (!nde_scope_enter(s, "read") || !nde_check_array(s, "read", a) ||
        !check_host_buffer(s, "read", a, out, count, dtype) || nde_small_read(a, out))
        return nde_scope_status(s);
    int64_t mark = s->n_handles;
    const nde_array *source = is_on_host(a) ? a : nde_array_packed(s, "read", a, a->dtype);
    if (source && !nde_is_weak(source) && s->patience)
        nde_await_contents(s, "read", source->storage, true);
    if (source && nde_scope_is_ok(s))
        copy_out(s, source, out);
    nde_scope_keep_only(s, mark, NULL);
    return s->error.status;
}
