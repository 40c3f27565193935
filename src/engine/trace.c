#include "engine/trace.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/integers.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_EVENT_BYTES = 256 << 20, MOST_NAMED_THREADS = 256 };

typedef struct total {
    uint64_t hash;
    int64_t calls, running, queued, bytes;
    char label[NDE_LABEL_SIZE];
} total;

struct nde_trace_log {
    int64_t origin, n_dropped;
    nde_text events;
    size_t whole_bytes; /* of `events`, which memory may have cut short */
    total *totals;
    int64_t n_totals, capacity;
    pid_t process, named[MOST_NAMED_THREADS];
    int n_named;
};

nde_trace_log *nde_trace_create(void)
{
    nde_trace_log *trace = nde_malloc(sizeof *trace);
    if (trace)
        *trace = (nde_trace_log){.origin = nde_nanoseconds(), .process = getpid()};
    return trace;
}

void nde_trace_destroy(nde_trace_log *trace)
{
    if (!trace)
        return;
    nde_free(trace->events.data);
    nde_free(trace->totals);
    nde_free(trace);
}

static total *total_for(nde_trace_log *trace, const char *label)
{
    uint64_t hash = nde_hash(NDE_HASH_START, label, strlen(label));
    for (int64_t i = 0; i < trace->n_totals; i++)
        if (trace->totals[i].hash == hash && strcmp(trace->totals[i].label, label) == 0)
            return &trace->totals[i];
    if (trace->n_totals == trace->capacity) {
        int64_t capacity = 2 * trace->capacity + 16;
        total *grown = nde_realloc(trace->totals, (size_t)capacity * sizeof *grown);
        if (!grown)
            return NULL;
        trace->totals = grown;
        trace->capacity = capacity;
    }
    total *added = &trace->totals[trace->n_totals++];
    *added = (total){.hash = hash};
    memcpy(added->label, label, strlen(label));
    return added;
}

static void name_thread(nde_trace_log *trace, pid_t thread)
{
    for (int i = 0; i < trace->n_named; i++)
        if (trace->named[i] == thread)
            return;
    if (trace->n_named == MOST_NAMED_THREADS)
        return;
    trace->named[trace->n_named++] = thread;
    nde_text_add(&trace->events,
                 ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"%s\"}}",
                 trace->process, thread, nde_thread_name() ? nde_thread_name() : "caller");
}

/* Thousandths, without a float, whose point would follow the host's locale. */
#define DECIMAL "%" PRId64 ".%03d"
#define WIDE_DECIMAL "%8" PRId64 ".%03d"
#define THOUSANDTHS(value) (value) / 1000, (int)((value) % 1000)

static bool add_event(nde_trace_log *trace, const nde_span *span, int64_t queued)
{
    nde_text *events = &trace->events;
    if (events->length > MOST_EVENT_BYTES || span->details.failed)
        return false;
    pid_t thread = gettid();
    name_thread(trace, thread);
    nde_text_add(events,
                 ",\n{\"name\":\"%s\",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":" DECIMAL
                 ",\"dur\":" DECIMAL,
                 span->label, span->category, trace->process, thread, THOUSANDTHS(span->started_at - trace->origin),
                 THOUSANDTHS(span->ended_at - span->started_at));
    if (span->is_task)
        nde_text_add(events, ",\"args\":{%s\"bytes\":%" PRId64 ",\"queued_us\":" DECIMAL "}",
                     span->details.data ? span->details.data : "", span->bytes, THOUSANDTHS(queued));
    nde_text_add(events, "}");
    if (!events->failed)
        trace->whole_bytes = events->length;
    return !events->failed;
}

static bool add_to_total(nde_trace_log *trace, const nde_span *span, int64_t queued)
{
    total *sum = total_for(trace, span->label);
    if (sum) {
        sum->calls++;
        sum->running += span->ended_at - span->started_at;
        sum->queued += queued;
        sum->bytes = nde_saturating_sum(sum->bytes, span->bytes);
    }
    return sum;
}

void nde_trace_add(nde_trace_log *trace, nde_span *span)
{
    /* It may have begun under an earlier trace. */
    if (span->started_at >= trace->origin) {
        int64_t queued = span->started_at - nde_larger(span->queued_at, trace->origin);
        bool counted = !span->is_task || add_to_total(trace, span, queued);
        trace->n_dropped += !add_event(trace, span, queued) || !counted;
    }
    nde_free(span->details.data);
}

void nde_trace_write_json(const nde_trace_log *trace, nde_text *out)
{
    nde_text_add(out,
                 "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped\":%" PRId64 "},\"traceEvents\":[\n"
                 "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":\"ndengine\"}}%.*s\n]}\n",
                 trace->n_dropped, trace->process, (int)trace->whole_bytes,
                 trace->whole_bytes ? trace->events.data : "");
}

static int longest_first(const void *first, const void *second)
{
    const total *a = first, *b = second;
    return (a->running < b->running) - (a->running > b->running);
}

void nde_trace_write_summary(nde_trace_log *trace, nde_text *out)
{
    if (trace->n_totals)
        qsort(trace->totals, (size_t)trace->n_totals, sizeof(total), longest_first);
    nde_text_add(out, "%9s %12s %12s %15s  %s\n", "calls", "running ms", "queued ms", "bytes", "operator");
    for (int64_t i = 0; i < trace->n_totals; i++) {
        const total *sum = &trace->totals[i];
        nde_text_add(out, "%9" PRId64 " " WIDE_DECIMAL " " WIDE_DECIMAL " %15" PRId64 "  %s\n", sum->calls,
                     THOUSANDTHS(sum->running / 1000), THOUSANDTHS(sum->queued / 1000), sum->bytes, sum->label);
    }
}
