#include "ndarray/context/tracing.h"

#include "base/integers.h"
#include "base/machine.h"
#include "ndarray/exec/job.h"

#include <errno.h>
#include <ndengine/trace.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void describe_view(nde_span *span, const char *separator, const nde_call *call, const nde_view *view)
{
    int64_t shape[NDE_MAX_CALL_NDIM];
    for (int32_t axis = 0; axis < call->ndim; axis++)
        shape[axis] = view->strides[axis] ? call->shape[axis] : nde_lesser(call->shape[axis], 1);
    nde_text_add(&span->details, "%s\"%s %s\"", separator, nde_dtype_name(view->dtype),
                 NDE_LIST_TEXT(shape, call->ndim));
}

/* Only these step through all their views by the call's strides. */
static bool has_plain_views(const nde_call *call)
{
    return call->primitive->touches == NDE_TOUCHES_VIEWS;
}

static int64_t bytes_of_view(const nde_call *call, const nde_view *view, const nde_storage *storage)
{
    int64_t bytes = nde_itemsize(view->dtype);
    for (int32_t axis = 0; axis < call->ndim; axis++)
        if (view->strides[axis] || !has_plain_views(call) || call->shape[axis] == 0)
            bytes = nde_saturating_product(bytes, call->shape[axis]);
    return storage ? nde_lesser(bytes, storage->var.bytes) : bytes;
}

void nde_describe_job(const nde_work *work, nde_span *span)
{
    const nde_job *job = (const nde_job *)work;
    const nde_call *call = &job->call;
    size_t used = 0;
    /* The job's own name comes last, and always fits. */
    for (int32_t i = 0; i < job->n_absorbed; i++)
        if (used + strlen(job->absorbed[i]) + strlen(work->name) + 2 < sizeof span->label)
            used += (size_t)snprintf(span->label + used, sizeof span->label - used, "%s+", job->absorbed[i]);
    (void)snprintf(span->label + used, sizeof span->label - used, "%s", work->name);

    nde_text_add(&span->details, "\"device\":\"%s\",\"shape\":\"%s\",\"dtype\":\"%s\",", NDE_DEVICE_TEXT(job->device),
                 NDE_SHAPE_TEXT(call), nde_dtype_name(call->out.dtype));
    const nde_buffer *out = call->out.buffer;
    if (!out)
        return;
    if (out->backend && out->backend->type->stream_of)
        nde_text_add(&span->details, "\"stream\":%d,", out->backend->type->stream_of(out));
    span->bytes = bytes_of_view(call, &call->out, job->output);
    int32_t n_shown = 0;
    for (int32_t i = 0; i < call->n_operands; i++) {
        const nde_view *view = &call->operands[i];
        if (!job->inputs[i] && !view->buffer)
            continue;
        span->bytes = nde_saturating_sum(span->bytes, bytes_of_view(call, view, job->inputs[i]));
        if (has_plain_views(call))
            describe_view(span, n_shown++ ? "," : "\"operands\":[", call, view);
    }
    if (n_shown)
        nde_text_add(&span->details, "],");
}

static nde_status write_file(const char *path, const nde_text *text, nde_error *error)
{
    if (text->failed)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for the trace");
    FILE *file = fopen(path, "we");
    bool written = file && (text->length == 0 || fwrite(text->data, 1, text->length, file) == text->length);
    int cause = errno;
    if (file && fclose(file) != 0 && written) {
        written = false;
        cause = errno;
    }
    char reason[128];
    if (written)
        return NDE_OK;
    nde_error_set(error, cause == ENOMEM ? NDE_ERROR_MEMORY : NDE_ERROR_IO, "%s: %s", path,
                  strerror_r(cause, reason, sizeof reason));
    error->system_error = cause;
    return error->status;
}

/* Only the first engine of a process has the name as it was given. It is made absolute, for a host that moves. */
static char *choose_path(const char *asked)
{
    static atomic_int n_traced;
    int number = n_traced++;
    nde_text path = {0};
    char folder[4096];
    if (asked[0] != '/' && getcwd(folder, sizeof folder))
        nde_text_add(&path, "%s/", folder);
    if (number)
        nde_text_add(&path, "%s.%d-%d", asked, getpid(), number + 1);
    else
        nde_text_add(&path, "%s", asked);
    if (!path.failed)
        return path.data;
    nde_free(path.data);
    return NULL;
}

