/* A record of what ran when, in the Trace Event format, and totals by name. The scheduler's lock covers it. */
#ifndef NDE_ENGINE_TRACE_H
#define NDE_ENGINE_TRACE_H

#include "base/text.h"

enum { NDE_LABEL_SIZE = 160 };

/* A stretch of time on the calling thread. No text in it may need escaping. */
typedef struct nde_span {
    char label[NDE_LABEL_SIZE];
    const char *category;
    int64_t queued_at, started_at, ended_at; /* in nanoseconds; the first is 0 if it is unknown */
    int64_t bytes;
    bool is_task;     /* and so counts in the totals */
    nde_text details; /* members of a JSON object, each followed by a comma */
} nde_span;

typedef struct nde_trace_log nde_trace_log;

nde_trace_log *nde_trace_create(void);
void nde_trace_destroy(nde_trace_log *trace); /* accepts NULL */

/* Frees the span's details. What there is no room for is counted as dropped. */
void nde_trace_add(nde_trace_log *trace, nde_span *span);

void nde_trace_write_json(const nde_trace_log *trace, nde_text *out);
void nde_trace_write_summary(nde_trace_log *trace, nde_text *out);

#endif