/* With the lock. Only jobs show in a trace, so even the smallest work then becomes one. */
static void set_tracing(nde_engine *engine, bool on)
{
    engine->is_tracing = on;
    engine->most_small = on ? 0 : nde_lesser(NDE_MOST_SMALL, engine->config.grain - 1);
    nde_scheduler_set_trace(engine->scheduler, on ? engine->trace : NULL);
}

bool nde_tracing_begin(nde_engine *engine, nde_error *error)
{
    set_tracing(engine, false);
    const char *asked = nde_environment("NDE_TRACE");
    if (!asked)
        return true;
    engine->trace_path = choose_path(asked);
    engine->trace = nde_trace_create();
    if (write_file(engine->trace_path, &(nde_text){.failed = !engine->trace_path || !engine->trace}, error) != NDE_OK) {
        nde_error_name(error, "NDE_TRACE");
        nde_free(engine->trace_path);
        engine->trace_path = NULL;
        return false;
    }
    set_tracing(engine, true);
    return true;
}

/* There is nobody left to tell of a failure. */
void nde_tracing_flush(nde_engine *engine)
{
    if (!engine->trace_path)
        return;
    nde_text json = {0};
    nde_error ignored;
    nde_trace_write_json(engine->trace, &json);
    write_file(engine->trace_path, &json, &ignored);
    nde_free(json.data);
}

void nde_tracing_end(nde_engine *engine)
{
    nde_tracing_flush(engine);
    nde_free(engine->trace_path);
    nde_trace_destroy(engine->trace);
}

void nde_tracing_note_fork(nde_engine *engine)
{
    set_tracing(engine, false);
    nde_free(engine->trace_path);
    engine->trace_path = NULL;
}

nde_status nde_trace_start(nde_scope *s)
{
    if (!nde_scope_is_ok(s))
        return nde_scope_status(s);
    nde_trace_log *trace = nde_trace_create();
    if (!trace) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "trace_start: out of memory");
        return NDE_ERROR_MEMORY;
    }
    nde_scheduler_lock(s->engine->scheduler);
    nde_trace_log *earlier = s->engine->trace;
    s->engine->trace = trace;
    set_tracing(s->engine, true);
    nde_scheduler_unlock(s->engine->scheduler);
    nde_trace_destroy(earlier);
    return NDE_OK;
}

nde_status nde_trace_stop(nde_scope *s)
{
    if (!nde_scope_is_ok(s))
        return nde_scope_status(s);
    nde_scheduler_lock(s->engine->scheduler);
    set_tracing(s->engine, false);
    nde_scheduler_unlock(s->engine->scheduler);
    return NDE_OK;
}

static nde_text render(nde_scope *s, const char *call, bool as_json)
{
    nde_text text = {0};
    nde_scheduler_lock(s->engine->scheduler);
    if (!s->engine->trace)
        nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "%s: no trace has been started", call);
    else if (as_json)
        nde_trace_write_json(s->engine->trace, &text);
    else
        nde_trace_write_summary(s->engine->trace, &text);
    nde_scheduler_unlock(s->engine->scheduler);
    if (text.failed)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory", call);
    return text;
}

nde_status nde_trace_save(nde_scope *s, const char *path)
{
    if (!path)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "trace_save: the path is NULL");
    if (!nde_scope_is_ok(s))
        return nde_scope_status(s);
    nde_text json = render(s, "trace_save", true);
    if (nde_scope_is_ok(s) && write_file(path, &json, &s->error) != NDE_OK)
        nde_scope_blame(s, "trace_save");
    nde_free(json.data);
    return s->error.status;
}

int64_t nde_trace_summary(nde_scope *s, char *buffer, int64_t capacity)
{
    if (capacity < 0 || (capacity > 0 && !buffer))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "trace_summary: the buffer is %s, with a capacity of %" PRId64,
                       buffer ? "given" : "NULL", capacity);
    if (!nde_scope_is_ok(s))
        return -1;
    nde_text table = render(s, "trace_summary", false);
    if (nde_scope_is_ok(s) && capacity > 0)
        (void)snprintf(buffer, (size_t)capacity, "%s", table.data);
    nde_free(table.data);
    return nde_scope_is_ok(s) ? (int64_t)table.length : -1;
}
